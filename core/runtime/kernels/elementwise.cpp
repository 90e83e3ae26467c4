#include "core/runtime/kernels/elementwise.h"

#include "core/runtime/dense/product.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/runtime/kernels/elementwise.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>
// These need Highway first.
#include "core/runtime/kernels/activations-inl.h"

#include <hwy/contrib/math/math-inl.h>

HWY_BEFORE_NAMESPACE();
namespace ember::runtime::simd::HWY_NAMESPACE {

using onednn::Binary;

template <Binary Kind, typename V>
HWY_INLINE V combinationOf(V x, V y) {
    return Kind == Binary::Add        ? hn::Add(x, y)
           : Kind == Binary::Multiply ? hn::Mul(x, y)
           : Kind == Binary::Subtract ? hn::Sub(x, y)
                                      : hn::Div(x, y);
}

template <Binary Kind>
void combineBy(const float* a, Index stepOfA, const float* b, Index stepOfB, float* target, Index count) {
    const Index whole = stepOfA + stepOfB > 0 ? count - count % lanes : 0;
    if (whole > 0 && stepOfA == 0) {
        const Vector x = hn::Set(floats, *a);
#pragma GCC unroll 2
        for (Index index = 0; index < whole; index += lanes)
            hn::StoreU(combinationOf<Kind>(x, hn::LoadU(floats, b + index)), floats, target + index);
    } else if (whole > 0 && stepOfB == 0) {
        const Vector y = hn::Set(floats, *b);
#pragma GCC unroll 2
        for (Index index = 0; index < whole; index += lanes)
            hn::StoreU(combinationOf<Kind>(hn::LoadU(floats, a + index), y), floats, target + index);
    } else {
#pragma GCC unroll 2
        for (Index index = 0; index < whole; index += lanes)
            hn::StoreU(combinationOf<Kind>(hn::LoadU(floats, a + index), hn::LoadU(floats, b + index)), floats,
                       target + index);
    }
    const hn::CappedTag<float, 1> one;
    for (Index index = whole; index < count; ++index)
        target[index] =
            hn::GetLane(combinationOf<Kind>(hn::Set(one, a[index * stepOfA]), hn::Set(one, b[index * stepOfB])));
}

void combineKernel(Binary kind, const float* a, Index stepOfA, const float* b, Index stepOfB, float* target,
                   Index count) {
    switch (kind) {
    case Binary::Add: return combineBy<Binary::Add>(a, stepOfA, b, stepOfB, target, count);
    case Binary::Subtract: return combineBy<Binary::Subtract>(a, stepOfA, b, stepOfB, target, count);
    case Binary::Multiply: return combineBy<Binary::Multiply>(a, stepOfA, b, stepOfB, target, count);
    case Binary::Divide: return combineBy<Binary::Divide>(a, stepOfA, b, stepOfB, target, count);
    }
}

HWY_NOINLINE Vector wideWave(bool isSine, Vector x) {
    HWY_ALIGN float angles[lanes];
    hn::Store(x, floats, angles);
    for (float& angle : angles)
        angle = isSine ? std::sin(angle) : std::cos(angle);
    return hn::Load(floats, angles);
}

template <bool IsSine>
HWY_INLINE Vector wave(Vector x) {
    // Without fused multiply-adds, Highway's reduction of the angle loses digits from here on.
    constexpr float widest = 10000;
    if (HWY_UNLIKELY(!hn::AllTrue(floats, hn::Lt(hn::Abs(x), hn::Set(floats, widest)))))
        return wideWave(IsSine, x);
    return IsSine ? hn::Sin(floats, x) : hn::Cos(floats, x);
}

HWY_INLINE Vector errorFunction(Vector x) {
    const Vector one = hn::Set(floats, 1.0F);
    const Vector limit = hn::Set(floats, 5.0F);
    const Vector size = hn::IfThenElse(hn::Gt(hn::Abs(x), limit), limit, hn::Abs(x));
    const Vector square = hn::Mul(size, size);
    const Vector t = hn::Div(one, hn::MulAdd(size, hn::Set(floats, 0.4F), one));
    // A least-squares fit of erfc(x) · exp(x²) / t, with a relative error of 2.3e-7.
    const Vector fit = polynomial(t, 0.0430587977F, -0.147649109F, 0.0960769877F, 0.0776938051F, 0.0843538642F,
                                  0.192512006F, 0.201835021F, 0.226489648F, 0.225629196F);
    const Vector series = polynomial(square, -1 / 1320.0F, 1 / 216.0F, -1 / 42.0F, 1 / 10.0F, -1 / 3.0F, 1.0F);
    const Vector far = hn::NegMulAdd(hn::Mul(t, fit), exponential(hn::Neg(square)), one);
    const Vector near = hn::Mul(hn::Mul(size, hn::Set(floats, 1.12837917F)), series);
    return hn::CopySign(hn::IfThenElse(hn::Lt(square, hn::Set(floats, 0.25F)), near, far), x);
}

template <Math Kind>
HWY_INLINE Vector valueOf(Vector x) {
    switch (Kind) {
    case Math::Abs: return hn::Abs(x);
    case Math::Neg: return hn::Neg(x);
    case Math::Reciprocal: return hn::Div(hn::Set(floats, 1.0F), x);
    case Math::Floor: return hn::CopySign(hn::Floor(x), x);
    case Math::Ceil: return hn::CopySign(hn::Ceil(x), x);
    case Math::Round: return hn::CopySign(hn::Round(x), x);
    case Math::Sin: return wave<true>(x);
    case Math::Cos: return wave<false>(x);
    case Math::Erf: return errorFunction(x);
    case Math::Exp: {
        const Vector bounded = clamped(x, hn::Set(floats, -105.0F), hn::Set(floats, 89.0F));
        return hn::IfThenElse(hn::Eq(x, x), hn::Exp(floats, bounded), x);
    }
    }
    return x;
}

template <Math Kind>
HWY_NOINLINE void applyToVectors(const float* source, Index count, float* target) {
    for (Index index = 0; index < count; index += lanes)
        hn::StoreU(valueOf<Kind>(hn::LoadU(floats, source + index)), floats, target + index);
}

void mathKernel(Math kind, const float* source, Index count, float* target) {
    using enum Math;
    static constexpr void (*all[])(const float*, Index, float*) = {
        applyToVectors<Abs>,  applyToVectors<Neg>,   applyToVectors<Reciprocal>, applyToVectors<Floor>,
        applyToVectors<Ceil>, applyToVectors<Round>, applyToVectors<Sin>,        applyToVectors<Cos>,
        applyToVectors<Erf>,  applyToVectors<Exp>};
    const auto run = all[static_cast<std::size_t>(kind)];
    const Index whole = count - count % lanes;
    run(source, whole, target);
    if (whole == count)
        return;
    float rest[lanes];
    std::fill(std::copy(source + whole, source + count, rest), rest + lanes, 1.0F);
    run(rest, lanes, rest);
    std::copy_n(rest, count - whole, target + whole);
}

/// Gives how many it has done.
Index rectifyKernel(float slope, const float* source, Index count, float* target) {
    Index index = 0;
    for (; index + lanes <= count; index += lanes)
        hn::StoreU(activation(Eltwise::Kind::Relu, slope, 0, hn::LoadU(floats, source + index)), floats,
                   target + index);
    return index;
}

double sumKernel(const float* values, Index count) {
    constexpr Index ways = 4;
    constexpr Index stretch = 64 * ways * lanes;
    double total = 0;
    Index index = 0;
    while (index + ways * lanes <= count) {
        Vector sums[ways] = {hn::Zero(floats), hn::Zero(floats), hn::Zero(floats), hn::Zero(floats)};
        for (const Index end = std::min(count, index + stretch); index + ways * lanes <= end; index += ways * lanes) {
#pragma GCC unroll 4
            for (Index way = 0; way < ways; ++way)
                sums[way] = hn::Add(sums[way], hn::LoadU(floats, values + index + way * lanes));
        }
        total += sumOf(hn::Add(hn::Add(sums[0], sums[1]), hn::Add(sums[2], sums[3])));
    }
    // What overflows in f32 may well fit in f64.
    return std::isfinite(total) ? std::accumulate(values + index, values + count, total)
                                : std::accumulate(values, values + count, 0.0);
}

/// Squares of four are what every instruction set can turn within its 128-bit blocks.
constexpr Index squareSide = lanes >= 4 ? 4 : 1;

HWY_INLINE void transposeSquare(const float* source, [[maybe_unused]] Index sourceStride, float* target,
                                [[maybe_unused]] Index targetStride) {
#if HWY_TARGET == HWY_SCALAR
    *target = *source;
#else
    const hn::FixedTag<float, 4> four;
    const auto a = hn::LoadU(four, source);
    const auto b = hn::LoadU(four, source + sourceStride);
    const auto c = hn::LoadU(four, source + 2 * sourceStride);
    const auto d = hn::LoadU(four, source + 3 * sourceStride);
    const auto lowAC = hn::InterleaveLower(four, a, c);
    const auto lowBD = hn::InterleaveLower(four, b, d);
    const auto highAC = hn::InterleaveUpper(four, a, c);
    const auto highBD = hn::InterleaveUpper(four, b, d);
    hn::StoreU(hn::InterleaveLower(four, lowAC, lowBD), four, target);
    hn::StoreU(hn::InterleaveUpper(four, lowAC, lowBD), four, target + targetStride);
    hn::StoreU(hn::InterleaveLower(four, highAC, highBD), four, target + 2 * targetStride);
    hn::StoreU(hn::InterleaveUpper(four, highAC, highBD), four, target + 3 * targetStride);
#endif
}

void transposeKernel(const float* source, Index sourceStride, Index rows, Index columns, float* target,
                     Index targetStride) {
    // A band of rows fills whole cache lines of the target.
    constexpr Index band = 16;
    const Index wholeRows = rows - rows % squareSide;
    const Index wholeColumns = columns - columns % squareSide;
    for (Index first = 0; first < wholeRows; first += band) {
        const Index end = std::min(wholeRows, first + band);
        for (Index column = 0; column < wholeColumns; column += squareSide) {
#pragma GCC unroll 4
            for (Index row = first; row < end; row += squareSide)
                transposeSquare(source + row * sourceStride + column, sourceStride,
                                target + column * targetStride + row, targetStride);
        }
    }
    for (Index row = wholeColumns < columns ? 0 : wholeRows; row < rows; ++row) {
        for (Index column = row < wholeRows ? wholeColumns : 0; column < columns; ++column)
            target[column * targetStride + row] = source[row * sourceStride + column];
    }
}

}  // namespace ember::runtime::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ember::runtime::simd {

