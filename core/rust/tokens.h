#pragma once

#include "core/rust/source_file.h"

namespace ember::rust {

/// A sign is a token for each of its characters, whose text is the longest sign that starts there. So `>>` can be taken
/// whole, or to close two lists. What a macro has matched lies in brackets named "$expr", "$ty" or "$pat".
struct Token {
    enum class Kind : std::uint8_t {
        End,
        Name,
        RawName,
        Lifetime,
        Number,
        String,
        Character,
        Sign,
        Open,
        Close,
        Stray
    };

    const char* start = "";
    std::uint32_t size = 0;
    std::uint32_t begin = 0;  ///< With `end`, where it is blamed in the file of its list.
    std::uint32_t end = 0;
    std::uint32_t width = 1;      ///< The tokens of a whole sign, or from a bracket to its partner.
    std::uint32_t mark : 28 = 0;  ///< Tells a name that a macro wrote from one that it was given.
    Kind kind : 4 = Kind::End;

    std::string_view text() const { return {start, size}; }
    /// Whether it is this keyword, sign or bracket.
    bool is(std::string_view word) const { return text() == word && kind != Kind::RawName; }
    bool isWord() const { return kind == Kind::Name || kind == Kind::RawName; }
    /// A word other than a keyword. `self`, `Self`, `super` and `crate` count as names.
    bool isName() const;
    bool isLiteral() const;
};

/// Its brackets are balanced.
struct TokenList {
    const SourceFile* file = nullptr;
    std::vector<Token> tokens;
    bool isExpansion = false;
};

/// Leaves out comments, and each declaration whose brackets do not match, which it adds to `gaps`.
std::vector<Token> lex(const SourceFile& file, std::vector<Error>& gaps);

/// A run of a list's tokens, which is consumed from the front.
struct Tokens {
    const TokenList* list = nullptr;
    std::uint32_t begin = 0;
    std::uint32_t end = 0;

    static Tokens of(const TokenList& list) { return {&list, 0, static_cast<std::uint32_t>(list.tokens.size())}; }

    bool empty() const { return begin >= end; }
    std::size_t size() const { return end - begin; }
    /// `ahead` counts whole signs and bracketed groups. Past the end there is a token of the kind End.
    const Token& peek(std::size_t ahead = 0) const;
    bool at(std::string_view word) const { return peek().is(word); }
    /// Whether a sign starts with this character.
    bool atPart(char sign) const { return peek().kind == Token::Kind::Sign && *peek().start == sign; }

    /// Passes a whole sign or group.
    const Token& take();
    bool accept(std::string_view word);
    bool acceptPart(char sign);
    void expect(std::string_view word);
    /// What lies in the brackets at the front.
    Tokens takeGroup();
    Tokens takeGroup(std::string_view opener);
    /// What comes before the first `stop` outside brackets. The stop is consumed too.
    Tokens takeUntil(std::string_view stop);

    /// Of the token at the front, or else of the one that ends the run.
    Location here() const;
    /// From the token at `first` to the last that was taken.
    Location from(std::uint32_t first) const;
    /// "expected `what`, but found…"
    [[noreturn]] void refuse(std::string_view what) const;
};

/// The text of a literal of the kind String or Character, with its escapes undone.
std::string unescaped(const Token& literal);

}  // namespace ember::rust
