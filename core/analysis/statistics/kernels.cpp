#include "core/analysis/statistics/kernels.h"

#include "core/tensor/convert.h"
#include "core/tensor/small_float.h"

#include <algorithm>
#include <array>
#include <cmath>

// The vectors of SVE and RVV have no size, so they cannot be members. NEON serves in SVE's place.
#define HWY_DISABLED_TARGETS (HWY_SVE | HWY_SVE2 | HWY_SVE_256 | HWY_SVE2_128 | HWY_RVV)
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/analysis/statistics/kernels.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace ember::HWY_NAMESPACE {
namespace hn = hwy::HWY_NAMESPACE;

using Floats = hn::CappedTag<float, 16>;
using Words = hn::RebindToUnsigned<Floats>;
using Shorts = hn::CappedTag<std::uint16_t, 32>;
using SignedShorts = hn::RebindToSigned<Shorts>;
using Doubles = hn::CappedTag<double, 8>;
using FloatVec = hn::Vec<Floats>;
using DoubleVec = hn::Vec<Doubles>;

constexpr std::size_t cacheLine = 64;
/// The processor's own prefetcher stops at each page.
constexpr std::size_t prefetchDistance = 2048;
/// How many values one single-precision lane adds up before it is emptied into a double.
constexpr std::size_t runLength = 64;

template <DType Type>
constexpr std::size_t elementSize = Type == DType::F32 ? 4 : 2;

/// Without F16C, Highway 1.0 emulates f16 without infinities.
bool convertsF16() {
    return HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2;
}

/// Two vectors of elements. Their order is the same for every call, and need not be that of memory.
template <DType Type>
HWY_INLINE void loadTwo(const std::byte* source, FloatVec& first, FloatVec& second) {
    const std::size_t lanes = hn::Lanes(Floats());
    if constexpr (Type == DType::F32) {
        first = hn::LoadU(Floats(), reinterpret_cast<const float*>(source));
        second = hn::LoadU(Floats(), reinterpret_cast<const float*>(source) + lanes);
    } else if constexpr (Type == DType::F16) {
        const hn::Rebind<hwy::float16_t, Floats> halves;
        first = hn::PromoteTo(Floats(), hn::LoadU(halves, reinterpret_cast<const hwy::float16_t*>(source)));
        second = hn::PromoteTo(Floats(), hn::LoadU(halves, reinterpret_cast<const hwy::float16_t*>(source) + lanes));
    } else {
        const auto pairs = hn::LoadU(Words(), reinterpret_cast<const std::uint32_t*>(source));
        first = hn::BitCast(Floats(), hn::ShiftLeft<16>(pairs));
        second = hn::BitCast(Floats(), hn::And(pairs, hn::Set(Words(), 0xffff0000)));
    }
}

HWY_INLINE DoubleVec promotedAt(const float* source) {
    return hn::PromoteTo(Doubles(), hn::LoadU(hn::Rebind<float, Doubles>(), source));
}

HWY_INLINE void addRun(DoubleVec& total, FloatVec first, FloatVec second) {
    HWY_ALIGN float lanes[hn::MaxLanes(Floats())];
    hn::Store(hn::Add(first, second), Floats(), lanes);
    for (std::size_t lane = 0; lane < hn::Lanes(Floats()); lane += hn::Lanes(Doubles()))
        total = hn::Add(total, promotedAt(lanes + lane));
}

HWY_INLINE double totalOf(DoubleVec sums) {
    return hn::GetLane(hn::SumOfLanes(Doubles(), sums));
}

HWY_INLINE void countWhere(hn::Vec<Words>& counts, hn::Mask<Floats> mask) {
    counts = hn::Sub(counts, hn::VecFromMask(Words(), hn::RebindMask(Words(), mask)));
}

HWY_INLINE void prefetchAhead(const std::byte* place, std::size_t length) {
    for (std::size_t offset = 0; offset < length; offset += cacheLine)
        __builtin_prefetch(place + prefetchDistance + offset);
}

/// Finds the minimum, the maximum and the zeros of f32 values.
class FloatRange {
public:
    HWY_INLINE FloatRange() : m_low(hn::Set(Floats(), INFINITY)), m_high(hn::Neg(m_low)), m_zeros(hn::Zero(Words())) {}
    HWY_INLINE void add(FloatVec first, FloatVec second) {
        m_low = hn::Min(m_low, hn::Min(first, second));
        m_high = hn::Max(m_high, hn::Max(first, second));
        countWhere(m_zeros, hn::Eq(first, hn::Zero(Floats())));
        countWhere(m_zeros, hn::Eq(second, hn::Zero(Floats())));
    }
    HWY_INLINE void finish(BlockSums& sums) const {
        sums.min = hn::GetLane(hn::MinOfLanes(Floats(), m_low));
        sums.max = hn::GetLane(hn::MaxOfLanes(Floats(), m_high));
        sums.zeros = hn::GetLane(hn::SumOfLanes(Words(), m_zeros));
    }

private:
    FloatVec m_low;
    FloatVec m_high;
    hn::Vec<Words> m_zeros;
};

HWY_INLINE hn::Vec<Shorts> shortsAt(const std::byte* source) {
    return hn::LoadU(Shorts(), reinterpret_cast<const std::uint16_t*>(source));
}

template <typename Tag>
HWY_INLINE auto lanesOf(Tag tag, hn::Vec<Tag> vector) {
    std::array<hn::TFromD<Tag>, hn::MaxLanes(Tag())> lanes;
    hn::StoreU(vector, tag, lanes.data());
    return lanes;
}

/// The same for f16 and bf16 at half the cost, by the extremes of their bits as signed and as unsigned integers.
class HalfRange {
public:
    HWY_INLINE explicit HalfRange(hn::Vec<Shorts> first)
        : m_low(first), m_high(first), m_signedLow(hn::BitCast(SignedShorts(), first)), m_signedHigh(m_signedLow) {}
    HWY_INLINE void add(hn::Vec<Shorts> bits) {
        m_low = hn::Min(m_low, bits);
        m_high = hn::Max(m_high, bits);
        m_signedLow = hn::Min(m_signedLow, hn::BitCast(SignedShorts(), bits));
        m_signedHigh = hn::Max(m_signedHigh, hn::BitCast(SignedShorts(), bits));
    }
    HWY_INLINE void finish(DType dtype, const std::byte* source, std::size_t size, BlockSums& sums) const {
        const std::uint16_t low = std::ranges::min(lanesOf(Shorts(), m_low));
        const std::uint16_t high = std::ranges::max(lanesOf(Shorts(), m_high));
        const std::int16_t signedHigh = std::ranges::max(lanesOf(SignedShorts(), m_signedHigh));
        // Among values of one sign, the lowest bits are those closest to zero.
        sums.min = decodeSmallFloat(dtype, high >= 0x8000 ? high : low);
        sums.max = decodeSmallFloat(dtype, signedHigh >= 0 ? signedHigh : low);
        if (low != 0 && std::ranges::min(lanesOf(SignedShorts(), m_signedLow)) != INT16_MIN)
            return;
        auto zeros = hn::Zero(Shorts());
        for (std::size_t offset = 0; offset < size; offset += 2 * hn::Lanes(Shorts())) {
            const auto isZero = hn::Eq(hn::ShiftLeft<1>(shortsAt(source + offset)), hn::Zero(Shorts()));
            zeros = hn::Sub(zeros, hn::VecFromMask(Shorts(), isZero));
        }
        for (const std::uint16_t count : lanesOf(Shorts(), zeros))
            sums.zeros += count;
    }

private:
    hn::Vec<Shorts> m_low;
    hn::Vec<Shorts> m_high;
    hn::Vec<SignedShorts> m_signedLow;
    hn::Vec<SignedShorts> m_signedHigh;
};

template <DType Type>
BlockSums sumFloats(const std::byte* source, std::size_t size) {
    const std::size_t step = 2 * hn::Lanes(Floats()) * elementSize<Type>;
    const std::size_t stride = std::max(step, cacheLine);
    const FloatVec zero = hn::Zero(Floats());
    FloatRange floatRange;
    HalfRange halfRange(shortsAt(source));
    DoubleVec sum = hn::Zero(Doubles()), absSum = sum, squares = sum;
    for (std::size_t line = 0; line < size;) {
        FloatVec sum0 = zero, sum1 = zero, abs0 = zero, abs1 = zero, squares0 = zero, squares1 = zero;
        for (const std::size_t end = std::min(size, line + runLength * step); line < end; line += stride) {
            prefetchAhead(source + line, stride);
#pragma GCC unroll 2
            for (std::size_t offset = 0; offset < stride; offset += step) {
                const std::byte* place = source + line + offset;
                FloatVec x0, x1;
                loadTwo<Type>(place, x0, x1);
                if constexpr (Type == DType::F32) {
                    floatRange.add(x0, x1);
                } else {
                    for (std::size_t part = 0; part < step; part += 2 * hn::Lanes(Shorts()))
                        halfRange.add(shortsAt(place + part));
                }
                sum0 = hn::Add(sum0, x0);
                sum1 = hn::Add(sum1, x1);
                abs0 = hn::Add(abs0, hn::Abs(x0));
                abs1 = hn::Add(abs1, hn::Abs(x1));
                squares0 = hn::MulAdd(x0, x0, squares0);
                squares1 = hn::MulAdd(x1, x1, squares1);
            }
        }
        addRun(sum, sum0, sum1);
        addRun(absSum, abs0, abs1);
        addRun(squares, squares0, squares1);
    }
    BlockSums sums{.sum = totalOf(sum), .absSum = totalOf(absSum), .squares = totalOf(squares)};
    if constexpr (Type == DType::F32)
        floatRange.finish(sums);
    else
        halfRange.finish(Type, source, size, sums);
    return sums;
}

template <DType Type>
PairSums compareFloats(const std::byte* a, const std::byte* b, std::size_t size) {
    const std::size_t step = 2 * hn::Lanes(Floats()) * elementSize<Type>;
    const std::size_t stride = std::max(step, cacheLine);
    const FloatVec zero = hn::Zero(Floats());
    FloatVec largest = zero;
    auto equal = hn::Zero(Words());
    DoubleVec aaTotal = hn::Zero(Doubles()), adTotal = aaTotal, ddTotal = aaTotal;
    for (std::size_t line = 0; line < size;) {
        FloatVec aa0 = zero, aa1 = zero, ad0 = zero, ad1 = zero, dd0 = zero, dd1 = zero;
        for (const std::size_t end = std::min(size, line + runLength * step); line < end; line += stride) {
            prefetchAhead(a + line, stride);
            prefetchAhead(b + line, stride);
#pragma GCC unroll 2
            for (std::size_t offset = 0; offset < stride; offset += step) {
                FloatVec a0, a1, b0, b1;
                loadTwo<Type>(a + line + offset, a0, a1);
                loadTwo<Type>(b + line + offset, b0, b1);
                const FloatVec d0 = hn::Sub(b0, a0);
                const FloatVec d1 = hn::Sub(b1, a1);
                largest = hn::Max(largest, hn::Max(hn::Abs(d0), hn::Abs(d1)));
                countWhere(equal, hn::Eq(d0, zero));
                countWhere(equal, hn::Eq(d1, zero));
                aa0 = hn::MulAdd(a0, a0, aa0);
                aa1 = hn::MulAdd(a1, a1, aa1);
                ad0 = hn::MulAdd(a0, d0, ad0);
                ad1 = hn::MulAdd(a1, d1, ad1);
                dd0 = hn::MulAdd(d0, d0, dd0);
                dd1 = hn::MulAdd(d1, d1, dd1);
            }
        }
        addRun(aaTotal, aa0, aa1);
        addRun(adTotal, ad0, ad1);
        addRun(ddTotal, dd0, dd1);
    }
    // Going by way of d saves a product, and keeps the cosine sharp where it is close to 1.
    const double aa = totalOf(aaTotal), ad = totalOf(adTotal), dd = totalOf(ddTotal);
    return {.aa = aa,
            .bb = aa + 2 * ad + dd,
            .ab = aa + ad,
            .dd = dd,
            .maxAbs = hn::GetLane(hn::MaxOfLanes(Floats(), largest)),
            .changed = size / elementSize<Type> - hn::GetLane(hn::SumOfLanes(Words(), equal))};
}

BlockSums singleSumKernel(DType dtype, const std::byte* source, std::size_t size) {
    if (dtype == DType::F32)
        return sumFloats<DType::F32>(source, size);
    return dtype == DType::F16 ? sumFloats<DType::F16>(source, size) : sumFloats<DType::BF16>(source, size);
}

PairSums singleCompareKernel(DType dtype, const std::byte* a, const std::byte* b, std::size_t size) {
    if (dtype == DType::F32)
        return compareFloats<DType::F32>(a, b, size);
    return dtype == DType::F16 ? compareFloats<DType::F16>(a, b, size) : compareFloats<DType::BF16>(a, b, size);
}

BlockSums doubleSumKernel(const double* values, std::size_t count, double shift) {
    const Doubles tag;
    const DoubleVec zero = hn::Zero(tag);
    DoubleVec low = hn::Set(tag, INFINITY), high = hn::Neg(low);
    DoubleVec sum = zero, absSum = zero, squares = zero, zeros = zero;
    std::size_t index = 0;
    for (; index + hn::Lanes(tag) <= count; index += hn::Lanes(tag)) {
        const DoubleVec value = hn::LoadU(tag, values + index);
        const DoubleVec shifted = hn::Sub(value, hn::Set(tag, shift));
        low = hn::Min(low, value);
        high = hn::Max(high, value);
        sum = hn::Add(sum, shifted);
        absSum = hn::Add(absSum, hn::Abs(value));
        squares = hn::Add(squares, hn::Mul(shifted, shifted));
        zeros = hn::Add(zeros, hn::IfThenElseZero(hn::Eq(value, zero), hn::Set(tag, 1)));
    }
    BlockSums sums{hn::GetLane(hn::MinOfLanes(tag, low)),
                   hn::GetLane(hn::MaxOfLanes(tag, high)),
                   totalOf(sum),
                   totalOf(absSum),
                   totalOf(squares),
                   static_cast<std::uint64_t>(totalOf(zeros))};
    for (; index < count; ++index) {
        const double value = values[index];
        sums.min = std::min(sums.min, value);
        sums.max = std::max(sums.max, value);
        sums.sum += value - shift;
        sums.absSum += std::abs(value);
        sums.squares += (value - shift) * (value - shift);
        sums.zeros += value == 0;
    }
    return sums;
}

PairSums doubleCompareKernel(const double* a, const double* b, std::size_t count, double absolute, double relative) {
    const Doubles tag;
    DoubleVec aa = hn::Zero(tag), bb = aa, ab = aa, dd = aa, largest = aa, changed = aa;
    std::size_t index = 0;
    for (; index + hn::Lanes(tag) <= count; index += hn::Lanes(tag)) {
        const DoubleVec left = hn::LoadU(tag, a + index);
        const DoubleVec right = hn::LoadU(tag, b + index);
        const DoubleVec distance = hn::Abs(hn::Sub(right, left));
        const DoubleVec allowed = hn::MulAdd(hn::Abs(left), hn::Set(tag, relative), hn::Set(tag, absolute));
        aa = hn::MulAdd(left, left, aa);
        bb = hn::MulAdd(right, right, bb);
        ab = hn::MulAdd(left, right, ab);
        dd = hn::MulAdd(distance, distance, dd);
        largest = hn::Max(largest, distance);
        changed = hn::Add(changed, hn::IfThenElseZero(hn::Gt(distance, allowed), hn::Set(tag, 1)));
    }
    PairSums sums{totalOf(aa),
                  totalOf(bb),
                  totalOf(ab),
                  totalOf(dd),
                  hn::GetLane(hn::MaxOfLanes(tag, largest)),
                  static_cast<std::uint64_t>(totalOf(changed))};
    for (; index < count; ++index) {
        const double distance = std::abs(b[index] - a[index]);
        sums.aa += a[index] * a[index];
        sums.bb += b[index] * b[index];
        sums.ab += a[index] * b[index];
        sums.dd += distance * distance;
        sums.maxAbs = std::max(sums.maxAbs, distance);
        sums.changed += distance > absolute + relative * std::abs(a[index]);
    }
    return sums;
}

void promoteKernel(const std::byte* floats, std::size_t count, double* target) {
    std::size_t index = 0;
    for (; index + hn::Lanes(Doubles()) <= count; index += hn::Lanes(Doubles()))
        hn::StoreU(promotedAt(reinterpret_cast<const float*>(floats + index * 4)), Doubles(), target + index);
    for (; index < count; ++index)
        target[index] = load<float>(floats + index * 4);
}

}  // namespace ember::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ember {

