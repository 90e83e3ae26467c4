// ICU's own normaliser does not tell which character came from which, so the two passes are spelled out on its tables.
#include "core/base/error.h"
#include "core/media/text/normalizers.h"
#include "core/media/text/unicode.h"

#include <unicode/unorm2.h>
#include <unicode/utf16.h>

#include <algorithm>
#include <array>

namespace ember::media::text {
namespace {

struct Letter {
    char32_t character = 0;
    std::uint8_t combiningClass = 0;
    std::uint8_t consumes = 0;  ///< How many characters of the source it stands for.
};

const UNormalizer2* tablesOf(const UNormalizer2* (*instance)(UErrorCode*)) {
    UErrorCode status = U_ZERO_ERROR;
    const UNormalizer2* tables = instance(&status);
    if (U_FAILURE(status) != 0)
        fail(ErrorCode::Unsupported, "ICU has no tables for Unicode's normal forms", "Install ICU's data.");
    return tables;
}

bool isAscii(std::string_view text) {
    return std::ranges::all_of(text, [](char byte) { return (byte & 0x80) == 0; });
}

/// Decomposed, with the marks in their canonical order.
std::vector<Letter> lettersOf(std::string_view text, bool isCompatible) {
    const UNormalizer2* tables = tablesOf(isCompatible ? unorm2_getNFKDInstance : unorm2_getNFDInstance);
    const Limit growth = growthOf(text.size());
    std::vector<Letter> letters;
    for (std::size_t position = 0; position < text.size(); position += characterSize(text[position])) {
        growth.check(letters.size());
        const char32_t character = characterAt(text, position);
        if (character < 0x80 || !isKnownToNormalForms(character)) {
            letters.push_back({character, 0, 1});
            continue;
        }
        std::array<UChar, 32> parts{};
        UErrorCode status = U_ZERO_ERROR;
        const auto code = static_cast<UChar32>(character);
        const int size = unorm2_getDecomposition(tables, code, parts.data(), parts.size(), &status);
        if (size <= 0 || U_FAILURE(status) != 0) {
            letters.push_back({character, unorm2_getCombiningClass(tables, code), 1});
            continue;
        }
        for (int index = 0; index < size;) {
            const std::uint8_t consumes = index == 0 ? 1 : 0;
            UChar32 part = 0;
            U16_NEXT(parts, index, size, part);
            letters.push_back({static_cast<char32_t>(part), unorm2_getCombiningClass(tables, part), consumes});
        }
    }
    const auto isStarter = [](const Letter& letter) { return letter.combiningClass == 0; };
    for (auto marks = letters.begin(); marks != letters.end();) {
        marks = std::find_if_not(marks, letters.end(), isStarter);
        const auto end = std::find_if(marks, letters.end(), isStarter);
        if (end - marks > 1)
            std::ranges::stable_sort(marks, end, {}, &Letter::combiningClass);
        marks = end;
    }
    return letters;
}

std::vector<Letter> recomposed(const std::vector<Letter>& letters) {
    const UNormalizer2* tables = tablesOf(unorm2_getNFCInstance);
    std::vector<Letter> result;
    std::optional<std::size_t> starter;
    for (const Letter& letter : letters) {
        const bool reaches =
            starter && (*starter + 1 == result.size() || result.back().combiningClass < letter.combiningClass);
        const UChar32 joined = reaches ? unorm2_composePair(tables, static_cast<UChar32>(result[*starter].character),
                                                            static_cast<UChar32>(letter.character))
                                       : -1;
        if (joined >= 0 && isKnownToNormalForms(static_cast<char32_t>(joined))) {
            result[*starter].character = static_cast<char32_t>(joined);
            result[*starter].consumes += letter.consumes;
            continue;
        }
        if (letter.combiningClass == 0)
            starter = result.size();
        result.push_back(letter);
    }
    return result;
}

AlignedText alignedWith(const AlignedText& source, const std::vector<Letter>& letters) {
    AlignedText result = source.successor();
    std::size_t position = 0;
    for (const Letter& letter : letters) {
        result.append(letter.character,
                      letter.consumes > 0 ? source.originOf(position) : source.originBefore(position));
        for (std::size_t count = 0; count < letter.consumes; ++count)
            position += characterSize(source.bytes()[position]);
    }
    return result;
}

}  // namespace

AlignedText decomposed(const AlignedText& text, bool isCompatible) {
    return isAscii(text.bytes()) ? text : alignedWith(text, lettersOf(text.bytes(), isCompatible));
}

AlignedText composed(const AlignedText& text, bool isCompatible) {
    return isAscii(text.bytes()) ? text : alignedWith(text, recomposed(lettersOf(text.bytes(), isCompatible)));
}

}  // namespace ember::media::text
