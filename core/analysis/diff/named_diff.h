#pragma once

#include "core/analysis/diff/diff.h"
#include "core/mapping/same_weights.h"

namespace ember {

struct NamedDiff {
    ModelDiff diff;
    /// For each row, the name that says most of its place in the model: transformers' where the pairing found one.
    std::vector<std::string> names;
};

/// As `diffModels`, with `same` paired before any other rule. The aliases of both models are tensors already.
NamedDiff diffModelsWith(const Model& a, const Model& b, const SameWeights& same, Tolerance tolerance,
                         Progress& progress);

}  // namespace ember
