#include "core/tensor/quant/block_fitting.h"

#include "core/tensor/quant/iq4_levels.h"

#include <algorithm>
#include <array>

// Eight lanes keep a batch in the first-level cache, and scalable vectors cannot be members of a struct.
#ifndef HWY_DISABLED_TARGETS
#define HWY_DISABLED_TARGETS (~(HWY_AVX2 | HWY_SSE4 | HWY_NEON | HWY_EMU128 | HWY_SCALAR))
#endif
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/tensor/quant/block_fitting.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

// Each lane holds one block, so the whole search has no branch on the data and no sum across lanes.
HWY_BEFORE_NAMESPACE();
namespace ember::gguf::HWY_NAMESPACE {
namespace {
namespace hn = hwy::HWY_NAMESPACE;

using Floats = hn::CappedTag<float, blocksPerFit>;
using Ints = hn::RebindToSigned<Floats>;
using V = hn::Vec<Floats>;
constexpr std::size_t lanes = hn::MaxLanes(Floats());

/// The level nearest to any value in [index / 2 - 128, (index + 1) / 2 - 128).
constexpr auto nearestIq4 = [] {
    std::array<float, 512> table{};
    for (int index = 0, level = 0; index < 512; ++index) {
        if (level < 15 && index - 256 >= iq4Levels[level] + iq4Levels[level + 1])
            ++level;
        table[index] = iq4Levels[level];
    }
    return table;
}();

HWY_INLINE V all(float value) {
    return hn::Set(Floats(), value);
}

HWY_INLINE V clamped(V value, V lowest, V highest) {
    return hn::Min(hn::Max(value, lowest), highest);
}

/// Zero where the divisor is next to nothing.
HWY_INLINE V ratio(V dividend, V divisor) {
    return hn::IfThenElseZero(hn::Abs(divisor) > all(1e-25F), dividend / divisor);
}

HWY_INLINE V largerInMagnitude(V a, V b) {
    return hn::IfThenElse(hn::Abs(b) > hn::Abs(a), b, a);
}

/// The nearest finite f16: adding a power of two pushes the other bits out of the mantissa.
HWY_INLINE V roundedToHalf(V value) {
    const V size = hn::Min(hn::Abs(value), all(65504));
    const V power = hn::And(size, hn::BitCast(Floats(), hn::Set(Ints(), 0x7f800000)));
    const V shift = hn::Max(power, all(0x1p-14F)) * all(0x1p13F);
    return hn::CopySign((size + shift) - shift, value);
}

/// A block's scale is often subnormal, where rounding down would leave the largest group out of reach.
HWY_INLINE V coveringHalf(V value) {
    return roundedToHalf(value + hn::CopySign(all(0x1.fp-26F), value));
}

/// The values that a group's codes stand for.
struct Line {
    V step;
    V base;
};

/// Weighted sums over a group, of its codes q and their residuals r. Unlike sums of the values, they do not cancel.
struct Sums {
    V rr, rq, qq, r, q;
};

struct Trial {
    Line line;
    V error;
    V meanCode;

    HWY_INLINE void keepBetter(const Trial& other) {
        const auto wins = other.error < error;
        line = {hn::IfThenElse(wins, other.line.step, line.step), hn::IfThenElse(wins, other.line.base, line.base)};
        meanCode = hn::IfThenElse(wins, other.meanCode, meanCode);
        error = hn::IfThenElse(wins, other.error, error);
    }
};

struct Batch {
    V values[256];
    V weights[256];
    V totalWeights[16];
    V scales[16];
    V minimums[16];
    V scale;
    V minimum;
};

template <Levels Kind>
class Search {
public:
    Search(const BlockScheme& scheme, Batch& batch) : m_scheme(scheme), m_batch(batch) {}

