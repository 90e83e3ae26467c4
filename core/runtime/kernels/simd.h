#pragma once

#include "core/runtime/onednn/primitive.h"

namespace ember::runtime::simd {

/// Each step is 0 or 1.
void combine(onednn::Binary kind, const float* a, Index stepOfA, const float* b, Index stepOfB, float* target,
             Index count);
/// NaN where there is one.
float largestMagnitude(std::span<const float> values);

// A product of small matrices, on which oneDNN's sgemm spends longer setting up than multiplying. The right side is
// first cut into panels of columns, which are read straight through.

/// The width of every panel divides this.
inline constexpr Index widestPanel = 32;
/// How many rows are multiplied at a time.
Index tileRows();
/// `panels` is aligned, with room for `depth` times the columns rounded up to `widestPanel`.
void pack(onednn::MatrixView right, Index depth, Index columns, float* panels);
/// Meanwhile it fetches what lies behind the panels, where a caller best keeps the next ones.
void multiply(onednn::MatrixView left, Index rows, const float* panels, Index depth, Index columns, float* target,
              Index targetStride);

/// The rows that `softmax` works on have room up to a multiple of this.
inline constexpr Index rowAlignment = 16;
/// Replaces a row by the softmax of row · factor + mask. The mask may be null. Returns whether the result is NaN.
bool softmax(float* row, Index length, float factor, const float* mask);

}  // namespace ember::runtime::simd
