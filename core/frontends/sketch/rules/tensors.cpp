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
        return call.graph().apply(op, {call.tensor(), call.graph().integers({call.integer("dim")})});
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

Item pad(Call& call) {
    SketchGraph& graph = call.graph();
    const Wire x = call.floats();
    const Integers sides = call.integers("padding", 4, 0);
    Integers pads(2 * x.rank());
    for (const std::int64_t axis : {-1, -2}) {
        pads[x.axis(axis)] = sides[-2 * axis - 2];
        pads[x.rank() + x.axis(axis)] = sides[-2 * axis - 1];
    }
    return graph.apply("Pad", {x, graph.integers(pads), graph.scalar(call.real("value"))},
                       {{"mode", call.choice("mode", {"constant", "reflect", "edge"})}});
}

Item masked(Call& call) {
    const Wire x = call.floats();
    const Wire mask = call.mask("mask", x.rank());
    const bool isNumber = call.item("value").as<Number>() != nullptr;
    return call.graph().apply("Where",
                              {mask, isNumber ? call.graph().scalar(call.real("value")) : call.floats("value"), x});
}

auto filled(double value) {
    return [value](Call& call) -> Item {
        return call.graph().apply("Expand", {call.graph().scalar(value), call.graph().sizes(call.list("shape"))});
    };
}

auto reduction(std::string_view op) {
    return [op](Call& call) -> Item {
        const Wire x = call.floats();
        return call.graph().reduce(op, x, {x.axis(call.integer("dim"))});
    };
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
        {"squeeze", "x, dim", "Removes an axis of one", withAxis("Squeeze")},
        {"unsqueeze", "x, dim=0", "Adds an axis of one", withAxis("Unsqueeze")},
        {"expand", "x, shape", "Repeats axes of one; -1 keeps an axis", expand},
        {"repeat_dim", "x, dim, times", "Repeats the whole of an axis", repeat},
        {"cat", "tensors, dim", "Joins a list along an axis", [](Call& call) { return joined(call, false); }},
        {"stack", "tensors, dim", "Joins a list along a new axis", [](Call& call) { return joined(call, true); }},
        {"chunk", "x, chunks, dim", "A list of equal parts", chunk},
        {"narrow", "x, dim, start, length", "A part of an axis", narrow},
        {"take", "x, dim, index", "One entry of an axis, without the axis; -1 is the last",
         [](Call& call) { return call.graph().take(call.tensor(), call.integer("dim"), call.integer("index")); }},
        {"pad", "x, padding, value=0, mode=constant", "Pads the last two axes by [left, right, top, bottom]", pad},
        {"matmul", "x, other", "The matrix product",
         [](Call& call) { return call.graph().apply("MatMul", {call.floats(), call.floats("other")}); }},
        {"mean_dim", "x, dim", "The mean along an axis, which stays", reduction("ReduceMean")},
        {"sum_dim", "x, dim", "The sum along an axis, which stays", reduction("ReduceSum")},
        {"max_dim", "x, dim", "The largest value along an axis, which stays", reduction("ReduceMax")},
        {"min_dim", "x, dim", "The least value along an axis, which stays", reduction("ReduceMin")},
        {"argmax", "x, dim", "The index of the largest value along an axis, which stays",
         [](Call& call) { return call.graph().apply("ArgMax", {call.floats()}, {{"axis", call.integer("dim")}}); }},
        {"mask_where", "x, mask, value", "A number or a tensor where the mask is true, and x elsewhere", masked},
        {"float", "x", "As f32", [](Call& call) { return call.graph().cast(call.tensor(), DType::F32); }},
        {"int", "x", "As i64", [](Call& call) { return call.graph().cast(call.tensor(), DType::I64); }},
        {"zeros", "shape", "A tensor of zeros", filled(0)},
        {"ones", "shape", "A tensor of ones", filled(1)},
        {"arange", "count", "The i64 tensor 0, 1, … count - 1",
         [](Call& call) { return call.graph().count(call.item("count")); }},
        {"size", "x, dim", "The size of an axis",
         [](Call& call) { return call.graph().size(call.tensor(), call.integer("dim")); }},
        {"range", "count", "The list 0, 1, … count - 1, for a loop", range},
        {"len", "list", "The length of a list", length},
    };
}

}  // namespace ember::sketch
