#pragma once

#include "core/model/graph.h"

namespace ember {

/// The values that nodes compute from those of the inputs, and the graph's outputs. The rest are constants or follow
/// from shapes alone: a twin in another precision may hold them otherwise and still compute the same.
std::set<std::string> valuesThatCount(const Graph& graph);

/// The values on their way into a Softmax as scores or as a mask, where all that is far below zero means "hidden".
std::set<std::string> valuesBeforeSoftmax(const Graph& graph);

struct ValueTwin {
    std::string name;
    bool byPosition = false;  ///< A guess: the two are outputs in the same place.
};

/// For each of our values that counts, the one of `theirs` that means the same. That is mostly the one of its name. But
/// a tool that merges a BatchNorm into a convolution, or an activation into a quantisation, leaves the name of one
/// value on the other.
std::map<std::string, ValueTwin> twinsOf(const Graph& ours, const Graph& theirs);

}  // namespace ember
