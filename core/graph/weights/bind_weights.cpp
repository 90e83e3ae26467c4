#include "core/graph/weights/bind_weights.h"

#include "core/base/error.h"
#include "core/base/text.h"
#include "core/formats/common/flat_models.h"
#include "core/graph/weights/graph_tensors.h"
#include "core/formats/onnx/graph_writer.h"
#include "core/formats/onnx/schema.h"
#include "core/formats/onnx/training.h"
#include "core/tensor/views.h"

#include <fmt/core.h>

#include <algorithm>

namespace ember {
namespace {

using Severity = Severity;
using onnx::GraphTensor;

constexpr auto weightsOnly = "Undo that change, or write the weights alone, as safetensors.";

const void* ancestryOf(const Tensor& tensor) {
    return onnx::identityOf(beforeCasts(tensor));
}

/// For each weight the tensor that it has become, or null. Those tensors are taken out of `unclaimed`.
std::vector<const Child*> successors(const std::vector<GraphTensor>& weights,
                                     std::map<std::string_view, const Child*>& unclaimed) {
    std::vector<const Child*> found(weights.size());
    const auto claim = [&](auto candidateFor) {
        for (std::size_t index = 0; index < found.size(); ++index) {
            if (found[index] != nullptr)
                continue;
            if (const Child* candidate = candidateFor(weights[index]);
                candidate != nullptr && unclaimed.erase(candidate->name) > 0)
                found[index] = candidate;
        }
    };
    const auto namesake = [&](const GraphTensor& old) {
        return unclaimed.contains(old.name) ? unclaimed.at(old.name) : nullptr;
    };
    // Identity comes before names, or shifting layers.0 to layers.1 would rewire the network.
    claim([&](const GraphTensor& old) {
        const Child* candidate = namesake(old);
        return candidate != nullptr && ancestryOf(*candidate->node->tensor) == ancestryOf(old.tensor) ? candidate
                                                                                                      : nullptr;
    });
    std::unordered_map<const void*, const Child*> byAncestry;
    for (const auto& [name, entry] : unclaimed)
        byAncestry.emplace(ancestryOf(*entry->node->tensor), entry);
    claim([&](const GraphTensor& old) { return byAncestry[ancestryOf(old.tensor)]; });
    claim(namesake);
    return found;
}

/// The first opset whose Cast knows the type; nothing where none does.
std::optional<std::int64_t> castOpsetOf(std::string_view type) {
    const std::int64_t id = onnx::elementId(type);
    constexpr std::pair<std::int64_t, std::int64_t> upTo[] = {{13, 6},  {16, 13}, {20, 19}, {22, 21},
                                                              {23, 23}, {24, 24}, {26, 25}};
    const auto* found = std::ranges::find_if(upTo, [id](const auto& each) { return id <= each.first; });
    const bool castable = id > 0 && found != std::end(upTo) && type != "string" && !type.starts_with('c');
    return castable ? std::optional(found->second) : std::nullopt;
}

/// Floats stay a list where they can.
void setConstant(Attribute& attribute, const Tensor& tensor) {
    const auto* stored = std::get_if<Tensor>(&attribute.content);
    if (stored != nullptr && onnx::identityOf(*stored) == onnx::identityOf(tensor) && stored->shape() == tensor.shape())
        return;
    if (stored != nullptr || tensor.typeName() != "f32" || tensor.rank() != (attribute.name == "value_float" ? 0 : 1)) {
        attribute.name = "value";
        attribute.content = tensor;
        return;
    }
    std::vector<float> values(tensor.elementCount());
    Scratch scratch;
    tensor.readValues(0, values, scratch);
    tensor.verifyUnchanged();
    attribute.content = tensor.rank() == 0 ? Attribute::Content(values.front()) : std::move(values);
}

/// What all graphs of a model share while they are bound.
struct Binding {
    std::int64_t opset = 0;
    std::set<std::string> taken;
    std::size_t renamed = 0;
    std::vector<std::string> castNames;
};

/// A weight, and the tensor that it has become or null.
using Succession = std::pair<const GraphTensor*, const Child*>;

/// Binds the weights that one graph holds itself.
class Binder {
public:
    Binder(Graph& graph, Binding& binding, bool castsLazily, bool isMain)
        : m_graph(graph), m_binding(binding), m_read(valuesRead(graph)), m_castsLazily(castsLazily), m_isMain(isMain) {}

