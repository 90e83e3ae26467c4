#pragma once

#include "core/runtime/kernels/toolkit.h"

namespace ember::runtime {

/// A 3 × 3 convolution by Winograd's minimal filtering, which needs a quarter to a half of the multiplications.
/// oneDNN's version works in another layout than its other convolutions, and gains too little to pay for the reorders.
class Winograd {
public:
    /// Null where it does not apply, or would not pay. The bias may be absent.
    static std::unique_ptr<Winograd> make(Call& call, const onednn::ConvolutionShape& shape, const Array& bias);

    /// With the step's tail.
    void run(Call& call) const;

private:
    Index m_side = 0;  ///< Of a tile of the output: 2 or 4.
    Window m_window;
    onednn::PrimitivePtr m_source;
    onednn::PrimitivePtr m_result;
    Array m_weights;  ///< The panels of a matrix for each point of a transformed tile.
    Array m_bias;
};

}  // namespace ember::runtime
