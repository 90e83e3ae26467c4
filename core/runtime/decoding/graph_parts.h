#pragma once

#include "core/model/graph.h"

namespace ember::runtime {

/// A graph for decoding, cut in two. What follows from weights alone is in whichever needs it.
struct GraphParts {
    /// All that stays the same from step to step. It has no outputs where the step needs nothing of it.
    Graph encoder;
    /// Its inputs are those that change, and then the encoder's outputs.
    Graph step;
};

/// Fails with InvalidArgument for a graph that is not as core/graph/decoding.h describes it.
GraphParts cutForDecoding(const Graph& graph);
bool isCachedAttention(const GraphNode& node);

}  // namespace ember::runtime
