#include "core/runtime/kernels/attention_tiles.h"

#include "core/runtime/kernels/simd.h"
#include "core/tensor/convert.h"

#include <algorithm>
#include <cmath>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/runtime/kernels/attention_tiles.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>
// This needs Highway first.
#include "core/runtime/kernels/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ember::runtime::simd::HWY_NAMESPACE {

constexpr Index pageTokens = PageLayout::tokens;
/// So many keys are scored at a time, so that a tile's scores stay in the first cache.
constexpr Index segment = 4 * pageTokens;
/// Without F16C, Highway 1.0 emulates f16 by truncating and without infinities.
constexpr bool hasHardwareF16 = HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2;
using Halves = hn::Rebind<hwy::float16_t, Floats>;

HWY_INLINE Vector loadVector(const float* values) {
    return hn::LoadU(floats, values);
}

HWY_INLINE Vector loadVector(const std::uint16_t* values) {
    const Vector wide = hn::PromoteTo(floats, hn::LoadU(Halves(), reinterpret_cast<const hwy::float16_t*>(values)));
    if constexpr (hasHardwareF16)
        return wide;
    return hn::IfThenElse(hn::Ge(hn::Abs(wide), hn::Set(floats, 65536.0F)), hn::Mul(wide, hn::Set(floats, INFINITY)),
                          wide);
}

/// target (+)= left · right, for rows of `right` that are `rightStride` apart.
template <typename Stored>
struct TileProduct {
    const float* left;
    Index leftStride;
    const Stored* right;
    Index rightStride;
    Index depth;
    float* target;
    Index targetStride;
    bool accumulates;
    const std::byte* ahead;  ///< Is fetched meanwhile, at the pace at which `right` is read.
};

template <int Rows, int Vectors, typename Stored>
HWY_INLINE void multiplyColumns(const TileProduct<Stored>& product, Index column) {
    Vector sums[Rows][Vectors];
    float* target = product.target + column;
#pragma GCC unroll 24
    for (int cell = 0; cell < Rows * Vectors; ++cell) {
        const float* place = target + cell / Vectors * product.targetStride + cell % Vectors * lanes;
        sums[cell / Vectors][cell % Vectors] = product.accumulates ? hn::LoadU(floats, place) : hn::Zero(floats);
    }
    constexpr Index pace = Vectors * lanes * sizeof(Stored);
    const Stored* right = product.right + column;
    const std::byte* ahead = product.ahead + column * product.depth * sizeof(Stored);
    const Index leftStride = product.leftStride;
    const Index rightStride = product.rightStride;
#pragma GCC unroll 2
    for (const float *left = product.left, *end = left + product.depth; left != end; ++left, right += rightStride) {
        // Many rows use their keys again and again, and few wait for memory.
        if constexpr (Rows <= 4) {
            for (Index line = 0; line < pace; line += 64)
                __builtin_prefetch(ahead + line);
            ahead += pace;
        }
        if constexpr (Vectors <= 2) {
            Vector columns[Vectors];
#pragma GCC unroll 4
            for (int vector = 0; vector < Vectors; ++vector)
                columns[vector] = loadVector(right + vector * lanes);
#pragma GCC unroll 24
            for (int cell = 0; cell < Rows * Vectors; ++cell) {
                Vector& sum = sums[cell / Vectors][cell % Vectors];
                sum = hn::MulAdd(hn::Set(floats, left[cell / Vectors * leftStride]), columns[cell % Vectors], sum);
            }
        } else {
            Vector factors[Rows];
#pragma GCC unroll 4
            for (int row = 0; row < Rows; ++row)
                factors[row] = hn::Set(floats, left[row * leftStride]);
#pragma GCC unroll 24
            for (int cell = 0; cell < Rows * Vectors; ++cell) {
                Vector& sum = sums[cell % Rows][cell / Rows];
                sum = hn::MulAdd(factors[cell % Rows], loadVector(right + cell / Rows * lanes), sum);
            }
        }
    }
#pragma GCC unroll 24
    for (int cell = 0; cell < Rows * Vectors; ++cell)
        hn::StoreU(sums[cell / Vectors][cell % Vectors], floats,
                   target + cell / Vectors * product.targetStride + cell % Vectors * lanes);
}

