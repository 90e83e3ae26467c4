#pragma once

#include "core/runtime/engine/program.h"

// What mixtures of experts and linear attention need. The first two pass over a program before its weights are loaded.
namespace ember::runtime {

class Rewriter;

/// MatMul(Gather(matrices, indices), columns) becomes one step, which multiplies all columns that chose a matrix at
/// once. The matrices may be one tensor, or a Reshape of a Concat. They stay in their stored type.
void routeExperts(Program& program);

/// Gives the Scan of core/graph/builder/delta_rule.h a kernel of its own.
void fuseDeltaRule(Program& program);

/// A depthwise Conv along one axis, padded at most at its start, between two Transposes that bring the channels first.
void fuseCausalConvolution(Rewriter& plan, const Step& step);

}  // namespace ember::runtime
