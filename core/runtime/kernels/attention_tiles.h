#pragma once

#include "core/runtime/kernels/paged_attention.h"

// The vector kernels of paged_attention.cpp.
namespace ember::runtime::simd {

/// Some queries against some keys of one head. Its rows count through the query heads that share those keys, and then
/// through the tokens.
struct AttentionPart {
    /// Room for rows comes in multiples of this.
    static constexpr Index tileRows = 6;

    Index head = 0;
    Index firstRow = 0;
    Index rows = 0;
    Index firstKey = 0;
    Index endKey = 0;
    const float* queries = nullptr;  ///< [rows, depth], rotated and scaled.

    // The softmax so far: each row's largest score, and its sums of weights and of weighted values relative to that.
    float* largest = nullptr;
    float* totals = nullptr;
    float* sums = nullptr;  ///< [rows, paddedWidth]
};

/// The keys that a token sees.
inline Index endOfKeys(const AttentionTask& task, Index token) {
    return task.isCausal ? std::min(task.keys, task.firstPosition + token + 1) : task.keys;
}
inline Index startOfKeys(const AttentionTask& task, Index token) {
    return task.isCausal && task.window > 0 ? std::max<Index>(0, task.firstPosition + token + 1 - task.window) : 0;
}

/// Leaves the last token's scores in `lastWeights`.
void attendPart(const AttentionTask& task, const AttentionPart& part);
void narrowToHalves(const float* values, Index count, std::uint16_t* halves);

}  // namespace ember::runtime::simd
