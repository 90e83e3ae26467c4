#pragma once

#include "core/frontends/rust/construction/solver.h"

namespace ember::rust {

/// What is known of the inputs' axes. Each starts as a symbol of its own.
struct Axes {
    std::map<std::string, std::int64_t> sizes;
    std::map<std::string, std::string> equals;  ///< A symbol, and the earlier one that stands for it.
    std::int64_t openRank = 2;                  ///< Of an input whose rank is a generic parameter.

    SymbolicDim dimOf(std::string symbol) const;
};

struct InputAxis {
    std::string symbol;
    std::string input;
    std::size_t index = 0;
    std::size_t rank = 0;

    bool isBatch() const { return index == 0 && rank > 1; }
};

/// One call of a method, with its tensors as the graph's inputs.
struct Pass {
    Tracer tracer;
    std::optional<Stop> stop;
    std::vector<InputAxis> axes;
    std::map<std::string, KnownType> names;  ///< Of the arguments that a setting may give.
    Answers assumed;                         ///< Those that have a value without one.
    bool hasOpenRank = false;
    Diagnostics notes;
};

/// An input that may be absent is there if `shapes` has it.
Pass runMethod(const Subject& subject, const Instance& instance, const Callee& method,
               const std::map<std::string, Shape>& shapes, const Axes& axes, Interpreter::Mode mode);

}  // namespace ember::rust
