#include "core/runtime/dense/windows.h"

#include "core/runtime/kernels/simd.h"

#include <algorithm>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/runtime/dense/windows.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>
// This needs Highway first.
#include "core/runtime/kernels/activations-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ember::runtime::simd::HWY_NAMESPACE {
namespace {

using dense::WindowLine;

/// So many pixels share their loads. Seven divide the feature maps of pictures of 224 pixels.
constexpr int block = 7;

/// `inside` has a bit for each pixel under the block that is not padding. A block that `IsRegular` is whole, and has
/// padding only within half a kernel of its ends.
template <int Kernel, int Stride, bool IsRegular>
HWY_NOINLINE void filterBlock(const WindowLine& line, const dense::DepthwiseFilter& filter, Index first,
                              std::uint32_t inside) {
    const Index channels = line.channels;
    const Index left = (first * Stride - line.padding) * channels;
    const Index count = IsRegular ? block : line.width - first;
    const Vector low = hn::Set(floats, filter.bounds.low);
    const Vector high = hn::Set(floats, filter.bounds.high);
    const std::span rows(line.lines.data() + line.begin, line.lines.data() + line.end);
    const float* firstWeights = filter.weights + line.begin * Kernel * channels;
    const float* bias = filter.bias;
    float* target = line.target + first * channels;
    for (Index next = 0; next < channels; next += lanes) {
        // The last vector may overlap the one before.
        const Index channel = std::min(next, channels - lanes);
        const float* weights = firstWeights + channel;
        Vector sums[block];
#pragma GCC unroll 7
        for (Vector& sum : sums)
            sum = hn::LoadU(floats, bias + channel);
        for (const float* source : rows) {
            Vector taps[Kernel];
#pragma GCC unroll 7
            for (int tap = 0; tap < Kernel; ++tap, weights += channels)
                taps[tap] = hn::LoadU(floats, weights);
            Index place = left + channel;
#pragma GCC unroll 19
            for (int x = 0; x < (block - 1) * Stride + Kernel; ++x, place += channels) {
                const bool isSure = IsRegular && x >= Kernel / 2 && x <= (block - 1) * Stride + Kernel / 2;
                const Vector value =
                    isSure || (inside >> x & 1) != 0 ? hn::LoadU(floats, source + place) : hn::Zero(floats);
#pragma GCC unroll 7
                for (int tap = 0; tap < Kernel; ++tap) {
                    if (const int start = x - tap; start >= 0 && start % Stride == 0 && start / Stride < block)
                        sums[start / Stride] = hn::MulAdd(value, taps[tap], sums[start / Stride]);
                }
            }
        }
#pragma GCC unroll 7
        for (int pixel = 0; pixel < block; ++pixel) {
            if (pixel < count)
                hn::StoreU(clamped(sums[pixel], low, high), floats, target + pixel * channels + channel);
        }
    }
}

template <int Kernel, int Stride>
void depthwise(const WindowLine& line, const dense::DepthwiseFilter& filter) {
    constexpr int span = (block - 1) * Stride + Kernel;
    constexpr std::uint32_t middle = (1U << (span - Kernel / 2)) - (1U << Kernel / 2);
    for (Index first = 0; first < line.width; first += block) {
        const Index left = first * Stride - line.padding;
        const std::uint32_t inside =
            ((1U << std::min<Index>(line.sourceWidth - left, span)) - 1) & (~0U << std::max<Index>(-left, 0));
        if ((inside & middle) == middle && first + block <= line.width)
            filterBlock<Kernel, Stride, true>(line, filter, first, inside);
        else
            filterBlock<Kernel, Stride, false>(line, filter, first, inside);
    }
}

void depthwiseLine(const WindowLine& line, const dense::DepthwiseFilter& filter) {
    static constexpr decltype(&depthwiseLine) kernels[][2] = {
        {depthwise<3, 1>, depthwise<3, 2>}, {depthwise<5, 1>, depthwise<5, 2>}, {depthwise<7, 1>, depthwise<7, 2>}};
    kernels[line.kernelWidth / 2 - 1][line.stride - 1](line, filter);
}

void largestOfLine(const WindowLine& line) {
    const Index channels = line.channels;
    for (Index pixel = 0; pixel < line.width; ++pixel) {
        const Index left = pixel * line.stride - line.padding;
        const Index begin = std::max<Index>(left, 0) * channels;
        const Index end = std::min(left + line.kernelWidth, line.sourceWidth) * channels;
        for (Index next = 0; next < channels; next += lanes) {
            const Index channel = std::min(next, channels - lanes);
            Vector largest = hn::Set(floats, -INFINITY);
            auto hasNan = hn::IsNaN(largest);
            for (Index row = line.begin; row < line.end; ++row) {
                for (Index place = begin + channel; place < end; place += channels) {
                    const Vector value = hn::LoadU(floats, line.lines[row] + place);
                    largest = hn::Max(largest, value);
                    hasNan = hn::Or(hasNan, hn::IsNaN(value));
                }
            }
            hn::StoreU(hn::IfThenElse(hasNan, hn::Set(floats, NAN), largest), floats,
                       line.target + pixel * channels + channel);
        }
    }
}

}  // namespace
}  // namespace ember::runtime::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ember::runtime {
namespace simd {
namespace {

HWY_EXPORT(depthwiseLine);
HWY_EXPORT(largestOfLine);

}  // namespace
}  // namespace simd

void dense::convolveDepthwise(const WindowLine& line, const DepthwiseFilter& filter) {
    using namespace simd;
    HWY_DYNAMIC_DISPATCH(depthwiseLine)(line, filter);
}

void dense::poolLargest(const WindowLine& line) {
    using namespace simd;
    HWY_DYNAMIC_DISPATCH(largestOfLine)(line);
}

}  // namespace ember::runtime
#endif
