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
    /// `diff` with paths such as "q_proj.weight (val_76)", where a graph has weights that an exporter has named.
    std::optional<ModelDiff> labelled;

    /// For people to read.
    const ModelDiff& shown() const { return labelled ? *labelled : diff; }
};

/// Fails with the first difference for an adapter that was not made for the other model.
WeightComparison compareWeights(Snapshot a, Snapshot b, Tolerance tolerance, Progress& progress);

}  // namespace ember::api
