#include "core/runtime/kernels/simd.h"

#include <array>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/runtime/kernels/winograd_tiles.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace ember::runtime::simd::HWY_NAMESPACE {
namespace hn = hwy::HWY_NAMESPACE;

using Floats = hn::CappedTag<float, 16>;
using Vector = hn::Vec<Floats>;
constexpr Floats floats;
constexpr Index lanes = hn::MaxLanes(floats);

HWY_INLINE Vector plusTimes(Vector sum, float factor, Vector x) {
    return hn::MulAdd(hn::Set(floats, factor), x, sum);
}

// Each transforms one line of a tile, and writes it as a column, so that two passes transform the whole.
// The sample points are 0, ±1, ±2 for the larger tile, and infinity.

template <int Side>
HWY_INLINE void filterLine(const Vector* g, Vector* column) {
    constexpr int step = Side + 2;
    const Vector ends = g[0] + g[2];
    const Vector share = hn::Set(floats, Side == 2 ? 0.5F : -1 / 6.0F);
    column[0] = Side == 2 ? g[0] : g[0] * hn::Set(floats, 0.25F);
    column[step] = (ends + g[1]) * share;
    column[2 * step] = (ends - g[1]) * share;
    if constexpr (Side == 4) {
        column[3 * step] = plusTimes(plusTimes(g[0], 4, g[2]), 2, g[1]) * hn::Set(floats, 1 / 24.0F);
        column[4 * step] = plusTimes(plusTimes(g[0], 4, g[2]), -2, g[1]) * hn::Set(floats, 1 / 24.0F);
    }
    column[(Side + 1) * step] = g[2];
}

template <int Side>
HWY_INLINE void sourceLine(const Vector* d, Vector* column, Index step) {
    if constexpr (Side == 2) {
        column[0] = d[0] - d[2];
        column[step] = d[1] + d[2];
        column[2 * step] = d[2] - d[1];
        column[3 * step] = d[3] - d[1];
    } else {
        const Vector even = plusTimes(d[4], -4, d[2]);
        const Vector odd = plusTimes(d[3], -4, d[1]);
        column[0] = plusTimes(plusTimes(d[4], -5, d[2]), 4, d[0]);
        column[step] = even + odd;
        column[2 * step] = even - odd;
        column[3 * step] = plusTimes(d[4] - d[2], 2, d[3] - d[1]);
        column[4 * step] = plusTimes(d[4] - d[2], -2, d[3] - d[1]);
        column[5 * step] = plusTimes(plusTimes(d[5], -5, d[3]), 4, d[1]);
    }
}

template <int Side>
HWY_INLINE void resultLine(const Vector* m, Vector* column, Index step) {
    const Vector sum = m[1] + m[2];
    const Vector gap = m[1] - m[2];
    if constexpr (Side == 2) {
        column[0] = m[0] + sum;
        column[step] = gap + m[3];
    } else {
        column[0] = m[0] + sum + (m[3] + m[4]);
        column[step] = plusTimes(gap, 2, m[3] - m[4]);
        column[2 * step] = plusTimes(sum, 4, m[3] + m[4]);
        column[3 * step] = plusTimes(gap, 8, m[3] - m[4]) + m[5];
    }
}

/// The position of each pixel of a tile, or -1 outside the image.
template <int Length>
std::array<Index, Length * Length> pixelsOf(const Tile& tile) {
    std::array<Index, Length * Length> pixels;
    for (Index y = tile.top, index = 0; y < tile.top + Length; ++y) {
        for (Index x = tile.left; x < tile.left + Length; ++x)
            pixels[index++] = y >= 0 && y < tile.height && x >= 0 && x < tile.width
                                  ? tile.image + (y * tile.width + x) * tile.channels
                                  : -1;
    }
    return pixels;
}

