#include "core/formats/onnx/bind_weights.h"

#include "core/base/error.h"
#include "core/base/text.h"
#include "core/formats/common/flat_models.h"
#include "core/formats/onnx/graph_writer.h"
#include "core/formats/onnx/schema.h"
#include "core/tensor/views.h"

#include <fmt/core.h>

#include <algorithm>

namespace ember {
namespace {

using Severity = Loss::Severity;

constexpr auto weightsOnly = "Undo that change, or write the weights alone, as safetensors.";

const void* ancestryOf(const Tensor& tensor) {
    return onnx::identityOf(beforeCasts(tensor));
}

/// For each initializer the tensor that it has become, or null. Those tensors are taken out of `unclaimed`.
std::vector<const Child*> successors(const Graph& graph, std::map<std::string_view, const Child*>& unclaimed) {
    std::vector<const Child*> found(graph.initializers.size());
    const auto claim = [&](auto candidateFor) {
        for (std::size_t index = 0; index < found.size(); ++index) {
            if (found[index] != nullptr)
                continue;
            if (const Child* candidate = candidateFor(graph.initializers[index]);
                candidate != nullptr && unclaimed.erase(candidate->name) > 0)
                found[index] = candidate;
        }
    };
    const auto namesake = [&](const Initializer& old) {
        return unclaimed.contains(old.name) ? unclaimed.at(old.name) : nullptr;
    };
    // Identity comes before names, or shifting layers.0 to layers.1 would rewire the network.
    claim([&](const Initializer& old) {
        const Child* candidate = namesake(old);
        return candidate != nullptr && ancestryOf(*candidate->node->tensor) == ancestryOf(old.tensor) ? candidate
                                                                                                      : nullptr;
    });
    std::unordered_map<const void*, const Child*> byAncestry;
    for (const auto& [name, entry] : unclaimed)
        byAncestry.emplace(ancestryOf(*entry->node->tensor), entry);
    claim([&](const Initializer& old) { return byAncestry[ancestryOf(old.tensor)]; });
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

class Binder {
public:
    explicit Binder(const Graph& graph) : m_graph(graph), m_read(valuesRead(graph)) {}

    Graph bind(const Children& tensors, std::vector<Loss>& losses) {
        std::map<std::string_view, const Child*> unclaimed;
        for (const Child& entry : tensors)
            unclaimed[entry.name] = &entry;
        const std::vector<const Child*> found = successors(m_graph, unclaimed);
        const std::vector<Initializer> before = std::exchange(m_graph.initializers, {});
        m_taken = valueNames(m_graph);
        for (const Initializer& old : before)
            m_taken.erase(old.name);
        for (const Child& entry : tensors) {
            if (!m_taken.insert(entry.name).second)
                fail(ErrorCode::InvalidArgument, fmt::format("the graph already has a value called '{}'", entry.name),
                     "Give the tensor another name.");
        }

        for (std::size_t index = 0; index < before.size(); ++index) {
            if (found[index] == nullptr)
                drop(before[index]);
            else if (found[index]->name != before[index].name)
                m_renames[before[index].name] = found[index]->name;
        }
        m_graph = withValuesRenamed(std::move(m_graph), m_renames);
        for (std::size_t index = 0; index < before.size(); ++index) {
            if (found[index] != nullptr)
                replace(before[index], {found[index]->name, onnx::inOnnxType(*found[index]->node->tensor)});
        }
        for (const auto& [name, entry] : unclaimed) {
            m_graph.initializers.push_back({entry->name, onnx::inOnnxType(*entry->node->tensor)});
            m_added.push_back(entry->name);
        }
        retypeDeclarations();
        m_graph = withReadsRedirected(std::move(m_graph), m_castValues);
        m_graph.nodes.insert(m_graph.nodes.begin(), m_casts.begin(), m_casts.end());
        report(losses);
        return std::move(m_graph);
    }

private:
    void drop(const Initializer& old) {
        if (m_read.contains(old.name))
            fail(ErrorCode::InvalidArgument,
                 fmt::format("the graph reads '{}', which the model no longer has", old.name), weightsOnly);
        for (auto* values : {&m_graph.inputs, &m_graph.values})
            std::erase_if(*values, [&](const Value& value) { return value.name == old.name; });
    }

    void replace(const Initializer& old, Initializer now) {
        const bool retyped = now.tensor.typeName() != old.tensor.typeName();
        const bool reshaped = now.tensor.shape() != old.tensor.shape();
        if (m_read.contains(old.name) && reshaped)
            fail(ErrorCode::InvalidArgument,
                 fmt::format("the graph needs '{}' in shape {}, not {}", now.name, formatShape(old.tensor.shape()),
                             formatShape(now.tensor.shape())),
                 weightsOnly);
        if (m_read.contains(old.name) && retyped)
            castBack(now, old.tensor.typeName());
        if (retyped || reshaped)
            m_newTypes[now.name] = typeOf(now.tensor);
        m_graph.initializers.push_back(std::move(now));
    }

    void castBack(Initializer& stored, std::string_view expected) {
        const auto from = castOpsetOf(stored.tensor.typeName());
        const auto to = castOpsetOf(expected);
        const std::int64_t opset = m_graph.opsetOf("").value_or(0);
        if (!from || !to || opset < std::max(*from, *to))
            fail(ErrorCode::Unsupported,
                 fmt::format("the graph needs '{}' as {}, and its opset {} cannot cast {} to that", stored.name,
                             expected, opset, stored.tensor.typeName()),
                 "Choose another dtype, or write the weights alone, as safetensors.");
        m_castNames.push_back(stored.name);
        // Callers know an output by its name, so there the stored tensor is the one that yields.
        const bool isOutput = std::ranges::count(m_graph.outputs, stored.name, &Value::name) > 0;
        std::string fresh = fmt::format("{}_{}", stored.name, isOutput ? stored.tensor.typeName() : expected);
        while (!m_taken.insert(fresh).second)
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
        m_casts.push_back(std::move(cast));
    }

    void retypeDeclarations() {
        for (auto* values : {&m_graph.inputs, &m_graph.values}) {
            for (Value& value : *values) {
                if (const auto type = m_newTypes.find(value.name); type != m_newTypes.end())
                    value.type = type->second;
            }
        }
    }

    void report(std::vector<Loss>& losses) const {
        if (!m_renames.empty())
            losses.push_back({Severity::Note, fmt::format("The graph follows the new names of {}.",
                                                          counted(m_renames.size(), "tensor"))});
        if (!m_casts.empty())
            losses.push_back(
                {Severity::Note, fmt::format("The graph computes in the types that it had, so it gains {} for {}.",
                                             counted(m_casts.size(), "Cast node"), listSome(m_castNames))});
        if (!m_added.empty())
            losses.push_back({Severity::Warning, "No node of the graph reads " + listSome(m_added) + "."});
    }

    Graph m_graph;
    std::set<std::string> m_read;  ///< By their old names.
    std::set<std::string> m_taken;
    Renames m_renames;
    Renames m_castValues;
    std::map<std::string, ValueType> m_newTypes;
    std::vector<GraphNode> m_casts;
    std::vector<std::string> m_castNames;
    std::vector<std::string> m_added;
};

}  // namespace

Graph bindWeights(const Model& model, std::vector<Loss>& losses) {
    if (!model.graph)
        fail(ErrorCode::Unsupported, "an ONNX file needs a graph, and this model has only weights",
             "Give it a forward pass with a sketch (--sketch), or write safetensors.");
    return Binder(*model.graph).bind(namedTensors(model), losses);
}

}  // namespace ember
