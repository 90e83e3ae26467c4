// oneDNN would multiply a small matrix for each of thousands of channels, and needs the channels first.
#include "core/runtime/engine/call.h"
#include "core/runtime/fusion/hybrids.h"
#include "core/runtime/fusion/rewriter.h"
#include "core/runtime/kernels/simd.h"

#include <algorithm>
#include <array>

namespace ember::runtime {
namespace {

Integers paddingOf(const GraphNode& convolution) {
    return Attributes(convolution).integers("pads", {0, 0});
}

std::vector<Array> typesOfFiltered(const Step& step, const std::vector<Array>& inputs) {
    Dims dims = inputs[0].dims;
    dims[1] += paddingOf(*step.node)[0] - inputs[1].dims[2] + 1;
    return {describeArray(ElementType::F32, std::move(dims))};
}

/// The input is [batch, positions, channels], and the weights are [channels, 1, taps].
void filter(Call& call) {
    constexpr Index strip = 1024;
    const Array source = call.as(0, DType::F32);
    const Array& weights = call.prepared<Array>(
        [&] { return call.copied(call.transposed(call.as(1, DType::F32), {2, 1, 0}), Memory::Use::Lasting); });
    Array result = call.makeOutput();
    const Index taps = weights.dims[0];
    const Index channels = source.dims[2];
    const Index positions = result.dims[1];
    const Index padding = paddingOf(call.node())[0];
    call.parallel(result.dims[0] * positions, 2 * taps * channels, [&](Index begin, Index end) {
        std::array<float, strip> terms{};
        for (Index row = begin; row < end; ++row) {
            const Index first = row % positions - padding;
            for (Index channel = 0; channel < channels; channel += strip) {
                const Index count = std::min(strip, channels - channel);
                float* sums = result.floats() + row * channels + channel;
                std::fill_n(sums, count, 0.0F);
                for (Index tap = std::max<Index>(-first, 0); tap < taps; ++tap) {
                    const Index at = (row / positions * source.dims[1] + first + tap) * channels + channel;
                    simd::combine(onednn::Binary::Multiply, source.floats() + at, 1,
                                  weights.floats() + tap * channels + channel, 1, terms.data(), count);
                    simd::combine(onednn::Binary::Add, sums, 1, terms.data(), 1, sums, count);
                }
            }
        }
    });
    call.give(std::move(result));
}

constexpr Kernel causalConvolution{"causal convolution", filter, Kernel::Trait::Ordinary, typesOfFiltered};

bool swapsLastAxes(const Step* step) {
    return step != nullptr && step->kernel->op == "Transpose" &&
           Attributes(*step->node).integers("perm") == Integers{0, 2, 1};
}

}  // namespace

void fuseCausalConvolution(Rewriter& plan, const Step& step) {
    const Step* convolution = swapsLastAxes(&step) ? plan.maker(step.inputs[0], "Conv") : nullptr;
    const Step* before = convolution != nullptr ? plan.maker(convolution->inputs[0]) : nullptr;
    if (!swapsLastAxes(before) || convolution->inputs.size() != 2 || !plan.isConstant(convolution->inputs[1]))
        return;
    const Attributes attributes(*convolution->node);
    const Dims& weights = plan.typeOf(convolution->inputs[1]).dims;
    const Integers padding = paddingOf(*convolution->node);
    if (weights[0] != before->types[0].dims[1] || weights[1] != 1 || padding.size() != 2 || padding[0] < 0 ||
        padding[1] != 0 || attributes.text("auto_pad", "NOTSET") != "NOTSET" ||
        attributes.integers("strides", {1}) != Integers{1} || attributes.integers("dilations", {1}) != Integers{1})
        return;
    plan.replace(step,
                 {.node = convolution->node,
                  .opset = convolution->opset,
                  .kernel = &causalConvolution,
                  .inputs = {before->inputs[0], convolution->inputs[1]},
                  .operation = "causal convolution"},
                 {convolution, before, &step});
}

}  // namespace ember::runtime
