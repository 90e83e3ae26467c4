#pragma once

#include "core/runtime/kernels/toolkit.h"

namespace ember::runtime {

/// The operators that came with the opsets 26 to 29.
Kernels recentKernels();

/// The float of four or six bits that a code stands for; the highest bit is the sign.
double tinyFloatOf(ElementType type, unsigned code);
/// Ties go to the even code. These types have neither NaN, which becomes zero, nor infinities.
double nearestTinyFloat(ElementType type, double x);

}  // namespace ember::runtime
