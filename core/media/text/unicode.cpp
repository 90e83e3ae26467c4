#include "core/media/text/unicode.h"

#include "core/base/text.h"

#include <fmt/format.h>
#include <unicode/uchar.h>
#include <unicode/utf8.h>

#include <array>

namespace ember::media::text {
namespace {

UChar32 codeOf(char32_t character) {
    return static_cast<UChar32>(character);
}

bool isAsOldAs(std::uint8_t version, char32_t character) {
    UVersionInfo age;
    u_charAge(codeOf(character), age);
    return age[0] <= version;
}

/// The mask of its general category in Unicode 8, or zero.
std::uint32_t oldCategoryOf(char32_t character) {
    // These have changed their category since.
    switch (character) {
    case 0x166D:
    case 0x111C9: return U_GC_PO_MASK;
    case 0x1734: return U_GC_MN_MASK;
    case 0x1885:
    case 0x1886: return U_GC_LO_MASK;
    case 0x1171E: return U_GC_MN_MASK;
    case 0xA9BD: return U_GC_MC_MASK;
    default: return character < 0x80 || isAsOldAs(8, character) ? U_GET_GC_MASK(codeOf(character)) : 0;
    }
}

/// Calls `onInvalid(result, stretch)` for what is not UTF-8, and copies the rest.
template <typename OnInvalid>
std::string withInvalid(std::string_view bytes, OnInvalid onInvalid) {
    std::string result;
    result.reserve(bytes.size());
    for (std::size_t position = 0; position < bytes.size();) {
        const std::size_t start = position;
        UChar32 character = 0;
        // NOLINTNEXTLINE(bugprone-inc-dec-in-conditions): ICU's macro
        U8_NEXT(bytes, position, bytes.size(), character);
        if (character < 0)
            onInvalid(result, bytes.substr(start, position - start));
        else
            result += bytes.substr(start, position - start);
    }
    return result;
}

struct ByteSpellings {
    static constexpr char32_t firstStandIn = 0x100;

    ByteSpellings() {
        bytes.fill(-1);
        char32_t standIn = firstStandIn;
        for (char32_t byte = 0; byte < spellings.size(); ++byte) {
            const bool prints = (byte > ' ' && byte < 0x7F) || (byte > 0xA0 && byte != 0xAD);
            const char32_t character = prints ? byte : standIn++;
            appendCharacter(spellings.at(byte), character);
            bytes.at(character) = static_cast<int>(byte);
        }
    }

    std::array<std::string, 256> spellings;
    std::array<int, 2 * firstStandIn> bytes{};  ///< By character; negative for one that spells none.
};

const ByteSpellings& byteSpellings() {
    static const ByteSpellings table;
    return table;
}

}  // namespace

char32_t characterAt(std::string_view text, std::size_t position) {
    UChar32 character = 0;
    // NOLINTNEXTLINE(bugprone-inc-dec-in-conditions): ICU's macro
    U8_NEXT_OR_FFFD(text, position, text.size(), character);
    return static_cast<char32_t>(character);
}

std::size_t previousCharacter(std::string_view text, std::size_t position) {
    do
        --position;
    while (position > 0 && continuesCharacter(text[position]));
    return position;
}

void appendCharacter(std::string& text, char32_t character) {
    std::array<char, U8_MAX_LENGTH> bytes{};
    std::size_t size = 0;
    U8_APPEND_UNSAFE(bytes, size, character);
    text.append(bytes.data(), size);
}

std::vector<std::uint32_t> characterCounts(std::string_view text) {
    std::vector<std::uint32_t> counts(text.size() + 1);
    for (std::size_t position = 0; position < text.size(); ++position)
        counts[position + 1] = counts[position] + (continuesCharacter(text[position]) ? 0 : 1);
    return counts;
}

std::string repaired(std::string_view bytes) {
    return withInvalid(bytes, [](std::string& result, std::string_view) { result += replacementCharacter; });
}

std::string withBytesEscaped(std::string_view bytes) {
    return withInvalid(bytes, [](std::string& result, std::string_view stretch) {
        for (const char byte : stretch)
            result += fmt::format("\\x{:02X}", static_cast<unsigned char>(byte));
    });
}

void appendLowercase(std::string& text, char32_t character) {
    // The one letter that becomes two.
    if (character == U'İ')
        text += "i\xCC\x87";
    else
        appendCharacter(text, static_cast<char32_t>(u_tolower(codeOf(character))));
}

std::string lowercased(std::string_view text) {
    if (!isValidUtf8(text))
        return std::string(text);
    std::string result;
    for (std::size_t position = 0; position < text.size(); position += characterSize(text[position]))
        appendLowercase(result, characterAt(text, position));
    return result;
}

bool isWhitespace(char32_t character) {
    return u_isUWhiteSpace(codeOf(character)) != 0;
}

bool isNumeric(char32_t character) {
    return (U_GET_GC_MASK(codeOf(character)) & U_GC_N_MASK) != 0;
}

bool isOfWord(char32_t character) {
    const UChar32 code = codeOf(character);
    return u_isUAlphabetic(code) != 0 || (U_GET_GC_MASK(code) & (U_GC_M_MASK | U_GC_ND_MASK | U_GC_PC_MASK)) != 0 ||
           u_hasBinaryProperty(code, UCHAR_JOIN_CONTROL) != 0;
}

bool isPunctuation(char32_t character) {
    return (oldCategoryOf(character) & (character < 0x80 ? U_GC_P_MASK | U_GC_S_MASK : U_GC_P_MASK)) != 0;
}

bool isControl(char32_t character) {
    return (oldCategoryOf(character) & (U_GC_CC_MASK | U_GC_CF_MASK | U_GC_CO_MASK)) != 0;
}

bool isNonspacingMark(char32_t character) {
    return (oldCategoryOf(character) & U_GC_MN_MASK) != 0;
}

bool isMark(char32_t character) {
    if (character == 0x1CF2 || character == 0x1CF3)
        return true;
    return (U_GET_GC_MASK(codeOf(character)) & U_GC_M_MASK) != 0 && character != 0x111C9 && isAsOldAs(9, character);
}

bool isKnownToNormalForms(char32_t character) {
    return isAsOldAs(9, character);
}

std::string_view spellingOfByte(unsigned char byte) {
    return byteSpellings().spellings.at(byte);
}

std::string bytesSpelledBy(std::string_view token) {
    const auto& bytes = byteSpellings().bytes;
    std::string result;
    for (std::size_t position = 0; position < token.size(); position += characterSize(token[position])) {
        const char32_t character = characterAt(token, position);
        if (character >= bytes.size() || bytes.at(character) < 0)
            return std::string(token);
        result += static_cast<char>(bytes.at(character));
    }
    return result;
}

}  // namespace ember::media::text
