#include "core/codegen/terms.h"

#include "core/base/transformed.h"
#include "core/codegen/program.h"

#include <fmt/format.h>

#include <algorithm>

namespace ember::codegen {
namespace {

Term reranked(const Term& term, std::string_view method, std::size_t rank, Exprs arguments) {
    return {term.expr.method(fmt::format("{}::<{}>", method, rank), std::move(arguments)), term.kind, rank};
}

SymbolicDim dimOf(const Size& a, std::string_view op, const Size& b) {
    const bool isPlain = a.dim.isNonNegative() && b.dim.isNonNegative();
    if (op == "/" || op == "%") {
        const SymbolicDim quotient = isPlain ? a.dim / b.dim : SymbolicDim();
        return op == "/" ? quotient : a.dim - quotient * b.dim;
    }
    return op == "+"     ? a.dim + b.dim
           : op == "-"   ? a.dim - b.dim
           : op == "*"   ? a.dim * b.dim
           : op == "min" ? lesser(a.dim, b.dim)
                         : greater(a.dim, b.dim);
}

}  // namespace

std::string tensorType(Kind kind, std::size_t rank) {
    return fmt::format("Tensor<B, {}{}>", rank, kind == Kind::Int ? ", Int" : kind == Kind::Bool ? ", Bool" : "");
}

std::string Variable::type() const {
    return holds == Holds::Tensor ? tensorType(kind, rank) : holds == Holds::Size ? "usize" : "i64";
}

Term Term::then(std::string method, Exprs arguments) const {
    return then(std::move(method), std::move(arguments), kind);
}

Term Term::then(std::string method, Exprs arguments, Kind result) const {
    return {expr.method(std::move(method), std::move(arguments)), result, rank};
}

Term Term::through(std::string function, Exprs arguments) const {
    arguments.insert(arguments.begin(), expr);
    return {call(std::move(function), std::move(arguments)), kind, rank};
}

Term Term::with(std::string op, Expr other) const {
    return {binary(expr, std::move(op), std::move(other)), kind, rank};
}

Term Term::as(Kind other) const {
    return other == kind ? *this : then(std::string(nameOf(other)), {}, other);
}

Term Term::raisedTo(std::size_t newRank) const {
    return newRank <= rank ? *this : reranked(*this, "unsqueeze", newRank, {});
}

Term Term::unsqueezed(Axes axes) const {
    // Burn 0.14's unsqueeze_dims panics on some lists of axes, so they are added one by one.
    std::ranges::sort(axes);
    std::size_t leading = 0;
    while (leading < axes.size() && axes[leading] == leading)
        ++leading;
    Term term = raisedTo(rank + leading);
    for (std::size_t next = leading; next < axes.size(); ++next)
        term = reranked(term, "unsqueeze_dim", term.rank + 1, {index(axes[next])});
    return term;
}

Term Term::squeezed(Axes axes) const {
    std::ranges::sort(axes);
    if (axes.size() == rank)
        axes.pop_back();
    return axes.empty() ? *this
                        : reranked(*this, "squeeze_dims", rank - axes.size(), {prefix("&", integerArray(axes))});
}

Term Term::flattened(std::size_t first, std::size_t last) const {
    return first == last ? *this : reranked(*this, "flatten", rank - (last - first), {index(first), index(last)});
}

Term Term::swapped(std::size_t one, std::size_t other) const {
    if (one == other)
        return *this;
    return std::min(one, other) + 2 == rank ? then("transpose") : then("swap_dims", {index(one), index(other)});
}

Term Term::reshaped(Expr shape) const {
    const std::size_t newRank = shape.args.size();
    return {expr.method("reshape", {std::move(shape)}), kind, newRank};
}

Term Term::narrowed(std::size_t axis, Expr start, Expr length) const {
    return then("narrow", {index(axis), std::move(start), std::move(length)});
}

Expr Term::borrowed() const {
    Expr looked = expr;
    if (looked.form == Expr::Form::Variable)
        looked.form = Expr::Form::Borrowed;
    return looked;
}

Term created(std::string_view function, Exprs arguments, Kind kind, std::size_t rank) {
    arguments.push_back(device());
    const std::string path = fmt::format("{}::{}", tensorType(kind, rank).insert(6, "::"), function);
    return {call(path, std::move(arguments)), kind, rank};
}

Expr index(std::size_t number) {
    return atom(std::to_string(number));
}

Size::Size(SymbolicDim known, Expr code, bool mayBeNegative)
    : dim(std::move(known)), expr(number() ? integer(*number()) : std::move(code)),
      isSigned(number() ? *number() < 0 : mayBeNegative) {}

Expr Size::asUsize() const {
    return number() ? index(static_cast<std::size_t>(*number())) : isSigned ? expr.as("usize") : expr;
}

Expr Size::asI64() const {
    return number() || isSigned ? expr : expr.as("i64");
}

Size combine(const Size& a, std::string_view op, const Size& b) {
    const SymbolicDim dim = dimOf(a, op, b);
    if (dim.equals(a.dim) || dim.equals(b.dim))
        return dim.equals(a.dim) ? a : b;
    const bool isSigned = a.isSigned || b.isSigned || (op == "-" && !dim.isNonNegative());
    const Expr left = isSigned ? a.asI64() : a.asUsize();
    const Expr right = isSigned ? b.asI64() : b.asUsize();
    if (op.size() == 1)
        return {dim, binary(left, std::string(op), right), isSigned};
    // A literal has no type yet, and so no methods.
    return {dim, (a.number() ? right : left).method(std::string(op), {a.number() ? left : right}), isSigned};
}

Size distance(const Size& start, const Size& end) {
    return start.dim.is(0) ? end : Size(end.dim - start.dim, binary(end.asUsize(), "-", start.asUsize()));
}

Size productOf(const Sizes& sizes, std::size_t first, std::size_t end) {
    Size product = 1;
    for (std::size_t axis = first; axis < end; ++axis)
        product = combine(product, "*", sizes[axis]);
    return product;
}

Expr shapeOf(const Sizes& sizes) {
    Exprs elements = transformed(sizes, [&](const Size& size) { return size.asUsize(); });
    return array(sizes.empty() ? Exprs{integer(1)} : std::move(elements));
}

}  // namespace ember::codegen
