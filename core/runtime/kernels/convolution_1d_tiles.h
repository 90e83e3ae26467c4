#pragma once

#include "core/runtime/kernels/simd.h"

// The vector kernels of convolutions along one axis.
namespace ember::runtime::simd {

// Winograd's F(4, r) gives four outputs of r taps from r + 3 products, its points. Each works on rows of channels.

inline constexpr Index tileLength = 4;
inline constexpr Index fewestPoints = 5;
inline constexpr Index mostPoints = 8;

/// Tiles that cover a stretch of rows without gaps. Of a dilation d, d tiles interleave over 4 d rows.
struct Tiling {
    Index points = 0;
    Index dilation = 1;
    Index tiles = 0;
    Index width = 0;  ///< How many values of a row are transformed: a multiple of the lanes.
    Index pitch = 0;  ///< From row to row, and from tile to tile.
    Index pointStride = 0;
};

/// The point at which all four outputs get the same, and so the bias.
inline constexpr Index pointOfBias = 1;

/// `taps` are that many runs of `count` values, which is a multiple of the lanes. The taps that it lacks are zero.
void transformTaps(Index points, Index point, const float* taps, Index tapCount, Index count, float* target);
void transformRows(const Tiling& tiling, const float* rows, float* points);
void transformProducts(const Tiling& tiling, const float* points, float* rows);

/// One filter over rows of samples, where all of its windows lie inside them.
struct Filter {
    const float* source = nullptr;  ///< The first window's first sample.
    Index channels = 0;
    Index channelStride = 0;
    const float* weights = nullptr;  ///< [channels, taps]
    Index taps = 0;
    Index dilation = 1;
    float bias = 0;
};
/// `count` is at least `rowAlignment`.
void slide(const Filter& filter, Index count, float* target);

}  // namespace ember::runtime::simd
