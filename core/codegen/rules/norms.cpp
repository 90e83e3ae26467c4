#include "core/codegen/rules/rules.h"
#include "core/tensor/views.h"

#include <fmt/format.h>

#include <algorithm>
#include <cfloat>
#include <cmath>
#include <numeric>

namespace ember::codegen {
namespace {

constexpr float usualEpsilon = 1e-5F;

Tensor asVector(const Tensor& tensor) {
    return reshaped(tensor, {tensor.elementCount()});
}

/// An input with one number for each of `count` features.
Tensor perFeature(const Emitter& step, std::size_t input, std::string_view what, const SymbolicDim& count) {
    const Tensor& tensor = step.constant(input, what);
    if (count.number() && !count.is(static_cast<std::int64_t>(tensor.elementCount())))
        refuse(fmt::format("its {} has {} values where Burn needs {}", what, tensor.elementCount(), count.text()));
    return asVector(tensor);
}

void setEpsilon(const Emitter& step, Module& module) {
    const float epsilon = step.real("epsilon", usualEpsilon);
    if (!(epsilon >= 0 && epsilon < FLT_MAX))
        refuse("its epsilon is out of range");
    // Burn 0.22 panics on an epsilon of zero. The least float leaves any other variance as it is.
    module.set("epsilon", real(step.isNewest ? std::max(epsilon, FLT_TRUE_MIN) : epsilon), epsilon != usualEpsilon);
}

/// Burn's layers hold their weights, so a norm whose weights are computed is spelled out.
bool hasComputedWeights(const Emitter& step) {
    for (std::size_t input = 1; input < step.node.inputs.size(); ++input) {
        if (step.given(input) && step.constant(input) == nullptr)
            return true;
    }
    return false;
}

Term meanOver(Term x, const Axes& axes) {
    for (const std::size_t axis : axes)
        x = x.then("mean_dim", {index(axis)});
    return x;
}

Term squared(const Term& x) {
    return x.then("powi_scalar", {integer(2)});
}

Term deviationOf(const Emitter& step, const Term& variance) {
    return variance.with("+", real(step.real("epsilon", usualEpsilon))).then("sqrt");
}

void batchNormSpelledOut(Emitter& step) {
    const auto perChannel = [&](std::size_t input) { return laidAlong(step.tensor(input), 1, step.rank(0)); };
    const Term centred = step.keep(step.tensor(0).with("-", perChannel(3).expr), "centred");
    const Term normed = step.keep(centred.with("/", deviationOf(step, perChannel(4)).expr), "normed");
    const Term scaled = step.keep(normed.with("*", perChannel(1).expr), "scaled");
    step.give(scaled.with("+", perChannel(2).expr));
}

void layerNormSpelledOut(Emitter& step, bool isCentred) {
    Axes axes(step.rank(0) - step.axis(-1));
    std::iota(axes.begin(), axes.end(), step.axis(-1));
    Term x = step.keep(step.tensor(0), "x");
    if (isCentred) {
        const Term mean = step.keep(meanOver(x, axes), "mean");
        step.give(mean, 1);
        x = step.keep(x.with("-", mean.expr), "centred");
    }
    const Term deviation = step.keep(deviationOf(step, meanOver(squared(x), axes)), "deviation");
    step.give(deviation.then("recip"), 2);
    const Term scaled = step.keep(x.with("/", deviation.expr).with("*", step.tensor(1, x.rank).expr), "scaled");
    step.give(step.given(2) ? scaled.with("+", step.tensor(2, x.rank).expr) : scaled);
}

void batchNorm(Emitter& step) {
    if (step.flag("training_mode") || step.wants(1) || step.wants(2) || !step.flag("spatial", true))
        refuse("Burn's BatchNorm is generated only for inference, with one statistic for each channel");
    if (hasComputedWeights(step))
        return batchNormSpelledOut(step);
    const Tensor gamma = perFeature(step, 1, "scale", step.shape(0).at(1));
    Module module(step.isModern ? "BatchNorm<B>" : fmt::format("BatchNorm<B, {}>", step.rank(0) - 2), "norm",
                  {setting("channels", gamma.elementCount())});
    setEpsilon(step, module);
    // Burn's momentum weighs the new batch, and ONNX's the old state.
    const double momentum = std::round((1.0 - step.real("momentum", 0.9F)) * 1e6) / 1e6;
    module.set("momentum", real(momentum), momentum != 0.1 && momentum >= 0 && momentum <= 1);
    const SymbolicDim channels = static_cast<std::int64_t>(gamma.elementCount());
    module.params = {{"gamma", gamma},
                     {"beta", perFeature(step, 2, "bias", channels)},
                     {"running_mean", perFeature(step, 3, "mean", channels)},
                     {"running_var", perFeature(step, 4, "variance", channels)}};
    step.give(step.apply(std::move(module), step.tensor(0)));
}

/// Burn normalises over the last axis, so several are joined for it.
void normaliseLastAxes(Emitter& step, bool isCentred) {
    if (step.wants(1) || step.wants(2) || hasComputedWeights(step))
        return layerNormSpelledOut(step, isCentred);
    const std::size_t axis = step.axis(-1);
    const Tensor gamma = perFeature(step, 1, "scale", productOf(step.shape(0), axis));
    const std::uint64_t width = gamma.elementCount();
    Module module(isCentred ? "LayerNorm<B>" : "RmsNorm<B>", "norm", {setting("d_model", width)});
    setEpsilon(step, module);
    module.params = {{"gamma", gamma}};
    if (step.given(2))
        module.params.emplace_back("beta", perFeature(step, 2, "bias", static_cast<std::int64_t>(width)));
    else if (isCentred && step.isModern)
        module.set("bias", atom("false"));
    else if (isCentred)
        module.params.emplace_back("beta", strided(tensorOf(DType::F32, {1}, {0}), {width}, {0}, 0));
    const std::size_t last = step.rank(0) - 1;
    const Term normed = step.apply(std::move(module), step.tensor(0).flattened(axis, last));
    step.give(axis == last ? normed : normed.reshaped(shapeOf(step.sizesOf(0))));
}

/// [batch, groups, the rest]
Term normedGroups(Emitter& step, const Size& groups) {
    const Expr count = groups.number() ? groups.expr : groups.expr.as("i32");
    const Term rows = step.keep(step.tensor(0).reshaped(array({integer(0), count, integer(-1)})), "groups");
    const Exprs moments = step.bind(rows.expr.method("var_mean_bias", {index(2)}),
                                    {{.rank = 3, .hint = "variance"}, {.rank = 3, .hint = "mean"}});
    return step.keep(rows.with("-", moments[1]).with("/", deviationOf(step, {moments[0]}).expr), "normed");
}

void groupNormWithComputedWeights(Emitter& step, bool isInstance) {
    const Expr shape = shapeOf(step.sizesOf(0));
    const Term normed = normedGroups(step, isInstance ? step.sizeOf(0, 1) : Size(step.integer("num_groups")));
    const bool isPerGroup = isInstance || step.opset < 21;
    const Term x = isPerGroup ? normed : normed.reshaped(shape);
    const Term scaled = step.keep(x.with("*", laidAlong(step.tensor(1), 1, x.rank).expr), "scaled");
    const Term shifted = scaled.with("+", laidAlong(step.tensor(2), 1, x.rank).expr);
    step.give(isPerGroup ? shifted.reshaped(shape) : shifted);
}

/// Burn 0.14's layers add epsilon to the deviation, where ONNX adds it to the variance.
Term groupNormSpelledOut(Emitter& step, std::uint64_t groups, const Tensor& gamma, const Tensor& beta) {
    const Expr shape = shapeOf(step.sizesOf(0));
    const Term normed = normedGroups(step, static_cast<std::int64_t>(groups));
    Shape perChannel(step.rank(0), 1);
    perChannel[1] = gamma.elementCount();
    const Term scaled =
        step.keep(normed.reshaped(shape).with("*", step.tensorOf(reshaped(gamma, perChannel), "gamma").expr), "scaled");
    return scaled.with("+", step.tensorOf(reshaped(beta, perChannel), "beta").expr);
}

void groupNorm(Emitter& step) {
    const bool isInstance = step.node.op == "InstanceNormalization";
    if (hasComputedWeights(step))
        return groupNormWithComputedWeights(step, isInstance);
    const SymbolicDim& known = step.shape(0).at(1);
    Tensor gamma = asVector(step.constant(1, "scale"));
    Tensor beta = perFeature(step, 2, "bias", static_cast<std::int64_t>(gamma.elementCount()));
    const std::uint64_t groups = isInstance ? gamma.elementCount() : step.integer("num_groups");
    if (!isInstance && step.opset < 21 && !known.number())
        refuse("the number of channels must be known");
    const std::uint64_t channels = known.number() ? *known.number() : gamma.elementCount();
    if (groups == 0 || channels % groups != 0 || step.rank(0) < 3)
        refuse("Burn needs a spatial axis, and channels that the groups divide");
    // Up to opset 20 the scale and the bias have a number for each group.
    for (Tensor* param : {&gamma, &beta}) {
        if (param->elementCount() != channels)
            *param = asVector(strided(*param, {groups, channels / groups}, {1, 0}, 0));
    }
    if (!step.isModern)
        return step.give(groupNormSpelledOut(step, groups, gamma, beta));
    Module module = isInstance
                        ? Module("InstanceNorm<B>", "norm", {setting("channels", channels)})
                        : Module("GroupNorm<B>", "norm", {setting("groups", groups), setting("channels", channels)});
    setEpsilon(step, module);
    module.params = {{"gamma", gamma}, {"beta", beta}};
    step.give(step.apply(std::move(module), step.tensor(0)));
}

void meanVarianceNorm(Emitter& step) {
    const Axes axes = resolveAxes(step.integers("axes", {0, 2, 3}), step.rank(0));
    if (axes.empty())
        refuse("MeanVarianceNormalization is generated only with axes");
    const Term x = step.keep(step.tensor(0), "x");
    const Term centred = step.keep(x.with("-", meanOver(x, axes).expr), "centred");
    const Term deviation = step.keep(meanOver(squared(centred), axes).then("sqrt"), "deviation");
    step.give(centred.with("/", deviation.with("+", real(step.real("epsilon", 1e-9F))).expr));
}

/// A vector of zeros stays one.
void lpNorm(Emitter& step) {
    const std::int64_t power = step.integer("p", 2);
    if (power != 1 && power != 2)
        refuse("its p must be 1 or 2");
    const Exprs axis{index(step.axis(-1))};
    const Term x = step.keep(step.tensor(0), "x");
    const Term norm = step.keep(
        power == 1 ? x.then("abs").then("sum_dim", axis) : squared(x).then("sum_dim", axis).then("sqrt"), "norm");
    const Term divisor = norm.then("mask_fill", {norm.expr.method("equal_elem", {real(0)}), real(INFINITY)});
    step.give(x.with("/", step.keep(divisor, "norm").expr));
}

void localResponseNorm(Emitter& step) {
    if (step.integer("size") < 1 || step.rank(0) < 3)
        refuse("Burn needs a spatial axis, and a size of one or more");
    Module module("LocalResponseNorm", "norm", {setting("size", step.integer("size"))});
    for (const auto& [attribute, option, usual] :
         {std::tuple("alpha", "alpha", 1e-4F), {"beta", "beta", 0.75F}, {"bias", "k", 1.0F}}) {
        const float value = step.real(attribute, usual);
        if (!(std::abs(value) < FLT_MAX))
            refuse(fmt::format("its {} is out of range", attribute));
        module.set(option, real(value), value != usual);
    }
    step.give(step.apply(std::move(module), step.tensor(0)));
}

}  // namespace

void addNormRules(Rules& rules) {
    rules["BatchNormalization"] = batchNorm;
    rules["LayerNormalization"] = [](Emitter& step) { normaliseLastAxes(step, true); };
    rules["RMSNormalization"] = [](Emitter& step) { normaliseLastAxes(step, false); };
    rules["GroupNormalization"] = rules["InstanceNormalization"] = groupNorm;
    rules["MeanVarianceNormalization"] = meanVarianceNorm;
    rules["LpNormalization"] = modernOnly(lpNorm);
    rules["LRN"] = modernOnly(localResponseNorm);
}

}  // namespace ember::codegen