HWY_EXPORT(convertsF16);
HWY_EXPORT(singleSumKernel);
HWY_EXPORT(singleCompareKernel);
HWY_EXPORT(doubleSumKernel);
HWY_EXPORT(doubleCompareKernel);
HWY_EXPORT(promoteKernel);

bool hasSingleKernels(DType dtype) {
    return dtype == DType::F32 || dtype == DType::BF16 || (dtype == DType::F16 && HWY_DYNAMIC_DISPATCH(convertsF16)());
}

BlockSums sumInSingle(DType dtype, ByteSpan elements) {
    return HWY_DYNAMIC_DISPATCH(singleSumKernel)(dtype, elements.data(), elements.size());
}

PairSums compareInSingle(DType dtype, ByteSpan a, ByteSpan b) {
    return HWY_DYNAMIC_DISPATCH(singleCompareKernel)(dtype, a.data(), b.data(), a.size());
}

BlockSums sumInDouble(std::span<const double> values, double shift) {
    return HWY_DYNAMIC_DISPATCH(doubleSumKernel)(values.data(), values.size(), shift);
}

PairSums compareInDouble(std::span<const double> a, std::span<const double> b, double absolute, double relative) {
    return HWY_DYNAMIC_DISPATCH(doubleCompareKernel)(a.data(), b.data(), a.size(), absolute, relative);
}

std::span<double> widenToDoubles(DType dtype, ByteSpan elements, std::span<double> room) {
    const std::span<double> values = room.first(elements.size() / sizeOf(dtype));
    if (dtype == DType::F32) {
        HWY_DYNAMIC_DISPATCH(promoteKernel)(elements.data(), values.size(), values.data());
    } else if (dtype == DType::F16 || dtype == DType::BF16) {
        constexpr std::size_t length = 2048;
        std::array<std::byte, length * sizeof(float)> floats;
        for (std::size_t first = 0; first < values.size(); first += length) {
            const std::size_t count = std::min(length, values.size() - first);
            convertElements(dtype, elements.subspan(first * 2, count * 2), DType::F32, floats.data());
            HWY_DYNAMIC_DISPATCH(promoteKernel)(floats.data(), count, &values[first]);
        }
    } else {
        convertElements(dtype, elements, DType::F64, std::as_writable_bytes(values).data());
    }
    return values;
}

}  // namespace ember
#endif
