#include "core/base/transformed.h"
#include "core/codegen/rules/rules.h"
#include "core/codegen/rules/window.h"
#include "core/tensor/views.h"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>
#include <utility>

namespace ember::codegen {
namespace {

Integers kernelOf(const Emitter& step) {
    Integers kernel;
    for (std::size_t axis = 2; axis < step.rank(1); ++axis) {
        if (!step.shape(1)[axis].number())
            refuse("its kernel must have a fixed size");
        kernel.push_back(*step.shape(1)[axis].number());
    }
    return kernel;
}

bool hasComputedWeights(const Emitter& step) {
    return step.constant(1) == nullptr || (step.given(2) && step.constant(2) == nullptr);
}

Expr listOf(const Window& window, Part part) {
    return integerArray(transformed(window, part));
}

Expr optional(Emitter& step, std::size_t input) {
    return step.given(input) ? call("Some", {step.tensor(input).expr}) : atom("None");
}

/// The function behind Burn's layer, for weights that no layer can hold. A transposed one has `givenBack`.
Term convolved(Emitter& step, const Term& x, const Window& window, const Window* givenBack = nullptr) {
    step.requireModern("a convolution with computed weights");
    Exprs options{listOf(window, &WindowAxis::stride), listOf(window, &WindowAxis::padBegin)};
    if (givenBack != nullptr)
        options.push_back(listOf(*givenBack, &WindowAxis::padEnd));
    options.insert(options.end(), {listOf(window, &WindowAxis::dilation), integer(step.integer("group", 1))});
    const Term weight = step.tensor(1);
    return x.through(fmt::format("module::conv{}{}d", givenBack != nullptr ? "_transpose" : "", window.size()),
                     {weight.expr, optional(step, 2),
                      call(givenBack != nullptr ? "ConvTransposeOptions::new" : "ConvOptions::new", options)});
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
    const std::size_t rank = spatialRank(step);
    Window window = windowOf(step.node, step.shape(0), kernelOf(step));
    Term x = takeOpenPadding(step, step.tensor(0), window, 0);
    if (!isSymmetric(window) && (!step.isModern || rank == 3 || hasComputedWeights(step)))
        x = step.keep(takePadding(step, x, window, 0), "padded");
    if (hasComputedWeights(step))
        return step.give(convolved(step, x, window));
    Module module = convolution(step, "Conv", window, *step.constant(1));
    setPadding(step, module, window);
    module.set("bias", atom("false"), !step.given(2));
    step.give(step.apply(std::move(module), x));
}

void convTranspose(Emitter& step) {
    spatialRank(step);
    const Window wanted = transposedWindowOf(step.node, step.shape(0), kernelOf(step));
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
    Term y = step.tensor(0);
    if (hasComputedWeights(step)) {
        y = convolved(step, y, window, &givenBack);
    } else {
        Module module = convolution(step, "ConvTranspose", window, *step.constant(1));
        setUnlessAlways(module, "padding", window, &WindowAxis::padBegin, 0);
        setUnlessAlways(module, "padding_out", givenBack, &WindowAxis::padEnd, 0);
        module.set("bias", atom("false"), !step.given(2));
        y = step.apply(std::move(module), y);
    }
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

void deformedConv(Emitter& step) {
    if (step.rank(0) != 4)
        refuse("Burn has it only for two spatial axes");
    const Window window = windowOf(step.node, step.shape(0), kernelOf(step));
    if (!isSymmetric(window))
        refuse("Burn pads both ends of an axis alike");
    const Expr options =
        call("DeformConvOptions::new", {listOf(window, &WindowAxis::stride), listOf(window, &WindowAxis::padBegin),
                                        listOf(window, &WindowAxis::dilation), integer(step.integer("group", 1)),
                                        integer(step.integer("offset_group", 1))});
    const Exprs arguments{step.tensor(0).expr, step.tensor(2).expr, step.tensor(1).expr,
                          optional(step, 4),   optional(step, 3),   options};
    step.give({call("module::deform_conv2d", arguments), Kind::Float, 4});
}

}  // namespace

void addConvolutionRules(Rules& rules) {
    rules["Conv"] = conv;
    rules["ConvTranspose"] = convTranspose;
    rules["DeformConv"] = modernOnly(deformedConv);
}

}  // namespace ember::codegen
