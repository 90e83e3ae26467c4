#include "core/runtime/kernels/convolution_1d_tiles.h"

#include <algorithm>
#include <array>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/runtime/kernels/convolution_1d_tiles.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>
// This needs Highway first.
#include "core/runtime/kernels/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ember::runtime::simd::HWY_NAMESPACE {

/// The Toom-Cook matrices for polynomials that are evaluated at the first of these places, and at infinity.
struct ToomCook {
    static constexpr double places[mostPoints - 1] = {0, 1, -1, 2, -0.5, 0.5, -2};

    float ofTaps[mostPoints][mostPoints] = {};
    float ofRows[mostPoints][mostPoints] = {};
    float ofProducts[tileLength][mostPoints] = {};

    constexpr explicit ToomCook(Index points) {
        const Index infinity = points - 1;
        for (Index point = 0; point < points; ++point) {
            // The product of (x - place) over the other places, and its value at this one.
            double coefficients[mostPoints] = {1};
            double value = 1;
            for (Index other = 0; other < infinity; ++other) {
                if (other == point)
                    continue;
                for (Index power = infinity; power >= 0; --power)
                    coefficients[power] =
                        (power > 0 ? coefficients[power - 1] : 0) - places[other] * coefficients[power];
                value *= point < infinity ? places[point] - places[other] : 1;
            }
            double raised = 1;
            for (Index power = 0; power < points; ++power) {
                ofRows[point][power] = static_cast<float>(coefficients[power]);
                if (point == infinity)
                    continue;
                ofTaps[point][power] = static_cast<float>(raised / value);
                if (power < tileLength)
                    ofProducts[power][point] = static_cast<float>(raised);
                raised *= places[point];
            }
        }
        ofTaps[infinity][points - tileLength] = ofProducts[tileLength - 1][infinity] = 1;
    }
};

constexpr ToomCook toomCooks[] = {ToomCook(5), ToomCook(6), ToomCook(7), ToomCook(8)};

/// Once this is unrolled, the factors are constants, and zeros and ones cost nothing.
template <Index Points>
HWY_INLINE Vector weightedSum(const float (&factors)[mostPoints], const Vector (&values)[Points]) {
    Vector total = hn::Zero(floats);
    bool isEmpty = true;
#pragma GCC unroll 8
    for (Index index = 0; index < Points; ++index) {
        const float factor = factors[index];
        if (factor == 0)
            continue;
        total = isEmpty        ? (factor == 1 ? values[index] : hn::Mul(hn::Set(floats, factor), values[index]))
                : factor == 1  ? hn::Add(total, values[index])
                : factor == -1 ? hn::Sub(total, values[index])
                               : hn::MulAdd(hn::Set(floats, factor), values[index], total);
        isEmpty = false;
    }
    return total;
}

template <Index Points, bool OfRows>
void transformTiles(Tiling tiling, const float* source, float* target) {
    constexpr const ToomCook& matrices = toomCooks[Points - fewestPoints];
    const Index rowStride = tiling.dilation * tiling.pitch;
    const Index sourceStride = OfRows ? rowStride : tiling.pointStride;
    const Index targetStride = OfRows ? tiling.pointStride : rowStride;
    for (Index tile = 0, row = 0, phase = 0; tile < tiling.tiles; ++tile) {
        const float* from = source + (OfRows ? row + phase : tile) * tiling.pitch;
        float* into = target + (OfRows ? tile : row + phase) * tiling.pitch;
        for (Index channel = 0; channel < tiling.width; channel += lanes) {
            Vector values[Points];
#pragma GCC unroll 8
            for (Index index = 0; index < Points; ++index)
                values[index] = hn::LoadU(floats, from + index * sourceStride + channel);
#pragma GCC unroll 8
            for (Index index = 0; index < (OfRows ? Points : tileLength); ++index)
                hn::StoreU(weightedSum(OfRows ? matrices.ofRows[index] : matrices.ofProducts[index], values), floats,
                           into + index * targetStride + channel);
        }
        if (++phase == tiling.dilation) {
            phase = 0;
            row += tileLength * tiling.dilation;
        }
    }
}

template <bool OfRows>
void transformAny(const Tiling& tiling, const float* source, float* target) {
    static constexpr void (*all[])(Tiling, const float*, float*) = {
        transformTiles<5, OfRows>, transformTiles<6, OfRows>, transformTiles<7, OfRows>, transformTiles<8, OfRows>};
    all[tiling.points - fewestPoints](tiling, source, target);
}

void transformLineKernel(bool ofRows, const Tiling& tiling, const float* source, float* target) {
    (ofRows ? transformAny<true> : transformAny<false>)(tiling, source, target);
}

void transformTapsKernel(Index points, Index point, const float* taps, Index tapCount, Index count, float* target) {
    const float* factors = toomCooks[points - fewestPoints].ofTaps[point];
    for (Index index = 0; index < count; index += lanes) {
        Vector total = hn::Zero(floats);
        for (Index tap = 0; tap < tapCount; ++tap)
            total = hn::MulAdd(hn::Set(floats, factors[tap]), hn::LoadU(floats, taps + tap * count + index), total);
        hn::StoreU(total, floats, target + index);
    }
}

template <Index Vectors>
HWY_INLINE void slideVectors(const Filter& filter, Index first, float* target) {
    Vector sums[Vectors];
#pragma GCC unroll 8
    for (Vector& sum : sums)
        sum = hn::Set(floats, filter.bias);
    const float* weight = filter.weights;
    for (Index channel = 0; channel < filter.channels; ++channel) {
        for (Index tap = 0; tap < filter.taps; ++tap) {
            const float* samples = filter.source + channel * filter.channelStride + tap * filter.dilation + first;
            const Vector factor = hn::Set(floats, *weight++);
#pragma GCC unroll 8
            for (Index index = 0; index < Vectors; ++index)
                sums[index] = hn::MulAdd(factor, hn::LoadU(floats, samples + index * lanes), sums[index]);
        }
    }
#pragma GCC unroll 8
    for (Index index = 0; index < Vectors; ++index)
        hn::StoreU(sums[index], floats, target + first + index * lanes);
}

void slideKernel(const Filter& filter, Index count, float* target) {
    constexpr Index most = 8;
    Index first = 0;
    for (; first + most * lanes <= count; first += most * lanes)
        slideVectors<most>(filter, first, target);
    // The last vector overlaps the one before.
    for (; first < count; first += lanes)
        slideVectors<1>(filter, std::min(first, count - lanes), target);
}

}  // namespace ember::runtime::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ember::runtime::simd {

HWY_EXPORT(slideKernel);
HWY_EXPORT(transformLineKernel);
HWY_EXPORT(transformTapsKernel);

void transformTaps(Index points, Index point, const float* taps, Index tapCount, Index count, float* target) {
    HWY_DYNAMIC_DISPATCH(transformTapsKernel)(points, point, taps, tapCount, count, target);
}

void transformRows(const Tiling& tiling, const float* rows, float* points) {
    HWY_DYNAMIC_DISPATCH(transformLineKernel)(true, tiling, rows, points);
}

void transformProducts(const Tiling& tiling, const float* points, float* rows) {
    HWY_DYNAMIC_DISPATCH(transformLineKernel)(false, tiling, points, rows);
}

void slide(const Filter& filter, Index count, float* target) {
    HWY_DYNAMIC_DISPATCH(slideKernel)(filter, count, target);
}

}  // namespace ember::runtime::simd
#endif
