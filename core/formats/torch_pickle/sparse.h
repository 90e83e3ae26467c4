#pragma once

#include "core/tensor/tensor.h"

namespace ember::pytorch {

/// A sparse tensor with its dense values. `layout` is like "sparse_coo", and `parts` are its indices and then its
/// values. One in blocks or batches, or too large to go through in full, has no values.
Tensor sparseTensor(std::string layout, const Shape& shape, std::vector<Tensor> parts);

}  // namespace ember::pytorch
