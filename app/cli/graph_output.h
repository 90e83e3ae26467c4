#pragma once

#include "core/graph/inference.h"

#include <nlohmann/json_fwd.hpp>

namespace ember::cli {

nlohmann::ordered_json graphJson(const Graph& graph, const GraphTypes& types);
/// Its inputs, outputs and nodes, then the model's functions.
void printGraph(const Graph& graph, const GraphTypes& types);

}  // namespace ember::cli
