#include "core/graph/passes/dead_nodes.h"

#include "core/graph/guards.h"
#include "core/graph/topology.h"

namespace ember {

std::vector<bool> neededNodes(const Graph& graph, std::vector<std::size_t> alsoKept) {
    const Topology topology(graph);
    for (const Value& output : graph.outputs) {
        if (const auto producer = topology.producers.find(output.name); producer != topology.producers.end())
            alsoKept.push_back(producer->second);
    }
    for (std::size_t position = 0; position < graph.nodes.size(); ++position) {
        if (holdsGuard(graph.nodes[position]))
            alsoKept.push_back(position);
    }
    return topology.upstreamOf(std::move(alsoKept));
}

std::vector<bool> removeDeadNodes(Graph& graph, std::vector<std::size_t> alsoKept) {
    std::vector<bool> isKept = neededNodes(graph, std::move(alsoKept));
    std::vector<GraphNode> kept;
    for (std::size_t position = 0; position < isKept.size(); ++position) {
        if (isKept[position])
            kept.push_back(std::move(graph.nodes[position]));
    }
    graph.nodes = std::move(kept);
    return isKept;
}

}  // namespace ember
