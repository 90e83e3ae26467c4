#include "core/runtime/decoding/logits.h"

#include "core/runtime/kernels/simd.h"

#include <algorithm>
#include <cmath>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/runtime/decoding/logits.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace ember::runtime::logits::HWY_NAMESPACE {
namespace hn = hwy::HWY_NAMESPACE;

using Floats = hn::CappedTag<float, 16>;
using Vector = hn::Vec<Floats>;
constexpr Floats floats;
constexpr hn::RebindToSigned<Floats> words;
constexpr std::size_t lanes = hn::MaxLanes(floats);

/// The first position from `index` on whose score is above the bar, or else `count`.
std::size_t nextAboveKernel(const float* scores, std::size_t index, std::size_t count, float bar) {
    const Vector bars = hn::Set(floats, bar);
    for (; index + 4 * lanes <= count; index += 4 * lanes) {
        const auto first = hn::Or(hn::Gt(hn::LoadU(floats, scores + index), bars),
                                  hn::Gt(hn::LoadU(floats, scores + index + lanes), bars));
        const auto second = hn::Or(hn::Gt(hn::LoadU(floats, scores + index + 2 * lanes), bars),
                                   hn::Gt(hn::LoadU(floats, scores + index + 3 * lanes), bars));
        if (!hn::AllFalse(floats, hn::Or(first, second)))
            break;
    }
    while (index < count && !std::isgreater(scores[index], bar))
        ++index;
    return index;
}

/// 2^x for x ≤ 0, to 3e-6 of its value. NaN stays NaN.
HWY_INLINE Vector powerOfTwo(Vector x) {
    const Vector lowest = hn::Set(floats, -100.0F);
    x = hn::IfThenElse(hn::Lt(x, lowest), lowest, x);
    // Adding this leaves the nearest integer, with the exponent's bias, in the low bits.
    const Vector rounder = hn::Set(floats, 0x1.8p23F + 127);
    const Vector shifted = hn::Add(x, rounder);
    x = hn::Sub(x, hn::Sub(shifted, rounder));
    Vector series = hn::MulAdd(x, hn::Set(floats, 1.33335581e-3F), hn::Set(floats, 9.61812911e-3F));
    series = hn::MulAdd(series, x, hn::Set(floats, 5.55041087e-2F));
    series = hn::MulAdd(series, x, hn::Set(floats, 0.240226507F));
    series = hn::MulAdd(series, x, hn::Set(floats, 0.693147181F));
    series = hn::MulAdd(series, x, hn::Set(floats, 1.0F));
    return hn::Mul(series, hn::BitCast(floats, hn::ShiftLeft<23>(hn::BitCast(words, shifted))));
}

double sumKernel(const float* scores, std::size_t count, float highest, float factor) {
    // A long sum in f32 would lose the small terms that follow a large one.
    constexpr std::size_t run = 64 * lanes;
    const Vector top = hn::Set(floats, highest);
    const Vector scale = hn::Set(floats, factor * 1.44269504F);
    double total = 0;
    std::size_t index = 0;
    while (index + lanes <= count) {
        Vector sum = hn::Zero(floats);
        for (const std::size_t end = std::min(index + run, count); index + lanes <= end; index += lanes)
            sum = hn::Add(sum, powerOfTwo(hn::Mul(hn::Sub(hn::LoadU(floats, scores + index), top), scale)));
        total += hn::GetLane(hn::SumOfLanes(floats, sum));
    }
    for (; index < count; ++index)
        total += std::exp((scores[index] - highest) * factor);
    return total;
}

}  // namespace ember::runtime::logits::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ember::runtime {
namespace logits {

HWY_EXPORT(nextAboveKernel);
HWY_EXPORT(sumKernel);

std::size_t nextAbove(std::span<const float> scores, std::size_t index, float bar) {
    return HWY_DYNAMIC_DISPATCH(nextAboveKernel)(scores.data(), index, scores.size(), bar);
}

double sum(std::span<const float> scores, float highest, float factor) {
    return HWY_DYNAMIC_DISPATCH(sumKernel)(scores.data(), scores.size(), highest, factor);
}

}  // namespace logits

std::vector<ScoredToken> highestScores(std::span<const float> scores, std::size_t count) {
    const auto isBetter = [](const ScoredToken& a, const ScoredToken& b) {
        return a.score != b.score ? a.score > b.score : a.id < b.id;
    };
    // A heap with the worst in front, which sets the bar for the rest.
    std::vector<ScoredToken> best;
    best.reserve(std::min(count, scores.size()) + 1);
    float bar = -INFINITY;
    for (std::size_t id = 0; count > 0 && (id = logits::nextAbove(scores, id, bar)) < scores.size(); ++id) {
        best.push_back({static_cast<std::int64_t>(id), scores[id]});
        std::ranges::push_heap(best, isBetter);
        if (best.size() > count) {
            std::ranges::pop_heap(best, isBetter);
            best.pop_back();
        }
        if (best.size() == count)
            bar = best.front().score;
    }
    std::ranges::sort_heap(best, isBetter);
    return best;
}

double sumOfExponentials(std::span<const float> scores, float highest, float factor) {
    return logits::sum(scores, highest, factor);
}

}  // namespace ember::runtime
#endif
