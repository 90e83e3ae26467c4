#pragma once

#include "core/graph/value_info.h"

namespace ember {

/// Imputer, OneHotEncoder, Scaler or SVMRegressor of the domain ai.onnx.ml, spelled out in the newest operators of the
/// default domain. Nothing for any other node. Fails where the attributes do not fit.
std::optional<Graph> definitionOf(const GraphNode& node, const ValueInfo& input);

}  // namespace ember
