#include "core/codegen/rules/rules.h"

#include <cfloat>
#include <numeric>

namespace ember::codegen {
namespace {

Axes reducedAxes(const Emitter& step) {
    Axes axes = resolveAxes(step.list("axes", 1), step.rank(0));
    if (axes.empty() && !step.flag("noop_with_empty_axes")) {
        axes.resize(step.rank(0));
        std::iota(axes.begin(), axes.end(), 0);
    }
    return axes;
}

/// Keeps the axes, unless they are all and none is wanted.
Term reduced(const Emitter& step, Term x, const std::string& method) {
    const Axes axes = reducedAxes(step);
    if (axes.size() == step.rank(0) && !step.flag("keepdims", true))
        return {x.expr.method(method), x.kind, 1};
    for (const std::size_t axis : axes)
        x = x.then(method + "_dim", {index(axis)});
    return x;
}

void give(Emitter& step, const Term& result) {
    step.give(result.rank > std::max<std::size_t>(step.outputShape().size(), 1) ? result.squeezed(reducedAxes(step))
                                                                                : result);
}

/// A reduction, with a method or none before it and after it.
Rule reduction(const char* method, const std::string& before = {}, const std::string& after = {}) {
    return [=](Emitter& step) {
        const Kind kind = step.kind(0);
        Term x = step.tensor(0).as(!after.empty() ? Kind::Float : kind == Kind::Bool ? Kind::Int : kind);
        if (!before.empty())
            x = x.then(before, before == "powi_scalar" ? Exprs{integer(2)} : Exprs());
        x = reduced(step, x, method);
        give(step, (after.empty() ? x : x.then(after)).as(kind));
    };
}

/// Burn 0.14 multiplies floats by adding their logarithms, so the sign is worked out apart.
void product(Emitter& step) {
    if (step.isModern || step.kind(0) != Kind::Float)
        return reduction("prod")(step);
    const Term x = step.keep(step.tensor(0), "x");
    const Term negatives = reduced(step, x.then("lower_elem", {real(0)}, Kind::Bool).as(Kind::Int), "sum");
    const Term isOdd = step.keep(negatives.with("%", integer(2)).as(Kind::Float), "is_odd");
    const Term magnitude = step.keep(reduced(step, x.then("abs"), "prod"), "magnitude");
    give(step, magnitude.with("*", isOdd.with("*", real(-2)).with("+", real(1)).expr));
}

/// The largest value is taken out first, so that no exponential overflows. An infinite one would leave NaN.
void logSumExp(Emitter& step) {
    const Term x = step.keep(step.tensor(0).as(Kind::Float), "x");
    const Term largest = step.keep(reduced(step, x, "max").then("clamp", {real(-FLT_MAX), real(FLT_MAX)}), "largest");
    const Term sum = reduced(step, x.with("-", largest.raisedTo(x.rank).expr).then("exp"), "sum");
    give(step, sum.then("log").with("+", largest.expr).as(step.kind(0)));
}

void argExtreme(Emitter& step, const char* method) {
    const std::size_t axis = step.axis(0);
    const bool fromEnd = step.flag("select_last_index");
    const Term x = fromEnd ? step.tensor(0).then("flip", {array({index(axis)})}) : step.tensor(0);
    Term found = x.then(method, {index(axis)}, Kind::Int);
    if (fromEnd) {
        found.expr = prefix("-", found.expr);
        found = found.with("+", combine(step.sizeOf(0, axis), "-", 1).asI64());
    }
    step.give(step.flag("keepdims", true) ? found : found.squeezed({axis}));
}

void topK(Emitter& step) {
    const std::size_t axis = step.axis(-1);
    const Expr count = (step.given(1) ? step.elements(1).at(0) : Size(step.integer("k"))).asUsize();
    const Term x = step.tensor(0);
    const bool largest = step.flag("largest", true);
    const Expr sorted = largest ? x.expr.method("topk_with_indices", {count, index(axis)})
                                : x.expr.method("sort_with_indices", {index(axis)});
    const Exprs results = step.bind(sorted, {{.kind = x.kind, .rank = x.rank, .hint = "values"},
                                             {.kind = Kind::Int, .rank = x.rank, .hint = "indices"}});
    for (const std::size_t output : {0, 1}) {
        const Term result{results[output], output == 0 ? x.kind : Kind::Int, x.rank};
        step.give(largest ? result : result.narrowed(axis, index(0), count), output);
    }
}

void cumulativeSum(Emitter& step) {
    step.requireModern("CumSum");
    const std::size_t axis = resolveAxis(step.constantIntegers(1, "axis").at(0), step.rank(0));
    const auto turned = [&](const Term& x) {
        return step.flag("reverse") ? x.then("flip", {array({index(axis)})}) : x;
    };
    Term x = turned(step.tensor(0));
    if (step.flag("exclusive")) {
        Integers before(x.rank);
        before[axis] = 1;
        x = padded(step, x, before, Integers(x.rank), 0).narrowed(axis, index(0), step.sizeOf(0, axis).asUsize());
    }
    step.give(turned(x.then("cumsum", {index(axis)})));
}

}  // namespace

void addReductionRules(Rules& rules) {
    rules["ReduceMax"] = reduction("max");
    rules["ReduceMin"] = reduction("min");
    rules["ReduceMean"] = reduction("mean");
    rules["ReduceProd"] = product;
    rules["ReduceSum"] = reduction("sum");
    rules["ReduceL1"] = reduction("sum", "abs");
    rules["ReduceL2"] = reduction("sum", "powi_scalar", "sqrt");
    rules["ReduceSumSquare"] = reduction("sum", "powi_scalar");
    rules["ReduceLogSum"] = reduction("sum", {}, "log");
    rules["ReduceLogSumExp"] = logSumExp;
    rules["ArgMax"] = [](Emitter& step) { argExtreme(step, "argmax"); };
    rules["ArgMin"] = [](Emitter& step) { argExtreme(step, "argmin"); };
    rules["TopK"] = topK;
    rules["CumSum"] = cumulativeSum;
}

}  // namespace ember::codegen
