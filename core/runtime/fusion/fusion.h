#pragma once

#include "core/runtime/engine/plan.h"

namespace ember::runtime {

/// Merges steps whose types are known into fewer that give the same outputs, but for rounding.
void fuse(Plan& plan);

}  // namespace ember::runtime
