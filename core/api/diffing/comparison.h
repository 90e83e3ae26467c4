#pragma once

#include "core/analysis/diff/layer_grid.h"
#include "core/analysis/diff/named_diff.h"

namespace ember::api {

/// Two models, with the same weight paired however each stores it.
struct WeightComparison : NamedDiff {
    /// As they were compared: an adapter has become its base with the adapter applied.
    Snapshot a;
    Snapshot b;
    LayerGrid grid;
};

/// Fails with the first difference for an adapter that was not made for the other model.
WeightComparison compareWeights(Snapshot a, Snapshot b, Tolerance tolerance, Progress& progress);

}  // namespace ember::api
