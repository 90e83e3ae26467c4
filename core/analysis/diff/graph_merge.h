#pragma once

#include "core/analysis/diff/diff.h"
#include "core/model/graph.h"

namespace ember {

/// Two graphs as one, to be drawn and not run.
struct MergedGraph {
    /// B, and the nodes and inputs that only A has, wired to B's values wherever they have a counterpart.
    Graph graph;
    std::vector<NodeChange> changes;  ///< For each of its nodes.
    /// For each node, how many of its inputs are its own. The further ones are what it read in A.
    std::vector<std::size_t> ownInputs;
};

/// `changes` is `ModelDiff::nodes` for these two graphs.
MergedGraph mergeGraphs(const Graph& a, const Graph& b, const std::vector<NodeChange>& changes);

}  // namespace ember
