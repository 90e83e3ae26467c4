// What a convolution, or a product with weights, can do in the same pass over its result.
#include "core/graph/geometry.h"
#include "core/runtime/fusion/rewriter.h"
#include "core/runtime/kernels/transposed_product.h"

#include <algorithm>
#include <array>
#include <cmath>

namespace ember::runtime {
namespace {

bool isLayer(const Rewriter& plan, const Step& step) {
    const std::string_view op = step.kernel->op;
    if (step.fusion || step.inputs.size() > Fusion::addend ||
        (op != "Conv" && op != "Gemm" && op != "MatMul" && step.kernel != &transposedProduct))
        return false;
    if (op == "Gemm" && step.types[0].rank() != 2)
        return false;
    const Array& weights = plan.typeOf(step.inputs[1]);
    const ValueId bias = step.inputs.size() > 2 ? step.inputs[2] : noValue;
    if (!plan.isConstant(step.inputs[1]) || !plan.isConstant(bias) || weights.count() == 0)
        return false;
    return op == "Conv" ||
           (weights.rank() == 2 && (bias == noValue || !plan.listAlong(bias, step.types[0].dims, 1).empty()));
}

/// Grows a layer's tail, a step at a time.
class Tail {
public:
    Tail(const Rewriter& plan, const Step& layer)
        : m_plan(plan), m_last(&layer), m_isConvolution(layer.kernel->op == "Conv") {}

    Fusion fusion;
    ValueId addend = noValue;

    bool absorb(const Step& next) {
        const bool keepsRows = !m_isConvolution && next.kernel->op == "Reshape" && !next.types[0].dims.empty() &&
                               next.types[0].dims.back() == dims().back();
        const bool fits = keepsRows || (next.types[0].dims == dims() && !fusion.activation &&
                                        (absorbAffine(next) || absorbSum(next) || absorbActivation(next)));
        m_last = fits ? &next : m_last;
        return fits;
    }

private:
    const Dims& dims() const { return m_last->types[0].dims; }
    std::size_t axis() const { return m_isConvolution ? 1 : dims().size() - 1; }

    bool absorbAffine(const Step& next) {
        const std::string_view op = next.kernel->op;
        const ValueId value = m_last->outputs[0];
        // A scale goes into the packed weights, which must serve every shape.
        const auto dependsOnShapes = [&](ValueId id) {
            return id != noValue && m_plan.lifetimeOf(id) == Lifetime::Plan;
        };
        if (op != "Add" && std::ranges::any_of(next.inputs, dependsOnShapes))
            return false;
        const Index channels = dims()[axis()];
        std::vector<double> scale(channels, 1);
        std::vector<double> shift(channels, 0);
        const Attributes attributes(*next.node);
        if (op == "BatchNormalization" && axis() == 1 && next.inputs.size() == 5 && attributes.flag("spatial", true) &&
            !attributes.flag("training_mode")) {
            std::array<std::vector<double>, 4> lists;
            for (std::size_t index = 0; index < lists.size(); ++index)
                lists[index] = m_plan.listAlong(next.inputs[index + 1], {channels}, 0);
            if (std::ranges::any_of(lists, &std::vector<double>::empty))
                return false;
            for (Index channel = 0; channel < channels; ++channel) {
                scale[channel] = lists[0][channel] / std::sqrt(lists[3][channel] + attributes.real("epsilon", 1e-5F));
                shift[channel] = lists[1][channel] - lists[2][channel] * scale[channel];
            }
        } else if (op == "Add" || op == "Mul") {
            (op == "Add" ? shift : scale) = m_plan.listAlong(otherInput(next, value), dims(), axis());
        } else {
            return false;
        }
        if (fusion.sums || scale.empty() || shift.empty())
            return false;
        fusion.shift.resize(channels, 0);
        if (op != "Add")
            fusion.scale.resize(channels, 1);
        for (Index channel = 0; channel < channels; ++channel) {
            fusion.shift[channel] = fusion.shift[channel] * scale[channel] + shift[channel];
            if (op != "Add")
                fusion.scale[channel] *= scale[channel];
        }
        return true;
    }

