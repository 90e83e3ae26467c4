#include "core/tensor/float_kernels.h"

#include <algorithm>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/tensor/float_kernels.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace ember::HWY_NAMESPACE {
namespace {
namespace hn = hwy::HWY_NAMESPACE;

// Each loop runs from `at` for as long as whole vectors are left, and gives the place where it stopped. It then runs
// again with one lane, so that the last elements are rounded like the others.
using Wide = hn::ScalableTag<float>;
using Single = hn::CappedTag<float, 1>;

template <typename D>
std::size_t scaleLoop(D d, std::size_t at, std::span<float> values, float factor) {
    for (; at + hn::Lanes(d) <= values.size(); at += hn::Lanes(d))
        hn::StoreU(hn::Mul(hn::LoadU(d, &values[at]), hn::Set(d, factor)), d, &values[at]);
    return at;
}

void scaleKernel(std::span<float> values, float factor) {
    scaleLoop(Single(), scaleLoop(Wide(), 0, values, factor), values, factor);
}

template <typename D>
std::size_t rowsLoop(D d, std::size_t at, std::span<float> sums, std::span<const float> factors, const float* rows,
                     std::size_t stride) {
    const std::size_t lanes = hn::Lanes(d);
    for (; at + 4 * lanes <= sums.size(); at += 4 * lanes) {
        float* place = &sums[at];
        auto first = hn::LoadU(d, place);
        auto second = hn::LoadU(d, place + lanes);
        auto third = hn::LoadU(d, place + 2 * lanes);
        auto fourth = hn::LoadU(d, place + 3 * lanes);
        for (std::size_t term = 0; term < factors.size(); ++term) {
            const auto factor = hn::Set(d, factors[term]);
            const float* row = rows + term * stride + at;
            first = hn::MulAdd(factor, hn::LoadU(d, row), first);
            second = hn::MulAdd(factor, hn::LoadU(d, row + lanes), second);
            third = hn::MulAdd(factor, hn::LoadU(d, row + 2 * lanes), third);
            fourth = hn::MulAdd(factor, hn::LoadU(d, row + 3 * lanes), fourth);
        }
        hn::StoreU(first, d, place);
        hn::StoreU(second, d, place + lanes);
        hn::StoreU(third, d, place + 2 * lanes);
        hn::StoreU(fourth, d, place + 3 * lanes);
    }
    for (; at + lanes <= sums.size(); at += lanes) {
        auto sum = hn::LoadU(d, &sums[at]);
        for (std::size_t term = 0; term < factors.size(); ++term)
            sum = hn::MulAdd(hn::Set(d, factors[term]), hn::LoadU(d, rows + term * stride + at), sum);
        hn::StoreU(sum, d, &sums[at]);
    }
    return at;
}

void rowsKernel(std::span<float> sums, std::span<const float> factors, const float* rows, std::size_t stride) {
    rowsLoop(Single(), rowsLoop(Wide(), 0, sums, factors, rows, stride), sums, factors, rows, stride);
}

/// Sums in f32 stay accurate over so many values.
constexpr std::size_t summedAtOnce = 1024;

template <typename D>
std::size_t dotLoop(D d, std::size_t at, std::span<const float> a, const float* b, DotProducts& sums) {
    while (at + hn::Lanes(d) <= a.size()) {
        auto aa = hn::Zero(d);
        auto ab = aa;
        auto bb = aa;
        for (const std::size_t end = std::min(at + summedAtOnce, a.size()); at + hn::Lanes(d) <= end;
             at += hn::Lanes(d)) {
            const auto left = hn::LoadU(d, &a[at]);
            const auto right = hn::LoadU(d, b + at);
            aa = hn::MulAdd(left, left, aa);
            ab = hn::MulAdd(left, right, ab);
            bb = hn::MulAdd(right, right, bb);
        }
        sums.aa += hn::GetLane(hn::SumOfLanes(d, aa));
        sums.ab += hn::GetLane(hn::SumOfLanes(d, ab));
        sums.bb += hn::GetLane(hn::SumOfLanes(d, bb));
    }
    return at;
}

DotProducts dotKernel(std::span<const float> a, const float* b) {
    DotProducts sums;
    dotLoop(Single(), dotLoop(Wide(), 0, a, b, sums), a, b, sums);
    return sums;
}

template <typename D>
std::size_t magnitudeLoop(D d, std::size_t at, std::span<const float> values, double& total) {
    while (at + hn::Lanes(d) <= values.size()) {
        auto sum = hn::Zero(d);
        for (const std::size_t end = std::min(at + summedAtOnce, values.size()); at + hn::Lanes(d) <= end;
             at += hn::Lanes(d))
            sum = hn::Add(sum, hn::Abs(hn::LoadU(d, &values[at])));
        total += hn::GetLane(hn::SumOfLanes(d, sum));
    }
    return at;
}

double magnitudeKernel(std::span<const float> values) {
    double total = 0;
    magnitudeLoop(Single(), magnitudeLoop(Wide(), 0, values, total), values, total);
    return total;
}

template <typename D>
std::size_t belowLoop(D d, std::size_t at, std::span<float> values, float limit) {
    for (; at + hn::Lanes(d) <= values.size(); at += hn::Lanes(d)) {
        const auto each = hn::LoadU(d, &values[at]);
        hn::StoreU(hn::IfThenZeroElse(hn::Lt(hn::Abs(each), hn::Set(d, limit)), each), d, &values[at]);
    }
    return at;
}

void belowKernel(std::span<float> values, float limit) {
    belowLoop(Single(), belowLoop(Wide(), 0, values, limit), values, limit);
}

/// MurmurHash3's finaliser.
template <typename D, typename V>
HWY_INLINE V scrambled(D d, V bits) {
    bits = hn::Mul(hn::Xor(bits, hn::ShiftRight<16>(bits)), hn::Set(d, 0x85ebca6bU));
    bits = hn::Mul(hn::Xor(bits, hn::ShiftRight<13>(bits)), hn::Set(d, 0xc2b2ae35U));
    return hn::Xor(bits, hn::ShiftRight<16>(bits));
}

template <typename D>
std::size_t randomLoop(D d, std::size_t at, std::span<float> values, std::uint64_t first, std::uint64_t key,
                       std::int32_t limit) {
    const hn::RebindToUnsigned<D> words;
    const hn::RebindToSigned<D> integers;
    const auto lanes = hn::Iota(words, 0);
    for (; at + hn::Lanes(d) <= values.size(); at += hn::Lanes(d)) {
        auto bits = scrambled(words, hn::Add(lanes, hn::Set(words, static_cast<std::uint32_t>(first + at + key))));
        bits = scrambled(words, hn::Xor(bits, hn::Set(words, static_cast<std::uint32_t>(key >> 32))));
        const auto isKept = hn::Lt(hn::BitCast(integers, hn::ShiftRight<2>(bits)), hn::Set(integers, limit));
        hn::StoreU(hn::IfThenElseZero(hn::RebindMask(d, isKept), hn::LoadU(d, &values[at])), d, &values[at]);
    }
    return at;
}

void randomKernel(std::span<float> values, std::uint64_t first, std::uint64_t key, double density) {
    const auto limit = static_cast<std::int32_t>(density * 0x1p30);
    randomLoop(Single(), randomLoop(Wide(), 0, values, first, key, limit), values, first, key, limit);
}

template <typename D>
std::size_t agreeingLoop(D d, std::size_t at, std::span<float> sums, std::span<const float> weights, const float* rows,
                         bool normalises, float factor) {
    const auto zero = hn::Zero(d);
    const auto one = hn::Set(d, 1);
    for (; at + hn::Lanes(d) <= sums.size(); at += hn::Lanes(d)) {
        auto gains = zero;
        auto losses = zero;
        auto gainers = zero;
        auto losers = zero;
        for (std::size_t term = 0; term < weights.size(); ++term) {
            const auto weight = hn::Set(d, weights[term]);
            const auto each = hn::Mul(weight, hn::LoadU(d, rows + term * sums.size() + at));
            const auto isLoss = hn::Lt(each, zero);
            gains = hn::Add(gains, hn::IfThenZeroElse(isLoss, each));
            losses = hn::Add(losses, hn::IfThenElseZero(isLoss, each));
            gainers = hn::Add(gainers, hn::IfThenElseZero(hn::Gt(each, zero), weight));
            losers = hn::Add(losers, hn::IfThenElseZero(isLoss, weight));
        }
        const auto falls = hn::Lt(hn::Add(gains, losses), zero);
        auto change = hn::IfThenElse(falls, losses, gains);
        if (normalises) {
            const auto divisor = hn::IfThenElse(falls, losers, gainers);
            change = hn::Div(change, hn::IfThenElse(hn::Eq(divisor, zero), one, divisor));
        }
        hn::StoreU(hn::MulAdd(change, hn::Set(d, factor), hn::LoadU(d, &sums[at])), d, &sums[at]);
    }
    return at;
}

void agreeingKernel(std::span<float> sums, std::span<const float> weights, const float* rows, bool normalises,
                    float factor) {
    const std::size_t done = agreeingLoop(Wide(), 0, sums, weights, rows, normalises, factor);
    agreeingLoop(Single(), done, sums, weights, rows, normalises, factor);
}

}  // namespace
}  // namespace ember::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ember {

