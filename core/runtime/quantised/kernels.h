#pragma once

#include "core/runtime/kernels/toolkit.h"

// The kernels of quantised operators, in ONNX's domain and in com.microsoft.
namespace ember::runtime {

/// A QLinearConv adds a bias beyond this as a float.
inline constexpr double largestOffset = 1 << 30;

Kernels blockKernels();
Kernels codeConvolutionKernels();
Kernels codeProductKernels();
Kernels linearCodeKernels();

/// The `perm` that moves the second of at least two axes to the end, and the one that moves it back.
Integers channelsLastOrder(std::size_t rank);
Integers channelsFirstOrder(std::size_t rank);

}  // namespace ember::runtime
