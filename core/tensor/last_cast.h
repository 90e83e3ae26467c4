#pragma once

#include "core/tensor/tensor.h"

namespace ember {

/// The tensor that `tensor` is a cast of; else `tensor` itself. Unlike `beforeCasts`, it keeps the rounding of any
/// earlier cast.
Tensor beforeLastCast(const Tensor& tensor);

}  // namespace ember
