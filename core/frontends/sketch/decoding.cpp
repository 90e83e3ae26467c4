// Turns a language model's sketch into the graph of core/graph/decoding.h.
#include "core/graph/decoding.h"

#include "core/frontends/sketch/interpreter.h"

#include <fmt/format.h>

#include <algorithm>

namespace ember::sketch {
namespace {

Wire lastOf(SketchGraph& graph, const Wire& x) {
    return graph.gather(x, 1, listLiteral({-1}));
}

/// The argument that holds the residual stream; null where there is none.
Argument* streamAmong(std::vector<Argument>& arguments, const SketchGraph& graph) {
    const auto found = std::ranges::find_if(arguments, [&](const Argument& each) {
        return each.value.as<Wire>() != nullptr && graph.followsTokens(*each.value.as<Wire>());
    });
    return found != arguments.end() ? &*found : nullptr;
}

}  // namespace

Item Interpreter::predict(TextSpan place, std::vector<Argument> arguments) {
    if (Argument* stream = streamAmong(arguments, m_graph)) {
        m_predictions.push_back(arguments);
        if (m_graph.options.decodes)
            stream->value = lastOf(m_graph, *stream->value.as<Wire>());
    }
    return callOwn(*m_functions.at("predict"), place, arguments);
}

void Interpreter::refuseLookingBack(std::string_view step, const std::vector<Argument>& arguments) const {
    // A sketch that keeps state has seen to this itself.
    if (!m_graph.options.decodes || !m_graph.tokenIds || !m_graph.states.empty())
        return;
    const auto isCount = [&](const SymbolicDim& size) { return size.equals(m_graph.tokenIds->dim(1)); };
    for (const Argument& argument : arguments) {
        const Wire* wire = argument.value.as<Wire>();
        if (wire != nullptr &&
            (wire->isNumber ? isCount(wire->integer()) : std::ranges::any_of(wire->shape(), isCount)))
            fail(ErrorCode::InvalidArgument,
                 fmt::format("{} would see only the newest tokens while text is generated", step),
                 "Use attend and positions, or carry what it needs with state and keep.");
    }
}

void Interpreter::addLens() {
    if (!m_compiled.canDecode)
        fail(ErrorCode::InvalidArgument, "this model does not write text",
             "Its logits have to come from one call of a function 'predict', and all of its attention has to be "
             "causal.");
    for (const auto& [name, isKept] : m_graph.states) {
        if (!isKept)
            fail(ErrorCode::InvalidArgument, "a state is never given its next value", "Call keep(state, value).");
    }
    if (m_graph.residuals.empty())
        return;
    Wires stages;
    for (const auto& [layer, wire] : m_graph.residuals)
        stages.push_back(lastOf(m_graph, wire));
    const Wire residuals = m_graph.concat(stages, 1);
    std::vector<Argument> arguments = m_predictions.front();
    streamAmong(arguments, m_graph)->value = residuals;
    const Statement& function = *m_functions.at("predict");
    const std::optional<Wire> lens = wireOf(m_graph, callOwn(function, function.place, arguments));
    if (!lens)
        failAt(function.place, "predict gives no tensor");
    for (const auto& [name, wire] : {std::pair(decoding::residuals, residuals), std::pair(decoding::lens, *lens)}) {
        m_graph.claim(std::string(name));
        m_graph.output(std::string(name), wire);
    }
}

void Interpreter::checkAblations() const {
    const Ablations& wanted = m_graph.options.ablations;
    const auto checkLayer = [&](std::int64_t layer) {
        if (!m_graph.layersSeen.contains(layer))
            fail(ErrorCode::InvalidArgument, fmt::format("the model has no layer {}", layer),
                 m_graph.layersSeen.empty()
                     ? ""
                     : fmt::format("Its layers count from 0 to {}.", *m_graph.layersSeen.rbegin()));
    };
    std::ranges::for_each(wanted.droppedLayers, checkLayer);
    for (const auto& head : wanted.zeroedHeads) {
        checkLayer(head.first);
        if (!m_graph.headsZeroed.contains(head) && !wanted.droppedLayers.contains(head.first))
            fail(ErrorCode::InvalidArgument, fmt::format("layer {} has no attention head {}", head.first, head.second),
                 "Heads count from 0.");
    }
}

}  // namespace ember::sketch
