#pragma once

#include "core/graph/builder/graph_builder.h"

namespace ember::sketch {

/// Ends the scope of a mask that several layers share.
inline constexpr std::string_view maskScope = "/mask";

/// Such a mask is made when a layer first needs it. This moves its nodes ahead of the layers, so that each layer stays
/// in one piece, and equal to the others.
void hoistMasks(GraphBuilder::Built& built);

}  // namespace ember::sketch