HWY_EXPORT(combineKernel);
HWY_EXPORT(mathKernel);
HWY_EXPORT(rectifyKernel);
HWY_EXPORT(sumKernel);
HWY_EXPORT(transposeKernel);

std::optional<Function> functionOf(const GraphNode& node) {
    // In the order of Math.
    static constexpr std::string_view ops[] = {"Abs",   "Neg", "Reciprocal", "Floor", "Ceil",
                                               "Round", "Sin", "Cos",        "Erf",   "Exp"};
    if (const auto* found = std::ranges::find(ops, node.op); found != std::end(ops))
        return static_cast<Math>(found - ops);
    return eltwiseOf(node);
}

void combine(onednn::Binary kind, const float* a, Index stepOfA, const float* b, Index stepOfB, float* target,
             Index count) {
    HWY_DYNAMIC_DISPATCH(combineKernel)(kind, a, stepOfA, b, stepOfB, target, count);
}

void apply(const Function& function, const float* source, Index count, float* target) {
    if (const auto* math = std::get_if<Math>(&function))
        return HWY_DYNAMIC_DISPATCH(mathKernel)(*math, source, count, target);
    const auto& eltwise = std::get<Eltwise>(function);
    if (eltwise.kind == Eltwise::Kind::Exp)
        return HWY_DYNAMIC_DISPATCH(mathKernel)(Math::Exp, source, count, target);
    // A rectifier takes no longer than a copy, and so is spared one.
    const Index done =
        eltwise.kind != Eltwise::Kind::Relu
            ? 0
            : HWY_DYNAMIC_DISPATCH(rectifyKernel)(static_cast<float>(eltwise.alpha), source, count, target);
    if (source != target)
        std::copy(source + done, source + count, target + done);
    dense::activate(eltwise, target + done, count - done);
}

double sum(const float* values, Index count) {
    return HWY_DYNAMIC_DISPATCH(sumKernel)(values, count);
}

void transpose(const float* source, Index sourceStride, Index rows, Index columns, float* target, Index targetStride) {
    HWY_DYNAMIC_DISPATCH(transposeKernel)(source, sourceStride, rows, columns, target, targetStride);
}

}  // namespace ember::runtime::simd
#endif
