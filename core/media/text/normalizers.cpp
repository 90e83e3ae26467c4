#include "core/media/text/normalizers.h"

#include "core/base/base64.h"
#include "core/media/text/pattern.h"
#include "core/media/text/unicode.h"

#include <algorithm>

namespace ember::media::text {
namespace {

/// Appends what becomes of one character.
using Mapping = void (*)(std::string& result, char32_t character);

AlignedText mapped(const AlignedText& text, Mapping mapping) {
    AlignedText result = text.successor();
    std::string replacement;
    for (std::size_t position = 0; position < text.size(); position += characterSize(text.bytes()[position])) {
        replacement.clear();
        mapping(replacement, characterAt(text.bytes(), position));
        result.append(replacement, text.originOf(position));
    }
    return result;
}

Normalizer mapping(Mapping each) {
    return [each](const AlignedText& text, Progress&) { return mapped(text, each); };
}

bool isIn(char32_t character, std::initializer_list<std::pair<char32_t, char32_t>> ranges) {
    return std::ranges::any_of(
        ranges, [&](const auto& range) { return character >= range.first && character <= range.second; });
}

void cleanAsBert(std::string& result, char32_t character) {
    const bool isBlank = character == '\t' || character == '\n' || character == '\r';
    if (isBlank || !(character == 0xFFFD || isControl(character)))
        appendCharacter(result, isWhitespace(character) ? ' ' : character);
}

void setIdeographApart(std::string& result, char32_t character) {
    const bool isIdeograph = character >= 0x3400 && isIn(character, {{0x3400, 0x4DBF},
                                                                     {0x4E00, 0x9FFF},
                                                                     {0xF900, 0xFAFF},
                                                                     {0x20000, 0x2A6DF},
                                                                     {0x2A700, 0x2B81F},
                                                                     {0x2B920, 0x2CEAF},
                                                                     {0x2F800, 0x2FA1F}});
    result += isIdeograph ? " " : "";
    appendCharacter(result, character);
    result += isIdeograph ? " " : "";
}

void cleanAsNmt(std::string& result, char32_t character) {
    if (isIn(character, {{0x01, 0x08}, {0x0B, 0x0B}, {0x0E, 0x1F}, {0x7F, 0x7F}, {0x8F, 0x8F}, {0x9F, 0x9F}}))
        return;
    constexpr std::u32string_view blanks = U"\t\n\f\r\u1680\u2028\u2029\u2581\uFEFF\uFFFD";
    const bool isBlank = blanks.find(character) != std::u32string_view::npos || isIn(character, {{0x200B, 0x200F}});
    appendCharacter(result, isBlank ? ' ' : character);
}

template <bool (*isDropped)(char32_t)>
void keepUnless(std::string& result, char32_t character) {
    if (!isDropped(character))
        appendCharacter(result, character);
}

void spellBytes(std::string& result, char32_t character) {
    std::string bytes;
    appendCharacter(bytes, character);
    for (const char byte : bytes)
        result += spellingOfByte(byte);
}

Normalizer bert(const Step& step) {
    const bool lowercases = step.flag("lowercase", true);
    return [lowercases, cleans = step.flag("clean_text", true), setsApart = step.flag("handle_chinese_chars", true),
            stripsAccents = step.flag("strip_accents", lowercases)](const AlignedText& text, Progress& progress) {
        AlignedText result = cleans ? mapped(text, cleanAsBert) : text;
        if (setsApart)
            result = mapped(result, setIdeographApart);
        progress.checkCancelled();
        if (stripsAccents)
            result = mapped(decomposed(result, false), keepUnless<isNonspacingMark>);
        return lowercases ? mapped(result, appendLowercase) : result;
    };
}

Normalizer replace(const Step& step) {
    return [pattern = patternOf(step), content = step.text("content")](const AlignedText& text, Progress& progress) {
        std::vector<Range> matches;
        if (text.size() > 0)
            pattern(text.bytes(), matches, progress);
        AlignedText result = text.successor();
        std::size_t done = 0;
        for (const Range match : matches) {
            result.append(text, Range::of(done, match.begin));
            result.append(content, text.originBefore(match.end));
            done = match.end;
        }
        result.append(text, Range::of(done, text.size()));
        return result;
    };
}

Normalizer prepend(const Step& step) {
    return [prefix = step.text("prepend")](const AlignedText& text, Progress&) {
        AlignedText result = text.successor();
        if (text.size() > 0)
            result.append(prefix, text.originOf(0));
        result.append(text, Range::of(0, text.size()));
        return result;
    };
}

Normalizer strip(const Step& step) {
    return [left = step.flag("strip_left"), right = step.flag("strip_right")](const AlignedText& text, Progress&) {
        const std::string_view bytes = text.bytes();
        std::size_t begin = 0;
        std::size_t end = bytes.size();
        while (left && begin < end && isWhitespace(characterAt(bytes, begin)))
            begin += characterSize(bytes[begin]);
        while (right && begin < end && isWhitespace(characterAt(bytes, previousCharacter(bytes, end))))
            end = previousCharacter(bytes, end);
        AlignedText result = text.successor();
        result.append(text, Range::of(begin, end));
        return result;
    };
}

/// tokenizer.json has the rules in base64, and a GGUF as they are.
Normalizer precompiled(const Step& step) {
    constexpr std::string_view key = "precompiled_charsmap";
    if (const Node* stated = step.find(key); stated != nullptr && stated->scalar) {
        if (const auto* bytes = std::get_if<Bytes>(&*stated->scalar))
            return charsmapNormalizer(std::string(bytes->text()), false);
    }
    std::optional<std::string> decoded = fromBase64(step.text(key, ""));
    if (!decoded)
        step.damaged(key, "base64");
    std::string bytes = std::move(decoded).value_or("");
    return charsmapNormalizer(std::move(bytes), true);
}

Normalizer normalForm(const Step& step) {
    return [form = step.type().ends_with('C') ? composed : decomposed, isCompatible = step.type()[2] == 'K'](
               const AlignedText& text, Progress&) { return form(text, isCompatible); };
}

}  // namespace

Normalizer normalizerOf(const Step& step) {
    static constexpr std::pair<std::string_view, Normalizer (*)(const Step&)> kinds[] = {
        {"BertNormalizer", bert},
        {"ByteLevel", [](const Step&) { return mapping(spellBytes); }},
        {"Lowercase", [](const Step&) { return mapping(appendLowercase); }},
        {"NFC", normalForm},
        {"NFD", normalForm},
        {"NFKC", normalForm},
        {"NFKD", normalForm},
        {"Nmt", [](const Step&) { return mapping(cleanAsNmt); }},
        {"Precompiled", precompiled},
        {"Prepend", prepend},
        {"Replace", replace},
        {"Strip", strip},
        {"StripAccents", [](const Step&) { return mapping(keepUnless<isMark>); }},
    };
    for (const auto& [type, make] : kinds) {
        if (type == step.type())
            return make(step);
    }
    step.refuse();
}

}  // namespace ember::media::text
