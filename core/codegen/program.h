#pragma once

#include "core/codegen/rust/expr.h"
#include "core/codegen/source.h"

namespace ember::codegen {

// A graph as one list of Rust statements, before anything has a name.

using folding::addNodes;
using folding::Body;
using folding::Known;
using folding::Nodes;
using folding::Step;
using folding::Steps;
using folding::valuesOf;

/// Dotted paths of modules, outermost first.
using Scopes = std::vector<std::string>;

struct Variable {
    /// A tensor, a `usize`, an `i64`, or what never leaves its function: a loop's `bool`, a `Vec`, or something else.
    enum class Holds { Tensor, Size, Integer, Condition, List, Other };

    Holds holds = Holds::Tensor;
    Kind kind = Kind::Float;
    std::size_t rank = 1;
    std::string hint;        ///< What to call it where `x` will not do.
    bool keepsHint = false;  ///< The model gave that name.

    std::string type() const;
};

struct Statement {
    enum class Binding {
        One,    ///< `let a`
        Array,  ///< `let [a, b]`
        Tuple,  ///< `let (a, b)`
        Loop,   ///< Anew in each turn of a loop over a field.

        // These enclose other statements, whose scopes start with theirs. The value of each is a tuple.
        If,         ///< The condition.
        Else,       ///< What the first branch gives.
        EndIf,      ///< What the second gives. The results are those of the whole.
        Repeat,     ///< The first value of each result. The last result counts the turns, and its value is a range.
        EndRepeat,  ///< The next value of each, or a List's next item. The results are the same variables, afterwards.
    };

    std::vector<std::size_t> results;
    Expr value;
    Binding binding = Binding::One;
    Nodes nodes;
    std::shared_ptr<const Scopes> scopes;
    std::size_t carried = 0;  ///< In a loop: which of `value.args` is the result of the turn before.

    bool opens() const { return binding == Binding::If || binding == Binding::Repeat; }
    bool closes() const { return binding == Binding::EndIf || binding == Binding::EndRepeat; }
    bool encloses() const { return opens() || closes() || binding == Binding::Else; }
};

struct Field {
    std::string path;  ///< What the model calls it, dotted; may be empty.
    std::string noun;  ///< What to call it otherwise: "conv".
    std::string type;
    Expr init;
    NodePtr record;  ///< Its tensors as Burn saves them; null for a module without any.
    Nodes nodes;
};

struct Program {
    std::vector<Variable> variables;
    std::vector<Field> fields;
    std::vector<Statement> statements;  ///< Each is needed for an output.
    std::vector<std::size_t> inputs;    ///< Variables.
    std::vector<std::size_t> outputs;
    Nodes resultNodes;  ///< Those that hand a value on to an output without a line of their own.
};

/// Also gives `source` its ports, obstacles and notes.
Program lower(Source& source, folding::Evaluator evaluate, Progress& progress);

/// Drops a swap or a new axis that every reader undoes, as those around ONNX's recurrent layers mostly are.
void cancelInverses(Program& program);

/// "Tensor<B, 2, Int>"
std::string tensorType(Kind kind, std::size_t rank);

}  // namespace ember::codegen