    bool absorbSum(const Step& next) {
        if (fusion.sums || next.inputs.size() != 2 || (next.kernel->op != "Add" && next.kernel->op != "Sum"))
            return false;
        const ValueId other = otherInput(next, m_last->outputs[0]);
        fusion.sums = other != m_last->outputs[0] && m_plan.typeOf(other).dims == dims();
        addend = fusion.sums ? other : noValue;
        return fusion.sums;
    }

    bool absorbActivation(const Step& next) {
        using Function = Eltwise::Kind;
        std::optional<Eltwise> function =
            next.kernel == &fusedActivation ? next.fusion->activation : eltwiseOf(*next.node);
        if (next.kernel->op == "Clip" && std::all_of(next.inputs.begin() + 1, next.inputs.end(),
                                                     [&](ValueId id) { return m_plan.isConstant(id); })) {
            const auto bound = [&](std::size_t index) {
                return index < next.inputs.size() && next.inputs[index] != noValue ? &m_plan.typeOf(next.inputs[index])
                                                                                   : nullptr;
            };
            function = clipOf(*next.node, bound(1), bound(2));
        }
        // oneDNN's exponential differs at the ends of the range, which a tail cannot check for.
        if (function && function->kind != Function::Exp && (m_plan.mayHideNan || !function->hidesNan()) &&
            (function->kind != Function::Clip || function->alpha <= function->beta))
            fusion.activation = function;
        return fusion.activation.has_value();
    }

    const Rewriter& m_plan;
    const Step* m_last;
    bool m_isConvolution;
};

}  // namespace

void fuseTail(Rewriter& plan, const Step& step) {
    if (!isLayer(plan, step))
        return;
    Tail tail(plan, step);
    Parts parts{&step};
    Step fused = step;
    for (const Step* next = plan.soleReader(step.outputs[0]); next != nullptr && takesPart(*next) && tail.absorb(*next);
         next = plan.soleReader(next->outputs[0])) {
        parts.push_back(next);
        fused.operation += " + " + next->operation;
    }
    if (parts.size() == 1)
        return;
    fused.inputs.resize(Fusion::addend, noValue);
    fused.inputs.push_back(tail.addend);
    fused.fusion = std::make_shared<const Fusion>(std::move(tail.fusion));
    plan.replace(*parts.back(), std::move(fused), parts);
}

void fusePadding(Rewriter& plan, const Step& step) {
    const Step* pad = step.kernel->op == "Conv" ? plan.maker(step.inputs[0], "Pad") : nullptr;
    if (pad == nullptr || pad->inputs.size() < 2 || pad->inputs.size() > 3 || !plan.isConstant(pad->inputs[1]) ||
        Attributes(*pad->node).text("mode", "constant") != "constant" ||
        (pad->inputs.size() == 3 && pad->inputs[2] != noValue && plan.scalarOf(pad->inputs[2]) != 0))
        return;
    const Integers added = integersOf(plan.typeOf(pad->inputs[1]));
    const Dims& dims = pad->types[0].dims;
    const Dims& weights = plan.typeOf(step.inputs[1]).dims;
    const std::size_t rank = dims.size();
    const Window window = windowOf(*step.node, ember::dimsOf(shapeOf(dims)), {weights.begin() + 2, weights.end()});
    Integers pads(2 * window.size());
    for (std::size_t axis = 0; axis < window.size(); ++axis) {
        pads[axis] = window[axis].padBegin + added[2 + axis];
        pads[window.size() + axis] = window[axis].padEnd + added[rank + 2 + axis];
        if (std::max(pads[axis], pads[window.size() + axis]) >= window[axis].reach())
            return;
    }
    if (std::ranges::min(added) < 0 || added[0] + added[1] + added[rank] + added[rank + 1] != 0)
        return;
    GraphNode node = *step.node;
    std::erase_if(node.attributes,
                  [](const Attribute& each) { return each.name == "pads" || each.name == "auto_pad"; });
    node.attributes.push_back({"pads", std::move(pads)});
    Step fused = step;
    fused.node = std::make_shared<const GraphNode>(std::move(node));
    fused.inputs[0] = pad->inputs[0];
    fused.operation = "Pad + Conv";
    plan.replace(step, std::move(fused), {&step, pad});
}

}  // namespace ember::runtime
