// GraphBuilder's helpers for sizes and layout.
#include "core/base/error.h"
#include "core/graph/builder/graph_builder.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace ember {
namespace {

/// A known number in another dtype, where that is exact without a node.
std::optional<Wire> castLiteral(const Wire& x, DType to) {
    const bool isRoundedLater = x.isFloat() && sizeOf(x.dtype()) < 4;
    if (!x.isKnown() || isRoundedLater)
        return std::nullopt;
    if (kindOf(to) == Kind::Float)
        return realLiteral(to == DType::F64 ? x.number() : static_cast<float>(x.number()), to);
    if (to == DType::Bool)
        return boolLiteral(x.number() != 0);
    if (to == DType::I64 && std::abs(x.number()) < 0x1p53)
        return integerLiteral(static_cast<std::int64_t>(x.number()));
    return std::nullopt;
}

}  // namespace

Wire GraphBuilder::cast(const Wire& x, DType to) {
    if (x.dtype() == to)
        return x;
    if (std::optional<Wire> literal = castLiteral(x, to)) {
        literal->isNumber = false;
        return std::move(*literal);
    }
    return apply("Cast", {x}, {{"to", idOf(elementTypeOf(to))}});
}

Wire GraphBuilder::sizeOf(const Wire& x, std::int64_t axis) {
    axis = x.axis(axis);
    if (const auto& fixed = x.dim(axis).number())
        return integerLiteral(*fixed);
    Wire single = apply("Shape", {x}, {{"start", axis}, {"end", axis + 1}});
    Wire size = apply("Squeeze", {single});
    size.isNumber = true;
    m_sizeVectors.emplace(size.name, std::move(single));
    return size;
}

Wires GraphBuilder::sizesOf(const Wire& x, std::int64_t first, std::int64_t end) {
    Wires sizes;
    for (std::int64_t axis = first; axis < std::min(end, x.rank()); ++axis)
        sizes.push_back(sizeOf(x, axis));
    return sizes;
}

Wire GraphBuilder::list(const Wires& numbers) {
    Wires parts;
    Integers run;
    for (const Wire& number : numbers) {
        if (const std::optional<std::int64_t> fixed = number.asSize().number(); fixed && number.isKnown()) {
            run.push_back(*fixed);
            continue;
        }
        if (!run.empty())
            parts.push_back(listLiteral(std::exchange(run, {})));
        if (const auto single = m_sizeVectors.find(number.name); single != m_sizeVectors.end())
            parts.push_back(single->second);
        else
            parts.push_back(number.rank() == 1 ? number : unsqueeze(cast(number, DType::I64), 0));
    }
    if (!run.empty() || parts.empty())
        parts.push_back(listLiteral(run));
    return parts.size() == 1 ? parts.front() : concat(parts, 0);
}

Wire GraphBuilder::permute(const Wire& x, const Integers& axes) {
    const Integers order = x.axes(axes);
    const bool changesNothing =
        std::ssize(order) == x.rank() && std::ranges::adjacent_find(order, std::greater_equal()) == order.end();
    return changesNothing ? x : apply("Transpose", {x}, {{"perm", order}});
}

Wire GraphBuilder::transpose(const Wire& x, std::int64_t first, std::int64_t second) {
    const Integers pair = x.axes({first, second});
    Integers order(x.rank());
    std::iota(order.begin(), order.end(), 0);
    std::swap(order[pair[0]], order[pair[1]]);
    return permute(x, order);
}

Wire GraphBuilder::gather(const Wire& x, std::int64_t axis, const Wire& indices) {
    return apply("Gather", {x, indices}, {{"axis", x.axis(axis)}});
}

Wire GraphBuilder::slice(const Wire& x, std::int64_t axis, const Wire& start, const Wire& end, std::int64_t step) {
    axis = x.axis(axis);
    if (step < 1)
        fail(ErrorCode::InvalidArgument, "a slice's step is not positive");
    const SymbolicDim from = start.asSize();
    const SymbolicDim to = end.asSize();
    const bool isPrefix = from.is(0) && step == 1;
    if (isPrefix && to.is(INT64_MAX))
        return x;
    Wire part =
        apply("Slice", {x, list({start}), list({end}), listLiteral({axis}), step > 1 ? listLiteral({step}) : Wire()});
    // Inference takes a slice of an open axis to have an element. A size that later nodes build on has to be sure.
    const bool isSure =
        (x.dim(axis).number() && from.number() && to.number()) || (isPrefix && !to.number() && to.isNonNegative());
    if (!isSure)
        part.info.shape->at(axis) = sizeDependingOn({x.dim(axis), from, to});
    return part;
}

Wire GraphBuilder::reduce(std::string_view op, const Wire& x, const Integers& axes, bool keepsAxes) {
    return apply(op, {x, axes.empty() ? Wire() : listLiteral(axes)},
                 isVerbose() || !keepsAxes ? AttributeList{{"keepdims", std::int64_t{keepsAxes}}} : AttributeList());
}

}  // namespace ember
