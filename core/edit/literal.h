#pragma once

#include "core/model/node.h"

namespace ember {

// Values as people type them. Each function refuses text that is no such value, or one that does not fit.

/// A tensor of one element. Floats are rounded to the nearest, and may be "nan" or "inf".
Tensor parseElement(DType dtype, std::string_view text);
/// A scalar of the same type as `like`.
Scalar parseScalarLike(const Scalar& like, const std::string& text);
/// A bool, an integer or a float if the text reads as one, and else a string.
Scalar parseScalar(const std::string& text);

}  // namespace ember
