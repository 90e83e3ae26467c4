#pragma once

#include "core/analysis/diff/diff.h"
#include "core/model/graph.h"

namespace ember {

/// Fills in `diff.nodes`, and adds to `diff.fields` what differs in the graphs' inputs, outputs, opsets and functions.
/// Nodes are matched by name, then by structure. Weights that `diff.rows` has compared are not read again.
void addGraphChanges(const Graph& a, const Graph& b, ModelDiff& diff, Progress& progress);

}  // namespace ember
