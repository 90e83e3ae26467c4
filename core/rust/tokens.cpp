#include "core/rust/tokens.h"

#include "core/base/text.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <charconv>

namespace ember::rust {
namespace {

constexpr Token pastTheEnd;

void appendUtf8(std::string& text, std::uint32_t code) {
    const int more = code < 0x80 ? 0 : code < 0x800 ? 1 : code < 0x10000 ? 2 : 3;
    constexpr std::array<unsigned, 4> lead{0, 0xc0, 0xe0, 0xf0};
    text += static_cast<char>(lead.at(more) | code >> 6 * more);
    for (int rest = more - 1; rest >= 0; --rest)
        text += static_cast<char>(0x80 | (code >> 6 * rest & 0x3f));
}

std::uint32_t hexadecimal(std::string digits) {
    std::erase(digits, '_');
    std::uint32_t code = 0;
    std::from_chars(digits.data(), digits.data() + digits.size(), code, 16);
    return code;
}

/// `rest` starts after the backslash.
void appendEscape(std::string& text, std::string_view& rest) {
    constexpr std::string_view letters = "nrt0";
    constexpr std::string_view meanings("\n\r\t\0", 4);
    std::size_t length = 1;
    if (rest.front() == 'x') {
        length = 3;
        text += static_cast<char>(hexadecimal(std::string(rest.substr(1, 2))));
    } else if (rest.starts_with("u{")) {
        length = std::min(rest.find('}'), rest.size()) + 1;
        appendUtf8(text, hexadecimal(std::string(rest.substr(2, length - 3))));
    } else if (rest.front() == '\n' || rest.front() == '\r') {
        length = rest.find_first_not_of(" \t\r\n");
    } else {
        const std::size_t letter = letters.find(rest.front());
        text += letter != std::string_view::npos ? meanings[letter] : rest.front();
    }
    rest.remove_prefix(std::min(length, rest.size()));
}

}  // namespace

bool Token::isName() const {
    static constexpr auto keywords = std::to_array<std::string_view>(
        {"_",      "as",     "async", "await", "break",  "const", "continue", "dyn",    "else",
         "enum",   "extern", "false", "fn",    "for",    "if",    "impl",     "in",     "let",
         "loop",   "match",  "mod",   "move",  "mut",    "pub",   "ref",      "return", "static",
         "struct", "trait",  "true",  "type",  "unsafe", "use",   "where",    "while"});
    return kind == Kind::RawName || (kind == Kind::Name && !std::ranges::binary_search(keywords, text()));
}

bool Token::isLiteral() const {
    return kind == Kind::Number || kind == Kind::String || kind == Kind::Character || is("true") || is("false");
}

const Token& Tokens::peek(std::size_t ahead) const {
    std::uint32_t at = begin;
    for (; ahead > 0 && at < end; --ahead)
        at += list->tokens[at].width;
    return at < end ? list->tokens[at] : pastTheEnd;
}

const Token& Tokens::take() {
    const Token& token = peek();
    begin = std::min(begin + token.width, end);
    return token;
}

bool Tokens::accept(std::string_view word) {
    const bool isThere = at(word);
    if (isThere)
        take();
    return isThere;
}

bool Tokens::acceptPart(char sign) {
    const bool isThere = atPart(sign);
    begin += isThere ? 1 : 0;
    return isThere;
}

void Tokens::expect(std::string_view word) {
    if (!accept(word))
        refuse(fmt::format("'{}'", word));
}

Tokens Tokens::takeGroup() {
    if (peek().kind != Token::Kind::Open)
        refuse("a bracket");
    const std::uint32_t first = begin + 1;
    take();
    return {list, first, begin - 1};
}

Tokens Tokens::takeGroup(std::string_view opener) {
    if (!at(opener))
        refuse(fmt::format("'{}'", opener));
    return takeGroup();
}

Tokens Tokens::takeUntil(std::string_view stop) {
    const std::uint32_t first = begin;
    while (!empty() && !at(stop))
        take();
    const Tokens before{list, first, begin};
    take();
    return before;
}

Location Tokens::here() const {
    if (list->tokens.empty())
        return {list->file};
    const Token& token = list->tokens[std::min<std::size_t>(begin, list->tokens.size() - 1)];
    return {list->file, token.begin, token.end};
}

Location Tokens::from(std::uint32_t first) const {
    if (first >= begin)
        return here();
    const Token& one = list->tokens[first];
    const Token& last = list->tokens[begin - 1];
    return {list->file, std::min(one.begin, last.begin), std::max(one.end, last.end)};
}

void Tokens::refuse(std::string_view what) const {
    const std::string found = begin < list->tokens.size()
                                  ? fmt::format("'{}'", printable(shortened(std::string(list->tokens[begin].text()))))
                                  : "the end";
    failAt(here(), fmt::format("expected {}, but found {}", what, found), "Check that the source compiles.");
}

std::string unescaped(const Token& literal) {
    std::string_view rest = literal.text();
    const std::size_t open = rest.find_first_of("\"'");
    const bool isRaw = rest.substr(0, open).find('r') != std::string_view::npos;
    rest = rest.substr(open + 1, rest.rfind(rest[open]) - open - 1);
    std::string text;
    while (!rest.empty()) {
        const char letter = rest.front();
        rest.remove_prefix(1);
        if (letter == '\\' && !isRaw && !rest.empty())
            appendEscape(text, rest);
        else if (letter != '\r' || !rest.starts_with('\n'))
            text += letter;
    }
    return text;
}

}  // namespace ember::rust
