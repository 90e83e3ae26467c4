#pragma once

#include "core/base/progress.h"
#include "core/model/graph.h"

namespace ember {

/// The graph under a newer opset, up to 21, computing what it did: attributes that have become inputs are moved.
/// Fails with Unsupported, naming the node, where an operator has changed in any other way.
Graph withOpsetRaised(const Graph& graph, std::int64_t opset, Progress& progress);

}  // namespace ember
