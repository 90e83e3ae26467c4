#pragma once

#include "core/graph/inference.h"

namespace ember {

/// The main graph, a subgraph or a function's body. It points into the main graph.
struct BodyPlace {
    /// "loop > body", or a function's name. No two are equal, and that of the main graph is empty.
    std::string label;
    const Graph* graph = nullptr;
    std::optional<std::size_t> outer;  ///< Of a subgraph: the place whose values it can read.
};

/// The main graph first, and each body before those inside it.
std::vector<BodyPlace> placesIn(const Graph& main);
/// What finds a node of that graph: its name if no other has it, or else its first output.
const std::string& uniqueLabelOf(const GraphNode& node, const Graph& graph);
/// The types of a body where it is first reached, and then those of the graphs around it that it can read. Empty where
/// inference never got there. `types` are those of `main`.
std::vector<const GraphTypes*> typesAround(const Graph& main, const GraphTypes& types, const Graph& body);

}  // namespace ember
