#pragma once

#include "core/runtime/dense/tiles.h"

// Kernels that slide a window over each channel of an image whose channels come last.
namespace ember::runtime::dense {

/// One line of the result.
struct WindowLine {
    static constexpr Index mostLines = 7;
    static constexpr Index fewestChannels = 16;

    /// The source's, for the rows of the window from `begin` up to `end`. The others are padding.
    std::array<const float*, mostLines> lines{};
    Index begin = 0;
    Index end = 0;
    Index sourceWidth = 0;
    Index channels = 0;
    Index kernelWidth = 0;
    Index stride = 1;
    Index padding = 0;  ///< On the left.
    Index width = 0;
    float* target = nullptr;
};

struct DepthwiseFilter {
    const float* weights = nullptr;  ///< [rows, kernelWidth, channels]
    const float* bias = nullptr;
    Bounds bounds;
};

/// The kernel is 3, 5 or 7 wide, and the stride is 1 or 2.
void convolveDepthwise(const WindowLine& line, const DepthwiseFilter& filter);
/// NaN wins. No window lies wholly in the padding.
void poolLargest(const WindowLine& line);

}  // namespace ember::runtime::dense
