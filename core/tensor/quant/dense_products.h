#pragma once

#include <cstddef>

namespace ember::gguf {

/// sums[i, j] += factor × Σ left[i, k] × right[k, j], within larger matrices of f32. Steps count elements.
struct DenseProduct {
    float* sums;
    std::size_t sumStep;
    const float* left;
    std::size_t leftRowStep;
    std::size_t leftDepthStep;
    const float* right;
    std::size_t rightStep;
    std::size_t rows;     ///< A multiple of 4.
    std::size_t columns;  ///< A multiple of 32.
    std::size_t depth;
    float factor = 1;
};

/// On the calling thread.
void accumulate(const DenseProduct& product);

}  // namespace ember::gguf
