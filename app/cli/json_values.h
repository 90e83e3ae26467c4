#pragma once

#include "core/model/node.h"

#include <nlohmann/json.hpp>

namespace ember::cli {

using Json = nlohmann::ordered_json;

/// Scalars and groups as their JSON twins; tensors, bytes and non-finite numbers as a line of text.
Json toJson(const Node& node);
Json toJson(const Children& entries);

}  // namespace ember::cli