    void bind(const std::vector<Succession>& weights) {
        Renames renames;
        for (const auto& [old, now] : weights) {
            if (now == nullptr)
                drop(*old);
            else if (now->name != old->name)
                renames[old->name] = now->name;
        }
        m_binding.renamed += renames.size();
        m_graph.initializers.clear();
        m_graph = withValuesRenamed(std::move(m_graph), renames);
        for (const auto& [old, now] : weights) {
            if (now != nullptr)
                replace(*old, {now->name, onnx::inOnnxType(*now->node->tensor)});
        }
        retypeDeclarations();
        m_graph = withReadsRedirected(std::move(m_graph), m_castValues);
        placeNodes();
    }

private:
    void drop(const GraphTensor& old) {
        if (m_read.contains(old.name))
            fail(ErrorCode::InvalidArgument,
                 fmt::format("the graph reads '{}', which the model no longer has", old.name), weightsOnly);
        for (auto* values : {&m_graph.inputs, &m_graph.values})
            std::erase_if(*values, [&](const Value& value) { return value.name == old.name; });
        if (old.constant != nullptr)
            m_constants[positionOf(old)].isDropped = true;
    }

    void replace(const GraphTensor& old, Initializer now) {
        const bool isRead = m_read.contains(old.name);
        bool retyped = now.tensor.typeName() != old.tensor.typeName();
        if (retyped && m_castsLazily && (old.constant != nullptr || !m_isMain)) {
            now.tensor = cast(now.tensor, old.tensor.dtype());
            retyped = false;
        }
        const bool reshaped = now.tensor.shape() != old.tensor.shape();
        if (isRead && reshaped)
            fail(ErrorCode::InvalidArgument,
                 fmt::format("the graph needs '{}' in shape {}, not {}", now.name, formatShape(old.tensor.shape()),
                             formatShape(now.tensor.shape())),
                 weightsOnly);
        if (isRead && retyped && old.constant != nullptr)
            m_constants[positionOf(old)].cast = castBack(now, old.tensor.typeName());
        else if (isRead && retyped)
            m_leadingCasts.push_back(castBack(now, old.tensor.typeName()));
        if (retyped || reshaped)
            m_newTypes[now.name] = typeOf(now.tensor);
        if (old.constant == nullptr) {
            m_graph.initializers.push_back(std::move(now));
            return;
        }
        GraphNode& node = m_graph.nodes[positionOf(old)];
        node.outputs = {now.name};
        setConstant(node.attributes.front(), now.tensor);
    }

    GraphNode castBack(Initializer& stored, std::string_view expected) {
        const auto from = castOpsetOf(stored.tensor.typeName());
        const auto to = castOpsetOf(expected);
        const std::int64_t opset = m_graph.opsetOf("").value_or(m_binding.opset);
        if (!from || !to || opset < std::max(*from, *to))
            fail(ErrorCode::Unsupported,
                 fmt::format("the graph needs '{}' as {}, and its opset {} cannot cast {} to that", stored.name,
                             expected, opset, stored.tensor.typeName()),
                 "Choose another dtype, or write the weights alone, as safetensors.");
        m_binding.castNames.push_back(stored.name);
        // Callers know an output by its name, so there the stored tensor is the one that yields.
        const bool isOutput = std::ranges::count(m_graph.outputs, stored.name, &Value::name) > 0;
        std::string fresh = fmt::format("{}_{}", stored.name, isOutput ? stored.tensor.typeName() : expected);
        while (!m_binding.taken.insert(fresh).second)
            fresh += '_';
        GraphNode cast{.name = fresh + "/Cast", .op = "Cast", .attributes = {{"to", onnx::elementId(expected)}}};
        if (isOutput) {
            for (Value& input : m_graph.inputs)
                input.name = input.name == stored.name ? fresh : input.name;
            std::swap(stored.name, fresh);
        } else {
            m_castValues[stored.name] = fresh;
        }
        cast.inputs = {stored.name};
        cast.outputs = {fresh};
        return cast;
    }

    void retypeDeclarations() {
        for (auto* values : {&m_graph.inputs, &m_graph.values}) {
            for (Value& value : *values) {
                if (const auto type = m_newTypes.find(value.name); type != m_newTypes.end())
                    value.type = type->second;
            }
        }
    }