    /// Leaves the codes in place of the values.
    void run() {
        Trial best[16];
        for (int group = 0; group < m_scheme.groups; ++group)
            best[group] = bestLine(group);
        if (m_scheme.groups == 1) {
            const Line& line = best[0].line;
            m_batch.scale = roundedToHalf(line.step);
            m_batch.minimum = roundedToHalf(line.base + (line.step - m_batch.scale) * best[0].meanCode);
            writeCodes(0, {m_batch.scale, m_batch.minimum});
            return;
        }
        V step = all(0);
        V base = all(0);
        for (int group = 0; group < m_scheme.groups; ++group) {
            step = largerInMagnitude(step, best[group].line.step);
            base = hn::Min(base, best[group].line.base);
        }
        m_batch.scale = coveringHalf(step / all(isAffine ? m_scheme.highestMultiple : m_scheme.lowestMultiple));
        m_batch.minimum = coveringHalf(hn::Abs(base) / all(m_scheme.highestMultiple));
        for (int group = 0; group < m_scheme.groups; ++group)
            chooseMultiples(group, best[group]);
        refitBlock();
        for (int group = 0; group < m_scheme.groups; ++group)
            writeCodes(group, lineOf(m_batch.scales[group], m_batch.minimums[group]));
    }

private:
    static constexpr bool isAffine = Kind == Levels::Affine;

    static HWY_INLINE V nearestCode(V position, V lowest, V highest) {
        position = clamped(position, lowest, highest);
        if constexpr (Kind == Levels::Iq4)
            return hn::GatherIndex(Floats(), nearestIq4.data(),
                                   hn::ConvertTo(Ints(), hn::MulAdd(position, all(2), all(256))));
        return (position + all(0x1.8p23F)) - all(0x1.8p23F);
    }

    HWY_INLINE Sums measure(int group, Line line) const {
        const V lowest = all(m_scheme.lowestCode);
        const V highest = all(m_scheme.highestCode);
        const V inverse = ratio(all(1), line.step);
        Sums sums{all(0), all(0), all(0), all(0), all(0)};
        for (int at = group * m_scheme.groupLength, end = at + m_scheme.groupLength; at < end; ++at) {
            const V value = isAffine ? m_batch.values[at] - line.base : m_batch.values[at];
            const V code = nearestCode(value * inverse, lowest, highest);
            const V residual = hn::NegMulAdd(line.step, code, value);
            const V weightedCode = m_batch.weights[at] * code;
            const V weightedResidual = m_batch.weights[at] * residual;
            sums.rr = hn::MulAdd(weightedResidual, residual, sums.rr);
            sums.rq = hn::MulAdd(weightedResidual, code, sums.rq);
            sums.qq = hn::MulAdd(weightedCode, code, sums.qq);
            if constexpr (isAffine) {
                sums.r = sums.r + weightedResidual;
                sums.q = sums.q + weightedCode;
            }
        }
        return sums;
    }

    /// Rounds to the line's codes, and gives the least-squares line through those.
    HWY_NOINLINE Trial refitted(int group, const Line& line) const {
        const Sums sums = measure(group, line);
        if constexpr (!isAffine) {
            const V change = ratio(sums.rq, sums.qq);
            return {{line.step + change, all(0)}, sums.rr - change * sums.rq, all(0)};
        }
        const V total = m_batch.totalWeights[group];
        const V meanCode = sums.q / total;
        const V spread = sums.qq - meanCode * sums.q;
        V stepChange = hn::IfThenElseZero(spread > sums.qq * all(1e-5F), ratio(sums.rq - meanCode * sums.r, spread));
        V baseChange = sums.r / total - stepChange * meanCode;
        if (m_scheme.groups > 1) {  // whose bases cannot be positive
            const auto isPositive = line.base + baseChange > all(0);
            baseChange = hn::IfThenElse(isPositive, hn::Neg(line.base), baseChange);
            stepChange = hn::IfThenElse(isPositive, ratio(sums.rq - baseChange * sums.q, sums.qq), stepChange);
        }
        const V error =
            sums.rr - stepChange * sums.rq - baseChange * (sums.r + sums.r - stepChange * sums.q - baseChange * total);
        return {{line.step + stepChange, line.base + baseChange}, error, meanCode};
    }

