#pragma once

#include "core/runtime/engine/program.h"

// Passes over a program whose weights are not loaded yet.
namespace ember::runtime {

/// MatMul(Gather(matrices, indices), columns) becomes one step, which multiplies all columns that chose a matrix at
/// once. The matrices may be one tensor, or a Reshape of a Concat. They stay in their stored type.
void routeExperts(Program& program);

/// Gives the Scan of core/graph/builder/delta_rule.h a kernel of its own.
void fuseDeltaRule(Program& program);

}  // namespace ember::runtime
