#pragma once

#include "core/analysis/diff.h"

namespace ember {

/// Fills in `diff.nodes`, and adds to `diff.fields` what differs in the graphs' inputs, outputs and opsets.
void addGraphChanges(const Graph& a, const Graph& b, ModelDiff& diff, Progress& progress);

}  // namespace ember
