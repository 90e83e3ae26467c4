#pragma once

#include "core/graph/value_info.h"

namespace ember {

// ONNX has no assertion. A guard is a Gather from a vector of one element, whose index is 1 where a condition is false,
// so it fails in any runtime. Nothing reads its result. Its doc is `guardPrefix`, the cause, a line break and the
// remedy.

inline constexpr std::string_view guardPrefix = "Guard: ";

bool isGuard(const GraphNode& node);
/// Whether it is one, or has one in its bodies. Such a node is never dead.
bool holdsGuard(const GraphNode& node);

/// For made-up inputs: `wanted`, changed where the graph's guards ask for it. The `settled` sizes stay, and an axis
/// that is in neither is 1. Where a bounded search finds nothing, nothing is changed.
SymbolSizes sizesThatFit(const Graph& graph, SymbolSizes wanted, const SymbolSizes& settled = {});

}  // namespace ember
