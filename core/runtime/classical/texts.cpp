#include "core/runtime/classical/classical.h"

#include "core/base/error.h"
#include "core/base/text.h"
#include "core/base/transformed.h"

#include <fmt/format.h>
#include <re2/re2.h>
#include <unicode/uchar.h>
#include <unicode/utf8.h>

#include <algorithm>
#include <bit>

namespace ember::runtime {
namespace {

using Pattern = std::unique_ptr<const RE2>;
using Pieces = std::vector<std::string_view>;

Pattern compiled(const std::string& pattern) {
    RE2::Options options(RE2::Quiet);
    options.set_longest_match(true);
    auto result = std::make_unique<const RE2>(pattern, options);
    if (!result->ok())
        fail(ErrorCode::InvalidArgument,
             fmt::format("'{}' is no regular expression of RE2: {}", shortened(pattern), result->error()));
    return result;
}

StringList validTexts(Call& call) {
    StringList texts = stringsOf(call.input(0));
    require(std::ranges::all_of(texts, isValidUtf8), "its input is not UTF-8");
    return texts;
}

Index charactersIn(std::string_view text) {
    return std::ssize(text) - std::ranges::count_if(text, continuesCharacter);
}

std::size_t nextCharacter(std::string_view text, std::size_t position) {
    ++position;
    while (position < text.size() && continuesCharacter(text[position]))
        ++position;
    return position;
}

/// Where the next match starts and ends.
std::optional<std::pair<std::size_t, std::size_t>> search(const RE2& pattern, std::string_view text, std::size_t from) {
    re2::StringPiece match;
    if (from > text.size() || !pattern.Match({text.data(), text.size()}, from, text.size(), RE2::UNANCHORED, &match, 1))
        return std::nullopt;
    return std::pair(match.data() - text.data(), match.data() - text.data() + match.size());
}

Pieces matchesIn(std::string_view text, const RE2& pattern, Index leastCharacters) {
    Pieces tokens;
    for (std::size_t from = 0; const auto match = search(pattern, text, from);) {
        const std::string_view token = text.substr(match->first, match->second - match->first);
        const bool counts = charactersIn(token) >= leastCharacters;
        if (counts)
            tokens.push_back(token);
        from = counts ? match->second : nextCharacter(text, match->first);
    }
    return tokens;
}

Pieces cutAt(const Pieces& texts, const RE2& separator, Index leastCharacters) {
    Pieces tokens;
    for (const std::string_view text : texts) {
        for (std::size_t from = 0; from < text.size();) {
            const auto [begin, end] = search(separator, text, from).value_or(std::pair(text.size(), text.size()));
            if (const std::string_view token = text.substr(from, begin - from); charactersIn(token) >= leastCharacters)
                tokens.push_back(token);
            from = end > begin ? end : nextCharacter(text, end);
        }
    }
    return tokens;
}

/// With a last axis as long as the longest row.
Array paddedRows(Call& call, const std::vector<Pieces>& rows, const std::string& padding) {
    std::size_t longest = 0;
    StringList all{padding};
    for (const Pieces& row : rows) {
        longest = std::max(longest, row.size());
        all.insert(all.end(), row.begin(), row.end());
    }
    const Array codes = arrayOfStrings({std::ssize(all)}, all);
    Dims dims = call.dims(0);
    dims.push_back(static_cast<Index>(longest));
    Array result = call.makeLike(codes, dims);
    Index* target = result.integers();
    Index position = 1;
    const Integers given = integersOf(codes);
    for (const Pieces& row : rows) {
        target = std::fill_n(std::copy_n(given.begin() + position, row.size(), target), longest - row.size(), given[0]);
        position += std::ssize(row);
    }
    return result;
}

void tokenise(Call& call) {
    const Attributes attributes = call.attributes();
    const StringList separators = attributes.texts("separators");
    const Index least = attributes.integer("mincharnum");
    require(least > 0, "'mincharnum' must be at least 1");
    require(!separators.empty() || !attributes.text("tokenexp").empty(), "it has neither separators nor 'tokenexp'");
    const bool isByCharacter = separators.empty() ? attributes.text("tokenexp") == "." : separators == StringList{""};
    const bool cuts = !separators.empty() && !isByCharacter;
    const auto& patterns = call.prepared<std::vector<Pattern>>([&] {
        return transformed(cuts ? separators : StringList{isByCharacter ? "(?s)." : attributes.text("tokenexp")},
                           compiled);
    });
    const StringList texts = validTexts(call);
    std::vector<Pieces> rows;
    for (const std::string& text : texts) {
        call.progress().checkCancelled();
        Pieces& row = rows.emplace_back(1, text);
        for (const Pattern& pattern : patterns)
            row = cuts ? cutAt(row, *pattern, least) : matchesIn(text, *pattern, least);
        if (attributes.flag("mark")) {
            row.insert(row.begin(), "\x02");
            row.emplace_back("\x03");
        }
    }
    call.give(paddedRows(call, rows, attributes.text("pad_value")));
}

/// Character by character, as the C library does it.
std::string withCase(const std::string& text, bool isUpper) {
    std::string changed;
    const auto* bytes = reinterpret_cast<const std::uint8_t*>(text.data());
    for (std::int64_t position = 0; position < std::ssize(text);) {
        UChar32 character = 0;
        // NOLINTNEXTLINE(bugprone-inc-dec-in-conditions): it is ICU's macro
        U8_NEXT_OR_FFFD(bytes, position, std::ssize(text), character);
        character = isUpper ? u_toupper(character) : u_tolower(character);
        std::uint8_t encoded[U8_MAX_LENGTH];
        std::size_t length = 0;
        U8_APPEND_UNSAFE(encoded, length, character);
        changed.append(encoded, encoded + length);
    }
    return changed;
}

void normaliseStrings(Call& call) {
    const Attributes attributes = call.attributes();
    Dims dims = call.dims(0);
    require(dims.size() == 1 || (dims.size() == 2 && dims[0] == 1), "its input must be one row of strings");
    const std::string action = attributes.choice("case_change_action", {"NONE", "LOWER", "UPPER"});
    const auto comparable = [&](const std::string& text) {
        return attributes.flag("is_case_sensitive") ? text : withCase(text, false);
    };
    StringList stopWords = transformed(attributes.texts("stopwords"), comparable);
    std::ranges::sort(stopWords);
    StringList kept;
    for (const std::string& text : validTexts(call)) {
        if (stopWords.empty() || !std::ranges::binary_search(stopWords, comparable(text)))
            kept.push_back(action == "NONE" ? text : withCase(text, action == "UPPER"));
    }
    if (kept.empty() && !stopWords.empty())
        kept.emplace_back();
    dims.back() = std::ssize(kept);
    call.give(arrayOfStrings(dims, kept));
}

/// These languages have rules of their own for the letter i.
std::string localeThatIsLacking(const GraphNode& node) {
    const std::string locale = Attributes(node).text("locale");
    return locale.starts_with("tr") || locale.starts_with("az") ? "the locale '" + locale + "'" : "";
}

void concatenateStrings(Call& call) {
    StringList joined = stringsOf(call.expanded(call.input(0), call.outputDims()));
    const StringList ends = stringsOf(call.expanded(call.input(1), call.outputDims()));
    for (std::size_t position = 0; position < joined.size(); ++position)
        joined[position] += ends[position];
    call.give(arrayOfStrings(call.outputDims(), joined));
}

/// As Python's `str.split`.
Pieces piecesOf(std::string_view text, std::string_view delimiter, Index mostCuts) {
    constexpr std::string_view blanks = " \t\n\r\f\v";
    Pieces pieces;
    for (;;) {
        if (delimiter.empty())
            text.remove_prefix(std::min(text.find_first_not_of(blanks), text.size()));
        if (delimiter.empty() && text.empty())
            return pieces;
        const std::size_t cut = std::ssize(pieces) == mostCuts ? std::string_view::npos
                                : delimiter.empty()            ? text.find_first_of(blanks)
                                                               : text.find(delimiter);
        pieces.push_back(text.substr(0, cut));
        if (cut == std::string_view::npos)
            return pieces;
        text.remove_prefix(cut + delimiter.size());
    }
}

void splitStrings(Call& call) {
    const StringList texts = stringsOf(call.input(0));
    const std::string delimiter = call.attributes().text("delimiter");
    const Index mostCuts = call.attributes().integer("maxsplit", -1);
    const std::vector<Pieces> rows =
        transformed(texts, [&](const std::string& text) { return piecesOf(text, delimiter, mostCuts); });
    call.give(0, paddedRows(call, rows, ""));
    call.give(1, call.fromIntegers(transformed(rows, [](const Pieces& row) -> Index { return std::ssize(row); }),
                                   call.dims(0)));
}

void matchFully(Call& call) {
    const Pattern& pattern = call.prepared<Pattern>([&] { return compiled(call.attributes().text("pattern")); });
    const Integers verdicts = transformed(stringsOf(call.input(0)), [&](const std::string& text) -> Index {
        return RE2::FullMatch(text, *pattern) ? 1 : 0;
    });
    call.give(call.fromIntegers(verdicts, call.dims(0)));
}

std::uint32_t murmurHash(ByteSpan bytes, std::uint32_t hash) {
    for (std::size_t position = 0; position < bytes.size(); position += 4) {
        const std::size_t length = std::min<std::size_t>(4, bytes.size() - position);
        std::uint32_t word = 0;
        std::memcpy(&word, &bytes[position], length);
        hash ^= std::rotl(word * 0xcc9e2d51, 15) * 0x1b873593;
        if (length == 4)
            hash = std::rotl(hash, 13) * 5 + 0xe6546b64;
    }
    hash ^= static_cast<std::uint32_t>(bytes.size());
    hash = (hash ^ hash >> 16) * 0x85ebca6b;
    hash = (hash ^ hash >> 13) * 0xc2b2ae35;
    return hash ^ hash >> 16;
}

void hashElements(Call& call) {
    const Array& source = call.input(0);
    const auto seed = static_cast<std::uint32_t>(call.attributes().integer("seed", 0));
    const StringList texts = isOfStrings(source) ? stringsOf(source) : StringList();
    const Array result = call.makeOutput();
    for (Index position = 0; position < source.count(); ++position)
        result.elements<std::uint32_t>()[position] = murmurHash(
            texts.empty() ? ByteSpan(source.addressOf(position), source.elementSize()) : asBytes(texts[position]),
            seed);
    call.give(result);
}

}  // namespace

Kernels textKernels() {
    return {
        {"RegexFullMatch", matchFully},
        {"StringConcat", concatenateStrings},
        {.op = "StringNormalizer", .run = normaliseStrings, .trait = Trait::SizesItself, .lacks = localeThatIsLacking},
        {"StringSplit", splitStrings, Trait::SizesItself},
        {"com.microsoft.MurmurHash3", hashElements},
        {"com.microsoft.Tokenizer", tokenise, Trait::SizesItself}};
}

}  // namespace ember::runtime
