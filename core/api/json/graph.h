#pragma once

#include "core/graph/inference.h"

#include <nlohmann/json_fwd.hpp>

namespace ember::api {

nlohmann::ordered_json graphJson(const Graph& graph, const GraphTypes& types);
/// Those of a node's subgraph. Null where they are not known, or `types` is null.
const GraphTypes* typesOfBody(const GraphTypes* types, std::size_t node, std::size_t body);

}  // namespace ember::api
