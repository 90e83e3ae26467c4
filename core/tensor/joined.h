#pragma once

#include "core/tensor/tensor.h"

namespace ember {

// Lazy, like the views.

/// The parts one after the other along `axis`. Fails with InvalidArgument unless they agree in dtype and in every
/// other axis.
Tensor concatenated(const std::vector<Tensor>& parts, std::size_t axis);
/// `value` everywhere; it takes no room.
Tensor filledTensor(DType dtype, const Shape& shape, double value);

}  // namespace ember
