#include "core/codegen/rules/rules.h"

#include <cfloat>
#include <cmath>

namespace ember::codegen {
namespace {

void constantOfShape(Emitter& step) {
    const Tensor* given = step.Attributes::tensor("value");
    const double value = given != nullptr ? valuesOf(*given).at(0) : 0;
    const Kind kind = step.outputKind() == Kind::Bool ? Kind::Int : step.outputKind();
    Exprs arguments{shapeOf(step.elements(0))};
    const std::size_t rank = arguments[0].args.size();
    const std::string_view function = value == 0 ? "zeros" : value == 1 ? "ones" : "full";
    if (function == "full")
        arguments.push_back(literalOf(value, kind));
    step.give(created(function, std::move(arguments), kind, rank).as(step.outputKind()));
}

Term countingTo(const Size& end) {
    return created("arange", {range(integer(0), end.asI64())}, Kind::Int, 1);
}

void rangeOfComputedFloats(Emitter& step) {
    step.requireModern("a range of computed floats");
    const Term start = step.keep(step.tensor(0), "start");
    const Term delta = step.keep(step.tensor(2), "delta");
    const Term steps = step.keep(step.tensor(1).with("-", start.expr).with("/", delta.expr).then("ceil"), "steps");
    const Size count = step.keep(Size({}, step.readBack(steps.as(Kind::Int)), true), "count");
    step.give(countingTo(count).as(Kind::Float).with("*", delta.expr).with("+", start.expr));
}

void rangeOfFloats(Emitter& step) {
    const std::optional<std::int64_t> count = step.outputShape().at(0).number();
    if (!count || !step.number(0) || !step.number(2))
        return rangeOfComputedFloats(step);
    Term values = countingTo(*count).as(Kind::Float);
    if (step.number(2) != 1)
        values = values.with("*", real(*step.number(2)));
    step.give(step.number(0) == 0 ? values : values.with("+", real(*step.number(0))));
}

void rangeOf(Emitter& step) {
    if (step.kind(0) == Kind::Float)
        return rangeOfFloats(step);
    const Size start = step.elements(0).at(0);
    const Size end = step.elements(1).at(0);
    const Size delta = step.elements(2).at(0);
    if (delta.dim.is(1))
        return step.give(created("arange", {range(start.asI64(), end.asI64())}, Kind::Int, 1));
    if (!delta.isSigned)
        return step.give(created("arange_step", {range(start.asI64(), end.asI64()), delta.asUsize()}, Kind::Int, 1));
    // Burn counts only upwards, so the steps are counted and then scaled.
    const Size sign = delta.number() ? Size(-1) : Size({}, delta.expr.method("signum"), true);
    const Size span = combine(combine(end, "-", start), "+", combine(delta, "-", sign));
    const Size count = step.keep(combine(span, "/", delta), "count");
    step.give(countingTo(count).with("*", delta.asI64()).with("+", start.asI64()));
}

void random(Emitter& step, bool isNormal) {
    const double first = isNormal ? step.real("mean", 0) : step.real("low", 0);
    const double second = isNormal ? step.real("scale", 1) : step.real("high", 1);
    if (!(std::abs(first) < FLT_MAX && std::abs(second) < FLT_MAX && second > (isNormal ? 0 : first)))
        refuse("its distribution is empty or unbounded");
    const Integers fixed = step.integers("shape");
    const Expr shape = shapeOf(step.given(0) ? step.sizesOf(0) : Sizes(fixed.begin(), fixed.end()));
    const Expr distribution =
        call(isNormal ? "Distribution::Normal" : "Distribution::Uniform", {real(first), real(second)});
    step.give(created("random", {shape, distribution}, Kind::Float, shape.args.size()));
}

void bernoulli(Emitter& step) {
    const Term chances = step.keep(step.tensor(0), "chances");
    const Term draws{chances.borrowed().method("random_like", {atom("Distribution::Default")}), Kind::Float,
                     chances.rank};
    step.give(draws.then("lower", {chances.expr}, Kind::Bool).as(step.outputKind()));
}

void eyeLike(Emitter& step) {
    const Expr diagonal = integer(step.integer("k", 0));
    const Kind kind = step.outputKind() == Kind::Bool ? Kind::Int : step.outputKind();
    const Term ones = created("ones", {shapeOf(step.sizesOf(0))}, kind, 2);
    step.give(ones.then("triu", {diagonal}).then("tril", {diagonal}).as(step.outputKind()));
}

}  // namespace

Term positionsAlong(const Size& count, std::size_t axis, std::size_t rank) {
    return laidAlong(countingTo(count), axis, rank);
}

void addGeneratorRules(Rules& rules) {
    rules["ConstantOfShape"] = constantOfShape;
    rules["Bernoulli"] = bernoulli;
    rules["EyeLike"] = eyeLike;
    rules["Range"] = rangeOf;
    rules["RandomNormal"] = rules["RandomNormalLike"] = [](Emitter& step) { random(step, true); };
    rules["RandomUniform"] = rules["RandomUniformLike"] = [](Emitter& step) { random(step, false); };
}

}  // namespace ember::codegen
