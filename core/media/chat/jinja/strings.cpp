#include "core/base/text.h"
#include "core/media/chat/jinja/value.h"

#include <fmt/format.h>
#include <unicode/bytestream.h>
#include <unicode/casemap.h>
#include <unicode/uchar.h>

#include <algorithm>

namespace ember::media::jinja {
namespace {

constexpr std::size_t nowhere = std::string_view::npos;
using CharacterTest = std::function<bool(std::string_view)>;

UChar32 icuCode(std::string_view character) {
    return static_cast<UChar32>(codeOf(character));
}

bool isSpace(std::string_view character) {
    return u_isspace(icuCode(character)) != 0;
}

bool isCased(std::string_view character) {
    return u_hasBinaryProperty(icuCode(character), UCHAR_CASED) != 0;
}

std::string_view lastCharacter(std::string_view text) {
    std::size_t start = text.size() - 1;
    while (start > 0 && text.size() - start < 4 && continuesCharacter(text[start]))
        --start;
    const std::string_view character = firstCharacter(text.substr(start));
    return start + character.size() == text.size() ? character : text.substr(text.size() - 1);
}

std::string_view withoutLeading(std::string_view text, const CharacterTest& test) {
    for (; !text.empty() && test(firstCharacter(text)); spend())
        text.remove_prefix(firstCharacter(text).size());
    return text;
}

std::string_view withoutTrailing(std::string_view text, const CharacterTest& test) {
    for (; !text.empty() && test(lastCharacter(text)); spend())
        text.remove_suffix(lastCharacter(text).size());
    return text;
}

std::size_t findLastText(std::string_view text, std::string_view part) {
    const std::size_t found =
        findText(std::string(text.rbegin(), text.rend()), std::string(part.rbegin(), part.rend()));
    spend(text.size() / 32);
    return found == nowhere ? nowhere : text.size() - found - part.size();
}

/// `how` is "lower", "upper", "casefold" or, for one character, "title".
std::string inCase(std::string_view text, std::string_view how) {
    spend(2 + text.size() / 8);
    std::string result;
    icu::StringByteSink sink(&result);
    const icu::StringPiece source(text.data(), static_cast<std::int32_t>(text.size()));
    UErrorCode status = U_ZERO_ERROR;
    if (how == "lower")
        icu::CaseMap::utf8ToLower("", 0, source, sink, nullptr, status);
    else if (how == "upper")
        icu::CaseMap::utf8ToUpper("", 0, source, sink, nullptr, status);
    else if (how == "title")
        icu::CaseMap::utf8ToTitle("", U_TITLECASE_WHOLE_STRING | U_TITLECASE_NO_BREAK_ADJUSTMENT, nullptr, source, sink,
                                  nullptr, status);
    else
        icu::CaseMap::utf8Fold(0, source, sink, nullptr, status);
    if (U_FAILURE(status) != 0)
        raise(fmt::format("'{}' fails on this text", how));
    return result;
}

std::string capitalised(std::string_view text) {
    if (text.empty())
        return {};
    const std::string_view first = firstCharacter(text);
    // The first letter stays in the text that is lowered, as a final sigma depends on what is before it.
    return inCase(first, "title") + inCase(text, "lower").substr(inCase(first, "lower").size());
}

std::string inTitleCase(std::string_view text) {
    std::string result;
    while (!text.empty()) {
        const std::string_view word = text.substr(0, text.size() - withoutLeading(text, isCased).size());
        const std::string_view part = word.empty() ? firstCharacter(text) : word;
        appendText(result, word.empty() ? part : capitalised(word));
        text.remove_prefix(part.size());
    }
    return result;
}

bool isOfKind(std::string_view text, std::string_view name) {
    const auto all = [&](const std::function<bool(UChar32)>& test) {
        return withoutLeading(text, [&](std::string_view character) { return test(icuCode(character)); }).empty();
    };
    const auto numeric = [](UChar32 code) { return u_getIntPropertyValue(code, UCHAR_NUMERIC_TYPE); };
    if (name == "isascii")
        return all([](UChar32 code) { return code < 0x80; });
    if (name == "islower" || name == "isupper") {
        const UProperty wanted = name == "islower" ? UCHAR_LOWERCASE : UCHAR_UPPERCASE;
        return !all([](UChar32 code) { return u_hasBinaryProperty(code, UCHAR_CASED) == 0; }) && all([&](UChar32 code) {
            return u_hasBinaryProperty(code, wanted) != 0 || u_hasBinaryProperty(code, UCHAR_CASED) == 0;
        });
    }
    return !text.empty() && all([&](UChar32 code) {
        return name == "isspace"     ? u_isspace(code) != 0
               : name == "isalpha"   ? u_isalpha(code) != 0
               : name == "isdecimal" ? numeric(code) == U_NT_DECIMAL
               : name == "isdigit"   ? numeric(code) == U_NT_DECIMAL || numeric(code) == U_NT_DIGIT
                                     : numeric(code) != U_NT_NONE || (name == "isalnum" && u_isalpha(code) != 0);
    });
}

Value stripped(std::string_view text, std::string_view name, const Arguments& arguments) {
    const Value* letters = arguments.match(name, {"chars"}).front();
    CharacterTest test = isSpace;
    if (letters != nullptr && !letters->isNone())
        test = [&set = letters->textFor(name)](std::string_view character) {
            return findText(set, character) != nowhere;
        };
    text = name == "rstrip" ? text : withoutLeading(text, test);
    return name == "lstrip" ? text : withoutTrailing(text, test);
}

Values wordsOf(std::string_view text, std::int64_t most, bool isFromEnd) {
    const auto without = isFromEnd ? withoutTrailing : withoutLeading;
    Values words;
    for (; !(text = without(text, isSpace)).empty(); --most) {
        const std::string_view rest =
            most == 0 ? "" : without(text, [](std::string_view character) { return !isSpace(character); });
        appendItem(words, text.substr(isFromEnd ? rest.size() : 0, text.size() - rest.size()));
        text = rest;
    }
    return words;
}

Value splitText(std::string_view text, std::string_view name, const Arguments& arguments) {
    const auto given = arguments.match(name, {"sep", "maxsplit"});
    const bool isFromEnd = name == "rsplit";
    std::int64_t most = given[1] != nullptr ? std::max<std::int64_t>(given[1]->integerFor(name), -1) : -1;
    Values parts;
    if (given[0] == nullptr || given[0]->isNone()) {
        parts = wordsOf(text, most, isFromEnd);
    } else {
        const auto facing = [&](std::string_view part) {
            return isFromEnd ? std::string(part.rbegin(), part.rend()) : std::string(part);
        };
        const std::string whole = facing(text);
        const std::string separator = facing(given[0]->textFor(name));
        if (separator.empty())
            raise("the separator is empty");
        for (std::size_t start = 0; start <= whole.size(); --most) {
            const std::size_t end = std::min(most == 0 ? nowhere : findText(whole, separator, start), whole.size());
            appendItem(parts, facing(std::string_view(whole).substr(start, end - start)));
            start = end + separator.size();
        }
    }
    if (isFromEnd)
        std::ranges::reverse(parts);
    return parts;
}

Value splitLines(std::string_view text, const Arguments& arguments) {
    const Value* keepsEnds = arguments.match("splitlines", {"keepends"}).front();
    const auto isInLine = [](std::string_view character) {
        return std::u32string_view(U"\n\r\v\f\x1c\x1d\x1e\x85\u2028\u2029").find(codeOf(character)) == nowhere;
    };
    Values lines;
    while (!text.empty()) {
        const std::string_view rest = withoutLeading(text, isInLine);
        const std::size_t length = text.size() - rest.size();
        const std::size_t ending = rest.empty() ? 0 : rest.starts_with("\r\n") ? 2 : firstCharacter(rest).size();
        appendItem(lines, text.substr(0, length + (keepsEnds != nullptr && keepsEnds->isTrue() ? ending : 0)));
        text.remove_prefix(length + ending);
    }
    return lines;
}

Value replaced(std::string_view text, const Arguments& arguments) {
    const auto given = arguments.match("replace", {"old", "new", "count"}, 2);
    const std::string& old = given[0]->textFor("replace");
    const std::string& with = given[1]->textFor("replace");
    std::string result;
    for (std::int64_t most = given[2] != nullptr ? given[2]->integerFor("replace") : -1; most != 0;
         most -= most > 0 ? 1 : 0) {
        const std::size_t found = findText(text, old);
        if (found == nowhere)
            break;
        appendText(result, text.substr(0, found));
        appendText(result, with);
        text.remove_prefix(found + old.size());
        if (text.empty() && old.empty())
            break;
        if (old.empty()) {
            result += firstCharacter(text);
            text.remove_prefix(firstCharacter(text).size());
        }
    }
    appendText(result, text);
    return result;
}

/// The methods that look for a part between two optional bounds.
Value search(const std::string& whole, std::string_view name, const Arguments& arguments) {
    const auto given = arguments.match(name, {"sub", "start", "end"}, 1);
    const std::int64_t length = given[1] != nullptr ? characterCount(whole) : 0;
    const auto bound = [&](const Value* value, std::int64_t fallback) {
        const std::int64_t index = value != nullptr && !value->isNone() ? value->integerFor(name) : fallback;
        return index < 0 ? std::max<std::int64_t>(index + length, 0) : index;
    };
    const std::int64_t start = bound(given[1], 0);
    const std::int64_t end = std::min(bound(given[2], length), length);
    // Not even an empty part lies between bounds that have crossed.
    const bool isRange = start <= end;
    const Value range = given[1] != nullptr ? sliceOf(whole, start, end, None()) : None();
    const std::string_view text = range.isNone() ? whole : *range.text();
    if (name == "startswith" || name == "endswith") {
        const List* list = given[0]->list();
        const bool isTuple = list != nullptr && list->kind == ListKind::Tuple;
        return std::ranges::any_of(isTuple ? std::span(list->items) : std::span(given[0], 1), [&](const Value& each) {
            const std::string& part = each.textFor(name);
            spendOnBytes(part.size());
            return isRange && (name == "startswith" ? text.starts_with(part) : text.ends_with(part));
        });
    }
    const std::string& part = given[0]->textFor(name);
    if (name == "count") {
        std::int64_t count = part.empty() && isRange ? characterCount(text) + 1 : 0;
        for (std::size_t at = 0; !part.empty() && (at = findText(text, part, at)) != nowhere; at += part.size())
            ++count;
        return count;
    }
    const std::size_t found = !isRange                ? nowhere
                              : name.starts_with('r') ? findLastText(text, part)
                                                      : findText(text, part);
    if (found == nowhere && name.ends_with("index"))
        raise("the text does not have this part");
    return found == nowhere ? std::int64_t{-1} : start + characterCount(text.substr(0, found));
}

Value partitioned(std::string_view text, std::string_view name, const Arguments& arguments) {
    const std::string& separator = arguments.match(name, {"sep"}, 1).front()->textFor(name);
    if (separator.empty())
        raise("the separator is empty");
    const std::size_t found = name == "partition" ? findText(text, separator) : findLastText(text, separator);
    return {found != nowhere      ? Values{text.substr(0, found), separator, text.substr(found + separator.size())}
            : name == "partition" ? Values{text, "", ""}
                                  : Values{"", "", text},
            ListKind::Tuple};
}

Value padded(const std::string& text, std::string_view name, const Arguments& arguments) {
    const auto given = arguments.match(name, {"width", "fillchar"}, 1);
    const std::int64_t width = given[0]->integerFor(name);
    const std::int64_t gap = std::max(width, characterCount(text)) - characterCount(text);
    const Value fill = name == "zfill" ? "0" : given[1] != nullptr ? *given[1] : " ";
    if (characterCount(fill.textFor(name)) != 1)
        raise(fmt::format("'{}' fills with one character", name));
    const std::int64_t before = name == "ljust" ? 0 : name == "center" ? gap / 2 + gap % 2 * (width % 2) : gap;
    const std::size_t sign = name == "zfill" && (text.starts_with('-') || text.starts_with('+')) ? 1 : 0;
    return text.substr(0, sign) + str(calculate("*", fill, before)) + text.substr(sign) +
           str(calculate("*", fill, gap - before));
}

Value joined(std::string_view separator, const Arguments& arguments) {
    const Value parts = elementsOf(*arguments.match("join", {"iterable"}, 1).front());
    std::string result;
    std::string_view between;
    for (const Value& part : parts.list()->items) {
        appendText(result, std::exchange(between, separator));
        appendText(result, part.textFor("join"));
    }
    return result;
}

}  // namespace

std::string_view firstCharacter(std::string_view text) {
    std::size_t length = 1;
    const auto lead = static_cast<unsigned char>(text[0]);
    const std::size_t wanted = lead < 0xc0 ? 1 : lead < 0xe0 ? 2 : lead < 0xf0 ? 3 : 4;
    while (length < wanted && length < text.size() && continuesCharacter(text[length]))
        ++length;
    return text.substr(0, length);
}

char32_t codeOf(std::string_view character) {
    char32_t code = static_cast<unsigned char>(character[0]);
    if (character.size() > 1)
        code &= 0x7fU >> character.size();
    for (const char byte : character.substr(1))
        code = (code << 6U) | (static_cast<unsigned char>(byte) & 0x3fU);
    return code;
}

std::string characterOf(char32_t code) {
    const unsigned following = code < 0x80 ? 0 : code < 0x800 ? 1 : code < 0x10000 ? 2 : 3;
    std::string text(1, static_cast<char>((following == 0 ? 0 : 0xff80U >> following) | (code >> (6 * following))));
    for (unsigned rest = following; rest-- > 0;)
        text += static_cast<char>(0x80U | ((code >> (6 * rest)) & 0x3fU));
    return text;
}

std::int64_t characterCount(std::string_view text) {
    spend(1 + text.size() / 32);
    std::int64_t count = 0;
    for (; !text.empty(); ++count)
        text.remove_prefix(firstCharacter(text).size());
    return count;
}

std::size_t findText(std::string_view text, std::string_view part, std::size_t from) {
    spend();
    while (!part.empty() && from + part.size() <= text.size()) {
        const std::size_t found = text.find(part[0], from);
        spendOnBytes(std::min(found, text.size()) - from + part.size());
        if (found == nowhere || text.substr(found).starts_with(part))
            return found;
        from = found + 1;
    }
    return part.empty() ? from : nowhere;
}

std::string_view withoutLeadingSpace(std::string_view text) {
    return withoutLeading(text, isSpace);
}

std::string_view withoutTrailingSpace(std::string_view text) {
    return withoutTrailing(text, isSpace);
}

Value callTextMethod(const std::string& text, std::string_view name, const Arguments& arguments) {
    spendOnBytes(text.size());
    if (isOneOf(name, {"strip", "lstrip", "rstrip"}))
        return stripped(text, name, arguments);
    if (isOneOf(name, {"startswith", "endswith", "find", "rfind", "index", "rindex", "count"}))
        return search(text, name, arguments);
    if (name == "split" || name == "rsplit")
        return splitText(text, name, arguments);
    if (name == "splitlines")
        return splitLines(text, arguments);
    if (name == "replace")
        return replaced(text, arguments);
    if (name == "join")
        return joined(text, arguments);
    if (name == "format")
        return formatWithBraces(text, arguments);
    if (name == "partition" || name == "rpartition")
        return partitioned(text, name, arguments);
    if (isOneOf(name, {"ljust", "rjust", "center", "zfill"}))
        return padded(text, name, arguments);
    if (name == "removeprefix" || name == "removesuffix") {
        const std::string& part = arguments.match(name, {"text"}, 1).front()->textFor(name);
        if (name == "removeprefix")
            return text.substr(text.starts_with(part) ? part.size() : 0);
        return text.substr(0, text.size() - (text.ends_with(part) ? part.size() : 0));
    }
    const bool isTest =
        isInWordList(name, "isalnum isalpha isascii isdecimal isdigit islower isnumeric isspace isupper");
    if (!isTest && !isOneOf(name, {"lower", "upper", "casefold", "title", "capitalize"}))
        lack(fmt::format("the method '{}' of a text", name));
    arguments.match(name, {});
    if (isTest)
        return isOfKind(text, name);
    return name == "title" ? inTitleCase(text) : name == "capitalize" ? capitalised(text) : inCase(text, name);
}

}  // namespace ember::media::jinja