template <int Side>
void filters(const float* taps, Index count, float* points, Index stride) {
    constexpr int length = Side + 2;
    for (Index index = 0; index < count; index += lanes) {
        Vector half[length * length];
        Vector whole[length * length];
        for (int row = 0; row < 3; ++row) {
            const float* tap = taps + 3 * row * count + index;
            const Vector line[] = {hn::Load(floats, tap), hn::Load(floats, tap + count),
                                   hn::Load(floats, tap + 2 * count)};
            filterLine<Side>(line, half + row);
        }
        for (int column = 0; column < length; ++column)
            filterLine<Side>(half + column * length, whole + column);
        for (int point = 0; point < length * length; ++point)
            hn::Store(whole[point], floats, points + point * stride + index);
    }
}

template <int Side>
void source(const Tile& tile, const float* image, float* points, Index stride) {
    constexpr int length = Side + 2;
    const auto pixels = pixelsOf<length>(tile);
    for (Index channel = 0; channel < tile.channels; channel += lanes) {
        Vector half[length * length];
        Vector line[length];
        for (int row = 0; row < length; ++row) {
#pragma GCC unroll 6
            for (int column = 0; column < length; ++column) {
                const Index pixel = pixels[row * length + column];
                line[column] = pixel < 0 ? hn::Zero(floats) : hn::LoadU(floats, image + pixel + channel);
            }
            sourceLine<Side>(line, half + row, length);
        }
        for (int column = 0; column < length; ++column) {
            sourceLine<Side>(half + column * length, line, 1);
#pragma GCC unroll 6
            for (int row = 0; row < length; ++row)
                hn::Store(line[row], floats, points + (row * length + column) * stride + channel);
        }
    }
}

template <int Side>
void result(const Tile& tile, const float* points, Index stride, const TileTail& tail, float* image) {
    constexpr int length = Side + 2;
    const auto pixels = pixelsOf<Side>(tile);
    const Vector low = hn::Set(floats, tail.low);
    const Vector high = hn::Set(floats, tail.high);
    for (Index channel = 0; channel < tile.channels; channel += lanes) {
        Vector half[Side * length];
        Vector line[length];
        for (int row = 0; row < length; ++row) {
#pragma GCC unroll 6
            for (int column = 0; column < length; ++column)
                line[column] = hn::Load(floats, points + (row * length + column) * stride + channel);
            resultLine<Side>(line, half + row, length);
        }
        const Vector bias = hn::LoadU(floats, tail.bias + channel);
        for (int column = 0; column < Side; ++column) {
            resultLine<Side>(half + column * length, line, 1);
#pragma GCC unroll 4
            for (int row = 0; row < Side; ++row) {
                const Index pixel = pixels[row * Side + column];
                if (pixel < 0)
                    continue;
                const Vector added =
                    tail.addend != nullptr ? bias + hn::LoadU(floats, tail.addend + pixel + channel) : bias;
                hn::StoreU(hn::Min(hn::Max(line[row] + added, low), high), floats, image + pixel + channel);
            }
        }
    }
}

void filtersKernel(Index side, const float* taps, Index count, float* points, Index stride) {
    (side == 2 ? filters<2> : filters<4>)(taps, count, points, stride);
}

void sourceKernel(const Tile& tile, const float* image, float* points, Index stride) {
    (tile.side == 2 ? source<2> : source<4>)(tile, image, points, stride);
}

void resultKernel(const Tile& tile, const float* points, Index stride, const TileTail& tail, float* image) {
    (tile.side == 2 ? result<2> : result<4>)(tile, points, stride, tail, image);
}

}  // namespace ember::runtime::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ember::runtime::simd {

HWY_EXPORT(filtersKernel);
HWY_EXPORT(resultKernel);
HWY_EXPORT(sourceKernel);

void transformFilters(Index side, const float* taps, Index count, float* points, Index stride) {
    HWY_DYNAMIC_DISPATCH(filtersKernel)(side, taps, count, points, stride);
}

void transformSource(const Tile& tile, const float* source, float* points, Index stride) {
    HWY_DYNAMIC_DISPATCH(sourceKernel)(tile, source, points, stride);
}

void transformResult(const Tile& tile, const float* points, Index stride, const TileTail& tail, float* result) {
    HWY_DYNAMIC_DISPATCH(resultKernel)(tile, points, stride, tail, result);
}

}  // namespace ember::runtime::simd
#endif
