#include "core/runtime/kernels/simd.h"

#include <algorithm>
#include <bit>
#include <cmath>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/runtime/kernels/simd.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>
// This needs Highway first.
#include "core/runtime/kernels/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ember::runtime::simd::HWY_NAMESPACE {

using onednn::Binary;

template <typename Tag>
HWY_INLINE Index combineBy(Tag tag, Binary kind, const float* a, Index stepOfA, const float* b, Index stepOfB,
                           float* target, Index index, Index count) {
    for (const Index width = hn::Lanes(tag); index + width <= count; index += width) {
        const auto x = stepOfA == 0 ? hn::Set(tag, *a) : hn::LoadU(tag, a + index);
        const auto y = stepOfB == 0 ? hn::Set(tag, *b) : hn::LoadU(tag, b + index);
        hn::StoreU(kind == Binary::Add        ? hn::Add(x, y)
                   : kind == Binary::Multiply ? hn::Mul(x, y)
                   : kind == Binary::Subtract ? hn::Sub(x, y)
                                              : hn::Div(x, y),
                   tag, target + index);
    }
    return index;
}

void combineKernel(Binary kind, const float* a, Index stepOfA, const float* b, Index stepOfB, float* target,
                   Index count) {
    const Index done = combineBy(floats, kind, a, stepOfA, b, stepOfB, target, 0, count);
    combineBy(hn::CappedTag<float, 1>(), kind, a, stepOfA, b, stepOfB, target, done, count);
}

/// Without their signs, floats are in the order of their bits, and NaN comes last.
float magnitudeKernel(const float* values, Index count) {
    auto largest = hn::Zero(words);
    Index index = 0;
    for (; index + lanes <= count; index += lanes)
        largest = hn::Max(largest, hn::BitCast(words, hn::Abs(hn::LoadU(floats, values + index))));
    std::int32_t bits = hn::GetLane(hn::MaxOfLanes(words, largest));
    for (; index < count; ++index)
        bits = std::max(bits, std::bit_cast<std::int32_t>(std::abs(values[index])));
    return std::bit_cast<float>(bits);
}

constexpr Index panelWidth = 2 * lanes;
/// With two vectors each, six rows fill 16 registers. Seven divide the feature maps of pictures of 224 pixels.
constexpr Index tileRows = HWY_ARCH_X86 && lanes < 16 ? 6 : 7;

Index tileRowsKernel() {
    return tileRows;
}

void packKernel(onednn::MatrixView matrix, Index depth, Index columns, float* panel) {
    for (Index first = 0; first < columns; first += panelWidth) {
        const Index width = std::min(panelWidth, columns - first);
        for (Index level = 0; level < depth; ++level, panel += panelWidth) {
            const float* source = matrix.data + level * matrix.rowStride + first * matrix.columnStride;
            if (width == panelWidth && matrix.columnStride == 1) {
                std::memcpy(panel, source, panelWidth * sizeof(float));
                continue;
            }
            for (Index column = 0; column < width; ++column)
                panel[column] = source[column * matrix.columnStride];
            std::fill(panel + width, panel + panelWidth, 0.0F);
        }
    }
}

/// A tile that is short of rows computes its last one again. Each level prefetches `pace` bytes from `ahead` on.
HWY_INLINE void multiplyTile(onednn::MatrixView left, Index rows, const float* panel, Index depth, float* target,
                             Index targetStride, const char* ahead, Index pace) {
    const float* lines[tileRows];
    Vector sums[tileRows][2];
#pragma GCC unroll 8
    for (Index row = 0; row < tileRows; ++row) {
        lines[row] = left.data + std::min(row, rows - 1) * left.rowStride;
        sums[row][0] = sums[row][1] = hn::Zero(floats);
    }
    for (Index level = 0; level < depth; ++level, panel += panelWidth) {
        __builtin_prefetch(ahead + level * pace, 0, 2);
        const Vector first = hn::Load(floats, panel);
        const Vector second = hn::Load(floats, panel + lanes);
#pragma GCC unroll 8
        for (Index row = 0; row < tileRows; ++row) {
            const Vector factor = hn::Set(floats, lines[row][level * left.columnStride]);
            sums[row][0] = hn::MulAdd(factor, first, sums[row][0]);
            sums[row][1] = hn::MulAdd(factor, second, sums[row][1]);
        }
    }
#pragma GCC unroll 8
    for (Index row = 0; row < tileRows; ++row) {
        float* line = target + std::min(row, rows - 1) * targetStride;
        hn::StoreU(sums[row][0], floats, line);
        hn::StoreU(sums[row][1], floats, line + lanes);
    }
}

