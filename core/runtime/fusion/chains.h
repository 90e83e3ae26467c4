#pragma once

#include "core/runtime/engine/plan.h"

namespace ember::runtime {

/// Merges elementwise steps and reductions along the last axis into one Formula, where nothing else reads what lies
/// between them. It needs no types, so it also serves the steps whose shapes depend on the data.
void fuseChains(Plan& plan);

}  // namespace ember::runtime
