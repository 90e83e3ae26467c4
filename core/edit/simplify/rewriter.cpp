#include "core/edit/simplify/rewriter.h"

#include "core/base/text.h"
#include "core/base/transformed.h"
#include "core/edit/computed.h"
#include "core/graph/assumptions.h"
#include "core/graph/attributes.h"
#include "core/graph/inference.h"
#include "core/graph/operators.h"
#include "core/graph/passes/constant_folding.h"
#include "core/graph/passes/dead_nodes.h"
#include "core/graph/passes/known_values.h"
#include "core/graph/topology.h"

#include <algorithm>
#include <utility>

namespace ember::simplify {
namespace {

/// The bytes by which folding one node may grow the file.
constexpr double mostGrowth = 1024;
/// A node with larger inputs is folded only where the result is a view.
constexpr double mostBytesComputed = 256 << 20;
constexpr std::uint64_t mostBytesInMemory = 1 << 20;

bool isPlain(const Tensor& tensor) {
    return tensor.hasValues() && !tensor.encoding();
}

/// Folding these would undo a quantisation, or hide it from the runtimes that look for their pairs.
bool mustStay(const GraphNode& node) {
    return folding::isRandom(node) || node.op == "Dropout" || node.op.ends_with("uantizeLinear");
}

Renames aliasesNeededBy(const GraphNode& node, const Renames& aliases) {
    Renames needed;
    for (const std::string_view name : valuesNeededBy(node)) {
        if (const auto alias = aliases.find(std::string(name)); alias != aliases.end())
            needed.insert(*alias);
    }
    return needed;
}

}  // namespace

bool haveOneShape(const ValueInfo& a, const ValueInfo& b) {
    return a.shape && b.shape && std::ranges::equal(*a.shape, *b.shape, &SymbolicDim::equals);
}

std::string freeName(std::string name, std::set<std::string>& taken) {
    const std::string stem = name + '_';
    for (std::size_t number = 1; !taken.insert(name).second; number = std::max(number + 1, taken.size()))
        name = stem + std::to_string(number);
    return name;
}

Rewriter::Rewriter(Shared& shared, Graph graph, std::int64_t opset, const Rewriter* outer, bool isMain)
    : m_shared(shared), m_graph(std::move(graph)), m_opset(opset), m_outer(outer), m_isMain(isMain) {}

Graph Rewriter::run() {
    for (const Value& output : m_graph.outputs)
        m_outputs.insert(output.name);
    for (const Value& input : m_graph.inputs)
        define(input.name, m_isMain ? infoOf(input.type) : ValueInfo());
    for (const auto& [name, tensor, id] : m_graph.initializers) {
        // A caller may replace one that is also an input.
        if (!m_values.contains(name) || (m_isMain && m_shared.inputsAreWeights))
            m_values[name] = {infoOf(tensor), tensor, id, true};
    }
    dropDeadNodes();
    const std::vector<std::size_t> order = Topology(m_graph).order;
    std::vector<GraphNode> nodes = std::exchange(m_graph.nodes, {});
    for (const std::size_t position : order)
        visit(std::move(nodes[position]));
    dropDeadNodes();
    joinLayers();
    nameOutputs();
    placeConstants();
    return std::move(m_graph);
}

const Rewriter::Known& Rewriter::known(const std::string& name) const {
    static const Known nothing;
    const auto found = m_values.find(name);
    // `countReaders` also lists the values that come from outside.
    if (found != m_values.end() && found->second.isOwn)
        return found->second;
    return m_outer != nullptr ? m_outer->known(name) : nothing;
}

std::optional<std::vector<double>> Rewriter::numbersOf(const std::string& name) const {
    const std::optional<Tensor>& tensor = known(name).constant;
    if (!tensor || !isPlain(*tensor) || tensor->elementCount() > ValueInfo::mostElements)
        return std::nullopt;
    return folding::valuesOf(*tensor);
}

const GraphNode* Rewriter::producerOf(const std::string& name) const {
    const auto found = m_values.find(name);
    return found != m_values.end() && found->second.producer ? &m_graph.nodes[*found->second.producer] : nullptr;
}

void Rewriter::define(const std::string& name, ValueInfo info) {
    if (const auto rank = m_shared.ranks.find(name);
        rank != m_shared.ranks.end() && !info.shape && rank->second.element != ElementType::Unknown)
        info = rank->second;
    if (info.shape) {
        for (SymbolicDim& axis : *info.shape)
            axis = axis.isUnknown() ? SymbolicDim::nameless(++m_shared.serial) : axis;
    }
    Known& value = m_values[name];
    value.info = std::move(info);
    value.isOwn = true;
}

void Rewriter::defineConstant(const std::string& name, const Tensor& tensor, TensorId id) {
    define(name, infoOf(tensor));
    m_values[name].constant = tensor;
    m_values[name].id = id;
    m_constants.push_back(name);
}

std::string Rewriter::addConstant(std::string name, const Tensor& tensor) {
    name = freeName(std::move(name), m_shared.valueNames);
    defineConstant(name, tensor);
    m_values[name].readers = 1;
    return name;
}

void Rewriter::countReaders() {
    for (auto& [name, value] : m_values) {
        value.readers = 0;
        value.producer.reset();
    }
    for (const std::string& output : m_outputs)
        ++m_values[output].readers;
    for (std::size_t position = 0; position < m_graph.nodes.size(); ++position) {
        const GraphNode& node = m_graph.nodes[position];
        for (const std::string_view name : valuesNeededBy(node))
            ++m_values[std::string(name)].readers;
        for (const std::string& output : node.outputs) {
            if (const auto value = m_values.find(output); value != m_values.end() && value->second.isOwn)
                value->second.producer = position;
        }
    }
}

void Rewriter::dropDeadNodes() {
    const auto dead = static_cast<std::size_t>(std::ranges::count(removeDeadNodes(m_graph), false));
    m_shared.removed += dead;
    m_shared.changes += dead;
    countReaders();
}

std::vector<ValueInfo> Rewriter::infer(const GraphNode& node) const {
    const auto isReference = [](const Attribute& attribute) { return !attribute.reference.empty(); };
    if (findOperator(node, m_opset) == nullptr || !node.subgraphs().empty() ||
        std::ranges::any_of(node.attributes, isReference))
        return {};
    const std::vector<const ValueInfo*> inputs =
        transformed(node.inputs, [&](const std::string& name) { return name.empty() ? nullptr : &known(name).info; });
    auto infos = attempt([&] { return inferNode(node, m_opset, inputs); }).value_or(std::vector<ValueInfo>());
    if (!infos.empty())
        forgetAssumedSigns(node.op, inputs, infos.front());
    return infos;
}

void Rewriter::visit(GraphNode node) {
    m_shared.progress.checkCancelled();
    if (const Renames aliases = aliasesNeededBy(node, m_aliases); !aliases.empty()) {
        Graph alone;
        alone.nodes.push_back(std::move(node));
        node = std::move(withReadsRedirected(std::move(alone), aliases).nodes.front());
    }
    if (inlineBranch(node))
        return;
    node.changeSubgraphs([&](const Graph& body, const std::string& /*label*/) {
        return Rewriter(m_shared, body, m_opset, this, false).run();
    });
    std::vector<ValueInfo> infos = infer(node);
    if (infos.empty() || !isDefaultDomain(node.domain) || node.outputs.front().empty())
        return keep(std::move(node), std::move(infos));

    const std::string result = node.outputs.front();
    if (node.op == "Constant") {
        const std::optional<Tensor> tensor = attempt([&] { return constantOf(node); }).value_or(std::nullopt);
        if (!tensor || !tensor->hasValues())
            return keep(std::move(node), std::move(infos));
        defineConstant(result, *tensor, node.tensorId);
        m_kept.emplace(result, std::move(node));
        return;
    }
    if (joinTransposes(node) || joinAroundTranspose(node, infos.front()) || joinReshapes(node, infos.front()))
        ++m_shared.changes;
    if (const std::optional<std::string> source = passedOn(node, infos.front())) {
        if (m_outputs.contains(result)) {
            infos.resize(1);
            node = {.name = node.name, .op = "Identity", .inputs = {*source}, .outputs = {result}};
            return keep(std::move(node), std::move(infos));
        }
        m_aliases[result] = *source;
        m_values[*source].readers += std::max<std::size_t>(m_values[result].readers, 1) - 1;
        ++m_shared.removed;
        ++m_shared.changes;
        return;
    }
    // A node that our runtime cannot compute stays.
    const auto constants = attempt([&] { return fold(node, infos); }).value_or(std::vector<Tensor>());
    m_shared.progress.checkCancelled();
    if (constants.size() != node.outputs.size())
        return keep(std::move(node), std::move(infos));
    for (std::size_t index = 0; index < constants.size(); ++index) {
        if (!node.outputs[index].empty())
            defineConstant(node.outputs[index], constants[index]);
    }
    ++m_shared.folded;
    ++m_shared.changes;
}

void Rewriter::keep(GraphNode node, std::vector<ValueInfo> infos) {
    infos.resize(node.outputs.size());
    for (std::size_t index = 0; index < infos.size(); ++index) {
        if (const std::string& name = node.outputs[index]; !name.empty()) {
            define(name, std::move(infos[index]));
            m_values[name].producer = m_graph.nodes.size();
        }
    }
    m_graph.nodes.push_back(std::move(node));
}

bool Rewriter::inlineBranch(const GraphNode& node) {
    const bool isIf = node.op == "If" && isDefaultDomain(node.domain) && node.inputs.size() == 1;
    const auto condition = isIf ? numbersOf(node.inputs.front()) : std::nullopt;
    const Attribute* taken = condition && condition->size() == 1
                                 ? node.find(condition->front() != 0 ? "then_branch" : "else_branch")
                                 : nullptr;
    const GraphPtr* body = taken != nullptr ? std::get_if<GraphPtr>(&taken->content) : nullptr;
    if (body == nullptr || (*body)->outputs.size() != node.outputs.size())
        return false;
    // Its values move to where other subgraphs see them. The name of a weight is its own already.
    Renames renames;
    for (const Initializer& initializer : (*body)->initializers) {
        if (initializer.tensorId == TensorId::None)
            renames[initializer.name] = freeName(initializer.name, m_shared.valueNames);
    }
    for (const GraphNode& inner : (*body)->nodes) {
        for (const std::string& output : inner.outputs) {
            if (!output.empty() && inner.tensorId == TensorId::None)
                renames[output] = freeName(output, m_shared.valueNames);
        }
    }
    Graph branch = withValuesRenamed(**body, renames);
    for (std::size_t index = 0; index < node.outputs.size(); ++index) {
        if (!node.outputs[index].empty())
            branch.nodes.push_back(
                {.op = "Identity", .inputs = {branch.outputs[index].name}, .outputs = {node.outputs[index]}});
    }
    for (const GraphNode& inner : branch.nodes) {
        for (const std::string_view name : valuesNeededBy(inner))
            ++m_values[std::string(name)].readers;
    }
    for (const auto& [name, tensor, id] : branch.initializers)
        defineConstant(name, tensor, id);
    const std::vector<std::size_t> order = Topology(branch).order;
    for (const std::size_t position : order) {
        GraphNode& inner = branch.nodes[position];
        if (!inner.name.empty())
            inner.name = freeName(inner.name, m_shared.nodeNames);
        visit(std::move(inner));
    }
    ++m_shared.folded;
    ++m_shared.changes;
    return true;
}

std::vector<Tensor> Rewriter::fold(const GraphNode& node, const std::vector<ValueInfo>& infos) const {
    if (mustStay(node))
        return {};
    double size = 0;
    for (const ValueInfo& info : infos) {
        const std::optional<Shape> shape = fixedShapeOf(info);
        const std::optional<DType> dtype = dtypeOf(info.element);
        if (!shape || !dtype || info.form != ValueType::Form::Tensor)
            return {};
        size += static_cast<double>(elementCount(*shape)) * static_cast<double>(sizeOf(*dtype));
    }
    if (const auto integers = infos.size() == 1 && size <= mostGrowth ? folding::knownIntegers(infos[0]) : std::nullopt)
        return {*integers};

    std::vector<std::optional<Tensor>> inputs;
    double read = 0;
    double freed = 0;
    for (const std::string& name : node.inputs) {
        const std::optional<Tensor>& tensor = inputs.emplace_back(name.empty() ? std::nullopt : known(name).constant);
        if (name.empty())
            continue;
        if (!tensor || !isPlain(*tensor))
            return {};
        read += static_cast<double>(tensor->byteSize());
        // Each reader of a weight may replace its share of it, so a tied one is not stored twice.
        if (const auto own = m_values.find(name); own != m_values.end() && own->second.isOwn)
            freed += static_cast<double>(tensor->byteSize()) /
                     static_cast<double>(std::max<std::size_t>(own->second.readers, 1) *
                                         static_cast<std::size_t>(std::ranges::count(node.inputs, name)));
    }
    if (size > freed + mostGrowth)
        return {};
    if (const std::optional<Tensor> view = infos.size() == 1 ? folding::viewOf(node, inputs, infos[0]) : std::nullopt)
        return {*view};
    if (read > mostBytesComputed || m_shared.context.evaluate == nullptr)
        return {};
    const std::vector<Tensor> results = m_shared.context.evaluate(node, m_opset, inputs, m_shared.progress);
    return size > mostBytesInMemory ? stored(results, m_shared.progress) : results;
}

/// An Identity that only names an output goes, where the node before it can give that name.
void Rewriter::nameOutputs() {
    Renames renames;
    std::vector<GraphNode> nodes;
    for (GraphNode& node : m_graph.nodes) {
        const bool onlyNames = node.op == "Identity" && isDefaultDomain(node.domain) && node.inputs.size() == 1 &&
                               node.outputs.size() == 1 && m_outputs.contains(node.outputs[0]) &&
                               !m_outputs.contains(node.inputs[0]) && m_values[node.inputs[0]].producer;
        if (!onlyNames || !renames.emplace(node.inputs[0], node.outputs[0]).second)
            nodes.push_back(std::move(node));
    }
    m_graph.nodes = std::move(nodes);
    m_shared.removed += renames.size();
    m_shared.changes += renames.size();
    std::erase_if(m_graph.values, [&](const Value& value) { return renames.contains(value.name); });
    m_graph = withValuesRenamed(std::move(m_graph), renames);
}

void Rewriter::placeConstants() {
    const std::set<std::string> read = valuesRead(m_graph);
    std::unordered_set<std::string> unread;
    std::erase_if(m_graph.initializers, [&](const Initializer& weight) {
        return !read.contains(weight.name) && known(weight.name).constant && unread.insert(weight.name).second;
    });
    std::erase_if(m_graph.inputs, [&](const Value& input) { return unread.contains(input.name); });
    m_shared.changes += unread.size();
    for (Initializer& weight : m_graph.initializers)
        weight.tensor = known(weight.name).constant.value_or(weight.tensor);

    std::vector<GraphNode> nodes;
    for (const std::string& name : m_constants) {
        if (!read.contains(name))
            continue;
        const Known& value = known(name);
        if (m_isMain && !m_outputs.contains(name)) {
            m_graph.initializers.push_back({name, *value.constant, value.id});
            if (m_shared.inputsAreWeights)
                m_graph.inputs.push_back({name, typeOf(*value.constant)});
            m_shared.folded += m_kept.count(name);
            m_shared.changes += m_kept.count(name);
        } else if (const auto node = m_kept.find(name); node != m_kept.end()) {
            nodes.push_back(std::move(node->second));
        } else {
            nodes.push_back({.op = "Constant",
                             .outputs = {name},
                             .attributes = {{"value", *value.constant}},
                             .tensorId = value.id});
        }
    }
    std::ranges::move(m_graph.nodes, std::back_inserter(nodes));
    m_graph.nodes = std::move(nodes);
    std::vector<Value> values = std::move(m_graph.values);
    const std::unordered_set<std::string_view> declared = valuesDeclaredIn(m_graph);
    std::erase_if(values, [&](const Value& value) { return !declared.contains(value.name); });
    m_graph.values = std::move(values);
}

}  // namespace ember::simplify
