#pragma once

#include "core/base/error.h"

#include <vector>

namespace ember::sketch {

struct Token {
    /// Faulty stands for what is no token, and has the cause as its text.
    enum class Kind { Name, Number, Text, Sign, Comment, LineEnd, End, Faulty };

    Kind kind = Kind::End;
    std::string text;  ///< A string's is without its quotes and escapes.
    TextSpan place;

    bool is(std::string_view spelling) const { return (kind == Kind::Sign || kind == Kind::Name) && text == spelling; }
};

/// Never fails, so that an editor can colour what is half written. The last token is of the kind End.
std::vector<Token> tokensOf(std::string_view text);

bool isKeyword(std::string_view name);
/// Whether the text can stand as a name, with no quotes.
bool isPlainName(std::string_view text);
/// As a string of a sketch.
std::string inQuotes(std::string_view text);

/// Fails with InvalidArgument for a mistake in the sketch.
[[noreturn]] void failAt(TextSpan place, std::string cause, std::string remedy = {});

}  // namespace ember::sketch
