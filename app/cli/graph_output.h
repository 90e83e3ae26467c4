#pragma once

#include "core/graph/inference.h"

namespace ember::cli {

/// Its inputs, outputs and nodes, then the model's functions.
void printGraph(const Graph& graph, const GraphTypes& types);

}  // namespace ember::cli
