#include "core/base/text.h"
#include "core/rust/source_limits.h"
#include "core/rust/tokens.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <span>

namespace ember::rust {
namespace {

using Kind = Token::Kind;

constexpr bool isInWord(char letter) {
    return isWordCharacter(letter) || (letter & 0x80) != 0;
}

class Lexer {
public:
    explicit Lexer(const SourceFile& file) : m_file(file), m_text(file.text) {}

    std::vector<Token> run() {
        std::vector<Token>& tokens = m_tokens;
        tokens.reserve(m_text.size() / 5);
        if (m_text.starts_with("#!") && peek(2) != '[')
            skipLine();
        while (skipBlanks()) {
            const std::uint32_t begin = m_at;
            const bool followsDot = begin > 0 && m_text[begin - 1] == '.' && (begin < 2 || m_text[begin - 2] != '.');
            const Kind kind = scan(followsDot);
            const std::uint32_t name = kind == Kind::RawName ? begin + 2 : begin;
            const std::uint32_t width = kind == Kind::Sign ? m_at - begin : 1;
            tokens.push_back(Token{m_text.data() + name, m_at - name, begin, m_at, width, 0, kind});
            if (kind == Kind::Sign)
                m_at = begin + 1;
            else if (kind == Kind::Open && (m_depthInCall > 0 || (tokens.size() > 1 && tokens.end()[-2].is("!"))))
                ++m_depthInCall;
            else if (kind == Kind::Close && m_depthInCall > 0)
                --m_depthInCall;
            else if (kind != Kind::String)
                checkAt({&m_file, begin, begin}, most::nameBytes, m_at - begin);
            checkAt({&m_file, begin, begin}, most::tokens, tokens.size());
        }
        return std::move(m_tokens);
    }

private:
    char peek(std::size_t ahead = 0) const { return m_at + ahead < m_text.size() ? m_text[m_at + ahead] : '\0'; }
    void skipLine() { m_at = std::min(m_text.find('\n', m_at), m_text.size()); }

    template <typename Test>
    void skipWhile(Test test) {
        while (test(peek()))
            ++m_at;
    }

    /// Whether a token follows.
    bool skipBlanks() {
        while (true) {
            skipWhile([](char letter) { return letter == ' ' || (letter >= '\t' && letter <= '\r'); });
            if (peek() != '/' || (peek(1) != '/' && peek(1) != '*'))
                return m_at < m_text.size();
            if (m_depthInCall > 0 && peek(2) == peek(1) && peek(3) != peek(1) && peek(3) != '/')
                addDocAttribute();
            if (peek(1) == '/')
                skipLine();
            else
                skipComment();
        }
    }

    /// A macro may ask for one, and is given `#[doc = ""]`.
    void addDocAttribute() {
        constexpr std::array<std::pair<std::string_view, Kind>, 6> parts{{{"#", Kind::Sign},
                                                                          {"[", Kind::Open},
                                                                          {"doc", Kind::Name},
                                                                          {"=", Kind::Sign},
                                                                          {"\"\"", Kind::String},
                                                                          {"]", Kind::Close}}};
        checkAt({&m_file, m_at, m_at}, most::tokens, m_tokens.size());
        for (const auto& [text, kind] : parts)
            m_tokens.push_back(Token{text.data(), static_cast<std::uint32_t>(text.size()), m_at, m_at, 1, 0, kind});
    }

    void skipComment() {
        std::size_t depth = 0;
        do {
            const bool opens = peek() == '/' && peek(1) == '*';
            const bool closes = peek() == '*' && peek(1) == '/';
            depth = depth + (opens ? 1 : 0) - (closes ? 1 : 0);
            m_at += opens || closes ? 2 : 1;
        } while (depth > 0 && m_at < m_text.size());
    }

    Kind scan(bool followsDot) {
        const char first = peek();
        if (isDigit(first))
            return number(followsDot);
        if (isInWord(first))
            return word();
        if (first == '"')
            return string();
        if (first == '\'')
            return characterOrLifetime();
        const char second = peek(1);
        const char third = peek(2);
        ++m_at;
        switch (first) {
        case '(':
        case '[':
        case '{': return Kind::Open;
        case ')':
        case ']':
        case '}': return Kind::Close;
        case ',':
        case ';':
        case '#':
        case '$':
        case '?':
        case '@':
        case '~': return Kind::Sign;
        case ':': m_at += second == ':' ? 1 : 0; return Kind::Sign;
        case '.': m_at += second != '.' ? 0 : third == '.' || third == '=' ? 2 : 1; return Kind::Sign;
        case '<':
        case '>':
            m_at += second == first && third == '=' ? 2 : second == first || second == '=' ? 1 : 0;
            return Kind::Sign;
        case '&':
        case '|': m_at += second == first || second == '=' ? 1 : 0; return Kind::Sign;
        case '-':
        case '=': m_at += second == '>' || second == '=' ? 1 : 0; return Kind::Sign;
        case '+':
        case '*':
        case '/':
        case '%':
        case '^':
        case '!': m_at += second == '=' ? 1 : 0; return Kind::Sign;
        default: return Kind::Stray;
        }
    }

