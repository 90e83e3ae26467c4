#include "core/media/chat/jinja/lexer.h"

#include "core/base/error.h"
#include "core/base/text.h"
#include "core/base/text_file.h"
#include "core/media/chat/jinja/value.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>

namespace ember::media::jinja {
namespace {

using enum Token::Kind;
constexpr std::size_t nowhere = std::string_view::npos;

class Lexer {
public:
    explicit Lexer(std::string_view source) : m_source(source) {}

    std::vector<Token> run() {
        while (m_at < m_source.size()) {
            const std::size_t open = nextOpening();
            addData(open);
            if (open == m_source.size())
                break;
            const char kind = m_source[open + 1];
            m_at = afterOpening(open);
            if (kind == '#')
                skipComment(open);
            else if (kind == '{' || !readRaw(open))
                readTag(open, kind == '{');
        }
        m_tokens.push_back({End, "", m_source.size()});
        return std::move(m_tokens);
    }

private:
    std::string_view rest() const { return m_source.substr(m_at); }
    char letterAt(std::size_t offset) const { return offset < m_source.size() ? m_source[offset] : '\0'; }
    void skipSpace() { m_at = m_source.size() - withoutLeadingSpace(rest()).size(); }
    bool skip(std::string_view text) {
        const bool isThere = rest().starts_with(text);
        m_at += isThere ? text.size() : 0;
        return isThere;
    }

    std::size_t nextOpening() const {
        std::size_t open = m_source.find('{', m_at);
        while (open != nowhere && letterAt(open + 1) != '{' && letterAt(open + 1) != '%' && letterAt(open + 1) != '#')
            open = m_source.find('{', open + 1);
        return std::min(open, m_source.size());
    }

    std::size_t afterOpening(std::size_t open) const {
        return open + (letterAt(open + 2) == '-' || letterAt(open + 2) == '+' ? 3 : 2);
    }

    /// The text before a tag, less the blanks that the tag takes.
    void addData(std::size_t open) {
        std::string_view text = m_source.substr(m_at, open - m_at);
        if (letterAt(open + 2) == '-') {
            text = withoutTrailingSpace(text);
        } else if (open < m_source.size() && letterAt(open + 1) != '{' && letterAt(open + 2) != '+') {
            const std::size_t line = text.rfind('\n') + 1;
            if ((line > 0 || m_at == 0 || m_source[m_at - 1] == '\n') && withoutLeadingSpace(text.substr(line)).empty())
                text = text.substr(0, line);
        }
        if (!text.empty())
            m_tokens.push_back({Data, std::string(text), m_at});
    }

    /// Passes the end of a tag, and the blanks that it takes.
    bool skipClosing(std::string_view closing) {
        const char sign = letterAt(m_at);
        const bool hasSign = sign == '-' || (sign == '+' && closing != "}}");
        if (!rest().substr(hasSign ? 1 : 0).starts_with(closing))
            return false;
        m_at += closing.size() + (hasSign ? 1 : 0);
        if (sign == '-')
            skipSpace();
        else if (!hasSign && closing != "}}")
            skip("\n");
        return true;
    }

    void skipComment(std::size_t open) {
        const std::size_t close = m_source.find("#}", m_at);
        if (close == nowhere)
            failSyntax(m_source, open, "this comment has no end");
        m_at = close - (close > m_at && (m_source[close - 1] == '-' || m_source[close - 1] == '+') ? 1 : 0);
        skipClosing("#}");
    }

    bool skipWord(std::string_view word) {
        skipSpace();
        const bool isThere = skip(word);
        skipSpace();
        return isThere;
    }

    bool readRaw(std::size_t open) {
        // The line break after this one tag stays.
        if (!skipWord("raw") || !(skip("%}") || (rest().starts_with('-') && skipClosing("%}")))) {
            m_at = afterOpening(open);
            return false;
        }
        const std::size_t start = m_at;
        for (std::size_t close = m_source.find("{%", start); close != nowhere; close = m_source.find("{%", close + 2)) {
            m_at = afterOpening(close);
            if (skipWord("endraw") && skipClosing("%}")) {
                const std::size_t end = std::exchange(m_at, start);
                addData(close);
                m_at = end;
                return true;
            }
        }
        failSyntax(m_source, open, "this 'raw' has no 'endraw'");
    }

