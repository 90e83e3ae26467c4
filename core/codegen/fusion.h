#pragma once

#include "core/codegen/program.h"

namespace ember::codegen {

/// Joins the nodes that spell out one of Burn's layers: a MatMul takes its bias as a third input, and LayerNorm, Gelu
/// and Swish become the operators of those names.
void fuseLayers(Steps& steps, const Graph& graph);

}  // namespace ember::codegen
