#include "core/frontends/sketch/operators.h"
#include "core/frontends/sketch/rules/families.h"

#include <fmt/format.h>

#include <algorithm>

namespace ember::sketch {
namespace {

Item flatten(Call& call) {
    SketchGraph& graph = call.graph();
    const Wire x = call.tensor();
    const std::int64_t start = x.axis(call.integer("start"));
    const std::int64_t end = x.axis(call.integer("end"));
    if (end < start)
        call.refuse("end", "an axis that is not before 'start'");
    if (start == 1 && end == x.rank() - 1)
        return graph.apply("Flatten", {x});
    std::vector<Item> sizes(start, wholeNumber(0));
    sizes.push_back(wholeNumber(productOf(x.shape(), start, end + 1).number().value_or(-1)));
    for (std::int64_t axis = end + 1; axis < x.rank(); ++axis)
        sizes.push_back(graph.size(x, axis));
    return graph.apply("Reshape", {x, graph.sizes(sizes)});
}

Item reshape(Call& call) {
    return call.graph().apply("Reshape", {call.tensor(), call.graph().sizes(call.list("shape"))});
}

Item expand(Call& call) {
    std::vector<Item> sizes = call.list("shape");
    // Burn's -1 keeps an axis, as ONNX's 1 does.
    std::ranges::replace_if(
        sizes, [](const Item& size) { return size.as<Number>() != nullptr && size.as<Number>()->value == -1; },
        wholeNumber(1));
    return call.graph().apply("Expand", {call.tensor(), call.graph().sizes(sizes)});
}

Item permute(Call& call) {
    const Wire x = call.tensor();
    return call.graph().permute(x, call.integers("axes", x.rank(), -x.rank()));
}

auto withAxis(std::string_view op) {
    return [op](Call& call) -> Item {
        const List* several = call.item("dim").as<List>();
        const Integers axes = call.integers("dim", several != nullptr ? call.list("dim").size() : 1, INT32_MIN);
        return call.graph().apply(op, {call.tensor(), call.graph().integers(axes)});
    };
}

Item joined(Call& call, bool addsAxis) {
    SketchGraph& graph = call.graph();
    const std::int64_t axis = call.integer("dim");
    Wires parts;
    for (const Item& item : call.list("tensors")) {
        const std::optional<Wire> wire = wireOf(graph, item);
        if (!wire || (!parts.empty() && wire->dtype() != parts.front().dtype()))
            call.refuse("tensors", "tensors of one dtype");
        parts.push_back(addsAxis ? graph.insertAxes(*wire, {axis}) : *wire);
    }
    return graph.concat(parts, axis);
}

Item chunk(Call& call) {
    constexpr std::int64_t mostChunks = 1024;
    const Wire x = call.tensor();
    const std::int64_t chunks = call.integer("chunks", 1);
    const std::int64_t axis = x.axis(call.integer("dim"));
    if (chunks > mostChunks || x.dim(axis).number().value_or(0) % chunks != 0)
        call.refuse("chunks", fmt::format("a number that divides {}", x.dim(axis).text()), "narrow takes any part.");
    const Wires parts = call.graph().applyForMany("Split", {x}, {{"axis", axis}, {"num_outputs", chunks}}, chunks);
    return listOf({parts.begin(), parts.end()});
}

Item narrow(Call& call) {
    SketchGraph& graph = call.graph();
    const Wire x = call.tensor();
    const std::int64_t axis = x.axis(call.integer("dim"));
    const Item end = applySign(graph, "+", call.item("start"), call.item("length"));
    if (call.item("start").as<Number>() != nullptr)
        call.integer("start", 0);
    if (const auto& size = x.dim(axis).number();
        end.as<Number>() != nullptr && size && end.as<Number>()->value > static_cast<double>(*size))
        call.refuse("length", fmt::format("a part of an axis of {}", *size));
    return graph.apply("Slice", {x, graph.sizes({call.item("start")}), graph.sizes({end}), graph.integers({axis})});
}

Item repeat(Call& call) {
    const Wire x = call.tensor();
    std::vector<Item> times(x.rank(), wholeNumber(1));
    times[x.axis(call.integer("dim"))] = call.item("times");
    return call.graph().apply("Tile", {x, call.graph().sizes(times)});
}

/// `sides` has all beginnings, then all ends.
Item padded(Call& call, const Wire& x, const std::vector<Item>& sides, std::string_view parameter) {
    SketchGraph& graph = call.graph();
    if (std::ranges::any_of(sides, [](const Item& side) { return dimOf(side).number().value_or(0) < 0; }))
        call.refuse(parameter, "a whole number of 0 or more");
    const Wire pads = graph.sizes(sides);
    return graph.apply("Pad", {x, pads, call.operand("value", x.dtype())},
                       {{"mode", call.choice("mode", {"constant", "reflect", "edge"})}});
}

Item pad(Call& call) {
    const Wire x = call.numbers();
    const Item& given = call.item("padding");
    const std::vector<Item> four = given.as<List>() != nullptr ? call.list("padding") : std::vector(4, given);
    if (four.size() != 4)
        call.refuse("padding", "a list of 4");
    std::vector<Item> sides(2 * x.rank(), wholeNumber(0));
    for (const std::int64_t axis : {-1, -2}) {
        sides[x.axis(axis)] = four[-2 * axis - 2];
        sides[x.rank() + x.axis(axis)] = four[-2 * axis - 1];
    }
    return padded(call, x, sides, "padding");
}

Item padAxis(Call& call) {
    const Wire x = call.numbers();
    const std::int64_t axis = x.axis(call.integer("dim"));
    std::vector<Item> sides(2 * x.rank(), wholeNumber(0));
    sides[axis] = call.item("before");
    sides[x.rank() + axis] = call.item("after");
    return padded(call, x, sides, dimOf(sides[axis]).isNonNegative() ? "after" : "before");
}

Item splitAxis(Call& call) {
    SketchGraph& graph = call.graph();
    const Wire x = call.tensor();
    const std::int64_t axis = x.axis(call.integer("dim"));
    const std::vector<Item>& sizes = call.list("sizes");
    SymbolicDim total = 0;
    for (const Item& size : sizes) {
        if (dimOf(size).number().value_or(0) < 0)
            call.refuse("sizes", "sizes of 0 or more");
        total = total + dimOf(size);
    }
    graph.tie(total, x.dim(axis));
    Wires parts = graph.applyForMany("Split", {x, graph.sizes(sizes)}, {{"axis", axis}}, sizes.size());
    // Inference follows the entries of short lists only.
    for (std::size_t part = 0; part < parts.size(); ++part) {
        if (dimOf(sizes[part]).number())
            parts[part].info.shape->at(axis) = dimOf(sizes[part]);
    }
    return listOf({parts.begin(), parts.end()});
}

Item asSize(Call& call) {
    Wire size = call.graph().reshape(call.indices("x"), {1});
    size.isNumber = true;
    return size;
}

Item range(Call& call) {
    constexpr std::int64_t mostTurns = 10'000;
    const std::int64_t count = call.integer("count", 0);
    if (count > mostTurns)
        call.refuse("count", fmt::format("at most {}", mostTurns));
    std::vector<Item> numbers(count);
    for (std::int64_t index = 0; index < count; ++index)
        numbers[index] = wholeNumber(index);
    return listOf(std::move(numbers));
}

Item length(Call& call) {
    const Part* part = call.item("list").as<Part>();
    return wholeNumber(part != nullptr ? std::ssize(part->parts()) : std::ssize(call.list("list")));
}

}  // namespace

Rules tensorFunctions() {
    return {
        {"flatten", "x, start=1, end=-1", "Joins the axes from start to end", flatten},
        {"reshape", "x, shape", "Another shape, in which 0 keeps an axis and -1 takes the rest", reshape},
        {"swap_dims", "x, first, second", "Exchanges two axes",
         [](Call& call) {
             return call.graph().transpose(call.tensor(), call.integer("first"), call.integer("second"));
         }},
        {"transpose", "x", "Exchanges the last two axes",
         [](Call& call) { return call.graph().transpose(call.tensor(), -2, -1); }},
        {"permute", "x, axes", "Puts the axes in another order", permute},
        {"squeeze", "x, dim", "Removes an axis of one, or a list of them", withAxis("Squeeze")},
        {"unsqueeze", "x, dim=0", "Adds an axis of one, or a list of them", withAxis("Unsqueeze")},
        {"expand", "x, shape", "Repeats axes of one; -1 keeps an axis", expand},
        {"repeat_dim", "x, dim, times", "Repeats the whole of an axis", repeat},
        {"cat", "tensors, dim", "Joins a list along an axis", [](Call& call) { return joined(call, false); }},
        {"stack", "tensors, dim", "Joins a list along a new axis", [](Call& call) { return joined(call, true); }},
        {"chunk", "x, chunks, dim", "A list of equal parts", chunk},
        {"narrow", "x, dim, start, length", "A part of an axis", narrow},
        {"take", "x, dim, index", "One entry of an axis, without the axis; -1 is the last",
         [](Call& call) { return call.graph().take(call.tensor(), call.integer("dim"), call.integer("index")); }},
        {"pad", "x, padding, value=0, mode=constant", "Pads the last two axes by [left, right, top, bottom]", pad},
        {"pad_dim", "x, dim, before, after, value=0, mode=constant", "Pads one axis", padAxis},
        {"split", "x, sizes, dim", "A list of parts of those sizes", splitAxis},
        {"float", "x", "As f32", [](Call& call) { return call.graph().cast(call.tensor(), DType::F32); }},
        {"int", "x", "As i64", [](Call& call) { return call.graph().cast(call.tensor(), DType::I64); }},
        {"bool", "x", "True where x is not zero", [](Call& call) { return asBools(call.graph(), call.tensor()); }},
        {"as_size", "x", "The one integer of a tensor, for use as a size", asSize},
        {"size", "x, dim", "The size of an axis",
         [](Call& call) { return call.graph().size(call.tensor(), call.integer("dim")); }},
        {"range", "count", "The list 0, 1, … count - 1, for a loop", range},
        {"len", "list", "The length of a list", length},
    };
}

}  // namespace ember::sketch
