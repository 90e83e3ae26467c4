#include "core/runtime/decoding/graph_parts.h"

#include "core/graph/decoding.h"
#include "core/graph/passes/dead_nodes.h"
#include "core/graph/topology.h"
#include "core/runtime/engine/array.h"

#include <algorithm>
#include <unordered_map>

namespace ember::runtime {
namespace {

/// How often a value changes, at most.
enum class Pace { Never, WithEncoder, WithStep };

std::vector<std::string> namesReadBy(const GraphNode& node) {
    std::vector<std::string> names = node.inputs;
    for (const GraphPtr& body : node.subgraphs()) {
        const std::set<std::string> inner = valuesRead(*body);
        names.insert(names.end(), inner.begin(), inner.end());
    }
    return names;
}

bool has(const std::vector<Value>& values, std::string_view name) {
    return std::ranges::count(values, name, &Value::name) > 0;
}

}  // namespace

bool isCachedAttention(const GraphNode& node) {
    return node.domain == decoding::domain && node.op == decoding::attention;
}

GraphParts cutForDecoding(const Graph& graph) {
    const std::string_view ids = has(graph.inputs, decoding::decoderIds) ? decoding::decoderIds : decoding::ids;
    require(has(graph.inputs, ids) && has(graph.outputs, decoding::logits),
            "a graph for decoding takes token ids, and gives logits");
    const Graph frame{
        .name = graph.name, .initializers = graph.initializers, .opsets = graph.opsets, .functions = graph.functions};
    GraphParts parts{frame, frame};
    parts.step.outputs = graph.outputs;
    std::unordered_map<std::string, Pace> paces;
    for (const Value& input : graph.requiredInputs()) {
        const bool changes = input.name == ids || input.name == decoding::positions || input.name == decoding::length ||
                             input.name.starts_with(decoding::past);
        paces[input.name] = changes ? Pace::WithStep : Pace::WithEncoder;
        (changes ? parts.step : parts.encoder).inputs.push_back(input);
    }
    const auto paceOf = [&](const std::string& name) {
        const auto found = paces.find(name);
        return found != paces.end() ? found->second : Pace::Never;
    };
    std::set<std::string> handedOver;
    const auto handOver = [&](const std::string& name) {
        if (paceOf(name) == Pace::WithEncoder && handedOver.insert(name).second) {
            parts.encoder.outputs.push_back({name});
            parts.step.inputs.push_back({name});
        }
    };
    for (const std::size_t position : Topology(graph).order) {
        const GraphNode& node = graph.nodes[position];
        const std::vector<std::string> read = namesReadBy(node);
        Pace pace = isCachedAttention(node) ? Pace::WithStep : Pace::Never;
        for (const std::string& name : read)
            pace = std::max(pace, paceOf(name));
        for (const std::string& name : node.outputs) {
            if (!name.empty())
                paces[name] = pace;
        }
        if (pace == Pace::WithStep)
            std::ranges::for_each(read, handOver);
        if (pace != Pace::WithStep)
            parts.encoder.nodes.push_back(node);
        if (pace != Pace::WithEncoder)
            parts.step.nodes.push_back(node);
    }
    for (const Value& output : graph.outputs)
        handOver(output.name);
    // With all of its layers dropped, the model still takes its prompt through the encoder.
    if (parts.encoder.outputs.empty() && ids == decoding::decoderIds && !parts.encoder.inputs.empty())
        handOver(parts.encoder.inputs.front().name);
    if (parts.encoder.outputs.empty()) {
        parts.encoder = {};
        return parts;
    }
    removeDeadNodes(parts.encoder);
    std::vector<std::size_t> attention;
    for (std::size_t position = 0; position < parts.step.nodes.size(); ++position) {
        if (isCachedAttention(parts.step.nodes[position]))
            attention.push_back(position);
    }
    removeDeadNodes(parts.step, std::move(attention));
    return parts;
}

}  // namespace ember::runtime
