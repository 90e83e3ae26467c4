#pragma once

#include "core/graph/value_info.h"

namespace ember::folding {

bool isRandom(const GraphNode& node);
/// The tensor, where inference has found all of its elements.
std::optional<Tensor> knownIntegers(const ValueInfo& info);
/// What exporters do to large weights, done without reading them. `output` has a fixed shape.
std::optional<Tensor> viewOf(const GraphNode& node, const std::vector<std::optional<Tensor>>& inputs,
                             const ValueInfo& output);

}  // namespace ember::folding
