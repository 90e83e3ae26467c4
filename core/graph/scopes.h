#pragma once

#include "core/model/graph.h"

namespace ember {

/// The dotted paths of the modules that a node lies in, outermost first: "encoder", "encoder.layer.0". They are the
/// node's own scopes, or else those that its name spells: "/encoder/layer.0/MatMul". Empty where there are none.
std::vector<std::string> scopesOf(const GraphNode& node);

/// Without its digits, so that "layer.3" and "layer.11" are alike.
std::string stemOf(std::string_view name);

}  // namespace ember
