#include "core/frontends/sketch/operators.h"
#include "core/frontends/sketch/rules/families.h"

#include <algorithm>
#include <numeric>

namespace ember::sketch {
namespace {

/// A reduction of some axes, which stay.
using Reduce = std::function<Wire(Call&, const Integers& axes)>;

Reduce by(std::string_view op) {
    return [op](Call& call, const Integers& axes) { return call.graph().reduce(op, call.numbers(), axes); };
}

Item countOf(SketchGraph& graph, const Wire& x, const Integers& axes) {
    Item count = graph.size(x, axes.front());
    for (const std::int64_t axis : std::span(axes).subspan(1))
        count = applySign(graph, "*", count, graph.size(x, axis));
    return count;
}

Wire mean(Call& call, const Integers& axes) {
    SketchGraph& graph = call.graph();
    const Wire x = call.numbers();
    if (x.isFloat())
        return graph.reduce("ReduceMean", x, axes);
    const Wire sum = graph.reduce("ReduceSum", x, axes);
    return *applySign(graph, "/", sum, countOf(graph, x, axes)).as<Wire>();
}

Reduce truth(std::string_view op) {
    return [op](Call& call, const Integers& axes) {
        SketchGraph& graph = call.graph();
        return asBools(graph, graph.reduce(op, graph.cast(asBools(graph, call.tensor()), DType::I64), axes));
    };
}

Wire variance(Call& call, const Integers& axes) {
    SketchGraph& graph = call.graph();
    const Wire x = call.floats();
    const Wire centred = graph.apply("Sub", {x, graph.reduce("ReduceMean", x, axes)});
    const Wire squares = graph.apply("Mul", {centred, centred});
    if (call.integer("correction", 0) == 0)
        return graph.reduce("ReduceMean", squares, axes);
    const Wire sum = graph.reduce("ReduceSum", squares, axes);
    return *applySign(graph, "/", sum, applySign(graph, "-", countOf(graph, x, axes), call.item("correction")))
                .as<Wire>();
}

auto along(Reduce reduce) {
    return [reduce = std::move(reduce)](Call& call) -> Item {
        const std::size_t count = call.item("dim").as<List>() != nullptr ? call.list("dim").size() : 1;
        return reduce(call, call.tensor().axes(call.integers("dim", count, INT32_MIN)));
    };
}

auto overAll(Reduce reduce) {
    return [reduce = std::move(reduce)](Call& call) -> Item {
        Integers axes(call.tensor().rank());
        if (axes.empty())
            call.refuse("x", "at least one axis");
        std::iota(axes.begin(), axes.end(), 0);
        const Wire result = reduce(call, axes);
        return axes.size() == 1 ? result : call.graph().reshape(result, {1});
    };
}

auto position(std::string_view op) {
    return
        [op](Call& call) -> Item { return call.graph().apply(op, {call.numbers()}, {{"axis", call.integer("dim")}}); };
}

Item runningSum(Call& call) {
    const Wire x = call.numbers();
    return call.graph().apply("CumSum", {x, integerLiteral(x.axis(call.integer("dim")))});
}

/// ONNX only has the running sum. Each round here doubles the stretch that an entry covers.
auto running(std::string_view op) {
    return [op](Call& call) -> Item {
        SketchGraph& graph = call.graph();
        Wire x = call.numbers();
        const std::int64_t axis = x.axis(call.integer("dim"));
        const std::int64_t size = call.fixedSize(x, axis);
        for (std::int64_t reach = 1; reach < size; reach *= 2) {
            const auto part = [&](std::int64_t start, std::int64_t end) {
                return sliceAlong(graph, x, axis, wholeNumber(start), wholeNumber(end));
            };
            x = graph.concat({part(0, reach), graph.apply(op, {part(reach, size), part(0, size - reach)})}, axis);
        }
        return x;
    };
}

Item ranked(Call& call, bool takesAll, bool largestFirst) {
    SketchGraph& graph = call.graph();
    const Wire x = call.numbers();
    const std::int64_t axis = x.axis(call.integer("dim"));
    const Wire count = graph.sizes({takesAll ? graph.size(x, axis) : call.item("k")});
    if (count.info.integers && count.info.integers->front().number().value_or(0) < 0)
        call.refuse("k", "a whole number of 0 or more");
    const Wires results =
        graph.applyForMany("TopK", {x, count}, {{"axis", axis}, {"largest", std::int64_t{largestFirst}}}, 2);
    return resultsOf({results.begin(), results.end()});
}

}  // namespace

Rules reductionFunctions() {
    return {
        {"mean_dim", "x, dim", "The mean along an axis, which stays", along(mean)},
        {"sum_dim", "x, dim", "The sum along an axis, which stays", along(by("ReduceSum"))},
        {"prod_dim", "x, dim", "The product along an axis, which stays", along(by("ReduceProd"))},
        {"max_dim", "x, dim", "The largest value along an axis, which stays", along(by("ReduceMax"))},
        {"min_dim", "x, dim", "The least value along an axis, which stays", along(by("ReduceMin"))},
        {"any_dim", "x, dim", "Whether any value along an axis is not zero", along(truth("ReduceMax"))},
        {"all_dim", "x, dim", "Whether no value along an axis is zero", along(truth("ReduceMin"))},
        {"var", "x, dim, correction=1", "The variance along an axis, which stays", along(variance)},
        {"mean", "x", "The mean of all values, as a vector of one", overAll(mean)},
        {"sum", "x", "The sum of all values, as a vector of one", overAll(by("ReduceSum"))},
        {"prod", "x", "The product of all values, as a vector of one", overAll(by("ReduceProd"))},
        {"max", "x", "The largest value, as a vector of one", overAll(by("ReduceMax"))},
        {"min", "x", "The least value, as a vector of one", overAll(by("ReduceMin"))},
        {"any", "x", "Whether any value is not zero, as a vector of one", overAll(truth("ReduceMax"))},
        {"all", "x", "Whether no value is zero, as a vector of one", overAll(truth("ReduceMin"))},
        {"argmax", "x, dim", "The index of the largest value along an axis, which stays", position("ArgMax")},
        {"argmin", "x, dim", "The index of the least value along an axis, which stays", position("ArgMin")},
        {"cumsum", "x, dim", "The running sum", runningSum},
        {"cumprod", "x, dim", "The running product", running("Mul")},
        {"cummax", "x, dim", "The largest value so far", running("Max")},
        {"cummin", "x, dim", "The least value so far", running("Min")},
        {"topk", "x, k, dim", "The k largest values along an axis, and their indices",
         [](Call& call) { return ranked(call, false, true); }},
        {"sort", "x, dim, descending=false", "The sorted values along an axis, and their indices",
         [](Call& call) { return ranked(call, true, call.flag("descending")); }},
    };
}

}  // namespace ember::sketch
