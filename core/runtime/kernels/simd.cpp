#include "core/runtime/kernels/simd.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdlib>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/runtime/kernels/simd.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>
// This needs Highway first.
#include "core/runtime/kernels/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ember::runtime::simd::HWY_NAMESPACE {

/// Without their signs, floats are in the order of their bits, and NaN comes last.
float magnitudeKernel(const float* values, Index count) {
    auto largest = hn::Zero(words);
    Index index = 0;
    for (; index + lanes <= count; index += lanes)
        largest = hn::Max(largest, hn::BitCast(words, hn::Abs(hn::LoadU(floats, values + index))));
    std::int32_t bits = hn::GetLane(hn::MaxOfLanes(words, largest));
    for (; index < count; ++index)
        bits = std::max(bits, std::bit_cast<std::int32_t>(std::abs(values[index])));
    return std::bit_cast<float>(bits);
}

bool softmaxKernel(float* row, Index length, float factor, const float* mask) {
    Vector largest = hn::Set(floats, -INFINITY);
    Index index = 0;
    for (; index + lanes <= length; index += lanes) {
        const Vector score = hn::MulAdd(hn::LoadU(floats, row + index), hn::Set(floats, factor),
                                        mask != nullptr ? hn::LoadU(floats, mask + index) : hn::Zero(floats));
        hn::StoreU(score, floats, row + index);
        largest = hn::Max(largest, score);
    }
    if (index < length) {
        for (Index each = index; each < index + lanes; ++each)
            row[each] = each < length ? row[each] * factor + (mask != nullptr ? mask[each] : 0) : -INFINITY;
        largest = hn::Max(largest, hn::LoadU(floats, row + index));
    }
    largest = hn::MaxOfLanes(floats, largest);
    Vector sum = hn::Zero(floats);
    for (index = 0; index < length; index += lanes) {
        const Vector weight = exponential(hn::Sub(hn::LoadU(floats, row + index), largest));
        hn::StoreU(weight, floats, row + index);
        sum = hn::Add(sum, weight);
    }
    const float share = 1 / hn::GetLane(hn::SumOfLanes(floats, sum));
    for (index = 0; index < length; index += lanes)
        hn::StoreU(hn::Mul(hn::LoadU(floats, row + index), hn::Set(floats, share)), floats, row + index);
    return std::isnan(share);
}

}  // namespace ember::runtime::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ember::runtime::simd {

namespace {

/// The setting that holds oneDNN to an older instruction set holds our kernels too.
bool followOneDnnsLimit() noexcept {
    const char* setting = std::getenv("ONEDNN_MAX_CPU_ISA");
    const std::string_view limit = setting != nullptr ? setting : "";
    // Better targets have lower bits.
    if (limit.starts_with("AVX2"))
        hwy::DisableTargets(HWY_AVX2 - 1);
    else if (limit == "AVX" || limit == "SSE41")
        hwy::DisableTargets(HWY_SSE4 - 1);
    return true;
}

// Packed weights have the width of one target, so this comes before any kernel runs.
[[maybe_unused]] const bool followsLimit = followOneDnnsLimit();

}  // namespace

HWY_EXPORT(magnitudeKernel);
HWY_EXPORT(softmaxKernel);

float largestMagnitude(std::span<const float> values) {
    return HWY_DYNAMIC_DISPATCH(magnitudeKernel)(values.data(), std::ssize(values));
}

bool softmax(float* row, Index length, float factor, const float* mask) {
    return HWY_DYNAMIC_DISPATCH(softmaxKernel)(row, length, factor, mask);
}

}  // namespace ember::runtime::simd
#endif