    void readTag(std::size_t open, bool prints) {
        m_tokens.push_back({prints ? PrintStart : TagStart, "", open});
        for (std::ptrdiff_t brackets = 0;;) {
            skipSpace();
            const std::size_t start = m_at;
            if (m_at == m_source.size())
                failSyntax(m_source, open, "this tag has no end");
            if (brackets <= 0 && skipClosing(prints ? "}}" : "%}")) {
                m_tokens.push_back({prints ? PrintEnd : TagEnd, prints ? "}}" : "%}", start});
                return;
            }
            const char letter = m_source[m_at];
            m_tokens.push_back(letter == '"' || letter == '\'' ? readString()
                               : isDigit(letter)               ? readNumber()
                               : isWordCharacter(letter)       ? readName()
                                                               : readSign());
            brackets += std::ranges::count(std::string_view("([{"), letter) -
                        std::ranges::count(std::string_view(")]}"), letter);
        }
    }

    Token readName() {
        const std::size_t start = m_at;
        while (isWordCharacter(letterAt(m_at)))
            ++m_at;
        if (m_at - start > 256)
            failSyntax(m_source, start, "this name has more than 256 letters");
        return {Name, std::string(m_source.substr(start, m_at - start)), start};
    }

    Token readSign() {
        const std::size_t start = m_at;
        const bool isDouble = isOneOf(rest().substr(0, 2), {"//", "**", "==", "!=", "<=", ">="});
        if (!isDouble && std::string_view("+-*/%~[](){}<>=.:|,").find(m_source[m_at]) == nowhere)
            failSyntax(m_source, m_at, fmt::format("'{}' has no meaning here", printable(firstCharacter(rest()))));
        m_at += isDouble ? 2 : 1;
        return {Sign, std::string(m_source.substr(start, m_at - start)), start};
    }

    Token readNumber() {
        Token token{Integer, "", m_at};
        const auto takeDigits = [&](std::size_t lead) {
            token.text += m_source.substr(m_at, lead);
            for (m_at += lead; isDigit(letterAt(m_at)) || (letterAt(m_at) == '_' && isDigit(letterAt(m_at + 1)));
                 ++m_at) {
                if (m_source[m_at] != '_')
                    token.text += m_source[m_at];
            }
            token.kind = lead > 0 ? Float : token.kind;
        };
        takeDigits(0);
        // "pairs.0.1" has two indices.
        if (m_source[token.offset - 1] == '.')
            return token;
        if (letterAt(m_at) == '.' && isDigit(letterAt(m_at + 1)))
            takeDigits(1);
        const std::size_t lead = letterAt(m_at + 1) == '-' || letterAt(m_at + 1) == '+' ? 2 : 1;
        if ((letterAt(m_at) == 'e' || letterAt(m_at) == 'E') && isDigit(letterAt(m_at + lead)))
            takeDigits(lead);
        return token;
    }

    std::string readEscape() {
        constexpr std::string_view named = "\\'\"abfnrtv";
        const char letter = letterAt(m_at);
        if (const std::size_t index = named.find(letter); index != nowhere || letter == '\n') {
            ++m_at;
            return letter == '\n' ? "" : std::string(1, "\\'\"\a\b\f\n\r\t\v"[index]);
        }
        const bool isOctal = letter >= '0' && letter <= '7';
        const std::size_t length = isOctal ? 3 : letter == 'x' ? 2 : letter == 'u' ? 4 : letter == 'U' ? 8 : 0;
        if (length == 0 && letter != 'N' && static_cast<unsigned char>(letter) < 0x80)
            return "\\";
        const std::string_view digits = m_source.substr(m_at + (isOctal ? 0 : 1), length);
        std::uint32_t code = 0;
        const auto count = static_cast<std::size_t>(
            std::from_chars(digits.data(), digits.data() + digits.size(), code, isOctal ? 8 : 16).ptr - digits.data());
        if (count == 0 || (!isOctal && count < length) || code > 0x10ffff || (code >= 0xd800 && code < 0xe000))
            failSyntax(m_source, m_at - 1, "this escape cannot be read");
        m_at += count + (isOctal ? 0 : 1);
        return characterOf(code);
    }

    Token readString() {
        Token token{String, "", m_at};
        for (const char quote = m_source[m_at++]; !skip({&quote, 1});) {
            if (m_at == m_source.size())
                failSyntax(m_source, token.offset, "this string has no end");
            if (skip("\\"))
                token.text += readEscape();
            else
                token.text += m_source[m_at++];
        }
        return token;
    }

    std::string_view m_source;
    std::size_t m_at = 0;
    std::vector<Token> m_tokens;
};

}  // namespace

std::vector<Token> tokensOf(std::string_view source) {
    return Lexer(source).run();
}

void failSyntax(std::string_view source, std::size_t offset, std::string cause) {
    fail({.code = ErrorCode::Corrupt, .place = lineAndColumn(source, offset), .cause = std::move(cause)});
}

}  // namespace ember::media::jinja
