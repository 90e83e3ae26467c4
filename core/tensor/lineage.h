#pragma once

#include "core/tensor/tensor.h"

namespace ember {

/// The tensor that `tensor` is a cast of, through any number of casts; else `tensor` itself.
Tensor beforeCasts(const Tensor& tensor);

}  // namespace ember
