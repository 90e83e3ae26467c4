#include "core/frontends/torchscript/operators.h"

#include <algorithm>

namespace ember::torchscript {
namespace {

using Pool = Wires (*)(Call& c, const Wire& x, std::size_t axes);

/// Runs a pooling on an input with or without a batch axis. It gives values, and perhaps their indices.
Datum pooled(Call& c, std::size_t axes, Pool pool, bool givesIndices) {
    const auto rank = static_cast<std::int64_t>(axes + 2);
    const bool hasBatch = ofRank(floats(c[0]), rank - 1, rank).rank() == rank;
    if (!hasBatch)
        c.graph.noteUnbatched();
    Wires results = pool(c, hasBatch ? c[0] : c.graph.unsqueeze(c[0], 0), axes);
    for (Wire& result : results)
        result = hasBatch ? result : c.graph.apply("Squeeze", {result, listLiteral({0})});
    return givesIndices ? Datum(results) : results[0];
}

layers::Sliding windowOf(const Call& c, std::size_t axes, Integers dilations) {
    const Integers kernel = c.perAxis(1, axes);
    return {kernel, c.perAxis(2, axes, kernel), onBothSides(c.perAxis(3, axes, {0})), std::move(dilations)};
}

/// A vector that broadcasts along one axis of `x`.
Wire along(ScriptGraph& graph, Wire vector, const Wire& x, std::int64_t axis) {
    for (; axis + 1 < x.rank(); ++axis)
        vector = graph.unsqueeze(vector, -1);
    return vector;
}

Wire upTo(ScriptGraph& graph, const Wire& count) {
    return graph.apply("Range", {integerLiteral(0), count, integerLiteral(1)});
}

Wires maxPool(Call& c, const Wire& x, std::size_t axes) {
    const layers::Sliding window = windowOf(c, axes, c.perAxis(4, axes, {1}));
    const Wire values = layers::pool(c.graph, x, layers::Pooling::Max, window, c.flag(5));
    // A node of their own, as the indices are seldom read. ONNX counts them across the batch and the channels too.
    AttributeList attributes = window.attributes();
    attributes.push_back({"ceil_mode", std::int64_t{c.flag(5)}});
    const Wire indices = c.graph.applyForMany("MaxPool", {x}, std::move(attributes), 2)[1];
    return {values, c.graph.apply("Mod", {indices, productOf(c.graph, c.graph.sizesOf(x, 2))})};
}

Wires averagePool(Call& c, const Wire& x, std::size_t axes) {
    ScriptGraph& graph = c.graph;
    const layers::Sliding window = windowOf(c, axes, Integers(axes, 1));
    const bool countsPadding = c.flag(5, true) && std::ranges::max(window.pads) > 0;
    if (!c.has(6) && countsPadding && !c.flag(4))
        return {layers::pool(graph, x, layers::Pooling::AverageWithPadding, window, false)};
    Wire result = layers::pool(graph, x, layers::Pooling::Average, window, c.flag(4));
    if (!c.has(6) && !countsPadding)
        return {result};
    // Runtimes differ on a window that reaches past the padding, so the mean of the real elements is scaled.
    for (std::size_t index = 0; index < axes; ++index) {
        const auto axis = static_cast<std::int64_t>(index + 2);
        const Wire size = graph.sizeOf(x, axis);
        const Wire pad = integerLiteral(window.pads[index]);
        const Wire steps = upTo(graph, graph.sizeOf(result, axis));
        const Wire starts =
            binary(graph, "Sub", binary(graph, "Mul", steps, integerLiteral(window.strides[index])), pad);
        const Wire ends = binary(graph, "Add", starts, integerLiteral(window.kernel[index]));
        const auto countWithin = [&](const Wire& first, const Wire& end) {
            return graph.cast(binary(graph, "Sub", binary(graph, "Min", ends, end), first), x.dtype());
        };
        Wire factors = countWithin(binary(graph, "Max", starts, integerLiteral(0)), size);
        if (!c.has(6))
            factors = graph.apply("Div", {factors, countWithin(starts, binary(graph, "Add", size, pad))});
        const SymbolicShape shape = result.shape();
        result = graph.apply("Mul", {result, along(graph, factors, x, axis)});
        result.info.shape = shape;
    }
    return {c.has(6) ? binary(graph, "Div", result, c[6]) : result};
}

/// The windows of an adaptive pooling along one axis, as rows of one width.
struct AdaptiveWindows {
    AdaptiveWindows(ScriptGraph& graph, const Wire& size, const Wire& count) {
        const auto on = [&](std::string_view op, const Wire& a, const Wire& b) { return binary(graph, op, a, b); };
        const Wire one = integerLiteral(1);
        const Wire products = on("Mul", graph.unsqueeze(upTo(graph, count), 1), size);
        const Wire starts = on("Div", products, count);
        const Wire lasts = on("Div", on("Add", products, on("Sub", size, one)), count);
        const Wire offsets = upTo(graph, on("Add", on("Div", size, count), integerLiteral(2)));
        const Wire reached = on("Add", starts, offsets);
        places = on("Min", reached, lasts);
        isInside = on("LessOrEqual", reached, lasts);
        lengths = on("Add", on("Sub", lasts, starts), one);
    }

