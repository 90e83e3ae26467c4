#pragma once

#include "core/codegen/rust/expr.h"
#include "core/graph/symbolic_dim.h"
#include "core/tensor/dtype.h"

namespace ember::codegen {

using Axes = std::vector<std::size_t>;

/// An expression that gives a tensor, with the kind and rank of its Rust type.
struct Term {
    Expr expr;
    Kind kind = Kind::Float;
    std::size_t rank = 1;  ///< Never zero: a scalar is a vector of one element.

    /// A method that keeps the type.
    Term then(std::string method, Exprs arguments = {}) const;
    /// A method that gives another kind.
    Term then(std::string method, Exprs arguments, Kind result) const;
    /// A function that takes the tensor first and keeps its type.
    Term through(std::string function, Exprs arguments = {}) const;
    /// `self op other`
    Term with(std::string op, Expr other) const;
    Term as(Kind other) const;
    /// With leading axes of one.
    Term raisedTo(std::size_t newRank) const;
    /// The axes are those of the result.
    Term unsqueezed(Axes axes) const;
    /// One axis stays where all would go.
    Term squeezed(Axes axes) const;
    Term flattened(std::size_t first, std::size_t last) const;
    Term swapped(std::size_t one, std::size_t other) const;
    /// `shape` is an array.
    Term reshaped(Expr shape) const;
    Term narrowed(std::size_t axis, Expr start, Expr length) const;
    /// For a method that only looks at a variable.
    Expr borrowed() const;
};

/// `Tensor::<B, rank, kind>::function(arguments, &device)`
Term created(std::string_view function, Exprs arguments, Kind kind, std::size_t rank);
Expr index(std::size_t number);

/// A whole number that the host works out, such as the length of an axis.
struct Size {
    Size(std::int64_t number) : dim(number), expr(integer(number)), isSigned(number < 0) {}
    Size(SymbolicDim known, Expr code, bool mayBeNegative = false);

    SymbolicDim dim;
    Expr expr;
    bool isSigned;  ///< An i64, and otherwise a usize.

    const std::optional<std::int64_t>& number() const { return dim.number(); }
    Expr asUsize() const;
    Expr asI64() const;
};
using Sizes = std::vector<Size>;

/// `op` is one of + - * / %, or "min" or "max". Division cuts towards zero.
Size combine(const Size& a, std::string_view op, const Size& b);
/// `end - start`, for a caller who knows that this is not negative.
Size distance(const Size& start, const Size& end);
Size productOf(const Sizes& sizes, std::size_t first, std::size_t end);
/// As an array of usize; that of a scalar is `[1]`.
Expr shapeOf(const Sizes& sizes);

}  // namespace ember::codegen
