#pragma once

#include "core/model/graph.h"

namespace ember::diagram {

/// The dotted paths of the modules that a node lies in, outermost first: "encoder", "encoder.layer.0". They come from
/// the scopes that PyTorch's exporter records, or else from the node's name. Empty where there are none.
std::vector<std::string> scopesOf(const GraphNode& node);

/// Without its digits, so that "layer.3" and "layer.11" are alike.
std::string stemOf(std::string_view name);

}  // namespace ember::diagram
