#include "core/codegen/rules/rules.h"

#include <cfloat>
#include <cmath>

namespace ember::codegen {
namespace {

/// Burn takes these as f64, for which the names of f32's limits would not do.
Expr coefficient(const Emitter& step, std::string_view name, float fallback) {
    const float value = step.real(name, fallback);
    if (!(std::abs(value) < FLT_MAX))
        refuse("its " + std::string(name) + " is out of range");
    return real(value);
}

Term elu(Emitter& step, const Expr& alpha) {
    const Term x = step.keep(step.tensor(0), "x");
    if (step.isModern)
        return x.through("elu", {alpha});
    const Term below = x.then("clamp_max", {real(0)}).then("exp").with("-", real(1)).with("*", alpha);
    return x.through("relu").with("+", step.keep(below, "below_zero").expr);
}

void selu(Emitter& step) {
    if (step.isModern && !step.has("alpha") && !step.has("gamma"))
        return step.give(step.tensor(0).through("selu"));
    step.give(elu(step, coefficient(step, "alpha", 1.6732632F)).with("*", coefficient(step, "gamma", 1.050701F)));
}

void gelu(Emitter& step) {
    const Term x = step.keep(step.tensor(0), "x");
    const bool isExact = step.choice("approximate", {"none", "tanh"}) == "none";
    if (isExact || step.isModern)
        return step.give(x.through(isExact ? "gelu" : "gelu_approximate"));
    const Term cubic = x.with("+", x.then("powi_scalar", {integer(3)}).with("*", real(0.044715F)).expr);
    const Term gate = step.keep(cubic.with("*", real(0.7978846F)).then("tanh"), "gate");
    step.give(x.with("*", gate.with("+", real(1)).expr).with("*", real(0.5)));
}

void leakyRelu(Emitter& step) {
    const Expr slope = coefficient(step, "alpha", 0.01F);
    if (!choosesByProducts(step, step.kind(0)))
        return step.give(step.tensor(0).through("leaky_relu", {slope}));
    const Term x = step.keep(step.tensor(0), "x");
    step.give(x.through("relu").with("+", x.then("clamp_max", {real(0)}).with("*", slope).expr));
}

/// Burn's own takes exp(x), which is infinite from 89 on.
void softplus(Emitter& step) {
    const Term x = step.keep(step.tensor(0), "x");
    const Term rest = step.keep(x.then("abs").then("neg").then("exp").then("log1p"), "rest");
    step.give(x.through("relu").with("+", rest.expr));
}

void swish(Emitter& step) {
    const Term x = step.keep(step.tensor(0), "x");
    step.give(step.real("alpha", 1) == 1
                  ? x.through("silu")
                  : x.with("*", x.with("*", coefficient(step, "alpha", 1)).through("sigmoid").expr));
}

void hardSwish(Emitter& step) {
    const Term x = step.keep(step.tensor(0), "x");
    step.give(step.isModern ? x.through("hard_swish")
                            : x.with("*", x.through("hard_sigmoid", {binary(real(1), "/", real(6)), real(0.5)}).expr));
}

/// Before opset 13 the axis splits the tensor into rows, each of which is normalised as a whole.
void softmax(Emitter& step, const std::string& function) {
    const std::size_t axis = step.axis(step.opset < 13 ? 1 : -1);
    const std::size_t last = step.rank(0) - 1;
    if (step.opset >= 13 || axis == last)
        return step.give(step.tensor(0).through(function, {index(axis)}));
    const Expr shape = shapeOf(step.sizesOf(0));
    step.give(step.tensor(0).flattened(axis, last).through(function, {index(axis)}).reshaped(shape));
}

void hardmax(Emitter& step) {
    const std::size_t axis = step.axis(step.opset < 13 ? 1 : -1);
    const Sizes sizes = step.sizesOf(0);
    const std::size_t last = step.opset < 13 ? sizes.size() - 1 : axis;
    const Term best = step.keep(step.tensor(0).flattened(axis, last).then("argmax", {index(axis)}, Kind::Int), "best");
    const Term places = positionsAlong(productOf(sizes, axis, last + 1), axis, best.rank);
    const Term marks = best.then("equal", {places.expr}, Kind::Bool).as(Kind::Float);
    step.give(last == axis ? marks : marks.reshaped(shapeOf(sizes)));
}

void shrink(Emitter& step) {
    const Exprs arguments{coefficient(step, "lambd", 0.5F), coefficient(step, "bias", 0)};
    if (step.real("lambd", 0) < 0)
        refuse("its lambd is negative");
    step.give(step.tensor(0).as(Kind::Float).through("shrink", arguments).as(step.kind(0)));
}

void clip(Emitter& step) {
    Term x = step.tensor(0);
    std::array<std::optional<Expr>, 2> bounds;
    for (const std::size_t input : {1, 2}) {
        const std::string_view attribute = input == 1 ? "min" : "max";
        const std::optional<double> value = step.has(attribute) ? step.real(attribute, 0) : step.number(input);
        if (value && (input == 1 ? *value > -FLT_MAX : *value < FLT_MAX))
            bounds.at(input - 1) = literalOf(*value, x.kind);
    }
    if (bounds[0] && bounds[1] && !(step.number(1) > step.number(2)))
        return step.give(x.then("clamp", {*bounds[0], *bounds[1]}));
    for (const std::size_t input : {1, 2}) {
        if (bounds.at(input - 1))
            x = x.then(input == 1 ? "clamp_min" : "clamp_max", {*bounds.at(input - 1)});
        else if (step.given(input) && step.constant(input) == nullptr)
            x = extremeOf(step, x, broadcastInput(step, input), input == 1);
    }
    step.give(x);
}

}  // namespace

void addActivationRules(Rules& rules) {
    const auto function = [](const char* name, const Exprs& arguments = {}) {
        return [=](Emitter& step) { step.give(step.tensor(0).through(name, arguments)); };
    };
    const auto modernWithAlpha = [](const char* name) {
        return [=](Emitter& step) {
            step.requireModern(step.node.op);
            step.give(step.tensor(0).through(name, {coefficient(step, "alpha", 1)}));
        };
    };
    rules["Relu"] = [](Emitter& step) {
        const Term x = step.tensor(0);
        step.give(x.kind == Kind::Float ? x.through("relu") : x.then("clamp_min", {integer(0)}));
    };
    rules["LeakyRelu"] = leakyRelu;
    rules["HardSigmoid"] = [](Emitter& step) {
        step.give(step.tensor(0).through("hard_sigmoid",
                                         {coefficient(step, "alpha", 0.2F), coefficient(step, "beta", 0.5F)}));
    };
    rules["Softsign"] = [](Emitter& step) {
        const Term x = step.keep(step.tensor(0), "x");
        step.give(step.isModern ? x.through("softsign") : x.with("/", x.then("abs").with("+", real(1)).expr));
    };
    rules["Sigmoid"] = function("sigmoid");
    rules["Softplus"] = softplus;
    rules["Mish"] = function("mish");
    rules["Celu"] = modernWithAlpha("celu");
    rules["ThresholdedRelu"] = modernWithAlpha("thresholded_relu");
    rules["Elu"] = [](Emitter& step) { step.give(elu(step, coefficient(step, "alpha", 1))); };
    rules["Selu"] = selu;
    rules["Gelu"] = gelu;
    rules["Swish"] = swish;
    rules["HardSwish"] = hardSwish;
    rules["Softmax"] = [](Emitter& step) { softmax(step, "softmax"); };
    rules["LogSoftmax"] = [](Emitter& step) { softmax(step, "log_softmax"); };
    rules["Hardmax"] = modernOnly(hardmax);
    rules["Shrink"] = modernOnly(shrink);
    rules["Clip"] = clip;
}

}  // namespace ember::codegen
