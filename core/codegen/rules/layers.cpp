#include "core/codegen/rules/rules.h"
#include "core/tensor/views.h"

#include <fmt/format.h>

#include <algorithm>
#include <cfloat>
#include <cmath>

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

/// `weight` is [in, out].
Term linear(Emitter& step, const Term& x, const Tensor& weight, const Tensor* bias) {
    Module module("Linear<B>", "linear",
                  {setting("d_input", weight.shape()[0]), setting("d_output", weight.shape()[1])});
    module.set("bias", atom("false"), bias == nullptr);
    module.params = {{"weight", weight}};
    if (bias != nullptr)
        module.params.emplace_back("bias", asVector(*bias));
    return step.apply(std::move(module), x);
}

void matMul(Emitter& step) {
    if (const Tensor* weight = step.constant(1);
        weight != nullptr && weight->rank() == 2 && step.kind(1) == Kind::Float)
        return step.give(linear(step, step.tensor(0), *weight, step.constant(2)));
    if (step.kind(0) != Kind::Float)
        step.requireModern("a product of integer matrices");
    // A vector is a row on the left and a column on the right, and that axis is dropped from the product.
    const std::size_t rank = std::max({step.rank(0), step.rank(1), std::size_t{2}});
    const Term left = step.tensor(0, rank);
    const Term right = step.rank(1) == 1 ? step.tensor(1).unsqueezed({1}) : step.tensor(1);
    Axes added;
    for (const std::size_t input : {0, 1}) {
        if (step.rank(input) == 1)
            added.push_back(rank - 2 + input);
    }
    step.give(left.then("matmul", {right.raisedTo(rank).expr}).squeezed(added));
}

void gemm(Emitter& step) {
    if (step.kind(0) != Kind::Float)
        refuse("Gemm is generated only for floats");
    const auto matrix = [&](std::size_t input, std::string_view transposed) {
        return step.flag(transposed) ? step.tensor(input).swapped(0, 1) : step.tensor(input);
    };
    const auto scaled = [&](const Term& term, std::string_view factor) {
        return step.real(factor, 1) == 1 ? term : term.with("*", real(step.real(factor, 1)));
    };
    Term product = matrix(0, "transA");
    bool addsC = step.given(2) && step.real("beta", 1) != 0;
    if (const Tensor* stored = step.constant(1)) {
        const Tensor weight = step.flag("transB") ? permuted(*stored, {1, 0}) : *stored;
        const Tensor* bias = step.constant(2);
        const bool isBias = bias != nullptr && bias->rank() > 0 && bias->shape().back() == weight.shape()[1] &&
                            bias->elementCount() == weight.shape()[1] && step.real("alpha", 1) == 1 &&
                            step.real("beta", 1) == 1;
        product = linear(step, product, weight, isBias ? bias : nullptr);
        addsC = addsC && !isBias;
    } else {
        product = product.then("matmul", {matrix(1, "transB").expr});
    }
    product = scaled(product, "alpha");
    step.give(addsC ? step.keep(product, "product").with("+", scaled(step.tensor(2, 2), "beta").expr) : product);
}

void batchNorm(Emitter& step) {
    if (step.flag("training_mode") || step.wants(1) || step.wants(2) || !step.flag("spatial", true))
        refuse("Burn's BatchNorm is generated only for inference, with one statistic for each channel");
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
    if (step.wants(1) || step.wants(2))
        refuse("Burn's layer does not give out its mean and deviation");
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

/// Burn 0.14's layers add epsilon to the deviation, where ONNX adds it to the variance.
Term groupNormSpelledOut(Emitter& step, std::uint64_t groups, const Tensor& gamma, const Tensor& beta) {
    const Expr shape = shapeOf(step.sizesOf(0));
    const Term rows = step.keep(step.tensor(0).reshaped(array({integer(0), index(groups), integer(-1)})), "groups");
    const Exprs moments = step.bind(rows.expr.method("var_mean_bias", {index(2)}),
                                    {{.rank = 3, .hint = "variance"}, {.rank = 3, .hint = "mean"}});
    const Expr deviation = binary(moments[0], "+", real(step.real("epsilon", usualEpsilon))).method("sqrt");
    const Term normed = step.keep(rows.with("-", moments[1]).with("/", deviation), "normed");
    Shape perChannel(step.rank(0), 1);
    perChannel[1] = gamma.elementCount();
    const Term scaled =
        step.keep(normed.reshaped(shape).with("*", step.tensorOf(reshaped(gamma, perChannel), "gamma").expr), "scaled");
    return scaled.with("+", step.tensorOf(reshaped(beta, perChannel), "beta").expr);
}

void groupNorm(Emitter& step) {
    const bool isInstance = step.node.op == "InstanceNormalization";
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

void parametricRelu(Emitter& step) {
    const Term x = step.keep(step.tensor(0), "x");
    const Tensor* slope = step.constant(1);
    const std::uint64_t count = slope != nullptr ? slope->elementCount() : 0;
    const bool isPerChannel = slope != nullptr && x.rank >= 2 && slope->rank() + 1 >= x.rank &&
                              slope->shape()[slope->rank() + 1 - x.rank] == count;
    if (x.kind != Kind::Float || choosesByProducts(step, x.kind) || (count != 1 && !isPerChannel)) {
        const Expr zero = literalOf(0, x.kind);
        const Term below = x.then("clamp_max", {zero}).with("*", step.tensor(1, x.rank).expr);
        return step.give(x.then("clamp_min", {zero}).with("+", step.keep(below, "below_zero").expr));
    }
    Module module("PRelu<B>", "prelu", {});
    module.set("num_parameters", setting("channels", count), count != 1);
    module.params = {{"alpha", asVector(*slope)}};
    step.give(step.apply(std::move(module), x));
}

void dropout(Emitter& step) {
    if (step.wants(1))
        refuse("Burn's Dropout does not give out its mask");
    if (step.given(2) && step.number(2) != 0)
        refuse("Burn's Dropout trains when the backend does, and not by an input");
    const std::optional<double> ratio = step.given(1) ? step.number(1) : step.real("ratio", 0.5F);
    const Term x = step.tensor(0);
    step.give(ratio > 0 && ratio < 1 ? step.apply(Module("Dropout", "dropout", {real(*ratio)}), x) : x);
}

}  // namespace

void addLayerRules(Rules& rules) {
    rules["MatMul"] = matMul;
    rules["Gemm"] = gemm;
    rules["BatchNormalization"] = batchNorm;
    rules["LayerNormalization"] = [](Emitter& step) { normaliseLastAxes(step, true); };
    rules["RMSNormalization"] = [](Emitter& step) { normaliseLastAxes(step, false); };
    rules["GroupNormalization"] = rules["InstanceNormalization"] = groupNorm;
    rules["PRelu"] = parametricRelu;
    rules["Dropout"] = dropout;
}

}  // namespace ember::codegen
