#pragma once

#include "core/graph/geometry.h"
#include "core/runtime/engine/workspace.h"
#include "core/runtime/quantised/code_kernels.h"

namespace ember::runtime::quantised {

/// Winograd's F(2 × 2, 3 × 3) in 16-bit integers. With the filters' transform doubled it has no fractions, and is
/// exact.
class WinogradFilters {
public:
    /// Whether it can compute a convolution of one group, and is the quicker way.
    static bool suit(const Window& window, Index channels);

    /// `codes` are [outputs, channels, 3, 3], with a zero point for each output.
    WinogradFilters(Workspace& workspace, const Array& codes, const std::int32_t* zeros);

    /// `images` have their channels last, and `target` a row for each pixel.
    void convolve(Workspace& workspace, const Array& images, Coding coding, const Window& window,
                  const Target& target) const;

private:
    Index m_outputs;
    Array m_panels;  ///< [panels, points, pairs of channels, columns, 2]
};

}  // namespace ember::runtime::quantised
