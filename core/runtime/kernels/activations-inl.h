// Activations of vectors, which keep NaN. It is included once for each instruction set, after <hwy/highway.h>.
#if defined(EMBER_RUNTIME_ACTIVATIONS) == defined(HWY_TARGET_TOGGLE)
#ifdef EMBER_RUNTIME_ACTIVATIONS
#undef EMBER_RUNTIME_ACTIVATIONS
#else
#define EMBER_RUNTIME_ACTIVATIONS
#endif

#include "core/runtime/kernels/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ember::runtime::simd::HWY_NAMESPACE {

HWY_INLINE Vector clamped(Vector x, Vector low, Vector high) {
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_SSSE3
    // These instructions give their second operand where one is NaN.
    return hn::Min(high, hn::Max(low, x));
#else
    x = hn::IfThenElse(hn::Lt(x, low), low, x);
    return hn::IfThenElse(hn::Gt(x, high), high, x);
#endif
}

HWY_INLINE Vector sigmoid(Vector x) {
    const Vector one = hn::Set(floats, 1.0F);
    const Vector decay = exponential(hn::Neg(hn::Abs(x)));
    return hn::Div(hn::IfThenElse(hn::Lt(x, hn::Zero(floats)), decay, one), hn::Add(one, decay));
}

/// The coefficients start at the highest power.
template <typename... Others>
HWY_INLINE Vector polynomial(Vector x, float highest, Others... others) {
    Vector sum = hn::Set(floats, highest);
    ((sum = hn::MulAdd(sum, x, hn::Set(floats, others))), ...);
    return sum;
}

/// The same for several vectors in step, as one polynomial alone leaves the processor waiting.
template <int Count, typename... Others>
HWY_INLINE void polynomials(const Vector (&x)[Count], Vector (&sums)[Count], float highest, Others... others) {
#pragma GCC unroll 4
    for (Vector& sum : sums)
        sum = hn::Set(floats, highest);
    const float coefficients[] = {others...};
#pragma GCC unroll 32
    for (int step = 0; step < Count * static_cast<int>(sizeof...(others)); ++step) {
        Vector& sum = sums[step % Count];
        sum = hn::MulAdd(sum, x[step % Count], hn::Set(floats, coefficients[step / Count]));
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2
        // GCC would put each one's steps together again.
        asm volatile("" : "+x"(sum.raw));
#endif
    }
}

/// x Φ(x) in place, with Φ within 2e-7. The polynomials are fits of log₂ Φ(−a) up to 6, and of 2ᶠ around zero.
template <int Count>
HWY_INLINE void applyGelu(Vector (&x)[Count]) {
    const Vector end = hn::Set(floats, 6.0F);
    const Vector rounder = hn::Set(floats, 0x1.8p23F + 127);
    Vector given[Count];
    Vector results[Count];
    Vector wholes[Count];
#pragma GCC unroll 4
    for (int index = 0; index < Count; ++index)
        given[index] = hn::Min(hn::Abs(x[index]), end);
    polynomials(given, results, -1.25823061e-6F, 2.12075563e-5F, -1.05217701e-4F, -3.15393726e-4F, 7.26955876e-3F,
                -5.26174071e-2F, -0.459176097F, -1.15110793F, -1.0F);
#pragma GCC unroll 4
    for (int index = 0; index < Count; ++index) {
        const Vector shifted = hn::Add(results[index], rounder);
        wholes[index] = hn::IfThenElseZero(hn::Lt(given[index], end),
                                           hn::BitCast(floats, hn::ShiftLeft<23>(hn::BitCast(words, shifted))));
        given[index] = hn::Sub(results[index], hn::Sub(shifted, rounder));
    }
    polynomials(given, results, 1.32186822e-3F, 9.6717165e-3F, 5.55089316e-2F, 0.240222377F, 0.693146856F, 1.0F);
#pragma GCC unroll 4
    for (int index = 0; index < Count; ++index) {
        const Vector tail = hn::Mul(results[index], wholes[index]);
        x[index] *= hn::IfThenElse(hn::Lt(x[index], hn::Zero(floats)), tail, hn::Sub(hn::Set(floats, 1.0F), tail));
    }
}

HWY_INLINE Vector gelu(Vector x) {
    Vector values[] = {x};
    applyGelu(values);
    return values[0];
}

/// Any kind but Exp.
HWY_INLINE Vector activation(Eltwise::Kind kind, float alpha, float beta, Vector x) {
    using enum Eltwise::Kind;
    const Vector zero = hn::Zero(floats);
    const Vector one = hn::Set(floats, 1.0F);
    const Vector factor = hn::Set(floats, alpha);
    switch (kind) {
    case Clip: return clamped(x, factor, hn::Set(floats, beta));
    case Sigmoid: return sigmoid(x);
    case Tanh: return hyperbolicTangent(x);
    case GeluErf: return gelu(x);
    case GeluTanh: {
        constexpr float linear = 1.59576912F;  // 2 √(2/π), as 1 + tanh(y) is 2 sigmoid(2y)
        return hn::Mul(x, sigmoid(hn::Mul(x, polynomial(hn::Mul(x, x), 0.044715F * linear, linear))));
    }
    case Swish: return hn::Mul(x, sigmoid(hn::Mul(x, factor)));
    case HardSwish: return hn::Mul(x, clamped(polynomial(x, 1 / 6.0F, 0.5F), zero, one));
    case Elu: {
        // eˣ − 1 would cancel near zero.
        const Vector half = hyperbolicTangent(hn::Mul(hn::Min(x, zero), hn::Set(floats, 0.5F)));
        return hn::IfThenElse(hn::Lt(x, zero), hn::Mul(factor, hn::Div(hn::Add(half, half), hn::Sub(one, half))), x);
    }
    case Sqrt: return hn::Sqrt(x);
    default: return hn::IfThenElse(hn::Lt(x, zero), alpha == 0 ? zero : hn::Mul(x, factor), x);
    }
}

}  // namespace ember::runtime::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