    Trial bestLine(int group) const {
        const int first = group * m_scheme.groupLength;
        V least = m_batch.values[first];
        V most = least;
        for (int at = first; at < first + m_scheme.groupLength; ++at) {
            least = hn::Min(least, m_batch.values[at]);
            most = hn::Max(most, m_batch.values[at]);
        }
        if (isAffine && m_scheme.groups > 1)
            least = hn::Min(least, all(0));
        const V extreme = largerInMagnitude(least, most);
        const Overshoots& overshoots = m_scheme.overshoots;
        Trial best{{all(0), all(0)}, all(3e38F), all(0)};
        for (int outer = 0; outer < overshoots.count; ++outer) {
            const float below = overshoots.first + overshoots.stride * outer;
            // The extreme goes to the longer side. The other sign helps only where the levels are uneven.
            if constexpr (!isAffine)
                best.keepBetter(refitted(group, {extreme / all(m_scheme.lowestCode - below), all(0)}));
            if constexpr (Kind == Levels::Iq4)
                best.keepBetter(refitted(group, {extreme / all(m_scheme.highestCode + below), all(0)}));
            for (int inner = 0; isAffine && inner < overshoots.count; ++inner) {
                const float above = overshoots.first + overshoots.stride * inner;
                const V step = (most - least) / all(m_scheme.highestCode + below + above);
                best.keepBetter(refitted(group, {step, least + step * all(below)}));
            }
        }
        if (overshoots.count > 1)
            best.keepBetter(refitted(group, best.line));
        return best;
    }

    HWY_INLINE Line lineOf(V scale, V minimum) const {
        return {m_batch.scale * scale, hn::Neg(m_batch.minimum * minimum)};
    }

    /// Rounding a step moves the codes too, so each neighbour is judged by its own codes.
    void chooseMultiples(int group, const Trial& ideal) {
        const V lowest = all(m_scheme.lowestMultiple);
        const V highest = all(m_scheme.highestMultiple);
        const V nearest = hn::Round(clamped(ratio(ideal.line.step, m_batch.scale), lowest, highest));
        Trial best{{all(0), all(0)}, all(3e38F), all(0)};  // its line is in multiples
        for (int offset = -m_scheme.reach; offset <= m_scheme.reach; ++offset) {
            const V scale = clamped(nearest + all(offset), lowest, highest);
            const V base = ideal.line.base + (ideal.line.step - scale * m_batch.scale) * ideal.meanCode;
            const V below = hn::Floor(clamped(ratio(hn::Neg(base), m_batch.minimum), all(0), highest - all(1)));
            for (int side = 0; side < (isAffine ? 2 : 1); ++side) {
                const V minimum = below + all(side);
                best.keepBetter({{scale, minimum}, measure(group, lineOf(scale, minimum)).rr, all(0)});
            }
        }
        m_batch.scales[group] = best.line.step;
        m_batch.minimums[group] = best.line.base;
    }

    /// Least squares for the block's scale and minimum, given all the multiples and codes.
    void refitBlock() {
        Sums block{all(0), all(0), all(0), all(0), all(0)};
        V total = all(0);
        for (int group = 0; group < m_scheme.groups; ++group) {
            const V scale = m_batch.scales[group];
            const V minimum = m_batch.minimums[group];
            const Sums sums = measure(group, lineOf(scale, minimum));
            block.rq = block.rq + scale * sums.rq;
            block.qq = block.qq + scale * scale * sums.qq;
            block.r = block.r + minimum * sums.r;
            block.q = block.q + scale * minimum * sums.q;
            total = total + minimum * minimum * m_batch.totalWeights[group];
        }
        const V mean = ratio(block.q, total);
        const V spread = block.qq - mean * block.q;
        const V change = hn::IfThenElseZero(spread > block.qq * all(1e-5F), ratio(block.rq - mean * block.r, spread));
        const V scale = roundedToHalf(m_batch.scale + change);
        m_batch.minimum = roundedToHalf(m_batch.minimum - ratio(block.r - (scale - m_batch.scale) * block.q, total));
        m_batch.scale = scale;
    }

    void writeCodes(int group, const Line& line) {
        const V lowest = all(m_scheme.lowestCode);
        const V highest = all(m_scheme.highestCode);
        const V inverse = ratio(all(1), line.step);
        for (int at = group * m_scheme.groupLength, end = at + m_scheme.groupLength; at < end; ++at) {
            const V value = isAffine ? m_batch.values[at] - line.base : m_batch.values[at];
            m_batch.values[at] = nearestCode(value * inverse, lowest, highest);
        }
    }

