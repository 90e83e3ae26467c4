#pragma once

#include "core/runtime/engine/array.h"

namespace ember::runtime::simd {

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
