#pragma once

#include "core/runtime/engine/plan.h"

namespace ember::runtime {

/// Where a Gather or a Slice keeps few rows, as a classifier keeps its class token, the steps ahead of it that treat
/// each row alone compute only those. A row is a run along the last axis.
void pickRowsEarly(Plan& plan);

}  // namespace ember::runtime
