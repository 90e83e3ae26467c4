// Operators that exporters spell out in several nodes.
#include "core/runtime/fusion/rewriter.h"

#include <utility>

namespace ember::runtime {
namespace {

std::pair<Eltwise, const char*> activationOf(const Rewriter::Match& match) {
    switch (match.layer) {
    case SpelledOut::Swish: return {{Eltwise::Kind::Swish, match.parameter}, "Swish"};
    case SpelledOut::HardSwish: return {{Eltwise::Kind::HardSwish}, "HardSwish"};
    case SpelledOut::GeluTanh: return {{Eltwise::Kind::GeluTanh}, "Gelu"};
    default: return {{Eltwise::Kind::GeluErf}, "Gelu"};
    }
}

}  // namespace

void fuseActivation(Rewriter& plan, const Step& step) {
    const auto match = plan.activationEndingAt(step);
    if (!match || plan.typeOf(match->input).dims != step.types[0].dims)
        return;
    const auto [function, name] = activationOf(*match);
    plan.replace(step,
                 {.node = step.node,
                  .opset = step.opset,
                  .kernel = &fusedActivation,
                  .inputs = {match->input},
                  .operation = name,
                  .fusion = std::make_shared<Fusion>(Fusion{.activation = function})},
                 match->parts);
}

void fuseLayerNorm(Rewriter& plan, const Step& step) {
    auto match = plan.layerNormEndingAt(step);
    const Dims& dims = step.types[0].dims;
    if (!match || plan.typeOf(match->input).dims != dims)
        return;
    Parts& parts = match->parts;
    const Step* last = &step;
    std::vector<ValueId> inputs{match->input};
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
                                                    .attributes = {{"epsilon", static_cast<float>(match->parameter)}}});
    constexpr std::int64_t opset = 17;
    plan.replace(
        *last,
        {.node = node, .opset = opset, .kernel = findKernel(*node, opset), .inputs = inputs, .operation = node->op},
        parts);
}

}  // namespace ember::runtime
