#pragma once

#include "core/runtime/dense/layers.h"

namespace ember::runtime {

/// A 3 × 3 convolution by Winograd's minimal filtering, which needs a quarter to a half of the multiplications.
class Winograd {
public:
    /// Null where it does not apply, or would not pay. The bias may be absent.
    static std::unique_ptr<Winograd> make(Call& call, const onednn::ConvolutionShape& shape, const Array& bias);
    Winograd(Call& call, const onednn::ConvolutionShape& shape, Array weights, const Array& bias);

    /// With the step's tail.
    void run(Call& call) const;

private:
    Index m_side;  ///< Of a tile of the output: 2 or 4.
    Window m_window;
    dense::ChannelsLast m_source;
    dense::ChannelsLast m_result;
    Array m_weights;  ///< The panels of a matrix for each point of a transformed tile.
    Array m_bias;
};

}  // namespace ember::runtime
