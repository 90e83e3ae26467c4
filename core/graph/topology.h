#pragma once

#include "core/model/graph.h"

#include <unordered_map>
#include <unordered_set>

namespace ember {

/// The values that a node needs, each once: its inputs, then what its subgraphs read from outside themselves.
/// The views point into the node.
std::vector<std::string_view> valuesNeededBy(const GraphNode& node);
/// The inputs, initializers and node outputs of one graph, without its bodies. The views point into the graph.
std::unordered_set<std::string_view> valuesDeclaredIn(const Graph& graph);
/// A node's name, or else its first output, or else its operator.
const std::string& labelOf(const GraphNode& node);
/// The function of `main` that a node calls, or null.
const Function* functionCalledBy(const GraphNode& node, const Graph& main);

/// How the nodes of one graph depend on each other, by their positions. It points into the graph, takes linear time
/// and accepts any graph: unsorted, cyclic or with inputs that nothing gives.
struct Topology {
    explicit Topology(const Graph& graph);

    std::unordered_map<std::string_view, std::size_t> producers;  ///< The first node that gives each value.
    std::vector<std::vector<std::size_t>> predecessors;           ///< Each once.
    std::vector<std::vector<std::size_t>> successors;
    /// Every node, after all that it needs except along a cycle. The file's order where that is valid.
    std::vector<std::size_t> order;
    /// The groups of nodes that wait for each other, each in the file's order.
    std::vector<std::vector<std::size_t>> cycles;

    /// Flags `nodes` and all that they need, or all that needs them.
    std::vector<bool> upstreamOf(std::vector<std::size_t> nodes) const;
    std::vector<bool> downstreamOf(std::vector<std::size_t> nodes) const;
};

}  // namespace ember
