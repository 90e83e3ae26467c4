#pragma once

#include "core/base/progress.h"
#include "core/model/graph.h"
#include "core/model/model.h"

namespace ember {

/// The graph under a newer opset, up to 23, computing what it did: attributes that have become inputs are moved.
/// Fails with Unsupported, naming the node, where an operator has changed in any other way.
Graph withOpsetRaised(const Graph& graph, std::int64_t opset, Progress& progress);
/// The same for a model's graph, with the IR version that the opset needs.
void raiseOpset(Model& model, std::int64_t opset, Progress& progress);

}  // namespace ember
