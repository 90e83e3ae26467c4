#include "core/codegen/rules/rules.h"
#include "core/graph/geometry.h"
#include "core/tensor/views.h"

#include "core/base/transformed.h"

#include <fmt/format.h>

#include <algorithm>
#include <cfloat>
#include <cmath>
#include <numeric>

namespace ember::codegen {
namespace {

void reshape(Emitter& step) {
    const Integers declared = step.integers("shape");
    Sizes sizes = step.given(1) ? step.elements(1) : Sizes(declared.begin(), declared.end());
    if (step.flag("allowzero") && std::ranges::any_of(sizes, [](const Size& size) { return size.dim.is(0); }))
        refuseEmpty("its output");
    // Zero and -1 mean to Burn what they mean to ONNX, but only in an array of signed numbers.
    if (std::ranges::none_of(sizes, [](const Size& size) { return size.isSigned || size.dim.is(0); }))
        return step.give(step.tensor(0).reshaped(shapeOf(sizes)));
    Exprs elements =
        transformed(sizes, [&](const Size& size) { return size.number() ? size.expr : size.expr.as("i32"); });
    step.give(step.tensor(0).reshaped(array(std::move(elements))));
}

void flatten(Emitter& step) {
    const std::size_t rank = step.rank(0);
    const std::int64_t given = step.integer("axis", 1);
    const auto axis = static_cast<std::size_t>(given < 0 ? given + static_cast<std::int64_t>(rank) : given);
    const Term x = step.tensor(0);
    if (axis == 0 || axis == rank)
        return step.give(x.flattened(0, x.rank - 1).unsqueezed({axis == 0 ? 0U : 1U}));
    step.give(x.flattened(axis, rank - 1).flattened(0, axis - 1));
}

void squeeze(Emitter& step) {
    Axes axes = resolveAxes(step.list("axes", 1), step.rank(0));
    const bool takesAll = axes.empty();
    for (std::size_t axis = 0; takesAll && axis < step.rank(0); ++axis) {
        if (step.shape(0)[axis].is(1))
            axes.push_back(axis);
    }
    step.give(step.tensor(0).squeezed(axes));
}

void unsqueeze(Emitter& step) {
    const std::size_t rank = step.outputShape().size();
    const Term x = step.tensor(0);
    step.give(step.rank(0) == 0 ? x.raisedTo(rank) : x.unsqueezed(resolveAxes(step.list("axes", 1), rank)));
}

void transpose(Emitter& step) {
    step.give(permuted(step.tensor(0), permutationOf(step.node, step.rank(0))));
}

void concat(Emitter& step) {
    const std::size_t axis = step.axis(1);
    Exprs parts;
    for (std::size_t input = 0; input < step.node.inputs.size(); ++input) {
        if (!step.shape(input).at(axis).is(0))
            parts.push_back(step.tensor(input).expr);
    }
    if (parts.empty())
        refuseEmpty("its output");
    step.give(
        {parts.size() == 1 ? parts[0] : call("Tensor::cat", {vec(parts), index(axis)}), step.kind(0), step.rank(0)});
}

void split(Emitter& step) {
    const std::size_t axis = step.axis(0);
    const std::size_t count = step.node.outputs.size();
    const Integers declared = step.integers("split");
    Sizes lengths = step.given(1) ? step.elements(1) : Sizes(declared.begin(), declared.end());
    if (lengths.empty()) {
        const Size whole = step.sizeOf(0, axis);
        const auto others = static_cast<std::int64_t>(count - 1);
        lengths.assign(count - 1, step.keep(combine(combine(whole, "+", others), "/", others + 1), "length"));
        lengths.push_back(count == 1 ? whole : distance(combine(lengths[0], "*", others), whole));
    }
    const Term x = step.keep(step.tensor(0), "x");
    Size start = 0;
    for (std::size_t output = 0; output < count; ++output) {
        step.give(x.narrowed(axis, start.asUsize(), lengths.at(output).asUsize()), output);
        start = step.keep(combine(start, "+", lengths[output]), "start");
    }
}

void expand(Emitter& step) {
    Sizes sizes = step.elements(1);
    const std::size_t rank = std::max(sizes.size(), step.rank(0));
    sizes.insert(sizes.begin(), rank - sizes.size(), Size(1));
    // ONNX broadcasts both ways, so a 1 in the shape keeps the input's axis.
    bool grows = false;
    for (std::size_t axis = 0; axis < rank; ++axis) {
        const std::size_t added = rank - step.rank(0);
        const Size had = axis < added ? Size(1) : step.sizeOf(0, axis - added);
        Size& size = sizes[axis];
        if (size.dim.is(1) || (had.number() && !had.dim.is(1)))
            size = had;
        else if (!had.number() && !size.number() && !size.dim.equals(had.dim))
            size = combine(had, "max", size);
        grows = grows || !size.dim.equals(had.dim);
    }
    const Term x = step.tensor(0, rank);
    step.give(grows ? x.then("expand", {shapeOf(sizes)}) : x);
}

void tile(Emitter& step) {
    const Sizes repeats = step.elements(1);
    if (std::ranges::any_of(repeats, [](const Size& times) { return times.dim.is(0); }))
        refuseEmpty("its output");
    step.give(step.tensor(0).then("repeat", {prefix("&", shapeOf(repeats))}));
}

/// Reads each element of the padding from where the mode says.
Term paddedByIndices(Emitter& step, const Term& x, std::size_t axis, std::int64_t before, std::int64_t after,
                     std::string_view mode) {
    const std::optional<std::int64_t> length = step.shape(0)[axis].number();
    if (!length || *length == 0 || *length + before + after > std::int64_t{1} << 24)
        refuse(fmt::format("{} padding needs axis {} to have a fixed size", mode, axis));
    const std::int64_t period = mode == "wrap" ? *length : std::max<std::int64_t>(2 * *length - 2, 1);
    std::vector<double> places;
    for (std::int64_t place = -before; place < *length + after; ++place) {
        const std::int64_t turn = (place % period + period) % period;
        places.push_back(static_cast<double>(mode == "edge"   ? std::clamp<std::int64_t>(place, 0, *length - 1)
                                             : turn < *length ? turn
                                                              : period - turn));
    }
    const Term indices = step.tensorOf(tensorOf(DType::I64, {places.size()}, places), "pad_indices");
    return step.keep(x.then("select", {index(axis), indices.expr}), "padded");
}

/// With pads or a value that only a run tells. A negative pad cuts.
Term paddedAtRunTime(Emitter& step, Term x, const Axes& axes, std::string_view mode) {
    step.requireModern("a Pad with computed pads or a computed value");
    if (mode == "wrap")
        refuse("wrap padding needs constant pads");
    const Sizes pads = step.elements(1);
    const auto atLeastZero = [&](const Size& size, const char* hint) {
        if (size.number() || !size.isSigned)
            return combine(size, "max", size.number() ? Size(0) : size);
        return step.keep(Size({}, size.expr.method("max", {integer(0)}).as("usize")), hint);
    };
    const auto cutBy = [&](const Size& size) {
        return size.isSigned ? atLeastZero(combine(0, "-", size), "cut") : Size(0);
    };
    Sizes before(x.rank, 0);
    Sizes after(x.rank, 0);
    for (std::size_t each = 0; each < axes.size(); ++each) {
        const std::size_t axis = axes[each];
        const Size& last = pads.at(axes.size() + each);
        before[axis] = atLeastZero(pads.at(each), "before");
        after[axis] = atLeastZero(last, "after");
        const Size start = cutBy(pads[each]);
        if (const Size cut = combine(start, "+", cutBy(last)); !cut.dim.is(0))
            x = step.keep(x.narrowed(axis, start.asUsize(), distance(cut, step.sizeOf(0, axis)).asUsize()), "part");
    }
    if (mode != "constant")
        return paddedBy(x, before, after, atom(mode == "edge" ? "PadMode::Edge" : "PadMode::Reflect"));
    const bool isComputed = step.given(2) && !step.number(2);
    const Expr value = isComputed ? step.readBack(step.tensor(2).as(Kind::Float)) : real(step.number(2).value_or(0));
    return paddedBy(x, before, after, call("PadMode::Constant", {value}));
}

void pad(Emitter& step) {
    const std::size_t rank = step.rank(0);
    Axes axes(rank);
    std::iota(axes.begin(), axes.end(), 0);
    if (step.given(3))
        axes = resolveAxes(step.constantIntegers(3, "axes"), rank);
    const std::string mode = step.choice("mode", {"constant", "reflect", "edge", "wrap"});
    const Kind kind = step.kind(0);
    Term x = step.tensor(0).as(kind == Kind::Bool ? Kind::Int : kind);
    const auto isComputed = [&](std::size_t input) { return step.given(input) && step.constant(input) == nullptr; };
    if (isComputed(1) || (mode == "constant" && isComputed(2)))
        return step.give(paddedAtRunTime(step, x, axes, mode).as(kind));
    const Integers pads = step.has("paddings") ? step.integers("paddings") : step.list("pads", 1);
    Integers before(rank);
    Integers after(rank);
    for (std::size_t each = 0; each < axes.size(); ++each) {
        const std::size_t axis = axes[each];
        const std::int64_t first = pads.at(each);
        const std::int64_t last = pads.at(axes.size() + each);
        if (std::max(first, last) > INT32_MAX || std::min(first, last) < INT32_MIN)
            refuse("its pads are too large");
        before[axis] = std::max<std::int64_t>(first, 0);
        after[axis] = std::max<std::int64_t>(last, 0);
        if (first >= 0 && last >= 0)
            continue;
        if (mode != "constant")
            refuse("negative pads are generated only in the constant mode");
        const Size cut = before[axis] - first + after[axis] - last;
        x = x.narrowed(axis, integer(before[axis] - first), distance(cut, step.sizeOf(0, axis)).asUsize());
    }
    if (mode == "constant") {
        const double value = step.given(2) ? valuesOf(step.constant(2, "value")).at(0) : step.real("value", 0);
        return step.give(padded(step, x, before, after, value).as(kind));
    }
    if (step.isModern && mode != "wrap") {
        const Expr named = atom(mode == "edge" ? "PadMode::Edge" : "PadMode::Reflect");
        return step.give(paddedBy(x, {before.begin(), before.end()}, {after.begin(), after.end()}, named).as(kind));
    }
    for (std::size_t axis = 0; axis < rank; ++axis) {
        if (before[axis] + after[axis] > 0)
            x = paddedByIndices(step, x, axis, before[axis], after[axis], mode);
    }
    step.give(x.as(kind));
}

void depthToSpace(Emitter& step) {
    const Size block = step.integer("blocksize");
    const Sizes in = step.sizesOf(0);
    const Size depth = combine(in.at(1), "/", combine(block, "*", block));
    const bool depthLast = step.choice("mode", {"DCR", "CRD"}) == "DCR";
    const Term cells = step.tensor(0).reshaped(
        shapeOf({in[0], depthLast ? block : depth, block, depthLast ? depth : block, in.at(2), in.at(3)}));
    step.give(permuted(cells, depthLast ? Axes{0, 3, 4, 1, 5, 2} : Axes{0, 1, 4, 2, 5, 3})
                  .reshaped(shapeOf({in[0], depth, combine(in[2], "*", block), combine(in[3], "*", block)})));
}

void spaceToDepth(Emitter& step) {
    const Size block = step.integer("blocksize");
    const Sizes in = step.sizesOf(0);
    const Size rows = combine(in.at(2), "/", block);
    const Size columns = combine(in.at(3), "/", block);
    const Term cells = step.tensor(0).reshaped(shapeOf({in[0], in[1], rows, block, columns, block}));
    step.give(permuted(cells, {0, 3, 5, 1, 2, 4})
                  .reshaped(shapeOf({in[0], combine(in[1], "*", combine(block, "*", block)), rows, columns})));
}

}  // namespace

Term permuted(const Term& x, const Axes& order) {
    Axes moved;
    for (std::size_t axis = 0; axis < order.size(); ++axis) {
        if (order[axis] != axis)
            moved.push_back(axis);
    }
    return moved.empty()       ? x
           : moved.size() == 2 ? x.swapped(moved[0], moved[1])
                               : x.then("permute", {integerArray(order)});
}

Term laidAlong(const Term& vector, std::size_t axis, std::size_t rank) {
    Axes others(rank);
    std::iota(others.begin(), others.end(), 0);
    std::erase(others, axis);
    return vector.unsqueezed(std::move(others));
}

Term paddedBy(const Term& tensor, const Sizes& before, const Sizes& after, Expr mode) {
    Exprs pairs;
    for (std::size_t axis = 0; axis < before.size(); ++axis)
        pairs.push_back(tuple({before[axis].asUsize(), after[axis].asUsize()}));
    return tensor.then("pad", {array(std::move(pairs)), std::move(mode)});
}

Term padded(const Emitter& step, Term tensor, const Integers& before, const Integers& after, double value) {
    const auto isPadded = [&](std::size_t axis) { return before[axis] + after[axis] > 0; };
    if (before == Integers(before.size()) && after == before)
        return tensor;
    if (step.isModern) {
        if (std::abs(value) > FLT_MAX && std::isfinite(value))
            refuse("Burn pads only with values that fit an f32");
        return paddedBy(tensor, {before.begin(), before.end()}, {after.begin(), after.end()},
                        call("PadMode::Constant", {real(value)}));
    }
    // Burn 0.14 pads only the last two axes.
    const Expr element = literalOf(value, tensor.kind).method("elem");
    const auto padLast = [&](const Term& x, std::size_t columns, std::optional<std::size_t> rows) {
        return x.then("pad", {tuple({integer(before[columns]), integer(after[columns]),
                                     integer(rows ? before[*rows] : 0), integer(rows ? after[*rows] : 0)}),
                              element});
    };
    const std::size_t last = tensor.rank - 1;
    if (last == 0)
        return padLast(tensor.raisedTo(2), 0, std::nullopt).squeezed({0});
    for (std::size_t axis = 0; axis + 1 < last; ++axis) {
        if (isPadded(axis))
            tensor = padLast(tensor.swapped(axis, last), axis, std::nullopt).swapped(axis, last);
    }
    return isPadded(last) || isPadded(last - 1) ? padLast(tensor, last, last - 1) : tensor;
}

void addLayoutRules(Rules& rules) {
    rules["Identity"] = [](Emitter& step) { step.give(step.tensor(0)); };
    rules["Reshape"] = reshape;
    rules["Flatten"] = flatten;
    rules["Squeeze"] = squeeze;
    rules["Unsqueeze"] = unsqueeze;
    rules["Transpose"] = transpose;
    rules["Concat"] = concat;
    rules["Split"] = split;
    rules["Expand"] = expand;
    rules["Tile"] = tile;
    rules["Pad"] = pad;
    rules["DepthToSpace"] = depthToSpace;
    rules["SpaceToDepth"] = spaceToDepth;
}

}  // namespace ember::codegen
