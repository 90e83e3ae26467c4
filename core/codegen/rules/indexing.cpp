#include "core/codegen/rules/rules.h"
#include "core/graph/geometry.h"
#include "core/tensor/views.h"

#include <algorithm>
#include <cmath>

namespace ember::codegen {
namespace {

/// Where a bound of a slice lies on an axis: a negative one counts from the end, and none lies outside.
Size position(const Size& bound, const Size& length) {
    if (bound.number() && length.number())
        return std::clamp<std::int64_t>(*bound.number() + (bound.isSigned ? *length.number() : 0), 0, *length.number());
    if (bound.number() >= INT32_MAX || bound.dim.equals(length.dim))
        return length;
    if (bound.dim.is(0) || (bound.number() && *bound.number() <= -INT32_MAX))
        return 0;
    if (!bound.isSigned)
        return combine(bound, "min", length);
    if (bound.number())
        return {{}, length.expr.method("saturating_sub", {integer(-*bound.number())})};
    return {{}, call("position", {bound.expr, length.asUsize()})};
}

Term everyNth(const Term& x, std::size_t axis, const Size& start, const Size& end, std::int64_t stride) {
    const Term places = created("arange_step", {range(start.asI64(), end.asI64()), integer(stride)}, Kind::Int, 1);
    return x.then("select", {index(axis), places.expr});
}

Term slicedAlong(Emitter& step, Term x, std::size_t axis, Size start, Size end, std::int64_t stride) {
    const Size length = step.sizeOf(0, axis);
    if (stride < 0) {
        // On the flipped axis, a place p is at length - 1 - p, which is how -1 - p counts.
        x = x.then("flip", {array({index(axis)})});
        for (Size* bound : {&start, &end})
            *bound = bound->number() ? Size(~*bound->number()) : combine(-1, "-", *bound);
        stride = -std::max<std::int64_t>(stride, -INT32_MAX);
    }
    start = step.keep(position(start, length), "start");
    end = position(end, length);
    if (stride > 1)
        return withNumbers(step, x, [&](const Term& numbers) { return everyNth(numbers, axis, start, end, stride); });
    if (start.dim.is(0) && end.dim.equals(length.dim))
        return x;
    const std::optional<std::int64_t> count = step.outputShape().at(axis).number();
    return x.narrowed(axis, start.asUsize(), (count ? Size(*count) : distance(start, end)).asUsize());
}

void slice(Emitter& step) {
    const auto bounds = [&](std::string_view attribute, std::size_t input) {
        const Integers declared = step.integers(attribute);
        return step.given(input) ? step.elements(input) : Sizes(declared.begin(), declared.end());
    };
    const Sizes starts = bounds("starts", 1);
    const Sizes ends = bounds("ends", 2);
    const Axes axes = resolveAxes(step.list("axes", 3), step.rank(0));
    const Integers strides = step.list("steps", 4);
    if (std::ranges::any_of(step.outputShape(), [](const SymbolicDim& axis) { return axis.is(0); }))
        refuseEmpty("its output");
    Term x = step.tensor(0);
    for (std::size_t each = 0; each < starts.size(); ++each)
        x = slicedAlong(step, x, axes.empty() ? each : axes.at(each), starts[each], ends.at(each),
                        strides.empty() ? 1 : strides.at(each));
    step.give(x);
}

void embed(Emitter& step, const Tensor& table) {
    Module module("Embedding<B>", "embedding",
                  {setting("n_embedding", table.shape()[0]), setting("d_model", table.shape()[1])});
    module.params = {{"weight", table}};
    const Term rows{step.add(std::move(module), 0).method("forward", {indicesInto(step, 0).raisedTo(2).expr}),
                    Kind::Float, 3};
    step.give(step.rank(1) == 2 ? rows : rows.squeezed({0}));
}

void gather(Emitter& step) {
    const std::size_t axis = step.axis(0);
    const std::size_t rank = step.rank(1);
    const Tensor* table = step.constant(0);
    const bool isOne = rank <= 1 && step.scalar(1);
    if (table != nullptr && table->kind() == Kind::Float && table->rank() == 2 && axis == 0 && !isOne &&
        (rank == 1 || rank == 2))
        return embed(step, *table);
    if (isOne) {
        const Size place = step.elements(1)[0];
        const Size start = !place.isSigned  ? place
                           : place.number() ? distance(-std::max(*place.number(), -INT64_MAX), step.sizeOf(0, axis))
                                            : position(place, step.sizeOf(0, axis));
        const Term row = step.tensor(0).narrowed(axis, start.asUsize(), index(1));
        return step.give(rank == 0 ? row.squeezed({axis}) : row);
    }
    const Term indices = indicesInto(step, axis);
    const Term picked = withNumbers(step, step.tensor(0), [&](const Term& x) {
        return x.then("select", {index(axis), indices.flattened(0, indices.rank - 1).expr});
    });
    if (rank <= 1)
        return step.give(rank == 0 ? picked.squeezed({axis}) : picked);
    Sizes sizes = step.sizesOf(0);
    const Sizes inner = step.sizesOf(1);
    sizes.insert(sizes.erase(sizes.begin() + static_cast<std::ptrdiff_t>(axis)), inner.begin(), inner.end());
    step.give(picked.reshaped(shapeOf(sizes)));
}

void gatherElements(Emitter& step) {
    const std::size_t axis = step.axis(0);
    const Term indices = indicesInto(step, axis);
    Term data = step.tensor(0);
    // Burn wants the other axes of both to agree, where ONNX lets the indices be shorter.
    for (std::size_t other = 0; other < data.rank; ++other) {
        if (other != axis && !step.shape(0)[other].equals(step.shape(1).at(other)))
            data = data.narrowed(other, index(0), step.sizeOf(1, other).asUsize());
    }
    step.give(withNumbers(step, data, [&](const Term& x) { return x.then("gather", {index(axis), indices.expr}); }));
}

void triangle(Emitter& step) {
    const Size diagonal = step.given(1) ? step.elements(1).at(0) : Size(0);
    const Kind kind = step.kind(0);
    const Term x = step.tensor(0).as(kind == Kind::Bool ? Kind::Int : kind);
    step.give(x.then(step.flag("upper", true) ? "triu" : "tril", {diagonal.asI64()}).as(kind));
}

void nonZero(Emitter& step) {
    step.give({step.tensor(0).as(Kind::Bool).expr.method("argwhere").method("transpose"), Kind::Int, 2});
}

void oneHot(Emitter& step) {
    const std::size_t rank = step.outputShape().size();
    const std::size_t axis = resolveAxis(step.integer("axis", -1), rank);
    const Size depth = step.elements(1).at(0);
    Term indices = step.tensor(0).as(Kind::Int).through("wrap_indices", {depth.asUsize()});
    indices = step.keep(rank == 1 ? indices : indices.unsqueezed({axis}), "indices");
    const Term isHot = step.keep(indices.then("equal", {positionsAlong(depth, axis, rank).expr}, Kind::Bool), "is_hot");
    if (step.constant(2) != nullptr && valuesOf(*step.constant(2)) == std::vector{0.0, 1.0})
        return step.give(isHot.as(step.outputKind()));
    Sizes sizes = step.sizesOf(0);
    sizes.insert(sizes.begin() + static_cast<std::ptrdiff_t>(axis), depth);
    const Term picks = isHot.as(Kind::Int).flattened(0, rank - 1);
    step.give(step.tensor(2).then("select", {index(0), picks.expr}).reshaped(shapeOf(sizes)));
}

void suppressBoxes(Emitter& step) {
    Term boxes = step.tensor(0);
    if (step.flag("center_point_box")) {
        boxes = step.keep(boxes, "boxes");
        const Term centres = step.keep(boxes.narrowed(2, index(0), index(2)), "centres");
        const Term halves = step.keep(boxes.narrowed(2, index(2), index(2)).with("/", real(2)), "halves");
        boxes.expr = call("Tensor::cat",
                          {vec({centres.with("-", halves.expr).expr, centres.with("+", halves.expr).expr}), index(2)});
    }
    const auto setting = [&](std::size_t input, Expr fallback) {
        return step.given(input) ? step.anyScalar(input) : std::move(fallback);
    };
    const Exprs arguments{boxes.expr, step.tensor(1).expr, setting(2, integer(0)), setting(3, real(0)),
                          setting(4, real(-INFINITY))};
    step.give({call("suppress_boxes", arguments), Kind::Int, 2});
}

}  // namespace

Term indicesInto(Emitter& step, std::size_t axis) {
    if (const Tensor* given = step.constant(1)) {
        std::vector<double> places = valuesOf(*given);
        if (std::ranges::none_of(places, [](double place) { return place < 0; }))
            return step.tensor(1);
        if (const std::optional<std::int64_t> length = step.shape(0)[axis].number()) {
            for (double& place : places)
                place += place < 0 ? static_cast<double>(*length) : 0;
            return step.tensorOf(tensorOf(DType::I64, given->shape(), places), "indices");
        }
    }
    const Size length = step.sizeOf(0, axis);
    return step.keep(step.tensor(1).through("wrap_indices", {length.asUsize()}), "indices");
}

Term withNumbers(const Emitter& step, const Term& tensor, const std::function<Term(const Term&)>& act) {
    return step.isModern || tensor.kind != Kind::Bool ? act(tensor) : act(tensor.as(Kind::Int)).as(Kind::Bool);
}

void addIndexingRules(Rules& rules) {
    rules["Slice"] = slice;
    rules["Gather"] = gather;
    rules["GatherElements"] = gatherElements;
    rules["NonMaxSuppression"] = modernOnly(suppressBoxes);
    rules["NonZero"] = modernOnly(nonZero);
    rules["OneHot"] = modernOnly(oneHot);
    rules["Trilu"] = triangle;
}

}  // namespace ember::codegen
