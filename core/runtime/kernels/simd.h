#pragma once

#include "core/runtime/onednn/primitive.h"

// The vectors of SVE and RVV have no size. SSE4 is left to SSSE3, which is no slower here. Highway is included later.
#define HWY_DISABLED_TARGETS (HWY_SVE | HWY_SVE2 | HWY_SVE_256 | HWY_SVE2_128 | HWY_RVV | HWY_SSE4)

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

// The transforms of Winograd's F(2 × 2, 3 × 3) and F(4 × 4, 3 × 3). A transformed tile has (side + 2)² points, which
// lie `stride` apart, and each is a run of channels.

/// A square in an image whose channels come last. It may reach past the edges.
struct Tile {
    Index side = 0;
    Index image = 0;  ///< The position of the image's first element.
    Index height = 0;
    Index width = 0;
    Index channels = 0;  ///< A multiple of `rowAlignment`.
    Index top = 0;
    Index left = 0;
};

struct TileTail {
    const float* bias;
    const float* addend;  ///< Like the result, or null.
    float low;
    float high;
};

/// `taps` are nine runs of `count` values.
void transformFilters(Index side, const float* taps, Index count, float* points, Index stride);
void transformSource(const Tile& tile, const float* source, float* points, Index stride);
void transformResult(const Tile& tile, const float* points, Index stride, const TileTail& tail, float* result);

}  // namespace ember::runtime::simd