    /// After a dot it is a field, as in `x.0.1`.
    Kind number(bool followsDot) {
        const auto skipDigits = [this] { skipWhile([](char letter) { return isDigit(letter) || letter == '_'; }); };
        skipDigits();
        if (!followsDot && peek() == '.' && peek(1) != '.' && (isDigit(peek(1)) || !isInWord(peek(1)))) {
            ++m_at;
            skipDigits();
        }
        if ((peek() == 'e' || peek() == 'E') && (peek(1) == '+' || peek(1) == '-'))
            m_at += 2;
        skipWhile(isWordCharacter);
        return Kind::Number;
    }

    Kind word() {
        const std::uint32_t begin = m_at;
        skipWhile(isInWord);
        if (peek() != '"' && peek() != '\'' && peek() != '#')
            return Kind::Name;
        const std::string_view prefix = m_text.substr(begin, m_at - begin);
        if (prefix == "r" && peek() == '#' && isInWord(peek(1))) {
            ++m_at;
            skipWhile(isInWord);
            return Kind::RawName;
        }
        if (isOneOf(prefix, {"r", "br", "cr"}) && peek() != '\'')
            return rawString();
        if (isOneOf(prefix, {"b", "c"}) && peek() == '"')
            return string();
        return prefix == "b" && peek() == '\'' ? characterOrLifetime() : Kind::Name;
    }

    Kind string() {
        for (++m_at; m_at < m_text.size() && peek() != '"'; ++m_at)
            m_at += peek() == '\\' ? 1 : 0;
        return closeAt(m_at, 1);
    }

    Kind rawString() {
        const std::uint32_t begin = m_at;
        skipWhile([](char letter) { return letter == '#'; });
        constexpr std::size_t mostHashes = 255;
        if (peek() != '"' || m_at - begin > mostHashes)
            return Kind::Stray;
        const std::string closer = '"' + std::string(m_at - begin, '#');
        return closeAt(m_text.find(closer, m_at + 1), closer.size());
    }

    Kind closeAt(std::size_t closer, std::size_t length) {
        m_at = closer < m_text.size() ? closer + length : m_text.size();
        return closer < m_text.size() ? Kind::String : Kind::Stray;
    }

    Kind characterOrLifetime() {
        ++m_at;
        std::size_t length = 1;
        if (peek() == '\\')
            length = m_text.substr(m_at, 24).find('\'', 2);
        else
            while (continuesCharacter(peek(length)))
                ++length;
        if (length != std::string_view::npos && peek(length) == '\'') {
            m_at += length + 1;
            return Kind::Character;
        }
        if (!isInWord(peek()))
            return Kind::Stray;
        m_at += peek() == 'r' && peek(1) == '#' ? 2 : 0;
        skipWhile(isInWord);
        return Kind::Lifetime;
    }

    const SourceFile& m_file;
    std::string_view m_text;
    std::uint32_t m_at = 0;
    std::vector<Token> m_tokens;
    std::size_t m_depthInCall = 0;  ///< Of the brackets of a macro's call.
};

/// Gives each opening bracket its width. The result is a bracket without a partner, or null.
const Token* matchBrackets(std::span<Token> tokens) {
    std::vector<Token*> open;
    for (Token& token : tokens) {
        if (token.kind == Kind::Open)
            open.push_back(&token);
        if (token.kind != Kind::Close)
            continue;
        if (open.empty())
            return &token;
        const char opener = *open.back()->start;
        if (*token.start != (opener == '(' ? ')' : opener == '[' ? ']' : '}'))
            return open.back();
        open.back()->width = &token - open.back() + 1;
        open.pop_back();
    }
    return open.empty() ? nullptr : open.back();
}

}  // namespace

std::vector<Token> lex(const SourceFile& file, std::vector<Error>& gaps) {
    std::vector<Token> tokens = Lexer(file).run();
    if (matchBrackets(tokens) == nullptr)
        return tokens;

    // Only the indentation is left to tell where a declaration starts.
    const auto startsDeclaration = [&](std::size_t index) {
        const Token& token = tokens[index];
        return file.text[token.begin - 1] == '\n' && (token.isWord() || token.is("#")) &&
               (tokens[index - 1].is("}") || tokens[index - 1].is(";"));
    };
    std::vector<Token> kept;
    for (std::size_t first = 0, next = 1; next <= tokens.size(); ++next) {
        if (next < tokens.size() && !startsDeclaration(next))
            continue;
        const std::span declaration = std::span(tokens).subspan(first, next - first);
        first = next;
        constexpr std::size_t mostGaps = 100;
        if (const Token* lone = matchBrackets(declaration); lone == nullptr)
            kept.insert(kept.end(), declaration.begin(), declaration.end());
        else if (gaps.size() < mostGaps)
            gaps.push_back(errorAt({&file, lone->begin, lone->end},
                                   fmt::format("this '{}' has no partner", lone->text()),
                                   "Check that the source compiles."));
    }
    return kept;
}

}  // namespace ember::rust
