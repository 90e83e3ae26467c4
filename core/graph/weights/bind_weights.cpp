#include "core/graph/weights/bind_weights.h"

#include "core/base/error.h"
#include "core/base/text.h"
#include "core/graph/weights/graph_tensors.h"
#include "core/model/aliases.h"
#include "core/model/flat_models.h"
#include "core/model/missing_graph.h"
#include "core/tensor/views.h"

#include <fmt/format.h>

#include <algorithm>
#include <unordered_map>

namespace ember {
namespace {

constexpr auto weightsOnly = "Undo that change, or write the weights alone, as safetensors.";

/// The tensors of the tree that no weight has taken, by path.
using Unclaimed = std::map<std::string_view, const Child*>;

/// A weight, and the tensor of the tree that takes its place or null.
struct Succession {
    GraphTensor old;
    const Child* now = nullptr;
};

void claimTensors(std::vector<Succession>& weights, Unclaimed& unclaimed) {
    const auto claim = [&](Succession& weight, std::string_view path) {
        if (weight.now == nullptr && unclaimed.contains(path))
            weight.now = unclaimed.extract(path).mapped();
    };
    // Ids come before names, or shifting layers.0 to layers.1 would rewire the network. Tied tensors share an id, so
    // those that have kept their names go first.
    for (Succession& weight : weights) {
        if (unclaimed.contains(weight.old.name) && unclaimed.at(weight.old.name)->node->tensorId == weight.old.id)
            claim(weight, weight.old.name);
    }
    std::unordered_map<TensorId, std::string_view> paths;
    for (const auto& [path, entry] : unclaimed)
        paths.emplace(entry->node->tensorId, path);
    for (Succession& weight : weights) {
        if (weight.old.id != TensorId::None && paths.contains(weight.old.id))
            claim(weight, paths.at(weight.old.id));
    }
    for (Succession& weight : weights)
        claim(weight, weight.old.name);
    // An unchanged duplicate stands in for a tensor that is gone.
    std::unordered_map<const void*, std::string_view> duplicates;
    for (const auto& [path, entry] : unclaimed)
        duplicates.emplace(identityOf(*entry->node->tensor), path);
    for (Succession& weight : weights) {
        if (const auto found = duplicates.find(identityOf(weight.old.tensor)); found != duplicates.end())
            claim(weight, found->second);
    }
}

/// Whether the Cast of that opset knows the type.
bool canCast(ElementType type, std::int64_t opset) {
    using enum ElementType;
    constexpr std::pair<ElementType, std::int64_t> upTo[] = {{U64, 6},     {BF16, 13},   {F8E5M2FNUZ, 19}, {I4, 21},
                                                             {F4E2M1, 23}, {F8E8M0, 24}, {I2, 25}};
    return isListed(type) && type != String && type != C64 && type != C128 &&
           std::ranges::any_of(upTo, [&](const auto& last) { return type <= last.first && opset >= last.second; });
}

/// Floats stay a list where they can.
void setConstant(Attribute& attribute, const Tensor& tensor) {
    const bool wasTensor = std::holds_alternative<Tensor>(attribute.content);
    if (wasTensor || tensor.typeName() != "f32" || tensor.rank() != (attribute.name == "value_float" ? 0 : 1)) {
        attribute.name = wasTensor ? attribute.name : "value";
        attribute.content = tensor;
        return;
    }
    std::vector<float> values(tensor.elementCount());
    Scratch scratch;
    tensor.readValues(0, values, scratch);
    tensor.verifyUnchanged();
    attribute.content = tensor.rank() == 0 ? Attribute::Content(values.front()) : std::move(values);
}

Initializer initializerOf(const Child& entry) {
    return {entry.name, inOnnxType(*entry.node->tensor), entry.node->tensorId};
}

/// What all graphs of a model share while they are bound.
struct Binding {
    std::int64_t opset = 0;
    std::set<std::string> taken;
    std::size_t renamed = 0;
    std::vector<std::string> castNames;
};

/// Binds the weights that one graph holds itself.
class Binder {
public:
    Binder(Graph& graph, Binding& binding, bool castsLazily, bool isMain)
        : m_graph(graph), m_binding(binding), m_read(valuesRead(graph)), m_castsLazily(castsLazily), m_isMain(isMain) {}

