#pragma once

#include "core/tensor/dtype.h"

#include <cstdint>

namespace ember {

// Exact scalar conversions for the float types of one and two bytes. They are the reference for the SIMD kernels.

double decodeSmallFloat(DType dtype, std::uint16_t bits);
/// Rounds to nearest even in one step. A value too large becomes infinity, or NaN where the type has none.
std::uint16_t encodeSmallFloat(DType dtype, double value);

}  // namespace ember
