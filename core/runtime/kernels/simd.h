#pragma once

#include "core/runtime/onednn/primitive.h"

namespace ember::runtime::simd {

/// Each step is 0 or 1.
void combine(onednn::Binary kind, const float* a, Index stepOfA, const float* b, Index stepOfB, float* target,
             Index count);
/// NaN where there is one.
float largestMagnitude(std::span<const float> values);

/// The right side of a product, cut into panels of columns that are read straight through.
class Panels {
public:
    void assign(onednn::MatrixView matrix, Index depth, Index columns);
    /// Sets `target` to `left` times this. For small matrices, where oneDNN's sgemm spends longer on setting up.
    void multiply(onednn::MatrixView left, Index rows, float* target, Index targetStride) const;

private:
    std::vector<float> m_room;
    float* m_elements = nullptr;
    Index m_depth = 0;
    Index m_columns = 0;
};

/// The rows that `softmax` works on have room up to a multiple of this.
inline constexpr Index rowAlignment = 16;
/// Replaces a row by the softmax of row · factor + mask. The mask may be null. Returns whether the result is NaN.
bool softmax(float* row, Index length, float factor, const float* mask);

}  // namespace ember::runtime::simd
