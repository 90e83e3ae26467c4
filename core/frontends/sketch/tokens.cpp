#include "core/frontends/sketch/tokens.h"

#include "core/base/text.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>

namespace ember::sketch {
namespace {

using Kind = Token::Kind;

bool isNameLetter(char letter) {
    return isDigit(letter) || letter == '_' || (letter >= 'a' && letter <= 'z') || (letter >= 'A' && letter <= 'Z');
}

class Scanner {
public:
    explicit Scanner(std::string_view text) : m_rest(text) {}

    std::vector<Token> scan() {
        constexpr std::string_view noBreakSpace = "\u00A0";
        while (!m_rest.empty()) {
            const char first = m_rest.front();
            if (first == '\n' || first == '\r') {
                add(Kind::LineEnd, m_rest.starts_with("\r\n") ? 2 : 1);
                m_place = {m_place.line + 1, 1};
            } else if (first == ' ' || first == '\t' || m_rest.starts_with(noBreakSpace)) {
                skip(first == ' ' || first == '\t' ? 1 : noBreakSpace.size());
            } else if (first == '#' || m_rest.starts_with("//")) {
                add(Kind::Comment, std::min(m_rest.find_first_of("\r\n"), m_rest.size()));
            } else if (first == '"') {
                string();
            } else if (isDigit(first)) {
                add(Kind::Number, numberLength());
            } else if (isNameLetter(first)) {
                add(Kind::Name, runEnd(0, isNameLetter));
            } else {
                sign();
            }
        }
        add(Kind::End, 0);
        return std::move(m_tokens);
    }

private:
    char at(std::size_t offset) const { return offset < m_rest.size() ? m_rest[offset] : '\n'; }

    std::size_t runEnd(std::size_t offset, bool (*belongs)(char)) const {
        while (belongs(at(offset)))
            ++offset;
        return offset;
    }

    std::size_t skip(std::size_t bytes) {
        const std::size_t characters = bytes - std::ranges::count_if(m_rest.substr(0, bytes), continuesCharacter);
        m_rest.remove_prefix(bytes);
        m_place.column += characters;
        return characters;
    }

    Token& add(Kind kind, std::size_t bytes) {
        Token token{kind, std::string(m_rest.substr(0, bytes)), m_place};
        token.place.length = std::max<std::size_t>(skip(bytes), 1);
        return m_tokens.emplace_back(std::move(token));
    }

    std::size_t numberLength() const {
        std::size_t end = runEnd(0, isDigit);
        // In "layers.0.1" the digits are steps of a path.
        if (!m_tokens.empty() && m_tokens.back().is("."))
            return end;
        if (at(end) == '.' && !isNameLetter(at(end + 1)))
            return end + 1;
        if (at(end) == '.' && isDigit(at(end + 1)))
            end = runEnd(end + 1, isDigit);
        const std::size_t exponent = end + (at(end + 1) == '-' || at(end + 1) == '+' ? 2 : 1);
        return (at(end) == 'e' || at(end) == 'E') && isDigit(at(exponent)) ? runEnd(exponent, isDigit) : end;
    }

    void string() {
        std::string text;
        std::size_t end = 1;
        for (; at(end) != '"' && at(end) != '\n' && at(end) != '\r'; ++end) {
            unsigned char code = 0;
            const std::string_view digits = m_rest.substr(std::min(end + 2, m_rest.size()), 2);
            if (at(end) == '\\' && (at(end + 1) == '"' || at(end + 1) == '\\')) {
                text += at(++end);
            } else if (at(end) == '\\' && at(end + 1) == 'x' &&
                       std::from_chars(digits.begin(), digits.end(), code, 16).ptr - digits.begin() == 2) {
                text += static_cast<char>(code);
                end += 3;
            } else {
                text += at(end);
            }
        }
        if (at(end) == '"')
            add(Kind::Text, end + 1).text = std::move(text);
        else
            add(Kind::Faulty, end).text = "this string has no closing quote";
    }

    void sign() {
        if (std::string_view("=!<>").find(at(0)) != std::string_view::npos && at(1) == '=') {
            add(Kind::Sign, 2);
        } else if (std::string_view("()[]{},.:;=+-*/%<>!").find(at(0)) != std::string_view::npos) {
            add(Kind::Sign, 1);
        } else {
            Token& token = add(Kind::Faulty, runEnd(1, continuesCharacter));
            token.text = token.text == "“" || token.text == "”" || token.text == "'"
                             ? "a string needs straight double quotes"
                             : fmt::format("'{}' has no meaning in a sketch", printable(token.text));
        }
    }

    std::string_view m_rest;
    TextSpan m_place;
    std::vector<Token> m_tokens;
};

}  // namespace

std::vector<Token> tokensOf(std::string_view text) {
    return Scanner(text).scan();
}

bool isKeyword(std::string_view name) {
    constexpr std::string_view keywords[] = {"else", "false", "fn",     "for",  "if",
                                             "in",   "none",  "return", "self", "true"};
    return std::ranges::binary_search(keywords, name);
}

bool isPlainName(std::string_view text) {
    return !text.empty() && !isDigit(text.front()) && std::ranges::all_of(text, isNameLetter) && !isKeyword(text);
}

std::string inQuotes(std::string_view text) {
    const bool isReadable = printable(text) == text;
    std::string result = "\"";
    for (const char letter : text) {
        if (letter == '"' || letter == '\\')
            result += '\\';
        const bool isSafe = (letter >= ' ' && letter <= '~') || (isReadable && (letter & 0x80) != 0);
        result += isSafe ? std::string(1, letter) : fmt::format("\\x{:02x}", static_cast<unsigned char>(letter));
    }
    return result + '"';
}

void failAt(TextSpan place, std::string cause, std::string remedy) {
    fail({.code = ErrorCode::InvalidArgument, .cause = std::move(cause), .remedy = std::move(remedy), .span = place});
}

}  // namespace ember::sketch