/// Both ends are multiples of the lanes.
template <int Rows, int Vectors, typename Stored>
HWY_NOINLINE void multiplyRows(const TileProduct<Stored>& product, Index column, Index end) {
    for (; column + Vectors * lanes <= end; column += Vectors * lanes)
        multiplyColumns<Rows, Vectors>(product, column);
    for (; column < end; column += lanes)
        multiplyColumns<Rows, 1>(product, column);
}

/// May compute more rows than it is asked for.
template <typename Stored>
HWY_INLINE void multiplyTile(Index rows, const TileProduct<Stored>& product, Index column, Index end) {
    if (rows > 4)
        multiplyRows<6, 2>(product, column, end);
    else if (rows == 4)
        multiplyRows<4, 2>(product, column, end);
    else if (rows > 1)
        multiplyRows<3, 4>(product, column, end);
    else
        multiplyRows<1, 4>(product, column, end);
}

/// A stretch of keys, within a segment that starts at `origin`.
struct KeyRange {
    Index origin;
    Index begin;
    Index end;
};

/// Finishes the scores of the keys that a row sees. `scores` starts at the segment's origin.
HWY_INLINE void adjustScores(const AttentionTask& task, Index token, Index head, const KeyRange& seen, float* scores) {
    const Index begin = seen.begin - seen.origin;
    const Index end = seen.end - seen.origin;
    for (Index index = begin / lanes * lanes; task.softcap > 0 && index < end; index += lanes) {
        const Vector share = hn::Mul(hn::Load(floats, scores + index), hn::Set(floats, 1 / task.softcap));
        hn::Store(hn::Mul(hyperbolicTangent(share), hn::Set(floats, task.softcap)), floats, scores + index);
    }
    if (task.mask.data != nullptr) {
        const float* mask = task.mask.at(token, head) + seen.origin;
        Index index = begin;
        for (; index + lanes <= end; index += lanes)
            hn::StoreU(hn::Add(hn::LoadU(floats, scores + index), hn::LoadU(floats, mask + index)), floats,
                       scores + index);
        for (; index < end; ++index)
            scores[index] += mask[index];
    }
    if (task.distanceBias != nullptr) {
        const float* centre = task.distanceBias + head * (2 * task.reach + 1) + task.reach;
        for (Index index = begin; index < end; ++index)
            scores[index] +=
                centre[std::clamp(seen.origin + index - task.firstPosition - token, -task.reach, task.reach)];
    }
    if (task.lastWeights != nullptr && token == task.tokens - 1)
        std::copy(scores + begin, scores + end, task.lastWeights + head * task.keys + seen.begin);
}

/// Turns scores into weights relative to the largest so far, and scales what the row has summed to match.
HWY_INLINE void weigh(float* scores, Index count, float& largest, float& total, float* sums, Index width) {
    Vector peaks = hn::Set(floats, largest);
    Vector otherPeaks = peaks;
    for (Index index = 0; index < count; index += 2 * lanes) {
        peaks = hn::Max(peaks, hn::Load(floats, scores + index));
        otherPeaks = hn::Max(otherPeaks, hn::Load(floats, scores + std::min(index + lanes, count - lanes)));
    }
    const Vector peak = hn::MaxOfLanes(floats, hn::Max(peaks, otherPeaks));
    Vector weights = hn::Zero(floats);
    for (Index index = 0; index < count; index += lanes) {
        const Vector weight = exponential(hn::Sub(hn::Load(floats, scores + index), peak));
        hn::Store(weight, floats, scores + index);
        weights = hn::Add(weights, weight);
    }
    if (total != 0 && hn::GetLane(peak) != largest) {
        const Vector share = exponential(hn::Sub(hn::Set(floats, largest), peak));
        for (Index index = 0; index < width; index += lanes)
            hn::StoreU(hn::Mul(hn::LoadU(floats, sums + index), share), floats, sums + index);
        total *= hn::GetLane(share);
    }
    largest = hn::GetLane(peak);
    total += sumOf(weights);
}

