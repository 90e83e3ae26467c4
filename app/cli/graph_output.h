#pragma once

#include "core/model/graph.h"

#include <nlohmann/json_fwd.hpp>

namespace ember::cli {

nlohmann::ordered_json graphJson(const Graph& graph);
/// Its inputs, outputs and nodes, then the model's functions.
void printGraph(const Graph& graph);

}  // namespace ember::cli
