#include "core/edit/graph_draft.h"

#include "core/base/text.h"
#include "core/edit/flat_tree.h"
#include "core/graph/passes/dead_nodes.h"
#include "core/graph/topology.h"
#include "core/graph/weights/bind_weights.h"
#include "core/graph/weights/graph_tensors.h"

#include <fmt/format.h>

#include <algorithm>

namespace ember {
namespace {

Graph boundGraphOf(const Model& model, Diagnostics* notes = nullptr) {
    if (!model.graph)
        refuse("the model has no graph", "Graph edits are for files such as ONNX.");
    Diagnostics ignored;
    return bindWeights(model, notes != nullptr ? *notes : ignored, InnerCasts::AsNodes);
}

std::set<std::string, std::less<>> weightNames(const Graph& graph) {
    std::set<std::string, std::less<>> names;
    for (const GraphTensor& weight : weightsOf(graph))
        names.insert(weight.name);
    return names;
}

/// A subgraph may leave the shapes of its inputs and outputs open.
void forgetInnerShapes(GraphNode& node) {
    for (Attribute& attribute : node.attributes) {
        auto* body = std::get_if<GraphPtr>(&attribute.content);
        if (body == nullptr)
            continue;
        Graph inner = **body;
        inner.values.clear();
        for (auto* values : {&inner.inputs, &inner.outputs}) {
            for (Value& value : *values) {
                if (value.type.shape)
                    std::ranges::fill(*value.type.shape, Dimension());
            }
        }
        std::ranges::for_each(inner.nodes, forgetInnerShapes);
        *body = std::make_shared<const Graph>(std::move(inner));
    }
}

bool isComplete(const ValueType& type) {
    const auto isKnown = [](const Dimension& axis) { return axis.size || !axis.symbol.empty(); };
    return type.element != ElementType::Unknown && type.shape && std::ranges::all_of(*type.shape, isKnown);
}

}  // namespace

GraphTypes undeclaredTypes(Graph graph, Progress& progress) {
    graph.values.clear();
    for (Value& output : graph.outputs)
        output.type = {};
    std::ranges::for_each(graph.nodes, forgetInnerShapes);
    return inferTypes(graph, {}, progress);
}

const Diagnostic* firstNewFault(const GraphTypes& before, const GraphTypes& after) {
    for (const Diagnostic& finding : after.findings) {
        const auto isSame = [&](const Diagnostic& old) {
            return old.check == finding.check && old.path == finding.path;
        };
        if (finding.severity == Severity::Error && std::ranges::none_of(before.findings, isSame))
            return &finding;
    }
    return nullptr;
}

GraphDraft::GraphDraft(Draft& draft)
    : graph(boundGraphOf(draft.model, &draft.notes)), m_draft(draft), m_before(graph), m_weights(weightNames(graph)) {}

GraphDraft::GraphDraft(Draft& draft, const Model& before)
    : graph(boundGraphOf(draft.model, &draft.notes)), m_draft(draft), m_before(boundGraphOf(before)),
      m_weights(weightNames(m_before)) {}

std::size_t GraphDraft::findNode(const std::string& label) const {
    const auto namesakes = label.empty() ? 0 : std::ranges::count(graph.nodes, label, &GraphNode::name);
    const auto found = std::ranges::find_if(graph.nodes, [&](const GraphNode& node) {
        return namesakes == 1 ? node.name == label : !label.empty() && std::ranges::count(node.outputs, label) > 0;
    });
    if (found != graph.nodes.end())
        return found - graph.nodes.begin();
    if (namesakes > 1)
        refuse(fmt::format("{} nodes are called '{}'", namesakes, label), "Give the name of the node's output.");
    refuse(fmt::format("the main graph has no node '{}'", label), "Give a node's name, or that of its output.");
}

void GraphDraft::requireValue(const std::string& name) const {
    const auto gives = [&](const GraphNode& node) { return std::ranges::count(node.outputs, name) > 0; };
    if (name.empty() ||
        (std::ranges::count(graph.initializers, name, &Initializer::name) == 0 &&
         std::ranges::count(graph.inputs, name, &Value::name) == 0 && std::ranges::none_of(graph.nodes, gives)))
        refuse(fmt::format("the main graph has no value '{}'", name), "Give the name of an input or a node's output.");
}

bool GraphDraft::isOutput(std::string_view name) const {
    return std::ranges::count(graph.outputs, name, &Value::name) > 0;
}

bool GraphDraft::isWeight(std::string_view name) const {
    return m_weights.contains(name) || std::ranges::count(graph.initializers, name, &Initializer::name) > 0;
}

Value GraphDraft::declarationOf(const std::string& name) {
    requireValue(name);
    for (const auto* values : {&m_before.inputs, &m_before.outputs}) {
        if (const auto found = std::ranges::find(*values, name, &Value::name); found != values->end())
            return *found;
    }
    if (!m_types)
        m_types = inferTypes(m_before, {}, m_draft.progress);
    const ValueType& type = m_types->typeOf(name);
    if (type.element == ElementType::Unknown && type.inner.empty())
        refuse(fmt::format("the type of '{}' cannot be worked out, and an input or an output needs one", name),
               "Choose a value that does not come from an unknown operator.");
    if (type.form == ValueType::Form::Tensor && !type.shape)
        m_draft.warn(
            fmt::format("The rank of '{}' is unknown. Runtimes accept that, and onnx's checker does not.", name));
    return {name, type};
}

void GraphDraft::touch(const GraphNode& node) {
    m_touched.insert(node.outputs.begin(), node.outputs.end());
}

std::string GraphDraft::addSetting(std::string name, const Tensor& tensor) {
    std::ranges::replace(name, '.', '_');
    const std::set<std::string> taken = valueNames(graph);
    const NodePtr tree = m_draft.model.tree;
    while (taken.contains(name) || tree->find(name) != nullptr)
        name += '_';
    const NodePtr setting = makeNode({.kind = NodeKind::Param, .tensor = tensor, .role = TensorRole::Setting});
    graph.initializers.push_back({name, tensor, setting->tensorId});
    Children children = tree->children;
    children.push_back({name, setting});
    replaceTree(m_draft, groupLike(tree.get(), std::move(children)));
    return name;
}

void GraphDraft::touchAttribute(const GraphNode& node) {
    touch(node);
    const std::optional<Tensor> tensor = tensorOfConstant(node);
    if (!tensor || !m_weights.contains(node.outputs.front()))
        return;
    const NodePtr tree = m_draft.model.tree;
    Leaves leaves = flattenAround(tree, node.outputs);
    for (Leaf& leaf : leaves) {
        if (leaf.node->tensor && leaf.path == node.outputs.front())
            leaf.node = makeNode(
                {.kind = NodeKind::Param, .tensor = tensor, .tensorId = leaf.node->tensorId, .role = leaf.node->role});
    }
    restructure(m_draft, leaves);
}

void GraphDraft::commitNames() {
    m_draft.model.graph = std::make_shared<const Graph>(std::move(graph));
}

void GraphDraft::commit() {
    if (graph.outputs.empty())
        refuse("the graph would have no output", "Make another value an output first.");
    dropUnusedNodes();
    dropUnusedWeights();
    const GraphTypes before = undeclaredTypes(m_before, m_draft.progress);
    const GraphTypes after = undeclaredTypes(graph, m_draft.progress);
    if (const Diagnostic* fault = firstNewFault(before, after))
        refuse(fmt::format("the graph would break at '{}'", fault->path), fault->message);
    redeclare(before, after);
    commitNames();
}

void GraphDraft::dropUnusedNodes() {
    // A node that led nowhere before the edit is not ours to drop, nor is what it needs.
    const std::vector<bool> wasNeeded = neededNodes(m_before);
    std::set<std::string_view> idle;
    for (std::size_t node = 0; node < wasNeeded.size(); ++node) {
        if (!wasNeeded[node])
            idle.insert(m_before.nodes[node].outputs.begin(), m_before.nodes[node].outputs.end());
    }
    std::vector<std::size_t> alsoKept;
    for (std::size_t node = 0; node < graph.nodes.size(); ++node) {
        if (graph.nodes[node].outputs.empty() || idle.contains(graph.nodes[node].outputs.front()))
            alsoKept.push_back(node);
    }
    removeDeadNodes(graph, std::move(alsoKept));
    if (graph.nodes.size() != m_before.nodes.size())
        m_draft.note(fmt::format("The graph keeps {} of {}.", formatExactCount(graph.nodes.size()),
                                 counted(m_before.nodes.size(), "node")));
}

void GraphDraft::dropUnusedWeights() {
    const std::set<std::string> wasRead = valuesRead(m_before);
    const std::set<std::string> isRead = valuesRead(graph);
    const auto isLeftOver = [&](const std::string& name) { return wasRead.contains(name) && !isRead.contains(name); };
    std::erase_if(graph.initializers, [&](const Initializer& weight) { return isLeftOver(weight.name); });
    std::erase_if(graph.inputs, [&](const Value& input) {
        if (isLeftOver(input.name) && std::ranges::count(m_before.initializers, input.name, &Initializer::name) == 0)
            m_draft.note(fmt::format("The input '{}' is no longer needed, and goes.", input.name));
        return isLeftOver(input.name);
    });
    const auto kept = weightNames(graph);
    const auto isDropped = [&](const std::string& name) { return m_weights.contains(name) && !kept.contains(name); };
    if (std::ranges::none_of(m_weights, isDropped))
        return;
    const NodePtr tree = m_draft.model.tree;
    Leaves leaves = flatten(tree);
    std::erase_if(leaves, [&](const Leaf& leaf) { return leaf.node->tensor && isDropped(leaf.path); });
    restructure(m_draft, leaves);
}

void GraphDraft::redeclare(const GraphTypes& before, const GraphTypes& after) {
    const Topology topology(graph);
    std::set<std::string_view> stale;
    for (const Value& input : graph.inputs) {
        if (before.typeOf(input.name) != input.type && !isWeight(input.name))
            stale.insert(input.name);
    }
    for (const std::size_t position : topology.order) {
        GraphNode& node = graph.nodes[position];
        const bool readsStale =
            std::ranges::any_of(valuesNeededBy(node), [&](std::string_view name) { return stale.contains(name); });
        if (readsStale)
            forgetInnerShapes(node);
        for (const std::string& output : node.outputs) {
            const ValueType& type = after.typeOf(output);
            if (type != before.typeOf(output) || (!isComplete(type) && (readsStale || m_touched.contains(output))))
                stale.insert(output);
        }
    }
    std::erase_if(graph.values, [&](const Value& value) {
        const bool isInner = topology.producers.contains(value.name) && !isOutput(value.name);
        return stale.contains(value.name) || (!isInner && !isWeight(value.name));
    });
    for (Value& output : graph.outputs) {
        const ValueType& type = after.typeOf(output.name);
        const ValueType old = output.type;
        if (!stale.contains(output.name))
            continue;
        if (!type.inner.empty() || (type.element != ElementType::Unknown && type.shape))
            output.type = type;
        else if (output.type.shape)
            std::ranges::fill(*output.type.shape, Dimension());
        if (output.type != old)
            m_draft.note(fmt::format("The output '{}' is now {}.", output.name, formatType(output.type)));
    }
}

}  // namespace ember