template <typename Stored>
HWY_INLINE void attendTile(const AttentionTask& task, const AttentionPart& part, Index first, Index rows,
                           const KeyRange& keys, float* scores) {
    const PageLayout& layout = task.pages->layout;
    const Index group = task.heads / layout.heads;
    const Index width = layout.paddedWidth();
    const Index begin = keys.begin / lanes * lanes;
    const Index end = (keys.end + lanes - 1) / lanes * lanes;
    const Index firstPage = begin / pageTokens;
    const Index lastPage = (keys.end - 1) / pageTokens;
    const auto keysAt = [&](Index page) { return task.pages->addresses[page] + part.head * layout.bytesOfHead(); };
    const auto valuesAt = [&](Index page) { return keysAt(page) + layout.depth * pageTokens * sizeof(Stored); };

    for (Index page = firstPage; page <= lastPage; ++page) {
        const Index start = page * pageTokens;
        multiplyTile<Stored>(rows,
                             {part.queries + first * layout.depth, layout.depth,
                              reinterpret_cast<const Stored*>(keysAt(page)), pageTokens, layout.depth,
                              scores + start - keys.origin, segment, false,
                              page < lastPage ? keysAt(page + 1) : valuesAt(firstPage)},
                             std::max(begin, start) - start, std::min(end - start, pageTokens));
    }
    Index token = (part.firstRow + first) / group;
    Index member = (part.firstRow + first) % group;
    for (Index row = 0; row < rows; ++row) {
        const Index seenBegin = std::clamp(startOfKeys(task, token), keys.begin, keys.end);
        const Index seenEnd = std::clamp(endOfKeys(task, token), seenBegin, keys.end);
        float* line = scores + row * segment;
        adjustScores(task, token, part.head * group + member, {keys.origin, seenBegin, seenEnd}, line);
        std::fill(line + (begin - keys.origin), line + (seenBegin - keys.origin), -INFINITY);
        std::fill(line + (seenEnd - keys.origin), line + (end - keys.origin), -INFINITY);
        weigh(line + (begin - keys.origin), end - begin, part.largest[first + row], part.totals[first + row],
              part.sums + (first + row) * width, width);
        if (++member == group) {
            member = 0;
            ++token;
        }
    }
    for (Index page = firstPage; page <= lastPage; ++page) {
        const Index start = std::max(keys.begin, page * pageTokens);
        multiplyTile<Stored>(rows,
                             {scores + start - keys.origin, segment,
                              reinterpret_cast<const Stored*>(valuesAt(page)) + start % pageTokens * width, width,
                              std::min(keys.end, (page + 1) * pageTokens) - start, part.sums + first * width, width,
                              true,
                              page < lastPage          ? valuesAt(page + 1)
                              : keys.end < part.endKey ? keysAt(std::min(page + 1, (part.endKey - 1) / pageTokens))
                                                       : valuesAt(page)},
                             0, width);
    }
}

void attendKernel(const AttentionTask& task, const AttentionPart& part) {
    constexpr Index tileRows = AttentionPart::tileRows;
    const Index group = task.heads / task.pages->layout.heads;
    HWY_ALIGN float scores[tileRows * segment];
    for (Index origin = part.firstKey / pageTokens * pageTokens; origin < part.endKey; origin += segment) {
        for (Index first = 0; first < part.rows; first += tileRows) {
            const Index rows = std::min(tileRows, part.rows - first);
            const KeyRange keys{
                origin, std::max({origin, part.firstKey, startOfKeys(task, (part.firstRow + first) / group)}),
                std::min({origin + segment, part.endKey, endOfKeys(task, (part.firstRow + first + rows - 1) / group)})};
            if (keys.begin >= keys.end)
                continue;
            if (task.pages->layout.isHalf)
                attendTile<std::uint16_t>(task, part, first, rows, keys, scores);
            else
                attendTile<float>(task, part, first, rows, keys, scores);
        }
    }
}

void narrowKernel(const float* values, Index count, std::uint16_t* halves) {
    Index index = 0;
    for (; hasHardwareF16 && index + lanes <= count; index += lanes)
        hn::StoreU(hn::DemoteTo(Halves(), hn::LoadU(floats, values + index)), Halves(),
                   reinterpret_cast<hwy::float16_t*>(halves + index));
    if (index < count)
        convertElements(DType::F32, std::as_bytes(std::span(values + index, values + count)), DType::F16,
                        reinterpret_cast<std::byte*>(halves + index));
}

}  // namespace ember::runtime::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ember::runtime::simd {

HWY_EXPORT(attendKernel);
HWY_EXPORT(narrowKernel);

void attendPart(const AttentionTask& task, const AttentionPart& part) {
    HWY_DYNAMIC_DISPATCH(attendKernel)(task, part);
}

void narrowToHalves(const float* values, Index count, std::uint16_t* halves) {
    HWY_DYNAMIC_DISPATCH(narrowKernel)(values, count, halves);
}

}  // namespace ember::runtime::simd
#endif
