#pragma once

#include "core/model/node.h"

#include <nlohmann/json.hpp>

namespace ember::cli {

using Json = nlohmann::ordered_json;

/// An object with distinct keys. It is several times quicker to make than one from Json's own braces.
Json objectOf(std::initializer_list<std::pair<std::string_view, Json>> members);

/// Scalars and groups as their JSON twins; tensors, bytes and non-finite numbers as a line of text.
Json toJson(const Node& node);
Json toJson(const Children& entries);

}  // namespace ember::cli
