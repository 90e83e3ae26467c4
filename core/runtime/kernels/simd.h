#pragma once

#include "core/runtime/onednn/primitive.h"

namespace ember::runtime::simd {

/// Each step is 0 or 1.
void combine(onednn::Binary kind, const float* a, Index stepOfA, const float* b, Index stepOfB, float* target,
             Index count);
/// NaN where there is one.
float largestMagnitude(std::span<const float> values);

/// The rows that `softmax` works on have room up to a multiple of this.
inline constexpr Index rowAlignment = 16;
/// Replaces a row by the softmax of row · factor + mask. The mask may be null. Returns whether the result is NaN.
bool softmax(float* row, Index length, float factor, const float* mask);

}  // namespace ember::runtime::simd