    const BlockScheme& m_scheme;
    Batch& m_batch;
};

/// `rows[lane][at]` becomes that lane of `vectors[at]`.
void interleave(const float* const* rows, int length, V* vectors) {
    HWY_ALIGN float room[256 * lanes];
    for (int at = 0; at < length; ++at) {
        for (std::size_t lane = 0; lane < lanes; ++lane)
            room[at * lanes + lane] = rows[lane][at];
    }
    for (int at = 0; at < length; ++at)
        vectors[at] = hn::Load(Floats(), room + at * lanes);
}

template <std::size_t Length>
void deinterleave(const V* vectors, int length, std::int8_t (FittedBlock::*member)[Length], std::size_t count,
                  FittedBlock* fitted) {
    HWY_ALIGN std::int32_t room[Length * lanes];
    for (int at = 0; at < length; ++at)
        hn::Store(hn::ConvertTo(Ints(), vectors[at]), Ints(), room + at * lanes);
    for (std::size_t lane = 0; lane < count; ++lane) {
        for (int at = 0; at < length; ++at)
            (fitted[lane].*member)[at] = static_cast<std::int8_t>(room[at * lanes + lane]);
    }
}

/// Large weights count for more: plain least squares shrinks them, which costs a model more than its error shows.
bool weigh(const BlockScheme& scheme, bool hasImportance, Batch& batch) {
    const V largest = all(scheme.largestValue());
    auto fits = hn::FirstN(Floats(), lanes);
    V squares = all(0);
    for (int at = 0; at < scheme.length(); ++at) {
        fits = hn::And(fits, hn::Abs(batch.values[at]) <= largest);
        squares = hn::MulAdd(batch.values[at], batch.values[at], squares);
    }
    const V inverseVariance = ratio(all(scheme.length()), squares);
    for (int group = 0; group < scheme.groups; ++group) {
        V total = all(0);
        for (int at = group * scheme.groupLength, end = at + scheme.groupLength; at < end; ++at) {
            const V square = batch.values[at] * batch.values[at] * inverseVariance;
            V weight = hn::Sqrt(square + all(1));
            batch.weights[at] = hasImportance ? batch.weights[at] * weight : weight;
            total = total + batch.weights[at];
        }
        batch.totalWeights[group] = total;
    }
    return hn::AllTrue(Floats(), fits);
}

}  // namespace

bool fitKernel(const BlockScheme& scheme, const float* values, const float* const* importance, std::size_t count,
               FittedBlock* fitted) {
    Batch batch;
    for (std::size_t first = 0; first < count; first += lanes) {
        const std::size_t used = std::min(lanes, count - first);
        const float* rows[lanes];
        const float* weights[lanes];
        for (std::size_t lane = 0; lane < lanes; ++lane) {
            const std::size_t block = first + std::min(lane, used - 1);
            rows[lane] = values + block * scheme.length();
            weights[lane] = importance != nullptr ? importance[block] : nullptr;
        }
        interleave(rows, scheme.length(), batch.values);
        if (importance != nullptr)
            interleave(weights, scheme.length(), batch.weights);
        if (!weigh(scheme, importance != nullptr, batch))
            return false;

        if (scheme.levels == Levels::Symmetric)
            Search<Levels::Symmetric>(scheme, batch).run();
        else if (scheme.levels == Levels::Affine)
            Search<Levels::Affine>(scheme, batch).run();
        else
            Search<Levels::Iq4>(scheme, batch).run();

        deinterleave(batch.values, scheme.length(), &FittedBlock::codes, used, fitted + first);
        if (scheme.groups > 1) {
            deinterleave(batch.scales, scheme.groups, &FittedBlock::scales, used, fitted + first);
            deinterleave(batch.minimums, scheme.groups, &FittedBlock::minimums, used, fitted + first);
        }
        HWY_ALIGN float halves[2 * lanes];
        hn::Store(batch.scale, Floats(), halves);
        hn::Store(batch.minimum, Floats(), halves + lanes);
        for (std::size_t lane = 0; lane < used; ++lane) {
            fitted[first + lane].scale = halves[lane];
            fitted[first + lane].minimum = halves[lanes + lane];
        }
    }
    return true;
}

}  // namespace ember::gguf::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ember::gguf {

HWY_EXPORT(fitKernel);

float BlockScheme::largestValue() const {
    constexpr float largestHalf = 65504;
    return largestHalf * (levels == Levels::Affine ? highestMultiple : highestCode * highestMultiple);
}

bool fitBlocks(const BlockScheme& scheme, const float* values, const float* const* importance, std::size_t count,
               FittedBlock* fitted) {
    return HWY_DYNAMIC_DISPATCH(fitKernel)(scheme, values, importance, count, fitted);
}

}  // namespace ember::gguf
#endif
