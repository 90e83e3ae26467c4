#pragma once

#include "core/mapping/twins.h"

namespace ember {

// What Burn and PyTorch spell differently in one and the same model.

/// PyTorch's name for a tensor's field: "weight" for gamma and for PRelu's alpha, "bias" for beta; else the same.
std::string_view torchFieldName(std::string_view field);
/// BatchNorm's `num_batches_tracked`, which Burn does not have.
bool isBatchCounter(const ParamEntry& entry);
/// Whether this is a matrix named `weight`: that of a Linear, which the layouts store transposed, or of an Embedding,
/// which they do not.
bool mayBeLinearWeight(const ParamEntry& entry);
/// Lazily; the tensor has two axes. One without values only changes its shape.
Tensor transposedMatrix(const Tensor& matrix);

/// For each of `params.entries()`, a path that is the same in both layouts: fields have PyTorch's names, enum variants
/// are left out, and list entries with tensors are numbered without gaps, so that a Sequential's 0, 2, 4 is 0, 1, 2.
std::vector<std::string> neutralPaths(const ParamMap& params);

}  // namespace ember
