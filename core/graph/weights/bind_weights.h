#pragma once

#include "core/model/graph.h"
#include "core/model/model.h"

namespace ember {

/// How a weight that is no initializer of the main graph comes back to the dtype that the nodes expect.
enum class InnerCasts {
    Lazy,     ///< As a cast of the tensor, which leaves all nodes in their places.
    AsNodes,  ///< By a Cast node, so that a file stores the tensor's own dtype.
};

/// The model's graph with the tensors of its tree in the places of its weights. Each weight takes the tensor that has
/// its id, or else the one that has its name, as in another epoch. `notes` learns of each adjustment:
/// - a renamed tensor's value is renamed too;
/// - an initializer of another dtype gets a Cast node, in front of all others, back to the dtype that they expect;
/// - a new tensor is added unused, and a dropped one that no node reads is removed.
/// Fails where the graph could not run as before: a tensor that it reads is gone, or has another shape.
Graph bindWeights(const Model& model, Diagnostics& notes, InnerCasts innerCasts = InnerCasts::Lazy);

}  // namespace ember
