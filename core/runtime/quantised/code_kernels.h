#pragma once

#include "core/tensor/tensor.h"

// The SIMD routines on 8-bit codes.
//
// AVX2 multiplies 32 bytes at once, but adds the products in 16 bits, where they may saturate or wrap around. Widening
// the operands is exact and half as fast. So the rows are cut into blocks, and each block is kept narrow where it is
// proved that 16 bits hold: its codes must lie in a range that no pair of weights saturates on, and the sum of a run of
// blocks must fit by the Cauchy–Schwarz inequality. All other blocks are widened. The result is the same either way.
namespace ember::runtime::quantised {

using Index = std::int64_t;

constexpr Index blockDepth = 32;
constexpr Index panelColumns = 16;
constexpr Index tileRows = 6;
/// A line has four weights of each of a panel's columns.
constexpr Index lineBytes = 4 * panelColumns;
constexpr Index blockBytes = blockDepth * panelColumns;
/// The distance between the rows of sums.
constexpr Index mostColumns = 256;

/// An 8-bit type with its zero point. The kernels compute with unsigned codes, and so flip the sign of the others.
struct Coding {
    bool isSigned = false;
    int zero = 0;

    int flip() const { return isSigned ? 0x80 : 0; }
    int unsignedZero() const { return zero + flip(); }
};

/// How large the weights of a block are, in all columns.
struct Headroom {
    int largestCode = 255;  ///< No pair of weights saturates on two codes up to this.
    float norm = 0;         ///< The largest of the weights that share a 16-bit sum.
};

/// Blocks that are summed in one go.
struct Run {
    enum class Width { Narrow, Widened };

    Index first;
    Index end;
    Width width;
};

/// Up to `tileRows` rows, ready to be multiplied.
struct Tile {
    static constexpr Index mostBlockBytes = 2 * tileRows * blockDepth;

    std::byte* blocks;
    Run* runs;  ///< With room for one a block.
    Index rows;
    int centre;  ///< The narrow code that stands for zero. It is at most the unsigned zero point.
    Index runCount = 0;
};

/// Where sums go. Floats are (sum + offset) · scale + shift, and codes are that, rounded. The lists
/// have an entry for each column, and `panelColumns` to spare.
struct Target {
    DType dtype;  ///< I32, F32, U8 or I8.
    std::byte* data;
    Index stride;
    const std::int32_t* offsets;
    const float* scales;
    const float* shifts;
    int zero;

    Target at(Index row, Index column) const {
        std::byte* place = data + (row * stride + column) * static_cast<Index>(sizeOf(dtype));
        return {dtype, place, stride, offsets + column, scales + column, shifts + column, zero};
    }
};

/// One of the terms of a sum of codes.
struct Term {
    const std::uint8_t* codes;
    Coding coding;
    float factor;  ///< Its scale over that of the result.
};

/// The places of a window's taps, from its first, in an image that has `blockDepth` bytes to spare.
using TapOffsets = std::span<const Index>;

struct CodeKernels {
    /// Reads all `tileRows` rows, `stride` apart. The tile has its centre already.
    void (*prepare)(const std::uint8_t* rows, Index stride, Coding coding, std::span<const Headroom> blocks,
                    Tile& tile);
    /// A panel is its blocks, and then a line of 16-bit sums of all weights before each block and before the end.
    /// Meanwhile one line for each block is fetched, from `ahead` on.
    void (*multiply)(const Tile& tile, const std::byte* panel, Index blocks, const std::byte* ahead,
                     std::int32_t* sums);
    /// Sums code × weight over a window for each channel. The weights of the taps lie `stride` apart.
    void (*sumTaps)(const std::uint8_t* window, TapOffsets taps, Coding coding, const std::int32_t* weights,
                    Index stride, Index channels, std::int32_t* sums);
    void (*largestTap)(const std::uint8_t* window, TapOffsets taps, Coding coding, Index channels, std::uint8_t* codes);
    void (*finish)(const std::int32_t* sums, Index rows, Index columns, const Target& target);

    /// Widens the range to hold all values but NaN.
    void (*widenRange)(const float* values, Index count, float& low, float& high);
    /// NaN becomes the least code.
    void (*quantise)(const float* values, Index count, float scale, Coding coding, std::uint8_t* codes);
    void (*dequantise)(const std::uint8_t* codes, Index count, float scale, Coding coding, float* values);
    void (*add)(const Term& a, const Term& b, Index count, Coding coding, std::uint8_t* codes);

    std::string name;
};

/// Those for this processor.
const CodeKernels& codeKernels();

}  // namespace ember::runtime::quantised
