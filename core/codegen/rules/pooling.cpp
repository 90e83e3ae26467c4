#include "core/base/transformed.h"
#include "core/codegen/rules/rules.h"
#include "core/codegen/rules/window.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

namespace ember::codegen {
namespace {

/// How far the last window of `ceil_mode` reaches beyond the padding, as a window's `padEnd`.
Window overhangOf(const Emitter& step, const Window& window) {
    Window overhang(window.size());
    for (std::size_t axis = 0; step.flag("ceil_mode") && axis < window.size(); ++axis) {
        const WindowAxis& each = window[axis];
        const SymbolicDim end = (each.output - 1) * each.stride + (each.reach() - each.padBegin - each.padEnd);
        const std::optional<std::int64_t> beyond = (end - step.shape(0)[axis + 2]).number();
        if (!beyond)
            refuse(fmt::format("with these settings, ceil_mode needs axis {} to have a fixed size", axis + 2));
        overhang[axis].padEnd = std::max<std::int64_t>(*beyond, 0);
    }
    return overhang;
}

Module pooling(const Emitter& step, std::string_view family, const Window& window) {
    Module module(fmt::format("{}{}d", family, window.size()), "pool",
                  {perAxis(window, &WindowAxis::kernel, "kernel_size")});
    // The default differs between releases.
    module.set(window.size() == 1 ? "stride" : "strides", perAxis(window, &WindowAxis::stride, "stride"));
    setPadding(step, module, window);
    return module;
}

/// A pool over one or two axes. It has `ceil_mode` as `roundsUp`, or else as an overhang.
using Pool = Term (*)(Emitter& step, const Term& input, Window window, Window overhang, bool roundsUp);

Term maxima(Emitter& step, const Term& input, Window window, Window overhang, bool roundsUp) {
    for (std::size_t axis = 0; axis < window.size(); ++axis)
        window[axis].padEnd += overhang[axis].padEnd;
    Term x = input;
    if (!isSymmetric(window) && !step.isModern)
        x = step.keep(takePadding(step, x, window, -INFINITY), "padded");
    Module module = pooling(step, "MaxPool", window);
    setUnlessAlways(module, "dilation", window, &WindowAxis::dilation, 1);
    module.set("ceil_mode", atom("true"), roundsUp);
    return step.apply(std::move(module), x);
}

Term means(Emitter& step, const Term& input, Window window, Window uncounted, bool roundsUp) {
    const bool countsPadding = step.flag("count_include_pad");
    if (isSymmetric(window) && isSymmetric(uncounted)) {
        Module module = pooling(step, "AvgPool", window);
        module.set("count_include_pad", atom("false"),
                   !countsPadding && (roundsUp || !isAlways(window, &WindowAxis::padBegin, 0)));
        module.set("ceil_mode", atom("true"), roundsUp);
        return step.apply(std::move(module), input);
    }
    // Burn would count uneven padding, so each mean is divided by the share of its window that counts.
    for (std::size_t axis = 0; !countsPadding && axis < window.size(); ++axis) {
        uncounted[axis].padBegin = std::exchange(window[axis].padBegin, 0);
        uncounted[axis].padEnd += std::exchange(window[axis].padEnd, 0);
    }
    const Term x = step.keep(takePadding(step, input, window, 0), "padded");
    const Expr pool = step.add(pooling(step, "AvgPool", window));
    const auto mean = [&](const Term& values) {
        Window pads = uncounted;
        return Term{pool.method("forward", {step.keep(takePadding(step, values, pads, 0), "padded").expr}), x.kind,
                    x.rank};
    };
    if (isAlways(uncounted, &WindowAxis::padBegin, 0) && isAlways(uncounted, &WindowAxis::padEnd, 0))
        return mean(x);
    const Term share = step.keep(mean({x.borrowed().method("ones_like"), x.kind, x.rank}), "share");
    return mean(x).with("/", share.expr);
}

Term sums(Emitter& step, const Term& input, Window window, Window overhang, bool /*roundsUp*/) {
    double count = 1;
    for (std::size_t axis = 0; axis < window.size(); ++axis) {
        window[axis].padEnd += overhang[axis].padEnd;
        count *= static_cast<double>(window[axis].kernel);
    }
    const Term x = step.keep(takePadding(step, input, window, 0), "padded");
    return step.apply(pooling(step, "AvgPool", window), x).with("*", real(count));
}

/// Burn has no pools over three axes. All of these can take the last two first, and then the third.
Term pooledByBurn(Emitter& step, const Term& x, const Window& window, Pool pool, bool roundsUp) {
    const Window overhang = roundsUp ? Window(window.size()) : overhangOf(step, window);
    if (window.size() < 3)
        return pool(step, x, window, overhang, roundsUp);
    const Term whole = step.keep(x, "x");
    const Sizes in = step.measure(whole);
    const Term planes = step.keep(
        pool(step, whole.flattened(1, 2), {window[1], window[2]}, {overhang[1], overhang[2]}, roundsUp), "planes");
    const Sizes plane = step.measure(planes);
    const Term stacks = step.keep(planes.reshaped(shapeOf({in[0], in[1], in[2], productOf(plane, 2, 4)})), "stacks");
    const Term result = step.keep(pool(step, stacks, {window[0], {}}, {overhang[0], {}}, roundsUp), "pooled");
    return result.reshaped(shapeOf({in[0], in[1], step.measure(result)[2], plane[2], plane[3]}));
}

Term pooled(Emitter& step, const Term& x, const Window& window, Pool pool) {
    if (pool != maxima && !isAlways(window, &WindowAxis::dilation, 1))
        refuse("Burn's average pooling has no dilation");
    const bool roundsUp = step.isModern && step.flag("ceil_mode") && isSymmetric(window) && pool != sums;
    Term result = pooledByBurn(step, x, window, pool, roundsUp);
    // Burn 0.21 keeps a last window that starts after the input.
    for (std::size_t axis = 0; roundsUp && !step.isNewest && axis < window.size(); ++axis) {
        const WindowAxis& each = window[axis];
        if (each.padEnd + each.stride <= each.reach())
            continue;
        result = step.keep(result, "pooled");
        const Size starts =
            combine(combine(step.sizeOf(0, axis + 2), "+", each.padBegin + each.stride - 1), "/", each.stride);
        result = result.narrowed(axis + 2, index(0), combine(step.measure(result)[axis + 2], "min", starts).asUsize());
    }
    return result;
}

Window windowFor(const Emitter& step) {
    spatialRank(step);
    Window window = windowOf(step.node, step.shape(0));
    if (hasOpenPadding(step, window) && (step.flag("ceil_mode") || step.wants(1)))
        refuse("with these settings, auto_pad with a stride needs axes of fixed sizes");
    return window;
}

/// ONNX counts them through the whole input. Each window is laid out as a row, beside a row of its places.
Term placesOfMaxima(Emitter& step, const Window& window, const Term& result) {
    step.requireModern("a MaxPool with indices");
    const Sizes in = step.sizesOf(0);
    const Sizes out = step.measure(result);
    const std::size_t rank = window.size();
    Integers before(2);
    Integers after(2);
    Term starts;
    Term taps;
    for (std::size_t axis = 0; axis < rank; ++axis) {
        const WindowAxis& each = window[axis];
        before.push_back(each.padBegin);
        after.push_back(each.padEnd + (step.flag("ceil_mode") ? each.stride - 1 : 0));
        const Expr length = combine(in[axis + 2], "+", before.back() + after.back()).asI64();
        const auto joined = [&](const Term& outer, const Size& count, std::int64_t stride, const char* hint) {
            const Term all = positionsAlong(count, axis, rank);
            const Term own = stride == 1 ? all : all.with("*", integer(stride));
            return step.keep(axis == 0 ? own : outer.with("*", length).with("+", own.expr), hint);
        };
        starts = joined(starts, out[axis + 2], each.stride, "starts");
        taps = joined(taps, each.kernel, each.dilation, "taps");
    }
    const Term picks = step.keep(starts.flattened(0, rank - 1)
                                     .unsqueezed({1})
                                     .with("+", taps.flattened(0, rank - 1).raisedTo(2).expr)
                                     .flattened(0, 1),
                                 "picks");
    const auto rowsOf = [&](const Term& all, double padding) {
        const Term planes = step.keep(padded(step, all, before, after, padding), "padded").flattened(2, rank + 1);
        const Expr shape = array({productOf(out, 0, out.size()).expr.as("i32"), integer(-1)});
        return step.keep(planes.then("select", {index(2), picks.expr}).reshaped(shape), "rows");
    };
    // With `storage_order`, the first spatial axis counts fastest.
    Axes order(in.size());
    std::iota(order.begin(), order.end(), 0);
    if (step.flag("storage_order"))
        std::reverse(order.begin() + 2, order.end());
    const Sizes counted = transformed(order, [&](std::size_t axis) { return in[axis]; });
    const Term places = step.keep(
        permuted(positionsAlong(productOf(in, 0, in.size()), 0, 1).reshaped(shapeOf(counted)), order), "places");
    const Term best =
        step.keep(rowsOf(step.tensor(0).as(Kind::Float), -INFINITY).then("argmax", {index(1)}, Kind::Int), "best");
    return rowsOf(places, 0).then("gather", {index(1), best.expr}).reshaped(shapeOf(out));
}

void maxPool(Emitter& step) {
    Window window = windowFor(step);
    const Term x = takeOpenPadding(step, step.tensor(0).as(Kind::Float), window, -INFINITY);
    Term result = pooled(step, x, window, maxima);
    if (step.wants(1)) {
        result = step.keep(result, "pooled");
        step.give(placesOfMaxima(step, window, result), 1);
    }
    step.give(result.as(step.kind(0)));
}

void averagePool(Emitter& step) {
    const Window declared = windowFor(step);
    const auto meansOf = [&](const Term& x) {
        Window window = declared;
        const Term padded = takeOpenPadding(step, x, window, 0);
        return pooled(step, padded, window, means);
    };
    if (!hasOpenPadding(step, declared) || step.flag("count_include_pad"))
        return step.give(meansOf(step.tensor(0)));
    const Term x = step.keep(step.tensor(0), "x");
    const Term share = step.keep(meansOf({x.borrowed().method("ones_like"), x.kind, x.rank}), "share");
    step.give(meansOf(x).with("/", share.expr));
}

double powerOf(const Emitter& step) {
    const double power = step.opset < 2 ? step.real("p", 2) : static_cast<double>(step.integer("p", 2));
    if (!(power > 0))
        refuse("its p must be positive");
    return power;
}

Term raised(const Term& x, double power) {
    return power == 1 ? x : power == 0.5 ? x.then("sqrt") : x.then("powf_scalar", {real(power)});
}

void lpPool(Emitter& step) {
    const Term powers = step.keep(raised(step.tensor(0).then("abs"), powerOf(step)), "powers");
    Window window = windowFor(step);
    const Term padded = takeOpenPadding(step, powers, window, 0);
    step.give(raised(pooled(step, padded, window, sums), 1 / powerOf(step)));
}

void globalLpPool(Emitter& step) {
    Term x = raised(step.tensor(0).then("abs"), powerOf(step));
    for (std::size_t axis = 2; axis < x.rank; ++axis)
        x = x.then("sum_dim", {index(axis)});
    step.give(raised(x, 1 / powerOf(step)));
}

void globalPool(Emitter& step, const std::string& method) {
    const std::size_t rank = step.rank(0);
    Term x = step.tensor(0);
    if (method == "mean_dim" && (rank == 3 || rank == 4)) {
        const Expr one = rank == 3 ? integer(1) : array({integer(1), integer(1)});
        return step.give(step.apply(Module(fmt::format("AdaptiveAvgPool{}d", rank - 2), "pool", {one}), x));
    }
    for (std::size_t axis = 2; axis < rank; ++axis)
        x = x.then(method, {index(axis)});
    step.give(x);
}

}  // namespace

void addPoolingRules(Rules& rules) {
    rules["MaxPool"] = maxPool;
    rules["AveragePool"] = averagePool;
    rules["LpPool"] = lpPool;
    rules["GlobalAveragePool"] = [](Emitter& step) { globalPool(step, "mean_dim"); };
    rules["GlobalMaxPool"] = [](Emitter& step) { globalPool(step, "max_dim"); };
    rules["GlobalLpPool"] = globalLpPool;
}

}  // namespace ember::codegen
