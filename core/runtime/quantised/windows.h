#pragma once

#include "core/graph/geometry.h"
#include "core/runtime/engine/workspace.h"

namespace ember::runtime::quantised {

/// The windows over a padded copy of images of codes, in the order of the output.
class Windows {
public:
    /// `images` have their channels last.
    Windows(Workspace& workspace, const Array& images, const Window& window, int padding);

    const Index channels;
    Dims dims;  ///< Of the output, without its channels.
    Integers taps{0};

    /// Calls `work(index in the range, first tap)` for each window of a range.
    template <typename Work>
    void forEach(Index first, Index count, Work work) const {
        for (Index index = 0; index < count;) {
            const std::uint8_t* window = m_padded.elements<std::uint8_t>() + offsetAt(first + index, dims, m_steps);
            const Index end = std::min(count, index + dims.back() - (first + index) % dims.back());
            for (; index < end; ++index, window += m_steps.back())
                work(index, window);
        }
    }

private:
    Array m_padded;
    Dims m_steps;
};

}  // namespace ember::runtime::quantised
