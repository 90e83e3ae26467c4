#include "core/frontends/sketch/operators.h"
#include "core/frontends/sketch/rules/families.h"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>
#include <span>
#include <string>
#include <utility>

namespace ember::sketch {
namespace {

/// Whether inference can tell the length of a slice with this bound. It takes an open axis to be long enough, and a
/// formula to have the sign of its symbols.
bool isPlainBound(const SymbolicDim& bound, const SymbolicDim& size) {
    if (bound.number())
        return size.number() || *bound.number() >= -1;
    return (bound + INT32_MAX).isNonNegative();
}

bool reachesEnd(const Item& end, const SymbolicDim& size) {
    return end.isNone() || (dimOf(end) - size).isNonNegative();
}

Wire reversed(SketchGraph& graph, const Wire& x, const Integers& axes, std::int64_t step = -1) {
    const auto each = [&](std::int64_t value) { return graph.integers(Integers(axes.size(), value)); };
    return graph.apply("Slice", {x, each(-1), each(-INT64_MAX), graph.integers(axes), each(step)});
}

Item slice(Call& call) {
    const Wire x = call.tensor();
    if (call.integer("step") == 0)
        call.refuse("step", "a number other than 0");
    return sliceAlong(call.graph(), x, x.axis(call.integer("dim")), call.item("start"), call.item("end"),
                      call.integer("step"));
}

Wire scattered(SketchGraph& graph, const Wire& x, std::int64_t axis, const Wire& indices, const Wire& values,
               const std::string& reduction) {
    return graph.apply("ScatterElements", {x, indices, values}, {{"axis", axis}, {"reduction", reduction}});
}

/// Each of `indices` names a whole slice.
Wire scatteredSlices(SketchGraph& graph, const Wire& x, std::int64_t axis, const Wire& indices, const Wire& values,
                     const std::string& reduction) {
    Integers shape(x.rank(), 1);
    shape[axis] = -1;
    const Wire places = graph.apply("Expand", {graph.reshape(indices, shape), graph.apply("Shape", {values})});
    return scattered(graph, x, axis, places, values, reduction);
}

std::string reductionOf(const Call& call) {
    const std::string mode = call.choice("mode", {"add", "assign", "mul", "min", "max"});
    return mode == "assign" ? "none" : mode;
}

Wire valuesFor(const Call& call, const Wire& x) {
    Wire values = call.operand("values", x.dtype());
    if (values.rank() != x.rank())
        call.refuse("values", fmt::format("{} axes", x.rank()));
    return values;
}

Item scatter(Call& call) {
    const Wire x = call.numbers();
    return scattered(call.graph(), x, x.axis(call.integer("dim")), call.indices(), valuesFor(call, x),
                     reductionOf(call));
}

Item selectAssign(Call& call) {
    const Wire x = call.numbers();
    return scatteredSlices(call.graph(), x, x.axis(call.integer("dim")), call.indices(), valuesFor(call, x),
                           reductionOf(call));
}

/// Cuts `x` around the range of one axis after the other, and joins the pieces around the value.
Wire assigned(const Call& call, const Wire& x, std::int64_t axis) {
    SketchGraph& graph = call.graph();
    const std::vector<Item>& ranges = call.list("ranges");
    if (axis == std::ssize(ranges)) {
        Wire value = call.operand("value", x.dtype());
        if (value.rank() == 0)
            return graph.apply("Expand", {value, graph.apply("Shape", {x})});
        for (std::int64_t each = 0; each < x.rank(); ++each) {
            if (value.rank() != x.rank() || value.dim(each).differsFrom(x.dim(each)))
                call.refuse("value", "the shape " + formatShape(x.shape()));
            graph.tie(value.dim(each), x.dim(each));
        }
        return value;
    }
    const List* range = ranges[axis].as<List>();
    if (range == nullptr || range->items->size() > 3 || axis >= x.rank())
        call.refuse("ranges", "at most one [start, end, step] for each axis");
    std::vector<Item> bounds{wholeNumber(0), {}, wholeNumber(1)};
    std::ranges::copy(*range->items, bounds.begin());
    const std::int64_t step = dimOf(bounds[2]).number().value_or(0);
    if (step == 0)
        call.refuse("ranges", "fixed steps other than 0");
    Wire inner = assigned(call, sliceAlong(graph, x, axis, bounds[0], bounds[1], step), axis + 1);
    if (step != 1) {
        const Wire places = sliceAlong(graph, graph.count(graph.size(x, axis)), 0, bounds[0], bounds[1], step);
        return scatteredSlices(graph, x, axis, places, inner, "none");
    }
    if (inner.dim(axis).is(0))
        return x;
    Wires pieces{inner};
    if (!dimOf(bounds[0]).is(0))
        pieces.insert(pieces.begin(), sliceAlong(graph, x, axis, wholeNumber(0), bounds[0]));
    if (!reachesEnd(bounds[1], x.dim(axis)))
        pieces.push_back(sliceAlong(graph, x, axis, bounds[1], {}));
    if (pieces.size() == 1)
        return inner;
    Wire whole = graph.concat(pieces, axis);
    whole.info.shape->at(axis) = x.dim(axis);
    return whole;
}

Item flip(Call& call) {
    const Wire x = call.tensor();
    const std::size_t count = call.item("dim").as<List>() != nullptr ? call.list("dim").size() : 1;
    return reversed(call.graph(), x, x.axes(call.integers("dim", count, INT32_MIN)));
}

Item roll(Call& call) {
    SketchGraph& graph = call.graph();
    Wire x = call.tensor();
    const std::int64_t axis = x.axis(call.integer("dim"));
    if (!isSize(call.item("shift")))
        call.refuse("shift", "a whole number");
    const Item size = graph.size(x, axis);
    const Item cut =
        applySign(graph, "%", applySign(graph, "-", size, applySign(graph, "%", call.item("shift"), size)), size);
    if (dimOf(cut).is(0))
        return x;
    Wire rolled =
        graph.concat({sliceAlong(graph, x, axis, cut, {}), sliceAlong(graph, x, axis, wholeNumber(0), cut)}, axis);
    rolled.info.shape = x.shape();
    return rolled;
}

Item windows(Call& call) {
    SketchGraph& graph = call.graph();
    const Wire x = call.tensor();
    const std::int64_t axis = x.axis(call.integer("dim"));
    const Item size = wholeNumber(call.integer("size", 1));
    const Item step = wholeNumber(call.integer("step", 1));
    const Item room = applySign(graph, "+", applySign(graph, "-", graph.size(x, axis), size), step);
    const Item count =
        dimOf(room).number() ? wholeNumber(*(dimOf(room) / dimOf(step)).number()) : applySign(graph, "/", room, step);
    const Item starts = applySign(graph, "*", graph.unsqueeze(graph.count(count), 1), step);
    const Wire places = graph.apply("Add", {*starts.as<Wire>(), graph.count(size)});
    Integers order(x.rank() + 1);
    std::iota(order.begin(), order.end(), 0);
    std::rotate(order.begin() + axis + 1, order.begin() + axis + 2, order.end());
    return graph.permute(graph.gather(x, axis, places), order);
}

auto triangle(bool isUpper) {
    return [isUpper](Call& call) -> Item {
        return call.graph().apply("Trilu", {call.tensor(), call.graph().sizeAsScalar(call.item("diagonal"))},
                                  {{"upper", std::int64_t{isUpper}}});
    };
}

Item oneHot(Call& call) {
    SketchGraph& graph = call.graph();
    const Wire x = call.numbers();
    const std::int64_t axis = x.axis(call.integer("dim"), 1);
    const Wire indices = graph.unsqueeze(graph.cast(x, DType::I64), axis);
    const Wire isNegative = graph.apply("Less", {indices, graph.scalar(0, DType::I64)});
    const Wire wrapped =
        choose(graph, isNegative, graph.apply("Add", {indices, graph.sizeAsScalar(call.item("classes"))}), indices);
    Integers shape(x.rank() + 1 - axis, 1);
    shape.front() = -1;
    const Wire isHot = graph.apply("Equal", {wrapped, graph.reshape(graph.count(call.item("classes")), shape)});
    return choose(graph, isHot, call.operand("on", x.dtype()), call.operand("off", x.dtype()));
}

Item whereTrue(Call& call) {
    SketchGraph& graph = call.graph();
    return graph.transpose(graph.apply("NonZero", {asBools(graph, call.tensor())}), 0, 1);
}

}  // namespace

Wire sliceAlong(SketchGraph& graph, const Wire& x, std::int64_t axis, const Item& start, const Item& end,
                std::int64_t step) {
    const SymbolicDim& size = x.dim(axis);
    const bool isToEnd = reachesEnd(end, size);
    Wire part = x;
    if (!dimOf(start).is(0) || !isToEnd || step > 1) {
        part =
            graph.apply("Slice", {x, graph.sizes({start}), isToEnd ? graph.integers({INT64_MAX}) : graph.sizes({end}),
                                  graph.integers({axis}), step > 1 ? graph.integers({step}) : Wire()});
        if (!isPlainBound(dimOf(start), size) || (!isToEnd && !isPlainBound(dimOf(end), size)))
            part.info.shape->at(axis) = graph.sizeDependingOn({size, dimOf(start), dimOf(end)});
    }
    return step < 0 ? reversed(graph, part, {axis}, step) : part;
}

Rules indexingFunctions() {
    return {
        {"slice_dim", "x, dim, start=0, end=none, step=1", "A range of an axis; a negative step reverses it", slice},
        {"slice_assign", "x, ranges, value", "x with a tensor or a number in the [start, end, step] of each axis",
         [](Call& call) { return assigned(call, call.tensor(), 0); }},
        {"select", "x, dim, indices", "The slices of an axis that integers pick",
         [](Call& call) { return call.graph().gather(call.tensor(), call.integer("dim"), call.indices()); }},
        {"select_assign", "x, dim, indices, values, mode=add", "Adds to those slices, or assigns them", selectAssign},
        {"gather", "x, dim, indices", "The single values that integers pick along an axis",
         [](Call& call) {
             return call.graph().apply("GatherElements", {call.tensor(), call.indices()},
                                       {{"axis", call.integer("dim")}});
         }},
        {"scatter", "x, dim, indices, values, mode=add", "Adds to those values, or assigns them", scatter},
        {"gather_nd", "x, indices", "The slices at the coordinates in the last axis of the indices",
         [](Call& call) { return call.graph().apply("GatherND", {call.tensor(), call.indices()}); }},
        {"scatter_nd", "x, indices, values, mode=add", "Adds to those slices, or assigns them",
         [](Call& call) {
             const Wire x = call.tensor();
             return call.graph().apply("ScatterND", {x, call.indices(), call.operand("values", x.dtype())},
                                       {{"reduction", reductionOf(call)}});
         }},
        {"argwhere", "x", "The coordinates of each value that is not zero, as rows", whereTrue},
        {"flip", "x, dim", "Reverses an axis, or a list of them", flip},
        {"roll", "x, shift, dim", "Moves values towards the end of an axis, and the last ones to its start", roll},
        {"unfold", "x, dim, size, step", "The windows along an axis, with their values on a new last axis", windows},
        {"triu", "x, diagonal=0", "Zero below a diagonal", triangle(true)},
        {"tril", "x, diagonal=0", "Zero above a diagonal", triangle(false)},
        {"one_hot", "x, classes, on=1, off=0, dim=-1", "A new axis that is on at each index", oneHot},
    };
}

}  // namespace ember::sketch