    void placeNodes() {
        std::vector<GraphNode> nodes = std::move(m_leadingCasts);
        nodes.reserve(nodes.size() + m_graph.nodes.size() + m_constants.size());
        for (std::size_t position = 0; position < m_graph.nodes.size(); ++position) {
            const auto change = m_constants.find(position);
            if (change == m_constants.end() || !change->second.isDropped || m_castsLazily)
                nodes.push_back(std::move(m_graph.nodes[position]));
            if (change != m_constants.end() && change->second.cast)
                nodes.push_back(std::move(*change->second.cast));
        }
        m_graph.nodes = std::move(nodes);
    }

    static std::size_t positionOf(const GraphTensor& weight) { return weight.constant - weight.graph->nodes.data(); }

    struct ConstantChange {
        bool isDropped = false;
        std::optional<GraphNode> cast;
    };

    Graph& m_graph;
    Binding& m_binding;
    std::set<std::string> m_read;  ///< By their old names.
    bool m_castsLazily;
    bool m_isMain;
    Renames m_castValues;
    std::map<std::string, ValueType> m_newTypes;
    std::vector<GraphNode> m_leadingCasts;
    std::map<std::size_t, ConstantChange> m_constants;  ///< By the node's position.
};

/// Fails where a tensor would take the name of a value that is no weight.
std::set<std::string> namesTaken(const Graph& graph, const std::vector<GraphTensor>& weights, const Children& tensors) {
    std::set<std::string> taken = valueNames(graph);
    std::set<std::string> inFunctions;
    for (const Function& function : graph.functions)
        inFunctions.merge(valueNames(*function.body));
    for (const GraphTensor& old : weights)
        taken.erase(old.name);
    for (const Child& entry : tensors) {
        if (!taken.insert(entry.name).second)
            fail(ErrorCode::InvalidArgument, fmt::format("the graph already has a value called '{}'", entry.name),
                 "Give the tensor another name.");
    }
    taken.merge(inFunctions);
    return taken;
}

void report(const Binding& binding, const std::vector<std::string>& added, Diagnostics& losses) {
    if (binding.renamed != 0)
        losses.push_back({Severity::Note,
                          fmt::format("The graph follows the new names of {}.", counted(binding.renamed, "tensor"))});
    if (!binding.castNames.empty())
        losses.push_back(
            {Severity::Note, fmt::format("The graph computes in the types that it had, so it gains {} for {}.",
                                         counted(binding.castNames.size(), "Cast node"), listSome(binding.castNames))});
    if (!added.empty())
        losses.push_back({Severity::Warning, "No node of the graph reads " + listSome(added) + "."});
}

}  // namespace

Graph bindWeights(const Model& model, Diagnostics& losses, InnerCasts innerCasts) {
    if (!model.graph)
        fail(ErrorCode::Unsupported, "an ONNX file needs a graph, and this model has only weights",
             "Give it a forward pass with a sketch (--sketch), or write safetensors.");
    Children tensors = namedTensors(model);
    std::erase_if(tensors, [](const Child& entry) { return onnx::isTrainingState(*entry.node); });
    std::map<std::string_view, const Child*> unclaimed;
    for (const Child& entry : tensors)
        unclaimed[entry.name] = &entry;
    const std::vector<GraphTensor> weights = onnx::weightsOf(model);
    const std::vector<const Child*> found = successors(weights, unclaimed);
    std::map<const Graph*, std::vector<Succession>> byGraph;
    for (std::size_t index = 0; index < weights.size(); ++index)
        byGraph[weights[index].graph].emplace_back(&weights[index], found[index]);

    Binding binding{model.graph->opsetOf("").value_or(0), namesTaken(*model.graph, weights, tensors)};
    Graph bound = onnx::withEachGraphChanged(*model.graph, [&](Graph& graph, const Graph& before, const std::string&) {
        if (const auto own = byGraph.find(&before); own != byGraph.end())
            Binder(graph, binding, innerCasts == InnerCasts::Lazy, &before == model.graph.get()).bind(own->second);
    });
    std::vector<std::string> added;
    for (const auto& [name, entry] : unclaimed) {
        bound.initializers.push_back({entry->name, onnx::inOnnxType(*entry->node->tensor)});
        added.push_back(entry->name);
    }
    report(binding, added, losses);
    return bound;
}

}  // namespace ember
