#pragma once

#include "core/frontends/sketch/tokens.h"

namespace ember::sketch {

inline constexpr int newestVersion = 2;
/// Drafts need nothing that came later.
inline constexpr int draftVersion = 1;

struct Expression {
    enum class Kind { Number, Text, Name, List, Member, Index, Call, Unary, Binary };

    Kind kind = Kind::Name;
    std::string text;  ///< The literal, the name, the member or the operator.
    TextSpan place;
    std::vector<Expression> operands;  ///< A call has what is called, and then its arguments.
    std::optional<Token> label;        ///< Of an argument that is given by name.
};

struct Statement {
    enum class Kind { Burn, Labels, Config, Ignore, Require, Input, Output, Assign, For, If, Function, Return };

    Kind kind = Kind::Assign;
    TextSpan place;
    /// What is assigned or declared. An input has its dtype second, and a function its parameters.
    std::vector<Token> names;
    std::vector<Expression> values;
    std::vector<Statement> body;
    std::vector<Statement> otherwise;
};

struct Script {
    int version = 1;
    bool isForPyTorch = false;
    std::vector<Token> modelTypes;      ///< Those of an architecture.
    std::vector<Statement> statements;  ///< Those before the mistake.
    std::optional<Error> mistake;
    std::vector<std::size_t> guesses;  ///< The lines whose comment starts with "guess".
};

Script parse(std::string_view text);
bool marksGuess(const Token& token);

}  // namespace ember::sketch
