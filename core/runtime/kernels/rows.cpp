#include "core/runtime/kernels/rows.h"

#include "core/runtime/kernels/simd.h"

#include <algorithm>
#include <cmath>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/runtime/kernels/rows.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>
// This needs Highway first.
#include "core/runtime/kernels/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ember::runtime::simd::HWY_NAMESPACE {

/// Of the values less `centre`, or of the squares of that.
template <bool Squares>
HWY_INLINE double meanAround(const float* values, Index length, float centre) {
    Vector even = hn::Zero(floats);
    Vector odd = hn::Zero(floats);
    Index index = 0;
    for (; index + 2 * lanes <= length; index += 2 * lanes) {
        const Vector first = hn::Sub(hn::LoadU(floats, values + index), hn::Set(floats, centre));
        const Vector second = hn::Sub(hn::LoadU(floats, values + index + lanes), hn::Set(floats, centre));
        even = Squares ? hn::MulAdd(first, first, even) : hn::Add(first, even);
        odd = Squares ? hn::MulAdd(second, second, odd) : hn::Add(second, odd);
    }
    double sum = sumOf(hn::Add(even, odd));
    // What overflows in f32 may well fit in f64.
    if (!std::isfinite(sum)) {
        index = 0;
        sum = 0;
    }
    for (; index < length; ++index) {
        const double value = static_cast<double>(values[index]) - centre;
        sum += Squares ? value * value : value;
    }
    return sum / static_cast<double>(length);
}

void normaliseKernel(const float* source, Index length, bool centres, const float* scale, const float* shift,
                     float epsilon, float* target) {
    const auto mean = static_cast<float>(centres ? meanAround<false>(source, length, 0) : 0);
    const auto factor = static_cast<float>(1 / std::sqrt(meanAround<true>(source, length, mean) + epsilon));
    Index index = 0;
    for (; index + lanes <= length; index += lanes) {
        const Vector centred = hn::Sub(hn::LoadU(floats, source + index), hn::Set(floats, mean));
        const Vector scaled = hn::Mul(hn::Mul(centred, hn::Set(floats, factor)), hn::LoadU(floats, scale + index));
        hn::StoreU(shift != nullptr ? hn::Add(scaled, hn::LoadU(floats, shift + index)) : scaled, floats,
                   target + index);
    }
    for (; index < length; ++index)
        target[index] = (source[index] - mean) * factor * scale[index] + (shift != nullptr ? shift[index] : 0);
}

void rotateKernel(const Rotation& rotation, Index token, const float* source, Index size, float factor, float* target) {
    const Index pairs = rotation.pairs;
    const float* cosines = rotation.cosines + token * pairs;
    const float* sines = rotation.sines + token * pairs;
    const Vector factors = hn::Set(floats, factor);
    Index pair = 0;
    for (; !rotation.interleaves && pair + lanes <= pairs; pair += lanes) {
        const Vector x = hn::Mul(hn::LoadU(floats, source + pair), factors);
        const Vector y = hn::Mul(hn::LoadU(floats, source + pairs + pair), factors);
        const Vector cosine = hn::LoadU(floats, cosines + pair);
        const Vector sine = hn::LoadU(floats, sines + pair);
        hn::StoreU(hn::NegMulAdd(y, sine, hn::Mul(x, cosine)), floats, target + pair);
        hn::StoreU(hn::MulAdd(x, sine, hn::Mul(y, cosine)), floats, target + pairs + pair);
    }
    for (; pair < pairs; ++pair) {
        const Index first = rotation.interleaves ? 2 * pair : pair;
        const Index second = first + (rotation.interleaves ? 1 : pairs);
        target[first] = (source[first] * cosines[pair] - source[second] * sines[pair]) * factor;
        target[second] = (source[first] * sines[pair] + source[second] * cosines[pair]) * factor;
    }
    Index index = 2 * pairs;
    for (; index + lanes <= size; index += lanes)
        hn::StoreU(hn::Mul(hn::LoadU(floats, source + index), factors), floats, target + index);
    for (; index < size; ++index)
        target[index] = source[index] * factor;
}

}  // namespace ember::runtime::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ember::runtime {
namespace simd {
namespace {

HWY_EXPORT(normaliseKernel);
HWY_EXPORT(rotateKernel);

Array normalised(Workspace& workspace, const float* source, Index rows, Index length, bool centres, const float* scale,
                 const float* shift, float epsilon) {
    Array result = workspace.make(DType::F32, {rows, length});
    const auto work = [&](Index begin, Index end) {
        const auto normalise = HWY_DYNAMIC_DISPATCH(normaliseKernel);
        for (Index row = begin; row < end; ++row)
            normalise(source + row * length, length, centres, scale, shift, epsilon, result.floats() + row * length);
    };
    if (rows == 1)
        work(0, 1);
    else
        workspace.parallel(rows, length, work);
    return result;
}

void rotate(const Rotation& rotation, Index token, const float* source, Index size, float factor, float* target) {
    HWY_DYNAMIC_DISPATCH(rotateKernel)(rotation, token, source, size, factor, target);
}

}  // namespace
}  // namespace simd

Array rmsNormalised(Workspace& workspace, const float* source, Index rows, Index length, const float* scale,
                    float epsilon) {
    return simd::normalised(workspace, source, rows, length, false, scale, nullptr, epsilon);
}

Array layerNormalised(Workspace& workspace, const float* source, Index rows, Index length, const float* scale,
                      const float* shift, float epsilon) {
    return simd::normalised(workspace, source, rows, length, true, scale, shift, epsilon);
}

void rotateHead(const Rotation& rotation, Index token, const float* source, Index size, float factor, float* target) {
    simd::rotate(rotation, token, source, size, factor, target);
}

}  // namespace ember::runtime
#endif
