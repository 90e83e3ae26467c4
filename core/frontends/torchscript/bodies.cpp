// ScriptGraph's subgraphs. The builder knows one flat graph, so a body's nodes are made in line, and its `line` tells
// them apart. An Identity stands in for each value that only the finished graph can give.
#include "core/frontends/torchscript/script_graph.h"
#include "core/graph/passes/dead_nodes.h"

#include <fmt/format.h>

#include <algorithm>

namespace ember::torchscript {
namespace {

// The attributes of the stand-ins.
constexpr auto inputMark = "body input";
constexpr auto nodeMark = "deferred node";
constexpr auto resultMark = "result";
/// The attribute of a guard that becomes its doc.
constexpr auto docMark = "doc";
/// Starts the names of the outputs that keep guards from being dropped by the builder. No UTF-8 text has this byte.
constexpr auto keptMark = "\xfe";

}  // namespace

Body ScriptGraph::openBody(std::string attribute) {
    m_outerBodies.push_back(line);
    return {std::move(attribute), m_outerBodies.size() - 1, {}, {}};
}

bool ScriptGraph::isInside(std::size_t body) const {
    std::size_t present = line;
    while (present > body)
        present = m_outerBodies[present];
    return present == body;
}

Wire ScriptGraph::bodyInput(Body& body, ValueInfo info) {
    Wire wire = apply("Identity", {integerLiteral(0)}, {{inputMark, std::int64_t{1}}});
    wire.info = std::move(info);
    return body.inputs.emplace_back(std::move(wire));
}

void ScriptGraph::bodyOutput(Body& body, const Wire& value) {
    body.outputs.push_back({apply("Identity", {value}).name, value.info});
}

Wires ScriptGraph::applyTyped(std::string_view op, const Wires& inputs, AttributeList attributes,
                              const std::vector<ValueInfo>& results, std::vector<Body> bodies) {
    // A body that gives nothing may still hold a guard, and ONNX asks for a result.
    std::vector<ValueInfo> types = results;
    if (results.empty() && !bodies.empty()) {
        for (Body& body : bodies)
            inside(body, [&] { bodyOutput(body, integerLiteral(0)); });
        types.emplace_back();
    }
    const bool mayGuard = !bodies.empty() || std::ranges::count(attributes, docMark, &Attribute::name) > 0;
    Wires needed{integerLiteral(0)};
    needed.insert(needed.end(), inputs.begin(), inputs.end());
    for (const Body& body : bodies) {
        needed.insert(needed.end(), body.inputs.begin(), body.inputs.end());
        needed.insert(needed.end(), body.outputs.begin(), body.outputs.end());
    }
    const std::string outer = std::exchange(scope, claimLike(fmt::format("{}/{}", scope, op)));
    const Wire node = apply("Identity", needed, {{nodeMark, std::int64_t{std::ssize(m_deferred)}}});
    Wires wires;
    for (const ValueInfo& info : results)
        wires.push_back({apply("Identity", {node}, {{resultMark, std::int64_t{std::ssize(wires)}}}).name, info});
    if (mayGuard)
        output(claimLike(keptMark), apply("Identity", {node}, {{inputMark, std::int64_t{1}}}));
    m_deferred.push_back(
        {{.name = std::exchange(scope, outer), .op = std::string(op), .attributes = std::move(attributes)},
         inputs.size(),
         std::move(types),
         std::move(bodies)});
    return wires;
}

ValueType ScriptGraph::declared(ValueType type) const {
    // Other tools would take a formula for the name of an axis.
    for (Dimension& axis : type.shape.value()) {
        if (!isOpenAxis(axis.symbol))
            axis.symbol.clear();
    }
    return type;
}

Value ScriptGraph::declared(std::string name, const ValueInfo& info) const {
    ValueType tensor = declared(typeOf(tensorInfo(info.element, info.shape)));
    if (info.form != ValueType::Form::Sequence)
        return {std::move(name), std::move(tensor)};
    return {std::move(name), {.form = ValueType::Form::Sequence, .inner = {std::move(tensor)}}};
}

GraphNode ScriptGraph::completed(const Deferred& deferred, const GraphNode& standIn, std::vector<Graph>& graphs) const {
    GraphNode node = deferred.node;
    if (const Attribute* doc = node.find(docMark)) {
        node.doc = std::get<std::string>(doc->content);
        node.attributes.clear();
    }
    std::size_t position = 1;
    const auto nextName = [&] { return standIn.inputs.at(position++); };
    while (node.inputs.size() < deferred.inputCount)
        node.inputs.push_back(nextName());
    while (node.outputs.size() < deferred.results.size())
        node.outputs.push_back(fmt::format("{}_output_{}", node.name, node.outputs.size()));
    for (const Body& body : deferred.bodies) {
        Graph& graph = graphs[body.id];
        graph.name = body.attribute;
        for (const Wire& input : body.inputs)
            graph.inputs.push_back(declared(nextName(), input.info));
        for (const Wire& output : body.outputs)
            graph.outputs.push_back(declared(nextName(), output.info));
        removeDeadNodes(graph);
        node.attributes.push_back({body.attribute, std::make_shared<const Graph>(std::move(graph))});
    }
    return node;
}

Graph ScriptGraph::finishWithBodies(std::string name) {
    Built built = finish(std::move(name));
    std::erase_if(built.graph.outputs, [](const Value& output) { return output.name.starts_with(keptMark); });
    if (built.graph.outputs.empty())
        refuse("it returns no tensor");
    for (Value& output : built.graph.outputs)
        output.type = declared(std::move(output.type));
    std::vector<GraphNode> nodes = std::exchange(built.graph.nodes, {});
    std::vector<Graph> graphs(m_outerBodies.size());
    graphs[0] = std::move(built.graph);
    const Deferred* latest = nullptr;
    for (std::size_t index = 0; index < nodes.size(); ++index) {
        Graph& graph = graphs[built.lines[index]];
        GraphNode& node = nodes[index];
        if (const Attribute* deferred = node.find(nodeMark)) {
            latest = &m_deferred[std::get<std::int64_t>(deferred->content)];
            graph.nodes.push_back(completed(*latest, node, graphs));
        } else if (const Attribute* result = node.find(resultMark); result != nullptr && latest != nullptr) {
            const std::int64_t position = std::get<std::int64_t>(result->content);
            graph.nodes.back().outputs[position] = node.outputs[0];
            graph.values.push_back(declared(node.outputs[0], latest->results[position]));
        } else if (node.find(inputMark) == nullptr) {
            graph.nodes.push_back(std::move(node));
        }
    }
    if (!m_deferred.empty())
        removeDeadNodes(graphs[0]);
    return std::move(graphs[0]);
}

}  // namespace ember::torchscript
