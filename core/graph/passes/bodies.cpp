#include "core/base/error.h"
#include "core/base/text.h"
#include "core/base/transformed.h"
#include "core/graph/attributes.h"
#include "core/graph/operators.h"
#include "core/graph/passes/folder.h"
#include "core/graph/passes/ml_operators.h"
#include "core/graph/topology.h"
#include "core/tensor/views.h"

#include <fmt/format.h>

#include <algorithm>

namespace ember::folding {
namespace {

void require(bool holds, const char* cause) {
    if (!holds)
        fail(ErrorCode::InvalidArgument, cause);
}

std::optional<bool> truthOf(const Known& known) {
    const bool isOne = known.constant && known.constant->elementCount() == 1;
    return isOne ? std::optional(valuesOf(*known.constant)[0] != 0) : std::nullopt;
}

ValueInfo typeOnly(const ValueInfo& info) {
    return {info.form, info.element, info.shape, info.inner};
}

ValueInfo stacked(const ValueInfo& slice, const SymbolicDim& count, std::int64_t axis) {
    ValueInfo info = tensorInfo(slice.element, slice.shape);
    if (info.shape)
        info.shape->insert(info.shape->begin() + resolveAxis(axis, info.shape->size() + 1), count);
    return info;
}

/// Opens each size that a turn changes, and tells whether there was one.
bool widen(ValueInfo& state, const ValueInfo& next) {
    if (!state.shape || !next.shape)
        return false;
    require(state.shape->size() == next.shape->size(), "the rank of a carried value changes from turn to turn");
    bool hasChanged = false;
    for (std::size_t axis = 0; axis < state.shape->size(); ++axis) {
        if (SymbolicDim& size = (*state.shape)[axis]; !size.isUnknown() && !size.equals((*next.shape)[axis])) {
            size = {};
            hasChanged = true;
        }
    }
    return hasChanged;
}

}  // namespace

const std::string& Folder::declare(const std::string& name, Frame& frame) {
    std::string own = name;
    while (!m_taken.insert(own).second)
        own = fmt::format("{}/{}", name, ++m_serial);
    m_innerValues.push_back(own);
    return frame.names[name] = std::move(own);
}

void Folder::forgetFrom(std::size_t count) {
    for (; m_innerValues.size() > count; m_innerValues.pop_back()) {
        m_taken.erase(m_innerValues.back());
        m_result.values.erase(m_innerValues.back());
    }
}

bool Folder::addWithBodies(Step& step, Frame& frame, std::vector<Step>& into) {
    const GraphNode& node = step.node;
    const auto call = [&](const Graph& body, Frame inner) {
        require(node.inputs.size() <= body.inputs.size(), "it passes more inputs than its function has");
        for (std::size_t index = 0; index < body.inputs.size(); ++index)
            inner.names[body.inputs[index].name] = index < node.inputs.size() ? node.inputs[index] : "";
        inlineGraph(step, body, std::move(inner), into);
        return true;
    };
    if (const Function* function = functionCalledBy(node, m_graph)) {
        const auto weights = transformed(node.inputs, [&](const std::string& name) { return m_result[name].weight; });
        return call(*function->body, frame.called(node, step.nodes[0], *function, weights));
    }
    const Known& first = m_result[node.inputs.empty() ? "" : node.inputs[0]];
    if (const std::optional<Graph> definition = definitionOf(node, first.info)) {
        Frame inner = frame.inside(node, step.nodes[0]);
        inner.opset = newestOpset;
        return call(*definition, std::move(inner));
    }
    if (!isDefaultDomain(node.domain) || !isOneOf(node.op, {"If", "Loop", "Scan"}))
        return false;
    if (const std::optional<bool> condition = node.op == "If" ? truthOf(first) : std::nullopt) {
        const Graph& taken = Attributes(node).graph(*condition ? "then_branch" : "else_branch");
        inlineGraph(step, taken, frame.inside(node, step.nodes[0]), into);
        return true;
    }
    Infos info = node.op == "If" ? branches(step, frame) : node.op == "Loop" ? loop(step, frame) : scan(step, frame);
    defineOutputs(std::move(step), std::move(info), {}, into);
    return true;
}

void Folder::inlineGraph(const Step& step, const Graph& graph, Frame inner, std::vector<Step>& into) {
    require(step.node.outputs.size() <= graph.outputs.size(), "it has more outputs than its body gives");
    visitNodes(graph, inner, into);
    for (const Value& output : graph.outputs)
        require(inner.find(output.name) != nullptr, "nothing gives an output of its body");
    for (std::size_t index = 0; index < step.node.outputs.size(); ++index) {
        if (step.node.outputs[index].empty())
            continue;
        GraphNode handOver{.op = "Identity",
                           .inputs = {*inner.find(graph.outputs[index].name)},
                           .outputs = {step.node.outputs[index]}};
        add({std::move(handOver), step.nodes, step.opset, step.first}, into);
    }
}

Body Folder::foldBody(const Graph& graph, Frame inner, std::vector<Known> inputs) {
    Body body;
    require(inputs.size() == graph.requiredInputs().size(), "its body has another number of inputs than it passes");
    for (std::size_t index = 0; index < inputs.size(); ++index) {
        inputs[index].info = named(std::move(inputs[index].info));
        body.inputs.push_back(declare(graph.inputs[index].name, inner));
        m_result.values[body.inputs.back()] = std::move(inputs[index]);
    }
    visitNodes(graph, inner, body.steps);
    for (const Value& output : graph.outputs) {
        const std::string* name = inner.find(output.name);
        require(name != nullptr && m_result.values.contains(*name), "nothing gives an output of its body");
        body.outputs.push_back(*name);
    }
    return body;
}

Folder::Infos Folder::branches(Step& step, const Frame& frame) {
    for (const char* name : {"then_branch", "else_branch"}) {
        step.bodies.push_back(foldBody(Attributes(step.node).graph(name), frame.inside(step.node, step.nodes[0]), {}));
        require(step.bodies.back().outputs.size() == step.node.outputs.size(),
                "a branch has another number of outputs than the node");
    }
    Infos info;
    for (std::size_t index = 0; index < step.node.outputs.size(); ++index)
        info.push_back(typeOnly(
            eitherOf(m_result[step.bodies[0].outputs[index]].info, m_result[step.bodies[1].outputs[index]].info)));
    return info;
}

Folder::Infos Folder::settle(Step& step, const Frame& frame, const std::vector<Known>& before,
                             std::span<const std::string> carried, const std::vector<Known>& after,
                             std::size_t firstResult) {
    const Graph& graph = Attributes(step.node).graph("body");
    require(carried.size() <= step.node.outputs.size() &&
                graph.outputs.size() == firstResult + step.node.outputs.size(),
            "its outputs do not fit those of its body");
    Infos states = transformed(carried, [&](const std::string& name) { return typeOnly(m_result[name].info); });
    const std::size_t known = m_innerValues.size();
    for (bool hasChanged = true; hasChanged;) {
        forgetFrom(known);
        std::vector<Known> inputs = before;
        for (const ValueInfo& state : states)
            inputs.push_back({state});
        inputs.insert(inputs.end(), after.begin(), after.end());
        step.bodies.clear();
        step.bodies.push_back(foldBody(graph, frame.inside(step.node, step.nodes[0]), std::move(inputs)));
        hasChanged = false;
        for (std::size_t index = 0; index < states.size(); ++index)
            hasChanged |= widen(states[index], m_result[step.bodies[0].outputs[firstResult + index]].info);
    }
    return states;
}

Folder::Infos Folder::loop(Step& step, const Frame& frame) {
    std::vector<std::string>& inputs = step.node.inputs;
    inputs.resize(std::max<std::size_t>(inputs.size(), 2));
    Known turn{tensorInfo(ElementType::I64, SymbolicShape())};
    turn.info.integers = SymbolicShape{SymbolicDim::nameless(++m_serial)};
    // The body runs only while its condition holds.
    const Tensor yes =
        tensorOf(DType::Bool, Shape(m_result[inputs[1]].info.shape.value_or(SymbolicShape()).size(), 1), {1});
    Infos info = settle(step, frame, {turn, {infoOf(yes), yes}}, std::span(inputs).subspan(2), {}, 1);

    const std::vector<std::string>& results = step.bodies[0].outputs;
    const std::optional<SymbolicShape>& most = m_result[inputs[0]].info.integers;
    const bool runsOut = most && most->size() == 1 && (inputs[1].empty() || truthOf(m_result[inputs[1]]) == true) &&
                         truthOf(m_result[results[0]]) == true;
    for (std::size_t index = info.size() + 1; index < results.size(); ++index)
        info.push_back(stacked(m_result[results[index]].info, runsOut ? greater(most->front(), 0) : SymbolicDim(), 0));
    return info;
}

Folder::Infos Folder::scan(Step& step, const Frame& frame) {
    if (step.opset < 9)
        fail(ErrorCode::Unsupported, "Scan is generated from opset 9 on");
    const Attributes attributes(step.node);
    const std::span<const std::string> inputs(step.node.inputs);
    const std::int64_t scanned = attributes.integer("num_scan_inputs");
    require(scanned > 0 && scanned <= std::ssize(inputs), "'num_scan_inputs' does not fit its inputs");
    const std::size_t carried = inputs.size() - scanned;
    const auto axisAt = [&](std::string_view name, std::size_t index) {
        const Integers axes = attributes.integers(name);
        return index < axes.size() ? axes[index] : 0;
    };
    SymbolicDim length;
    std::vector<Known> slices;
    for (const std::string& name : inputs.subspan(carried)) {
        ValueInfo slice = typeOnly(m_result[name].info);
        if (slice.shape) {
            const auto place =
                slice.shape->begin() + resolveAxis(axisAt("scan_input_axes", slices.size()), slice.shape->size());
            require(!length.differsFrom(*place), "the scanned inputs differ in length");
            length = length.number() ? length : *place;
            slice.shape->erase(place);
        }
        slices.push_back({std::move(slice)});
    }
    Infos info = settle(step, frame, {}, inputs.first(carried), slices, 0);
    const std::vector<std::string>& results = step.bodies[0].outputs;
    for (std::size_t index = carried; index < results.size(); ++index)
        info.push_back(stacked(m_result[results[index]].info, length, axisAt("scan_output_axes", index - carried)));
    return info;
}

}  // namespace ember::folding
