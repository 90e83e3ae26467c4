#include "core/frontends/torchscript/operators.h"

namespace ember::torchscript {
namespace {

/// Sums of integers and bools are i64 unless the call says otherwise.
Wire summands(Call& c, std::size_t dtype) {
    const Wire x = c.graph.cast(c[0], c.dtype(dtype, c[0].isFloat() ? c[0].dtype() : DType::I64));
    return x.dtype() == DType::I32 || x.dtype() == DType::I64 ? x : floats(x);
}

Wire extreme(ScriptGraph& graph, const std::string& which, const Wire& x, const Integers& axes, bool keep) {
    const Wire numbers = graph.cast(x, x.dtype() == DType::Bool ? DType::I32 : x.dtype());
    return graph.cast(graph.reduce("Reduce" + which, numbers, x.axes(axes), keep), x.dtype());
}

Wire positionOf(Call& c, const std::string& which) {
    if (!c.has(1) && c.flag(2))
        refuse("keepdim needs an axis");
    Wire x = c.has(1) ? c[0] : c.graph.view(c[0], {integerLiteral(-1)});
    x = c.graph.cast(x, x.dtype() == DType::Bool ? DType::I32 : x.dtype());
    return c.graph.apply("Arg" + which, {x},
                         {{"axis", x.axis(c.integer(1, 0))}, {"keepdims", std::int64_t{c.flag(2)}}});
}

Datum norm(Call& c) {
    const double order = c.real(1, 2);
    if (order != 1 && order != 2)
        refuse("only the norms of order 1 and 2 are supported");
    const Wire x = c.graph.cast(c[0], c.dtype(4, c[0].dtype()));
    return c.graph.reduce(order == 1 ? "ReduceL1" : "ReduceL2", floats(x), x.axes(c.integers(2)), c.flag(3));
}

/// Takes self, dim, unbiased, keepdim and correction. The old form without an axis has `unbiased` in second place.
Wire variance(Call& c) {
    const bool isFlagSecond = c.arguments[1].cell && c[1].dtype() == DType::Bool;
    const Wire x = floats(c[0]);
    Integers axes = isFlagSecond ? Integers() : x.axes(c.integers(1));
    axes = axes.empty() ? axesOf(x) : axes;
    Wires sizes;
    for (const std::int64_t axis : axes)
        sizes.push_back(c.graph.sizeOf(x, axis));
    const double correction = c.real(4, c.flag(isFlagSecond ? 1 : 2, true) ? 1 : 0);
    const Wire freedom = binary(c.graph, "Sub", productOf(c.graph, sizes), realLiteral(correction));
    const Wire centred = c.graph.apply("Sub", {x, c.graph.reduce("ReduceMean", x, axes)});
    return binary(c.graph, "Div", c.graph.reduce("ReduceSumSquare", centred, axes, c.flag(3)), freedom);
}

Datum topK(Call& c) {
    const AttributeList attributes{{"axis", c[0].axis(c.integer(2, -1))}, {"largest", std::int64_t{c.flag(3, true)}}};
    return c.graph.applyForMany("TopK", {c[0], c.graph.list({c[1]})}, attributes, 2);
}

void addExtremes(Operators& table, const std::string& which) {
    const bool isMax = which == "Max";
    table.add(isMax ? "amax" : "amin", "self dim keepdim",
              [which](Call& c) { return extreme(c.graph, which, c[0], c.integers(1), c.flag(2)); });
    table.add(isMax ? "argmax" : "argmin", "self dim keepdim", [which](Call& c) { return positionOf(c, which); });
    table.add(isMax ? "max" : "min", "self dim keepdim", [which](Call& c) -> Datum {
        if (c.has(1) && !c[1].isNumber)
            return binary(c.graph, which, c[0], c[1]);
        const Wire values = extreme(c.graph, which, c[0], c.integers(1), c.flag(2));
        return c.has(1) ? Datum(Wires{values, positionOf(c, which)}) : values;
    });
    table.add(isMax ? "any" : "all", "self dim keepdim", [which](Call& c) {
        if (c[0].dtype() == DType::U8 || (c.has(1) && c.integers(1).empty()))
            refuse("u8 tensors and empty lists of axes are not supported");
        return extreme(c.graph, which, c.graph.cast(c[0], DType::Bool), c.integers(1), c.flag(2));
    });
}

}  // namespace

void addReductions(Operators& table) {
    table.add("sum", "self dim keepdim * dtype",
              [](Call& c) { return c.graph.reduce("ReduceSum", summands(c, 3), c[0].axes(c.integers(1)), c.flag(2)); });
    table.add("mean", "self dim keepdim * dtype", [](Call& c) {
        return c.graph.reduce("ReduceMean", floats(summands(c, 3)), c[0].axes(c.integers(1)), c.flag(2));
    });
    table.add("cumsum", "self dim * dtype", [](Call& c) {
        return c.graph.apply("CumSum", {summands(c, 2), integerLiteral(c[0].axis(c.integer(1)))});
    });
    table.add("linalg_vector_norm norm", "self ord dim keepdim * dtype", norm);
    constexpr auto spread = "self dim unbiased keepdim * correction";
    table.add("var", spread, variance);
    table.add("std", spread, [](Call& c) { return c.graph.apply("Sqrt", {variance(c)}); });
    table.add("prod", "self dim keepdim * dtype", [](Call& c) {
        return c.graph.reduce("ReduceProd", summands(c, 3), c[0].axes(c.integers(1)), c.flag(2));
    });
    table.add("logsumexp", "self dim keepdim", [](Call& c) {
        return c.graph.reduce("ReduceLogSumExp", floats(c[0]), c[0].axes(c.integers(1)), c.flag(2));
    });
    table.add("topk", "self k dim largest sorted", topK);
    addExtremes(table, "Max");
    addExtremes(table, "Min");
}

}  // namespace ember::torchscript
