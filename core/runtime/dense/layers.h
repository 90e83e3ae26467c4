#pragma once

#include "core/runtime/dense/product.h"
#include "core/runtime/kernels/toolkit.h"

// Steps of f32 on the kernels of this folder. Their images have the channels last.
namespace ember::runtime::dense {

/// Gives arrays of one shape their channels last.
class ChannelsLast {
public:
    ChannelsLast(Call& call, const Dims& dims);

    Array made(Call& call) const { return m_copy->makeResult(call.memory()); }
    Array arranged(Call& call, Array floats) const;
    /// Takes over the step's addend, if it has one.
    Array addendOf(Call& call) const;

private:
    onednn::PrimitivePtr m_copy;
};

/// Gives a line by its number, which counts through all images.
using SourceLines = std::function<const float*(Index line)>;

/// A 2-D convolution with constant weights: as a product with the windows of its source, or depthwise.
class Convolution {
public:
    /// Null for other groups, and for the rarer depthwise windows. The bias may be absent.
    static std::unique_ptr<Convolution> make(Call& call, const onednn::ConvolutionShape& shape, const Array& bias);
    Convolution(Call& call, const onednn::ConvolutionShape& shape, const Array& bias);

    /// With the step's tail.
    void run(Call& call) const;

    // The parts of `run`, for a step that takes several convolutions a line at a time.
    bool isDepthwise() const { return m_isDepthwise; }
    bool isPointwise() const { return !m_isDepthwise && !m_starts.isTensor(); }
    const ChannelsLast& result() const { return m_result; }
    /// The source as `product` reads it.
    Array padded(Call& call) const;
    /// It lacks the target and the addend.
    Multiplication product(const Call& call, const float* source) const;
    /// One line of a depthwise result. The addend may be null.
    void filterLine(const Call& call, Index line, const SourceLines& source, const float* addend, float* target) const;

private:
    void findWindows(Call& call);

    Window m_window;
    bool m_isDepthwise;
    ChannelsLast m_source;
    ChannelsLast m_result;
    Array m_weights;
    Array m_bias;
    Array m_starts;  ///< Of the windows in the padded source; absent where those are its pixels.
    Integers m_runs;
};

/// Gives the step's result, and returns true, for images that have their channels last already.
bool tryMaxPool(Call& call, const Window& window);

/// Gives source · panels with the step's tail. The bias may be absent.
void runProduct(Call& call, const Array& source, const Array& panels, const Array& bias);

}  // namespace ember::runtime::dense
