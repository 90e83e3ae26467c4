#pragma once

#include "core/api/running/inputs.h"

namespace ember::api {

/// For `inputsFrom`: the graph's usual sizes, changed so that its guards pass beside `sizes` and the given tensors.
SymbolSizes usualSizesFor(const Graph& graph, const std::vector<InputSource>& sources, SymbolSizes sizes);

}  // namespace ember::api
