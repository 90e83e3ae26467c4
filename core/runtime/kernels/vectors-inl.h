// What our Highway kernels share. It is included once for each instruction set, after <hwy/highway.h>.
#if defined(EMBER_RUNTIME_VECTORS) == defined(HWY_TARGET_TOGGLE)
#ifdef EMBER_RUNTIME_VECTORS
#undef EMBER_RUNTIME_VECTORS
#else
#define EMBER_RUNTIME_VECTORS
#endif

#include "core/runtime/kernels/simd.h"

#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace ember::runtime::simd::HWY_NAMESPACE {
namespace hn = hwy::HWY_NAMESPACE;

using Floats = hn::CappedTag<float, rowAlignment>;
using Words = hn::RebindToSigned<Floats>;
using Vector = hn::Vec<Floats>;
constexpr Floats floats;
constexpr Words words;
constexpr Index lanes = hn::MaxLanes(floats);

/// For x ≤ 0. What is too small to count beside 1 becomes zero, as subnormal weights would slow the next product.
HWY_INLINE Vector exponential(Vector x) {
    const auto vanishes = hn::Lt(x, hn::Set(floats, -70.0F));
    x = hn::IfThenZeroElse(vanishes, x);
    // Adding this leaves the nearest integer, with the exponent's bias, in the low bits.
    const Vector rounder = hn::Set(floats, 0x1.8p23F + 127);
    const Vector shifted = hn::MulAdd(x, hn::Set(floats, 1.44269504F), rounder);
    const Vector power = hn::Sub(shifted, rounder);
    x = hn::NegMulAdd(power, hn::Set(floats, 0.693359375F), x);
    x = hn::NegMulAdd(power, hn::Set(floats, -2.12194440e-4F), x);
    Vector series = hn::MulAdd(x, hn::Set(floats, 1 / 720.0F), hn::Set(floats, 1 / 120.0F));
    series = hn::MulAdd(series, x, hn::Set(floats, 1 / 24.0F));
    series = hn::MulAdd(series, x, hn::Set(floats, 1 / 6.0F));
    series = hn::MulAdd(series, x, hn::Set(floats, 0.5F));
    series = hn::MulAdd(series, x, hn::Set(floats, 1.0F));
    series = hn::MulAdd(series, x, hn::Set(floats, 1.0F));
    return hn::IfThenZeroElse(vanishes,
                              hn::Mul(series, hn::BitCast(floats, hn::ShiftLeft<23>(hn::BitCast(words, shifted)))));
}

HWY_INLINE Vector hyperbolicTangent(Vector x) {
    const Vector one = hn::Set(floats, 1.0F);
    const Vector decay = exponential(hn::Mul(hn::Abs(x), hn::Set(floats, -2.0F)));
    // Near zero the difference would cancel, so there a series takes over.
    const Vector square = hn::Mul(x, x);
    Vector series = hn::MulAdd(square, hn::Set(floats, 62 / 2835.0F), hn::Set(floats, -17 / 315.0F));
    series = hn::MulAdd(series, square, hn::Set(floats, 2 / 15.0F));
    series = hn::MulAdd(series, square, hn::Set(floats, -1 / 3.0F));
    return hn::IfThenElse(hn::Lt(square, hn::Set(floats, 0.08F)), hn::MulAdd(hn::Mul(series, square), x, x),
                          hn::CopySign(hn::Div(hn::Sub(one, decay), hn::Add(one, decay)), x));
}

HWY_INLINE float sumOf(Vector x) {
    return hn::GetLane(hn::SumOfLanes(floats, x));
}

/// For the many sums of a tile. Left to itself, GCC moves them from register to register, and runs out of AVX2's
/// sixteen.
HWY_INLINE void addProduct(Vector& sum, Vector a, Vector b) {
#if HWY_ARCH_X86 && HWY_TARGET == HWY_AVX2
    asm volatile("vfmadd231ps %2, %1, %0" : "+x"(sum.raw) : "x"(a.raw), "x"(b.raw));
#else
    sum = hn::MulAdd(a, b, sum);
#endif
}

}  // namespace ember::runtime::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