    void bind(const std::vector<Succession>& weights) {
        Renames renames;
        for (const auto& [old, now] : weights) {
            if (now == nullptr)
                drop(old);
            else if (now->name != old.name)
                renames[old.name] = now->name;
        }
        m_binding.renamed += renames.size();
        m_graph.initializers.clear();
        m_graph = withValuesRenamed(std::move(m_graph), renames);
        for (const auto& [old, now] : weights) {
            if (now != nullptr)
                replace(old, initializerOf(*now));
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
        bool retyped = elementTypeOf(now.tensor) != elementTypeOf(old.tensor);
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
            m_constants[positionOf(old)].cast = castBack(now, elementTypeOf(old.tensor));
        else if (isRead && retyped)
            m_leadingCasts.push_back(castBack(now, elementTypeOf(old.tensor)));
        if (retyped || reshaped)
            m_newTypes[now.name] = typeOf(now.tensor);
        if (old.constant == nullptr) {
            m_graph.initializers.push_back(std::move(now));
            return;
        }
        GraphNode& node = m_graph.nodes[positionOf(old)];
        node.outputs = {now.name};
        node.tensorId = now.tensorId;
        setConstant(node.attributes.front(), now.tensor);
    }

    GraphNode castBack(Initializer& stored, ElementType expected) {
        const std::int64_t opset = m_graph.opsetOf("").value_or(m_binding.opset);
        if (!canCast(elementTypeOf(stored.tensor), opset) || !canCast(expected, opset))
            fail(ErrorCode::Unsupported,
                 fmt::format("the graph needs '{}' as {}, and its opset {} cannot cast {} to that", stored.name,
                             nameOf(expected), opset, stored.tensor.typeName()),
                 "Choose another dtype, or write the weights alone, as safetensors.");
        m_binding.castNames.push_back(stored.name);
        // Callers know an output by its name, so there the stored tensor takes the new name.
        const bool isOutput = std::ranges::count(m_graph.outputs, stored.name, &Value::name) > 0;
        std::string fresh =
            fmt::format("{}_{}", stored.name, nameOf(isOutput ? elementTypeOf(stored.tensor) : expected));
        while (!m_binding.taken.insert(fresh).second)
            fresh += '_';
        GraphNode cast{.name = fresh + "/Cast", .op = "Cast", .attributes = {{"to", idOf(expected)}}};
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
std::set<std::string> namesTaken(const Graph& graph, const std::vector<Succession>& weights, const Children& tensors) {
    std::set<std::string> taken = valueNames(graph);
    for (const Succession& weight : weights)
        taken.erase(weight.old.name);
    for (const Child& entry : tensors) {
        if (!taken.insert(entry.name).second)
            fail(ErrorCode::InvalidArgument, fmt::format("the graph already has a value called '{}'", entry.name),
                 "Give the tensor another name.");
    }
    for (const Function& function : graph.functions)
        taken.merge(valueNames(*function.body));
    return taken;
}

}  // namespace

Graph bindWeights(const Model& model, Diagnostics& notes, InnerCasts innerCasts) {
    refuseIfNotLowered(model);
    if (!model.graph)
        fail(ErrorCode::Unsupported, "an ONNX file needs a graph, and this model has only weights",
             "Write safetensors, or give it a forward pass with a sketch.", Option::Sketch);
    const Graph& main = *model.graph;
    const std::set<TensorId> trainingState(main.trainingState.begin(), main.trainingState.end());
    Children tensors = namedTensors(model);
    std::erase_if(tensors, [&](const Child& entry) { return trainingState.contains(entry.node->tensorId); });
    Unclaimed unclaimed;
    for (const Child& entry : tensors)
        unclaimed[entry.name] = &entry;
    std::vector<Succession> weights;
    for (GraphTensor& weight : weightsOf(main))
        weights.push_back({std::move(weight)});
    claimTensors(weights, unclaimed);

    Binding binding{main.opsetOf("").value_or(0), namesTaken(main, weights, tensors)};
    std::map<const Graph*, std::vector<Succession>> byGraph;
    for (const Succession& weight : weights)
        byGraph[weight.old.graph].push_back(weight);
    Graph bound = withEachGraphChanged(main, [&](Graph& graph, const Graph& before, const std::string&) {
        if (const auto own = byGraph.find(&before); own != byGraph.end())
            Binder(graph, binding, innerCasts == InnerCasts::Lazy, &before == &main).bind(own->second);
    });
    std::vector<std::string> added;
    for (const auto& [name, entry] : unclaimed)
        added.push_back(bound.initializers.emplace_back(initializerOf(*entry)).name);

    if (binding.renamed != 0)
        notes.push_back(
            noteThat(fmt::format("The graph follows the new names of {}.", counted(binding.renamed, "tensor"))));
    if (!binding.castNames.empty())
        notes.push_back(
            noteThat(fmt::format("The graph computes in the types that it had, so it gains {} for {}.",
                                 counted(binding.castNames.size(), "Cast node"), listSome(binding.castNames))));
    if (!added.empty())
        notes.push_back(warningThat("No node of the graph reads " + listSome(added) + "."));
    return bound;
}

}  // namespace ember
