#pragma once

#include "core/graph/value_info.h"
#include "core/runtime/engine/plan.h"

namespace ember::runtime {

/// Exporters work out the same shapes again in each layer, which is most of the cost of planning. This keeps one step
/// for each small integer value that inference can spell for such `inputs`. `names` are those of the graph's Program.
Plan withShapesShared(Plan folded, const Graph& graph, const std::vector<std::string>& names,
                      const std::vector<ValueInfo>& inputs);

}  // namespace ember::runtime
