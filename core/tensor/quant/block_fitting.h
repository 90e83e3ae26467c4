#pragma once

#include <cstddef>
#include <cstdint>

// The search for the scales and codes of a block, apart from how any type packs them.
namespace ember::gguf {

enum class Levels {
    Symmetric,  ///< value = step × code
    Affine,     ///< value = step × code + base
    Iq4,        ///< value = step × one of iq4Levels
};

/// Evenly spaced places for a group's extreme value, in codes beyond the outermost. A positive one clips it.
struct Overshoots {
    float first;
    float stride;
    int count;
};

struct BlockScheme {
    Levels levels;
    int groupLength;
    int lowestCode;
    int highestCode;
    Overshoots overshoots;
    /// With several groups, each step is an integer multiple of the block's scale, and each base of its minimum.
    int groups = 1;
    int lowestMultiple = 1;
    int highestMultiple = 1;
    int reach = 1;  ///< How many multiples are tried on each side of the best step.

    int length() const { return groups * groupLength; }
    /// Beyond it, a scale would overflow f16.
    float largestValue() const;
};

struct FittedBlock {
    float scale;    ///< Exact in f16, as is the next.
    float minimum;  ///< The base of a single group; else it is subtracted, times each group's multiple.
    std::int8_t scales[16];
    std::int8_t minimums[16];
    std::int8_t codes[256];  ///< For Iq4, the levels themselves.
};

constexpr std::size_t blocksPerFit = 8;

/// Fits up to `blocksPerFit` consecutive blocks, each independently of the others. `importance` is null, or points for
/// each block to weights in (0, 1]. False if a value is not finite, or beyond the scheme's largest.
bool fitBlocks(const BlockScheme& scheme, const float* values, const float* const* importance, std::size_t count,
               FittedBlock* fitted);

}  // namespace ember::gguf
