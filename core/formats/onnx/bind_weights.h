#pragma once

#include "core/formats/format.h"
#include "core/model/graph.h"

namespace ember {

/// The model's graph with the tensors of its tree as initializers, and a note in `losses` for each adjustment:
/// - a renamed tensor is followed, if it is the same tensor or a cast of it;
/// - a tensor of another dtype gets a Cast node back to the dtype that the nodes expect;
/// - a new tensor is added unused, and a dropped one that no node reads is removed.
/// Fails where the graph could not run as before: a tensor that it reads is gone, or has another shape.
Graph bindWeights(const Model& model, std::vector<Loss>& losses);

}  // namespace ember
