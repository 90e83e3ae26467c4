// Arithmetic on the bytes and the 16-bit halves of 32-bit lanes. It is included once for each instruction set, after
// <hwy/highway.h>.
#if defined(EMBER_STORED_LANES) == defined(HWY_TARGET_TOGGLE)
#ifdef EMBER_STORED_LANES
#undef EMBER_STORED_LANES
#else
#define EMBER_STORED_LANES
#endif

#include "core/runtime/kernels/vectors-inl.h"
#include "core/tensor/quant/iq4_levels.h"

#include <hwy/highway.h>

#include <array>
#include <bit>

HWY_BEFORE_NAMESPACE();
namespace ember::runtime::stored::HWY_NAMESPACE {
namespace hn = hwy::HWY_NAMESPACE;

using simd::HWY_NAMESPACE::Floats;
using simd::HWY_NAMESPACE::floats;
using simd::HWY_NAMESPACE::lanes;
using simd::HWY_NAMESPACE::Vector;
using Ints = hn::RebindToSigned<Floats>;
using Lanes = hn::Vec<Ints>;
constexpr Ints ints;

#if HWY_TARGET == HWY_SCALAR
// This target cannot split a lane.

using ByteArray = std::array<std::int8_t, 4>;

HWY_INLINE int byteOf(Lanes x, int index) {
    return std::bit_cast<ByteArray>(x.raw)[index];
}
HWY_INLINE int lowOf(Lanes x) {
    return static_cast<std::int16_t>(x.raw);
}
HWY_INLINE int highOf(Lanes x) {
    return x.raw >> 16;
}
HWY_INLINE Lanes pairOf(int low, int high) {
    return hn::Set(ints, (low & 0xffff) | high << 16);
}

HWY_INLINE Lanes addByteProducts(Lanes codes, Lanes x, Lanes pairs) {
    return pairOf(lowOf(pairs) + byteOf(codes, 0) * byteOf(x, 0) + byteOf(codes, 1) * byteOf(x, 1),
                  highOf(pairs) + byteOf(codes, 2) * byteOf(x, 2) + byteOf(codes, 3) * byteOf(x, 3));
}
HWY_INLINE Lanes pairProducts(Lanes a, Lanes b) {
    return hn::Set(ints, lowOf(a) * lowOf(b) + highOf(a) * highOf(b));
}
template <int Bits>
HWY_INLINE Lanes shiftPairsRight(Lanes x) {
    return pairOf(lowOf(x) >> Bits, highOf(x) >> Bits);
}
HWY_INLINE Lanes evenBytes(Lanes x) {
    return pairOf(byteOf(x, 0), byteOf(x, 2));
}
HWY_INLINE Lanes levelsOf(Lanes codes) {
    const auto& levels = gguf::iq4Levels;
    const ByteArray bytes{levels[byteOf(codes, 0)], levels[byteOf(codes, 1)], levels[byteOf(codes, 2)],
                          levels[byteOf(codes, 3)]};
    return hn::Set(ints, std::bit_cast<std::int32_t>(bytes));
}

#else

constexpr hn::Repartition<std::int16_t, Ints> shorts;
constexpr hn::Repartition<std::int8_t, Ints> bytes;

/// With the sign.
template <int Bits>
HWY_INLINE Lanes shiftPairsRight(Lanes x) {
    return hn::BitCast(ints, hn::ShiftRight<Bits>(hn::BitCast(shorts, x)));
}

/// Bytes 0 and 2 as a pair, with their signs.
HWY_INLINE Lanes evenBytes(Lanes x) {
    return shiftPairsRight<8>(hn::ShiftLeft<8>(x));
}

/// Adds the products of bytes 0 and 1 to the low half, and those of 2 and 3 to the high one, modulo 2¹⁶. `codes` are
/// from 0 to 63, so that x86's instruction never saturates.
HWY_INLINE Lanes addByteProducts(Lanes codes, Lanes x, Lanes pairs) {
#if HWY_TARGET == HWY_AVX2
    return Lanes{_mm256_add_epi16(pairs.raw, _mm256_maddubs_epi16(codes.raw, x.raw))};
#else
    const auto even = hn::Mul(hn::BitCast(shorts, evenBytes(codes)), hn::BitCast(shorts, evenBytes(x)));
    const auto odd = hn::Mul(hn::ShiftRight<8>(hn::BitCast(shorts, codes)), hn::ShiftRight<8>(hn::BitCast(shorts, x)));
    return hn::BitCast(ints, hn::Add(hn::BitCast(shorts, pairs), hn::Add(even, odd)));
#endif
}

/// The product of the low halves plus that of the high ones.
HWY_INLINE Lanes pairProducts(Lanes a, Lanes b) {
    Lanes second = hn::Zero(ints);
    const Lanes first =
        hn::ReorderWidenMulAccumulate(ints, hn::BitCast(shorts, a), hn::BitCast(shorts, b), hn::Zero(ints), second);
    return hn::RearrangeToOddPlusEven(first, second);
}

HWY_INLINE Lanes levelsOf(Lanes codes) {
    return hn::BitCast(ints, hn::TableLookupBytes(hn::LoadDup128(bytes, gguf::iq4Levels), hn::BitCast(bytes, codes)));
}

#endif

/// Keeps a sum of integers in its order. GCC would compute all of its terms first, and run out of registers.
HWY_INLINE Lanes pinned(Lanes x) {
#if HWY_TARGET == HWY_AVX2
    asm volatile("" : "+x"(x.raw));
#endif
    return x;
}

template <typename T>
HWY_INLINE Lanes loadWidened(const std::byte* at) {
    return hn::PromoteTo(ints, hn::LoadU(hn::Rebind<T, Ints>(), reinterpret_cast<const T*>(at)));
}

HWY_INLINE Lanes loadLanes(const std::byte* at) {
    return hn::LoadU(ints, reinterpret_cast<const std::int32_t*>(at));
}

HWY_INLINE Vector loadF16(const std::byte* at) {
#if HWY_TARGET == HWY_AVX2
    return Vector{_mm256_cvtph_ps(_mm_loadu_si128(reinterpret_cast<const __m128i*>(at)))};
#else
    // Highway's own emulation has no infinity and no NaN.
    const Lanes bits = loadWidened<std::uint16_t>(at);
    const Lanes magnitude = hn::And(bits, hn::Set(ints, 0x7fff));
    const Lanes rebias = hn::Set(ints, (127 - 15) << 23);
    const Lanes normal = hn::Add(hn::ShiftLeft<13>(magnitude), rebias);
    const Lanes subnormal = hn::BitCast(ints, hn::Mul(hn::ConvertTo(floats, magnitude), hn::Set(floats, 0x1p-24F)));
    const Lanes large = hn::IfThenElse(hn::Lt(magnitude, hn::Set(ints, 0x7c00)), normal, hn::Add(normal, rebias));
    const Lanes value = hn::IfThenElse(hn::Lt(magnitude, hn::Set(ints, 0x400)), subnormal, large);
    return hn::BitCast(floats, hn::Or(value, hn::ShiftLeft<16>(hn::Xor(bits, magnitude))));
#endif
}

}  // namespace ember::runtime::stored::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