    Wire places;  ///< The last of a short window is repeated.
    Wire isInside;
    Wire lengths;  ///< A column.
};

Wires adaptiveSizes(const Call& c, std::size_t axes) {
    Wires sizes = c.arguments[1].cell ? Wires{c[1]} : c.wires(1);
    if (sizes.size() == 1)
        sizes = Wires(axes, sizes[0]);
    if (sizes.size() != axes ||
        std::ranges::any_of(sizes, [](const Wire& size) { return size.asSize().number().value_or(1) < 1; }))
        refuse("the output needs a positive size for each axis");
    return sizes;
}

Wires adaptiveAverage(Call& c, const Wire& x, std::size_t axes) {
    ScriptGraph& graph = c.graph;
    const Wires sizes = adaptiveSizes(c, axes);
    Integers even;
    const bool isGlobal = std::ranges::all_of(sizes, [](const Wire& size) { return size.integer().is(1); });
    for (std::int64_t axis = 2; axis < x.rank(); ++axis) {
        if (!isGlobal)
            graph.preferFixed(x.dim(axis));
        const auto count = sizes[axis - 2].integer().number();
        if (count && (isGlobal || (x.dim(axis).number() && *x.dim(axis).number() % *count == 0)))
            even.push_back(*count);
    }
    if (even.size() == axes)
        return {layers::adaptiveAveragePool(graph, x, even)};
    Wire result = x;
    for (std::int64_t axis = 2; axis < x.rank(); ++axis) {
        const AdaptiveWindows windows(graph, graph.sizeOf(x, axis), sizes[axis - 2]);
        const Wire members = where(graph, along(graph, windows.isInside, x, axis),
                                   graph.gather(result, axis, windows.places), integerLiteral(0));
        const Wire lengths = graph.cast(graph.apply("Squeeze", {windows.lengths, listLiteral({1})}), x.dtype());
        result =
            graph.apply("Div", {graph.reduce("ReduceSum", members, {axis + 1}, false), along(graph, lengths, x, axis)});
    }
    return {result};
}

Wires adaptiveMax(Call& c, const Wire& x, std::size_t axes) {
    ScriptGraph& graph = c.graph;
    const Wires sizes = adaptiveSizes(c, axes);
    Wire values = x;
    Wire indices = graph.expand(positionsIn(graph, graph.sizesOf(x, 2)), graph.sizesOf(x));
    // From the last axis back, so that the first of equal values wins.
    for (std::int64_t axis = x.rank() - 1; axis >= 2; --axis) {
        const Wire places = AdaptiveWindows(graph, graph.sizeOf(x, axis), sizes[axis - 2]).places;
        const Wire members = graph.gather(values, axis, places);
        const Wire best = graph.apply("ArgMax", {members}, {{"axis", axis + 1}});
        indices = graph.apply("GatherElements", {graph.gather(indices, axis, places), best}, {{"axis", axis + 1}});
        indices = graph.apply("Squeeze", {indices, listLiteral({axis + 1})});
        values = graph.reduce("ReduceMax", members, {axis + 1}, false);
    }
    return {values, indices};
}

Datum maxUnpool(Call& c) {
    ScriptGraph& graph = c.graph;
    const Wires plane = c.wires(2);
    const Wires outer =
        graph.sizesOf(c[0], 0, ofRank(c[0], std::ssize(plane) + 1, std::ssize(plane) + 2).rank() - std::ssize(plane));
    const auto with = [&](const Wires& inner) {
        Wires sizes = outer;
        sizes.insert(sizes.end(), inner.begin(), inner.end());
        return sizes;
    };
    const Wires flat = with({productOf(graph, graph.sizesOf(c[0], std::ssize(outer)))});
    const Wire zeros = graph.expand(graph.cast(integerLiteral(0), c[0].dtype()), with({productOf(graph, plane)}));
    const Wire filled = graph.apply("ScatterElements", {zeros, graph.view(c[1], flat), graph.view(c[0], flat)},
                                    {{"axis", std::int64_t{-1}}});
    return graph.view(filled, with(plane));
}

}  // namespace

void addPooling(Operators& table) {
    constexpr std::string_view names[][5] = {
        {"max_pool1d", "max_pool1d_with_indices", "avg_pool1d", "adaptive_avg_pool1d", "adaptive_max_pool1d"},
        {"max_pool2d", "max_pool2d_with_indices", "avg_pool2d", "adaptive_avg_pool2d _adaptive_avg_pool2d",
         "adaptive_max_pool2d"},
        {"max_pool3d", "max_pool3d_with_indices", "avg_pool3d", "adaptive_avg_pool3d _adaptive_avg_pool3d",
         "adaptive_max_pool3d"}};
    constexpr auto maxParameters = "self kernel_size stride padding dilation ceil_mode";
    for (const std::size_t axes : {1, 2, 3}) {
        const auto add = [&](std::size_t name, std::string_view parameters, Pool pool, bool givesIndices) {
            table.add(names[axes - 1][name], parameters, [=](Call& c) { return pooled(c, axes, pool, givesIndices); });
        };
        add(0, maxParameters, maxPool, false);
        add(1, maxParameters, maxPool, true);
        add(2, "self kernel_size stride padding ceil_mode count_include_pad divisor_override", averagePool, false);
        add(3, "self output_size", adaptiveAverage, false);
        add(4, "self output_size", adaptiveMax, true);
    }
    table.add("max_unpool2d max_unpool3d", "self indices output_size stride padding", maxUnpool);
}

}  // namespace ember::torchscript
