#pragma once

#include "core/model/model.h"

namespace ember {

struct Folded {
    Model model;
    std::vector<std::string> norms;  ///< The paths of those that were folded.
};

/// Merges each BatchNorm into the convolution before it, as exporters do for inference. A norm belongs to the sibling
/// that has its number, or else to the one just before it, where the channels agree. Epsilon is taken as 1e-5.
Folded withNormsFolded(const Model& model);

}  // namespace ember
