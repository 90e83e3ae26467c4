#include "core/codegen/rules/rules.h"
#include "core/graph/geometry.h"
#include "core/tensor/views.h"

#include "core/base/transformed.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

namespace ember::codegen {
namespace {

using Part = std::int64_t WindowAxis::*;

bool isAlways(const Window& window, Part part, std::int64_t value) {
    return std::ranges::all_of(window, [&](const WindowAxis& axis) { return axis.*part == value; });
}

bool isSymmetric(const Window& window) {
    return std::ranges::all_of(window, [](const WindowAxis& axis) { return axis.padBegin == axis.padEnd; });
}

/// Burn's 1-D modules take a number where the others take an array.
Expr perAxis(const Window& window, Part part, const std::string& name) {
    Exprs values = transformed(window, [&](const WindowAxis& axis) { return setting(name, axis.*part); });
    return values.size() == 1 ? values[0] : array(std::move(values));
}

void setUnlessAlways(Module& module, const std::string& option, const Window& window, Part part, std::int64_t usual) {
    module.set(option, perAxis(window, part, option), !isAlways(window, part, usual));
}

void setPadding(const Emitter& step, Module& module, const Window& window) {
    Exprs pads = transformed(window, [&](const WindowAxis& axis) { return setting("padding", axis.padBegin); });
    for (std::size_t axis = 0; step.isModern && window.size() < 3 && axis < window.size(); ++axis)
        pads.push_back(setting("padding", window[axis].padEnd));
    module.set("padding", call(fmt::format("PaddingConfig{}d::Explicit", window.size()), std::move(pads)),
               !isAlways(window, &WindowAxis::padBegin, 0) || !isAlways(window, &WindowAxis::padEnd, 0));
}

/// Pads the tensor itself, and leaves the window without padding.
Term takePadding(const Emitter& step, const Term& x, Window& window, double value) {
    Integers before(2);
    Integers after(2);
    for (WindowAxis& axis : window) {
        before.push_back(std::exchange(axis.padBegin, 0));
        after.push_back(std::exchange(axis.padEnd, 0));
    }
    return padded(step, x, before, after, value);
}

std::size_t spatialRank(const Emitter& step, std::size_t most) {
    if (step.rank(0) < 3 || step.rank(0) > most + 2)
        refuse(fmt::format("Burn has it for up to {} spatial axes, and the input is {}", most,
                           formatShape(step.shape(0))));
    return step.rank(0) - 2;
}

Window slidingWindow(const Emitter& step, const Integers& kernel = {}) {
    Window window = windowOf(step.node, step.shape(0), kernel);
    for (std::size_t axis = 0; step.text("auto_pad").starts_with("SAME") && axis < window.size(); ++axis) {
        if (window[axis].stride > 1 && !step.shape(0)[axis + 2].number())
            refuse(fmt::format("auto_pad with a stride needs axis {} to have a fixed size", axis + 2));
    }
    return window;
}

Integers kernelOf(const Tensor& weight) {
    return {weight.shape().begin() + 2, weight.shape().end()};
}

/// The weight of a grouped convolution as that of a plain one, with zeros between the groups.
Tensor ungrouped(const Tensor& weight, std::uint64_t groups) {
    constexpr std::uint64_t mostElements = 1 << 26;
    if (weight.elementCount() > mostElements / groups)
        refuse("a grouped convolution of this size needs Burn 0.21 or later");
    const std::vector<double> values = valuesOf(weight);
    std::vector<double> spread(values.size() * groups);
    Shape shape = weight.shape();
    const std::uint64_t row = values.size() / shape[0];
    for (std::uint64_t channel = 0; channel < shape[0]; ++channel)
        std::copy_n(values.data() + channel * row, row,
                    spread.data() + (channel * groups + channel / (shape[0] / groups)) * row);
    shape[1] *= groups;
    return tensorOf(weight.dtype(), shape, spread);
}

Module convolution(const Emitter& step, const std::string& family, const Window& window, Tensor weight) {
    std::uint64_t groups = step.integer("group", 1);
    const bool isMixedUp =
        family == "Conv" ? groups > 1 && weight.shape()[0] > groups : std::gcd(groups, weight.shape()[1]) > 1;
    if (isMixedUp && !step.isModern) {
        step.note("Burn 0.14's CPU backend mixes up groups that have several output channels. Such convolutions are "
                  "written as plain ones with zeros in their weights, which makes them larger and slower.");
        weight = ungrouped(weight, std::exchange(groups, 1));
    }
    const std::uint64_t in = family == "Conv" ? weight.shape()[1] * groups : weight.shape()[0];
    const std::uint64_t out = family == "Conv" ? weight.shape()[0] : weight.shape()[1] * groups;
    Exprs arguments{setting("channels_in", in), setting("channels_out", out)};
    if (window.size() > 1 || family != "Conv")
        arguments = {array(arguments)};
    arguments.push_back(perAxis(window, &WindowAxis::kernel, "kernel_size"));
    Module module(fmt::format("{}{}d<B>", family, window.size()), family == "Conv" ? "conv" : "deconv", arguments);
    setUnlessAlways(module, "stride", window, &WindowAxis::stride, 1);
    setUnlessAlways(module, "dilation", window, &WindowAxis::dilation, 1);
    module.set("groups", setting("groups", groups), groups != 1);
    module.params = {{"weight", weight}};
    if (step.given(2))
        module.params.emplace_back("bias", reshaped(step.constant(2, "bias"), {out}));
    return module;
}

void conv(Emitter& step) {
    const std::size_t rank = spatialRank(step, 3);
    const Tensor& weight = step.constant(1, "weight");
    Window window = slidingWindow(step, kernelOf(weight));
    Term x = step.tensor(0);
    if (!isSymmetric(window) && (!step.isModern || rank == 3))
        x = step.keep(takePadding(step, x, window, 0), "padded");
    Module module = convolution(step, "Conv", window, weight);
    setPadding(step, module, window);
    module.set("bias", atom("false"), !step.given(2));
    step.give(step.apply(std::move(module), x));
}

void convTranspose(Emitter& step) {
    spatialRank(step, 3);
    const Tensor& weight = step.constant(1, "weight");
    const Window wanted = transposedWindowOf(step.node, step.shape(0), kernelOf(weight));
    // Burn cuts both ends alike and may give the far one a little back. What else has to go is cut off afterwards.
    Window window = wanted;
    Window givenBack = wanted;
    for (std::size_t axis = 0; axis < window.size(); ++axis) {
        WindowAxis& each = window[axis];
        if (each.padBegin < 0 || -each.padEnd >= each.stride ||
            (step.has("output_shape") && !step.shape(0)[axis + 2].number()))
            refuse("Burn cannot make the output that it asks for");
        each.padBegin = std::min(each.padBegin, each.padEnd + each.stride - 1);
        givenBack[axis].padEnd = std::max<std::int64_t>(each.padBegin - each.padEnd, 0);
    }
    Module module = convolution(step, "ConvTranspose", window, weight);
    setUnlessAlways(module, "padding", window, &WindowAxis::padBegin, 0);
    setUnlessAlways(module, "padding_out", givenBack, &WindowAxis::padEnd, 0);
    module.set("bias", atom("false"), !step.given(2));
    Term y = step.apply(std::move(module), step.tensor(0));
    for (std::size_t axis = 0; axis < window.size(); ++axis) {
        const WindowAxis& each = wanted[axis];
        if (window[axis].padBegin == each.padBegin && each.padEnd <= each.padBegin)
            continue;
        const Size spread = combine(step.sizeOf(0, axis + 2), "*", each.stride);
        const Size length = combine(spread, "+", each.reach() - each.stride - each.padBegin - each.padEnd);
        y = y.narrowed(axis + 2, integer(each.padBegin - window[axis].padBegin), length.asUsize());
    }
    step.give(y);
}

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

void maxPool(Emitter& step) {
    spatialRank(step, 2);
    if (step.wants(1))
        refuse("Burn numbers the places of the maxima in another way");
    Window window = slidingWindow(step);
    const bool roundsUp = step.isModern && step.flag("ceil_mode") && isSymmetric(window);
    const Window overhang = roundsUp ? Window(window.size()) : overhangOf(step, window);
    for (std::size_t axis = 0; axis < window.size(); ++axis)
        window[axis].padEnd += overhang[axis].padEnd;
    Term x = step.tensor(0).as(Kind::Float);
    if (!isSymmetric(window) && !step.isModern)
        x = step.keep(takePadding(step, x, window, -INFINITY), "padded");
    Module module = pooling(step, "MaxPool", window);
    setUnlessAlways(module, "dilation", window, &WindowAxis::dilation, 1);
    module.set("ceil_mode", atom("true"), roundsUp);
    step.give(step.apply(std::move(module), x).as(step.kind(0)));
}

void averagePool(Emitter& step) {
    spatialRank(step, 2);
    Window window = slidingWindow(step);
    if (!isAlways(window, &WindowAxis::dilation, 1))
        refuse("Burn's average pooling has no dilation");
    const bool countsPadding = step.flag("count_include_pad");
    const bool roundsUp = step.isModern && step.flag("ceil_mode") && isSymmetric(window);
    Window uncounted = roundsUp ? Window(window.size()) : overhangOf(step, window);
    if (isSymmetric(window) && isSymmetric(uncounted)) {
        Module module = pooling(step, "AvgPool", window);
        module.set("count_include_pad", atom("false"),
                   !countsPadding && (roundsUp || !isAlways(window, &WindowAxis::padBegin, 0)));
        module.set("ceil_mode", atom("true"), roundsUp);
        return step.give(step.apply(std::move(module), step.tensor(0)));
    }
    // Burn would count uneven padding, so each mean is divided by the share of its window that counts.
    for (std::size_t axis = 0; !countsPadding && axis < window.size(); ++axis) {
        uncounted[axis].padBegin = std::exchange(window[axis].padBegin, 0);
        uncounted[axis].padEnd += std::exchange(window[axis].padEnd, 0);
    }
    const Term x = step.keep(takePadding(step, step.tensor(0), window, 0), "padded");
    const Expr pool = step.add(pooling(step, "AvgPool", window));
    const auto mean = [&](const Term& values) {
        Window pads = uncounted;
        return Term{pool.method("forward", {step.keep(takePadding(step, values, pads, 0), "padded").expr}), x.kind,
                    x.rank};
    };
    if (isAlways(uncounted, &WindowAxis::padBegin, 0) && isAlways(uncounted, &WindowAxis::padEnd, 0))
        return step.give(mean(x));
    const Term share = step.keep(mean({x.borrowed().method("ones_like"), x.kind, x.rank}), "share");
    step.give(mean(x).with("/", share.expr));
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

void addSpatialRules(Rules& rules) {
    rules["Conv"] = conv;
    rules["ConvTranspose"] = convTranspose;
    rules["MaxPool"] = maxPool;
    rules["AveragePool"] = averagePool;
    rules["GlobalAveragePool"] = [](Emitter& step) { globalPool(step, "mean_dim"); };
    rules["GlobalMaxPool"] = [](Emitter& step) { globalPool(step, "max_dim"); };
}

}  // namespace ember::codegen
