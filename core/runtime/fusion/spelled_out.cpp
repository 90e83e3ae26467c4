// Operators that exporters spell out in several nodes.
#include "core/runtime/fusion/rewriter.h"
#include "core/runtime/kernels/kernels.h"

#include <algorithm>
#include <numbers>
#include <utility>

namespace ember::runtime {
namespace {

using Function = Eltwise::Kind;

bool isMultiple(const Rewriter& plan, ValueId id, double coefficient, const std::vector<ValueId>& factors,
                Parts& parts) {
    const Product product = plan.productOf(id, parts);
    return product.hasCoefficient(coefficient) && product.factors == factors;
}

/// Whether the value is √(2/π) · (x + 0.044715 x³).
bool isGeluPolynomial(const Rewriter& plan, ValueId id, ValueId x, Parts& parts) {
    const Product scaled = plan.productOf(id, parts);
    const Step* sum = scaled.factors.size() == 1 ? plan.maker(scaled.factors[0], "Add") : nullptr;
    if (sum == nullptr || !scaled.hasCoefficient(std::numbers::sqrt2 * std::numbers::inv_sqrtpi) ||
        std::ranges::count(sum->inputs, x) != 1)
        return false;
    parts.push_back(sum);
    return isMultiple(plan, otherInput(*sum, x), 0.044715, {x, x, x}, parts);
}

/// The activation that `product` is, if its other factor is the right function of `x`.
std::optional<Eltwise> gatedBy(const Rewriter& plan, const Product& product, std::size_t side, Parts& parts) {
    const ValueId x = product.factors[side];
    const Step* gate = plan.maker(product.factors[1 - side]);
    if (gate == nullptr)
        return std::nullopt;
    parts.push_back(gate);
    const Attributes attributes(*gate->node);
    if (gate->kernel->op == "Sigmoid" && product.coefficient == 1) {
        const Product inner = plan.productOf(gate->inputs[0], parts);
        return inner.factors == std::vector{x} ? std::optional(Eltwise{Function::Swish, inner.coefficient})
                                               : std::nullopt;
    }
    if (gate->kernel->op == "HardSigmoid" && product.coefficient == 1 && gate->inputs[0] == x &&
        Product{attributes.real("alpha", 0.2F)}.hasCoefficient(1 / 6.0) && attributes.real("beta", 0.5F) == 0.5F)
        return Eltwise{Function::HardSwish};
    if (gate->kernel->op != "Add" || product.coefficient != 0.5)
        return std::nullopt;
    const bool startsWithOne = plan.scalarOf(gate->inputs[0]) == 1;
    const Step* curve = startsWithOne || plan.scalarOf(gate->inputs[1]) == 1
                            ? plan.maker(gate->inputs[startsWithOne ? 1 : 0])
                            : nullptr;
    if (curve == nullptr)
        return std::nullopt;
    parts.push_back(curve);
    if (curve->kernel->op == "Erf" && isMultiple(plan, curve->inputs[0], 1 / std::numbers::sqrt2, {x}, parts))
        return Eltwise{Function::GeluErf};
    if (curve->kernel->op == "Tanh" && isGeluPolynomial(plan, curve->inputs[0], x, parts))
        return Eltwise{Function::GeluTanh};
    return std::nullopt;
}

/// The input of a mean over the last axis that keeps it.
ValueId averaged(const Rewriter& plan, ValueId id, Parts& parts) {
    const Step* mean = plan.maker(id, "ReduceMean");
    if (mean == nullptr)
        return noValue;
    parts.push_back(mean);
    Dims dims = plan.typeOf(mean->inputs[0]).dims;
    return !dims.empty() && std::exchange(dims.back(), 1) > 1 && dims == mean->types[0].dims ? mean->inputs[0]
                                                                                             : noValue;
}

}  // namespace

void fuseActivation(Rewriter& plan, const Step& step) {
    Parts factors;
    const Product product = plan.productOf(step, factors);
    for (std::size_t side = 0; side < 2 && product.factors.size() == 2; ++side) {
        Parts parts = factors;
        const std::optional<Eltwise> function = gatedBy(plan, product, side, parts);
        if (!function || plan.typeOf(product.factors[side]).dims != step.types[0].dims)
            continue;
        const char* name = function->kind == Function::Swish       ? "Swish"
                           : function->kind == Function::HardSwish ? "HardSwish"
                                                                   : "Gelu";
        return plan.replace(step,
                            {.node = step.node,
                             .opset = step.opset,
                             .kernel = &fusedActivation,
                             .inputs = {product.factors[side]},
                             .operation = name,
                             .fusion = std::make_shared<Fusion>(Fusion{.activation = function})},
                            parts);
    }
}

void fuseLayerNorm(Rewriter& plan, const Step& step) {
    const Step* root = step.kernel->op == "Div" ? plan.maker(step.inputs[1], "Sqrt") : nullptr;
    const Step* guarded = root != nullptr ? plan.maker(root->inputs[0], "Add") : nullptr;
    const Step* centred = guarded != nullptr ? plan.maker(step.inputs[0], "Sub", 2) : nullptr;
    const std::optional<double> epsilon = centred != nullptr ? plan.scalarOf(guarded->inputs[1]) : std::nullopt;
    if (!epsilon)
        return;
    Parts parts{&step, root, guarded, centred};
    const ValueId x = centred->inputs[0];
    const Dims& dims = step.types[0].dims;
    const ValueId squares = averaged(plan, guarded->inputs[0], parts);
    if (squares == noValue || averaged(plan, centred->inputs[1], parts) != x || plan.typeOf(x).dims != dims ||
        !isMultiple(plan, squares, 1, {step.inputs[0], step.inputs[0]}, parts))
        return;
    const Step* last = &step;
    std::vector<ValueId> inputs{x};
    for (const auto& [op, neutral] : {std::pair("Mul", 1.0), {"Add", 0.0}}) {
        const Step* next = plan.soleReader(last->outputs[0]);
        std::vector<double> list;
        if (next != nullptr && next->kernel->op == op && takesPart(*next))
            list = plan.listAlong(otherInput(*next, last->outputs[0]), dims, dims.size() - 1);
        if (!list.empty())
            parts.push_back(last = next);
        list.resize(dims.back(), neutral);
        inputs.push_back(plan.addConstant(list));
    }
    const auto node =
        std::make_shared<const GraphNode>(GraphNode{.name = step.node->name,
                                                    .op = "LayerNormalization",
                                                    .outputs = last->node->outputs,
                                                    .attributes = {{"epsilon", static_cast<float>(*epsilon)}}});
    constexpr std::int64_t opset = 17;
    plan.replace(
        *last,
        {.node = node, .opset = opset, .kernel = findKernel(*node, opset), .inputs = inputs, .operation = node->op},
        parts);
}

}  // namespace ember::runtime