HWY_EXPORT(scaleKernel);
HWY_EXPORT(rowsKernel);
HWY_EXPORT(dotKernel);
HWY_EXPORT(magnitudeKernel);
HWY_EXPORT(belowKernel);
HWY_EXPORT(randomKernel);
HWY_EXPORT(agreeingKernel);

void scaleFloats(std::span<float> values, float factor) {
    HWY_DYNAMIC_DISPATCH(scaleKernel)(values, factor);
}

void addRows(std::span<float> sums, std::span<const float> factors, const float* rows, std::size_t stride) {
    HWY_DYNAMIC_DISPATCH(rowsKernel)(sums, factors, rows, stride);
}

DotProducts dotProductsOf(std::span<const float> a, const float* b) {
    return HWY_DYNAMIC_DISPATCH(dotKernel)(a, b);
}

double sumOfMagnitudes(std::span<const float> values) {
    return HWY_DYNAMIC_DISPATCH(magnitudeKernel)(values);
}

void zeroBelow(std::span<float> values, float limit) {
    HWY_DYNAMIC_DISPATCH(belowKernel)(values, limit);
}

void zeroAtRandom(std::span<float> values, std::uint64_t first, std::uint64_t key, double density) {
    HWY_DYNAMIC_DISPATCH(randomKernel)(values, first, key, density);
}

void addAgreeing(std::span<float> sums, std::span<const float> weights, const float* rows, bool normalises,
                 float factor) {
    HWY_DYNAMIC_DISPATCH(agreeingKernel)(sums, weights, rows, normalises, factor);
}

}  // namespace ember
#endif
