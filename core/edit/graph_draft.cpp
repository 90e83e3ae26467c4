#include "core/edit/graph_draft.h"

#include "core/base/text.h"
#include "core/base/transformed.h"
#include "core/edit/flat_tree.h"
#include "core/graph/operators.h"
#include "core/graph/passes/dead_nodes.h"
#include "core/graph/topology.h"
#include "core/graph/weights/bind_weights.h"
#include "core/graph/weights/graph_tensors.h"
#include "core/model/missing_graph.h"

#include <fmt/format.h>

#include <algorithm>

namespace ember {
namespace {

Graph boundGraphOf(const Model& model, Diagnostics* notes = nullptr) {
    refuseIfNotLowered(model);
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

void openAxes(ValueType& type) {
    if (type.shape)
        std::ranges::fill(*type.shape, Dimension());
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
            for (Value& value : *values)
                openAxes(value.type);
        }
        std::ranges::for_each(inner.nodes, forgetInnerShapes);
        *body = std::make_shared<const Graph>(std::move(inner));
    }
}

bool isComplete(const ValueType& type) {
    const auto isKnown = [](const Dimension& axis) { return axis.size || !axis.symbol.empty(); };
    return type.element != ElementType::Unknown && type.shape && std::ranges::all_of(*type.shape, isKnown);
}

/// A node that led nowhere before the edit is not ours to drop, nor is what it needs.
void dropNewlyDead(Graph& graph, const Graph& before) {
    const std::vector<bool> wasNeeded = neededNodes(before);
    std::set<std::string_view> idle;
    for (std::size_t node = 0; node < wasNeeded.size(); ++node) {
        if (!wasNeeded[node])
            idle.insert(before.nodes[node].outputs.begin(), before.nodes[node].outputs.end());
    }
    std::vector<std::size_t> alsoKept;
    for (std::size_t node = 0; node < graph.nodes.size(); ++node) {
        if (graph.nodes[node].outputs.empty() || idle.contains(graph.nodes[node].outputs.front()))
            alsoKept.push_back(node);
    }
    removeDeadNodes(graph, std::move(alsoKept));
}

/// Inference excuses the faults of a branch that may never run. This infers a body by itself, on what it is given.
GraphTypes typesOfBodyAlone(const Graph& main, const GraphTypes& types, const std::vector<BodyPlace>& places,
                            std::size_t place, Progress& progress) {
    Graph alone = *places[place].graph;
    const std::vector<const GraphTypes*> around = typesAround(main, types, *places[place].graph);
    for (Value& input : alone.inputs)
        input.type = around.empty() ? input.type : around.front()->typeOf(input.name);
    const std::set<std::string> read = valuesRead(alone);
    const std::vector<GraphTensor> tensors = tensorsIn(main);
    std::set<std::string> given;
    for (const std::string_view name : valuesDeclaredIn(alone))
        given.emplace(name);
    for (std::size_t depth = 1; places[place].outer; ++depth) {
        const Graph* outer = places[place = *places[place].outer].graph;
        for (const GraphTensor& each : tensors) {
            if (each.graph == outer && read.contains(each.name) && given.insert(each.name).second)
                alone.initializers.push_back({each.name, each.tensor});
        }
        for (const std::string_view view : valuesDeclaredIn(*outer)) {
            if (const std::string name(view); read.contains(name) && given.insert(name).second)
                alone.inputs.push_back({name, depth < around.size() ? around[depth]->typeOf(name) : ValueType()});
        }
    }
    alone.opsets = places[place].graph->opsets;
    alone.functions = main.functions;
    return undeclaredTypes(std::move(alone), progress);
}

bool hasNode(const Graph& graph, const std::string& label) {
    return std::ranges::any_of(graph.nodes, [&](const GraphNode& node) {
        return node.name == label || std::ranges::count(node.outputs, label) > 0;
    });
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

void GraphDraft::enterBodyFor(const Arguments& given, std::string_view key) {
    const std::string& name = given.text(key);
    const std::string inside = given.has("inside") ? given.text("inside") : "";
    m_places = placesIn(m_before);
    std::vector<std::size_t> found;
    for (std::size_t place = 0; place < m_places.size() && !name.empty(); ++place) {
        const Graph& body = *m_places[place].graph;
        if (!inside.empty() ? m_places[place].label == inside
            : key == "node" ? hasNode(body, name)
                            : valuesDeclaredIn(body).contains(name))
            found.push_back(place);
    }
    if (found.empty() && !inside.empty())
        refuse(
            fmt::format("the model has no subgraph or function '{}'", inside),
            m_places.size() == 1
                ? "It has only its main graph."
                : "It has " +
                      listSome(std::span<const std::string>(transformed(m_places, &BodyPlace::label)).subspan(1), 8) +
                      ".");
    if (found.empty() || found.front() == 0)
        return;
    if (found.size() > 1)
        refuse(fmt::format("{} subgraphs or functions have a {} '{}'", found.size(), key, name),
               "Give one of these as 'inside': " +
                   listSome(transformed(found, [&](std::size_t place) { return m_places[place].label; }), 8) + ".");
    std::set<const Graph*> inSight;
    for (std::optional<std::size_t> place = found.front(); place; place = m_places[*place].outer) {
        inSight.insert(m_places[*place].graph);
        if (*place != 0)
            m_chain.push_back(*place);
    }
    m_weightsInSight.clear();
    for (const GraphTensor& weight : weightsOf(m_before)) {
        if (inSight.contains(weight.graph))
            m_weightsInSight.insert(weight.name);
    }
    graph = *m_places[found.front()].graph;
    if (const BodyPlace& outermost = m_places[m_chain.back()]; !outermost.outer)
        m_draft.note(fmt::format("This changes every call of the function '{}'.", outermost.label));
}

std::int64_t GraphDraft::opset() const {
    const std::int64_t ofMain = m_before.opsetOf("").value_or(newestOpset);
    return isInBody() ? m_places[m_chain.back()].graph->opsetOf("").value_or(ofMain) : ofMain;
}

bool GraphDraft::isTaken(const std::string& name) const {
    const bool isInFunction = isInBody() && !m_places[m_chain.back()].outer;
    return m_weights.contains(name) ||
           valueNames(isInFunction ? *m_places[m_chain.back()].graph : m_before).contains(name);
}

std::string GraphDraft::placeName() const {
    return isInBody() ? "'" + m_places[m_chain.front()].label + "'" : "the main graph";
}

void GraphDraft::putBodyBack(bool forgetsTypes) {
    const Graph body = std::move(graph);
    graph = withEachGraphChanged(m_before, [&](Graph& each, const Graph& before, const std::string& /*label*/) {
        const auto isIt = [&](std::size_t place) { return m_places[place].graph == &before; };
        if (isIt(m_chain.front()))
            each = body;
        if (!forgetsTypes || std::ranges::none_of(m_chain, isIt))
            return;
        each.values.clear();
        for (Value& input : each.inputs)
            openAxes(input.type);
        for (Value& output : each.outputs)
            output.type = {};
    });
}

void GraphDraft::leaveBody() {
    const std::size_t edited = m_chain.front();
    Progress& progress = m_draft.progress;
    dropNewlyDead(graph, *m_places[edited].graph);
    putBodyBack(true);
    // Only bodies that come later can have gone, so those of the chain have kept their places.
    const std::vector<BodyPlace> places = placesIn(graph);
    const GraphTypes types = undeclaredTypes(graph, progress);
    const GraphTypes before =
        typesOfBodyAlone(m_before, undeclaredTypes(m_before, progress), m_places, edited, progress);
    const GraphTypes after = typesOfBodyAlone(graph, types, places, edited, progress);
    if (const Diagnostic* fault = firstNewFault(before, after))
        refuse(fmt::format("the graph would break at '{}' inside {}", fault->path, placeName()), fault->message);

    const bool isInFunction = !m_places[m_chain.back()].outer;
    for (const GraphNode& node : graph.nodes) {
        const auto isChanged = [&](const GraphPtr& body) {
            return isInFunction || body.get() == places[m_chain.back()].graph;
        };
        if (std::ranges::any_of(node.subgraphs(), isChanged) || (isInFunction && functionCalledBy(node, graph)))
            touch(node);
    }
    graph = withEachGraphChanged(graph, [&](Graph& each, const Graph& untyped, const std::string& /*label*/) {
        // Any other body may call the function.
        if (isInFunction && &untyped == &graph)
            std::ranges::for_each(each.nodes, forgetInnerShapes);
        else if (isInFunction)
            each.values.clear();
        const auto place = std::ranges::find(m_chain, &untyped, [&](std::size_t index) { return places[index].graph; });
        if (place == m_chain.end())
            return;
        const Graph& old = *m_places[*place].graph;
        const std::vector<const GraphTypes*> around = typesAround(graph, types, untyped);
        for (std::size_t index = 0; index < each.outputs.size(); ++index) {
            Value& output = each.outputs[index];
            output.type = around.empty() ? ValueType() : around.front()->typeOf(output.name);
            if (output.type.element == ElementType::Unknown && output.type.inner.empty())
                output.type = old.outputs[index].type;
            openAxes(output.type);
        }
        dropNewlyDead(each, old);
        const std::set<std::string> wasRead = valuesRead(old);
        const std::set<std::string> isRead = valuesRead(each);
        std::erase_if(each.initializers, [&](const Initializer& weight) {
            return wasRead.contains(weight.name) && !isRead.contains(weight.name);
        });
    });
    m_chain.clear();
    m_weightsInSight = m_weights;
}

std::size_t GraphDraft::findNode(const std::string& label) const {
    const auto namesakes = label.empty() ? 0 : std::ranges::count(graph.nodes, label, &GraphNode::name);
    const auto found = std::ranges::find_if(graph.nodes, [&](const GraphNode& node) {
        return namesakes == 1 ? node.name == label : !label.empty() && std::ranges::count(node.outputs, label) > 0;
    });
    if (found != graph.nodes.end())
        return found - graph.nodes.begin();
    if (namesakes > 1)
        refuse(fmt::format("{} nodes are called '{}'", namesakes, label), "Give the name of the node's output.");
    refuse(fmt::format("{} has no node '{}'", placeName(), label), "Give a node's name, or that of its output.");
}

void GraphDraft::requireValue(const std::string& name) const {
    const auto gives = [&](const GraphNode& node) { return std::ranges::count(node.outputs, name) > 0; };
    if (name.empty() ||
        (std::ranges::count(graph.initializers, name, &Initializer::name) == 0 &&
         std::ranges::count(graph.inputs, name, &Value::name) == 0 && std::ranges::none_of(graph.nodes, gives)))
        refuse(fmt::format("{} has no value '{}'", placeName(), name),
               !name.empty() && !isInBody() && isTaken(name)
                   ? "It lies inside a subgraph, which hands on only its outputs."
                   : "Give the name of an input or a node's output.");
}

bool GraphDraft::isOutput(std::string_view name) const {
    return std::ranges::count(graph.outputs, name, &Value::name) > 0;
}

bool GraphDraft::isWeight(std::string_view name) const {
    return m_weightsInSight.contains(name) || std::ranges::count(graph.initializers, name, &Initializer::name) > 0;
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
    if (!tensor || !m_weightsInSight.contains(node.outputs.front()))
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
    if (isInBody())
        putBodyBack(false);
    m_draft.model.graph = std::make_shared<const Graph>(std::move(graph));
}

void GraphDraft::commit() {
    if (isInBody())
        leaveBody();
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
    dropNewlyDead(graph, m_before);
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