void multiplyKernel(onednn::MatrixView left, Index rows, const float* panels, Index depth, Index columns, float* target,
                    Index targetStride) {
    float narrow[tileRows * panelWidth];
    // The tiles of one panel share the work of fetching the next.
    const Index pace = (panelWidth * sizeof(float) * tileRows + rows - 1) / rows;
    for (Index column = 0; column < columns; column += panelWidth) {
        const auto* ahead = reinterpret_cast<const char*>(panels + (column + panelWidth) * depth);
        const bool isWhole = column + panelWidth <= columns;
        for (Index row = 0; row < rows; row += tileRows) {
            const Index count = std::min(tileRows, rows - row);
            float* corner = target + row * targetStride + column;
            multiplyTile({left.data + row * left.rowStride, left.rowStride, left.columnStride}, count,
                         panels + column * depth, depth, isWhole ? corner : narrow, isWhole ? targetStride : panelWidth,
                         ahead + row / tileRows * depth * pace, pace);
            for (Index line = 0; !isWhole && line < count; ++line)
                std::copy_n(narrow + line * panelWidth, columns - column, corner + line * targetStride);
        }
    }
}

bool softmaxKernel(float* row, Index length, float factor, const float* mask) {
    Vector largest = hn::Set(floats, -INFINITY);
    Index index = 0;
    for (; index + lanes <= length; index += lanes) {
        const Vector score = hn::MulAdd(hn::LoadU(floats, row + index), hn::Set(floats, factor),
                                        mask != nullptr ? hn::LoadU(floats, mask + index) : hn::Zero(floats));
        hn::StoreU(score, floats, row + index);
        largest = hn::Max(largest, score);
    }
    if (index < length) {
        for (Index each = index; each < index + lanes; ++each)
            row[each] = each < length ? row[each] * factor + (mask != nullptr ? mask[each] : 0) : -INFINITY;
        largest = hn::Max(largest, hn::LoadU(floats, row + index));
    }
    largest = hn::MaxOfLanes(floats, largest);
    Vector sum = hn::Zero(floats);
    for (index = 0; index < length; index += lanes) {
        const Vector weight = exponential(hn::Sub(hn::LoadU(floats, row + index), largest));
        hn::StoreU(weight, floats, row + index);
        sum = hn::Add(sum, weight);
    }
    const float share = 1 / hn::GetLane(hn::SumOfLanes(floats, sum));
    for (index = 0; index < length; index += lanes)
        hn::StoreU(hn::Mul(hn::LoadU(floats, row + index), hn::Set(floats, share)), floats, row + index);
    return std::isnan(share);
}

}  // namespace ember::runtime::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ember::runtime::simd {

HWY_EXPORT(combineKernel);
HWY_EXPORT(magnitudeKernel);
HWY_EXPORT(multiplyKernel);
HWY_EXPORT(packKernel);
HWY_EXPORT(softmaxKernel);
HWY_EXPORT(tileRowsKernel);

Index tileRows() {
    return HWY_DYNAMIC_DISPATCH(tileRowsKernel)();
}

void pack(onednn::MatrixView right, Index depth, Index columns, float* panels) {
    HWY_DYNAMIC_DISPATCH(packKernel)(right, depth, columns, panels);
}

void multiply(onednn::MatrixView left, Index rows, const float* panels, Index depth, Index columns, float* target,
              Index targetStride) {
    HWY_DYNAMIC_DISPATCH(multiplyKernel)(left, rows, panels, depth, columns, target, targetStride);
}

void combine(onednn::Binary kind, const float* a, Index stepOfA, const float* b, Index stepOfB, float* target,
             Index count) {
    HWY_DYNAMIC_DISPATCH(combineKernel)(kind, a, stepOfA, b, stepOfB, target, count);
}

float largestMagnitude(std::span<const float> values) {
    return HWY_DYNAMIC_DISPATCH(magnitudeKernel)(values.data(), std::ssize(values));
}

bool softmax(float* row, Index length, float factor, const float* mask) {
    return HWY_DYNAMIC_DISPATCH(softmaxKernel)(row, length, factor, mask);
}

}  // namespace ember::runtime::simd
#endif
