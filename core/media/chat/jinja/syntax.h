#pragma once

#include "core/media/chat/jinja/value.h"

namespace ember::media::jinja {

struct Expression {
    enum class Kind {
        Constant,
        Name,
        List,
        Tuple,
        Dict,       ///< Keys and values take turns.
        Attribute,  ///< Of the operand.
        Item,
        Slice,  ///< The value and three bounds.
        Call,   ///< The function, then its arguments.
        Filter,
        Test,
        Keyword,  ///< An argument with a name. The names "*" and "**" spread it.
        Not,
        Unary,
        Binary,
        And,
        Or,
        Comparisons,  ///< The first operand, then a Keyword with the sign for each further one.
        Choice,       ///< The value, the condition, and the other value.
        Captured,     ///< What the body of a block has written, for the block's filters.
    };

    Kind kind = Kind::Constant;
    std::size_t offset = 0;
    std::string name;  ///< Also the sign of an operator.
    std::vector<Expression> operands;
    Value constant;
    std::size_t height = 1;
};

struct Statement;

struct Block {
    std::vector<Statement> statements;
    /// The names that a scope sets before it reads them. They are undefined until then, whatever the caller gave.
    std::vector<std::string> ownNames;
};

struct Statement {
    enum class Kind {
        Print,     ///< Its expression.
        If,        ///< A block for each condition, and perhaps one more.
        For,       ///< The target, the list and a condition; the body and the block of `else`.
        Set,       ///< The target and the value, which may capture a block.
        Filter,    ///< Prints its expression, which captures its block.
        With,      ///< Targets and values take turns.
        Macro,     ///< A Name for each parameter, with the default as its operand.
        CallWith,  ///< As a macro, and last the call that gets it as `caller`.
        Break,
        Continue,
    };

    Kind kind = Kind::Print;
    std::size_t offset = 0;
    std::vector<Expression> expressions;
    std::vector<Block> blocks;
    std::string name;
    bool takesVarargs = false;  ///< A macro takes further arguments only where it reads them.
    bool takesKwargs = false;
};

/// The lines of `source` end in LF.
Block parse(std::string_view source);
/// Fills in the `ownNames` of every scope.
void findOwnNames(Block& root);

}  // namespace ember::media::jinja
