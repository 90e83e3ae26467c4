#include "core/runtime/dense/tiles.h"
#include "core/runtime/kernels/simd.h"

#include <algorithm>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/runtime/dense/product_tiles.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>
// This needs Highway first.
#include "core/runtime/kernels/activations-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ember::runtime::simd::HWY_NAMESPACE {
namespace {

using dense::Multiplication;

constexpr Index panelWidth = 2 * lanes;
constexpr Index unrolled = 4;

template <Eltwise::Kind Function>
HWY_INLINE void activateEach(const Eltwise& function, float* values, Index count, Index rows, Index stride) {
    const auto alpha = static_cast<float>(function.alpha);
    const auto beta = static_cast<float>(function.beta);
    for (; rows > 0; --rows, values += stride) {
        for (Index index = 0; index < count; index += lanes)
            hn::StoreU(activation(Function, alpha, beta, hn::LoadU(floats, values + index)), floats, values + index);
    }
}

HWY_INLINE void geluOfRows(float* values, Index count, Index rows, Index stride) {
    constexpr int together = 4;
    for (Index index = 0; rows > 0 && count > 0;) {
        float* places[together];
        Vector group[together];
#pragma GCC unroll 4
        for (int member = 0; member < together; ++member) {
            // A group that is short takes its first vector again.
            places[member] = member == 0 || rows > 0 ? values + index : places[0];
            group[member] = hn::LoadU(floats, places[member]);
            index += lanes;
            if (index == count && --rows > 0) {
                values += stride;
                index = 0;
            }
        }
        applyGelu(group);
#pragma GCC unroll 4
        for (int member = 0; member < together; ++member)
            hn::StoreU(group[member], floats, places[member]);
    }
}

/// `count` is a multiple of the lanes.
HWY_NOINLINE void activateRows(const Eltwise& function, float* values, Index count, Index rows, Index stride) {
    using enum Eltwise::Kind;
    switch (function.kind) {
    case Relu: return activateEach<Relu>(function, values, count, rows, stride);
    case Clip: return activateEach<Clip>(function, values, count, rows, stride);
    case Sigmoid: return activateEach<Sigmoid>(function, values, count, rows, stride);
    case Tanh: return activateEach<Tanh>(function, values, count, rows, stride);
    case GeluErf: return geluOfRows(values, count, rows, stride);
    case GeluTanh: return activateEach<GeluTanh>(function, values, count, rows, stride);
    case Swish: return activateEach<Swish>(function, values, count, rows, stride);
    case HardSwish: return activateEach<HardSwish>(function, values, count, rows, stride);
    case Elu: return activateEach<Elu>(function, values, count, rows, stride);
    case Sqrt: return activateEach<Sqrt>(function, values, count, rows, stride);
    case Exp:
        for (; rows > 0; --rows, values += stride)
            std::transform(values, values + count, values, function);
    }
}

HWY_NOINLINE void activateInPlace(const Eltwise& function, float* values, Index count) {
    const Index whole = count / lanes * lanes;
    activateRows(function, values, whole, 1, 0);
    if (whole == count)
        return;
    float rest[lanes] = {};
    std::copy(values + whole, values + count, rest);
    activateRows(function, rest, lanes, 1, 0);
    std::copy_n(rest, count - whole, values + whole);
}

/// One panel on its way down the rows.
struct Pass {
    const Multiplication& product;
    std::span<const Index> runs;
    Index runLength;
    std::optional<dense::Bounds> bounds;
    Index pace;  ///< The bytes that are fetched ahead in `unrolled` levels.
    Index column = 0;
    Index row = 0;
    const char* ahead = nullptr;
    const float* bias = nullptr;  ///< For the whole panel.
};

/// For a tile that ends within a vector.
HWY_NOINLINE void finishRagged(const Pass& pass, float* sums, Index rows) {
    const Multiplication& product = pass.product;
    const dense::Tail& tail = product.tail;
    const Index columns = product.columns - pass.column;
    for (Index row = pass.row; row < pass.row + rows; ++row, sums += panelWidth) {
        const Index place = row * product.targetStride + pass.column;
        for (Index column = 0; tail.addend != nullptr && column < columns; ++column)
            sums[column] += tail.addend[place + column];
        if (tail.activation)
            activateRows(*tail.activation, sums, dense::dividedUp(columns, lanes) * lanes, 1, 0);
        std::copy_n(sums, columns, product.target + place);
    }
}

template <int Rows, int Vectors>
HWY_INLINE void addLevel(Vector (&sums)[Rows * Vectors], const float* const (&lines)[Rows], Index level,
                         const float* panel) {
    const Vector columns[] = {hn::Load(floats, panel), hn::Load(floats, panel + (Vectors - 1) * lanes)};
#pragma GCC unroll 12
    for (int cell = 0; cell < Rows * Vectors; ++cell)
        addProduct(sums[cell], hn::Set(floats, lines[cell / Vectors][level]), columns[cell % Vectors]);
}

template <int Rows, int Vectors>
HWY_INLINE void finish(const Pass& pass, Vector (&sums)[Rows * Vectors]) {
    const Multiplication& product = pass.product;
    const dense::Tail& tail = product.tail;
    const Index stride = product.targetStride;
    const Index corner = pass.row * stride + pass.column;
    if (tail.addend != nullptr) {
#pragma GCC unroll 12
        for (int cell = 0; cell < Rows * Vectors; ++cell)
            sums[cell] += hn::LoadU(floats, tail.addend + corner + cell / Vectors * stride + cell % Vectors * lanes);
    }
    if (tail.activation && pass.bounds) {
#pragma GCC unroll 12
        for (int cell = 0; cell < Rows * Vectors; ++cell)
            sums[cell] = clamped(sums[cell], hn::Set(floats, pass.bounds->low), hn::Set(floats, pass.bounds->high));
    }
    float* target = product.target + corner;
#pragma GCC unroll 12
    for (int cell = 0; cell < Rows * Vectors; ++cell)
        hn::StoreU(sums[cell], floats, target + cell / Vectors * stride + cell % Vectors * lanes);
    if (!pass.bounds)
        activateRows(*tail.activation, target, Vectors * lanes, Rows, stride);
}

template <int Rows, int Vectors>
HWY_NOINLINE void multiplyTiles(Pass& pass, Index tiles) {
    const Multiplication& product = pass.product;
    const dense::Rows& left = product.left;
    const Index length = pass.runLength;
    const Index pace = pass.pace;
    const char* ahead = pass.ahead;
    for (; tiles > 0; --tiles, pass.row += Rows) {
        const float* lines[Rows];
        Vector sums[Rows * Vectors];
#pragma GCC unroll 6
        for (int line = 0; line < Rows; ++line) {
            const Index row = pass.row + line;
            lines[line] = left.data + (left.starts != nullptr ? left.starts[row] : row * left.stride);
            sums[line * Vectors] = hn::LoadU(floats, pass.bias);
            sums[line * Vectors + Vectors - 1] = hn::LoadU(floats, pass.bias + (Vectors - 1) * lanes);
        }
        // The processor does not foresee a walk down the rows.
#pragma GCC unroll 6
        for (int line = 0; line < Rows; ++line) {
            const Index place = (pass.row + line) * product.targetStride + pass.column;
            __builtin_prefetch(product.target + place, 1);
            if (product.tail.addend != nullptr)
                __builtin_prefetch(product.tail.addend + place);
        }
        const float* panel = product.panels + pass.column * product.depth;
        for (Index level : pass.runs) {
            const Index end = level + length;
            for (; level + unrolled <= end; level += unrolled, ahead += pace) {
                // Few rows wait for memory, and have time to ask for more of it.
                constexpr Index requests = Rows <= 2 ? 4 : 2;
#pragma GCC unroll 4
                for (Index request = 0; request < requests; ++request)
                    __builtin_prefetch(ahead + request * (pace / requests), 0, 2);
#pragma GCC unroll 4
                for (Index step = 0; step < unrolled; ++step, panel += panelWidth)
                    addLevel<Rows, Vectors>(sums, lines, level + step, panel);
            }
            for (; level < end; ++level, panel += panelWidth)
                addLevel<Rows, Vectors>(sums, lines, level, panel);
        }
        if (pass.column + Vectors * lanes <= product.columns) {
            finish<Rows, Vectors>(pass, sums);
            continue;
        }
        float ragged[Rows * panelWidth];
#pragma GCC unroll 12
        for (int cell = 0; cell < Rows * Vectors; ++cell)
            hn::StoreU(sums[cell], floats, ragged + cell / Vectors * panelWidth + cell % Vectors * lanes);
        finishRagged(pass, ragged, Rows);
    }
    pass.ahead = ahead;
}

/// The two sums of a lone row would wait for each other, so it meets several panels at a time, while there are enough.
HWY_NOINLINE void multiplyLoneRow(Pass& pass) {
    constexpr Index together = 4;
    const Multiplication& product = pass.product;
    const float* const lines[] = {product.left.data + (product.left.starts != nullptr ? product.left.starts[0] : 0)};
    const Index size = product.depth * panelWidth;
    while (pass.column + together * panelWidth <= product.columns) {
        const float* panel = product.panels + pass.column * product.depth;
        Vector sums[together][2];
        const float* bias = product.tail.bias;
#pragma GCC unroll 8
        for (Index cell = 0; cell < 2 * together; ++cell)
            sums[cell / 2][cell % 2] =
                bias != nullptr ? hn::LoadU(floats, bias + pass.column + cell * lanes) : hn::Zero(floats);
        for (const Index first : pass.runs) {
            for (Index level = first; level < first + pass.runLength; ++level, panel += panelWidth) {
#pragma GCC unroll 4
                for (Index index = 0; index < together; ++index)
                    addLevel<1, 2>(sums[index], lines, level, panel + index * size);
            }
        }
#pragma GCC unroll 4
        for (auto& pair : sums) {
            finish<1, 2>(pass, pair);
            pass.column += panelWidth;
        }
    }
}

void multiplyPanels(const Multiplication& product) {
    static constexpr void (*kernels[][2])(Pass&, Index) = {
        {multiplyTiles<1, 1>, multiplyTiles<1, 2>}, {multiplyTiles<2, 1>, multiplyTiles<2, 2>},
        {multiplyTiles<3, 1>, multiplyTiles<3, 2>}, {multiplyTiles<4, 1>, multiplyTiles<4, 2>},
        {multiplyTiles<5, 1>, multiplyTiles<5, 2>}, {multiplyTiles<6, 1>, multiplyTiles<6, 2>}};
    static constexpr Index oneRun[] = {0};
    const std::span<const Index> runs = product.left.runs.empty() ? oneRun : product.left.runs;
    // Tiles differ by one row at most, as a short one cannot keep the processor busy.
    const Index tiles = dense::dividedUp(product.rows, dense::tileRows);
    const Index height = product.rows / tiles;
    const Index taller = product.rows % tiles;
    // The tiles of one panel share the work of fetching the next. A single tile fetches just ahead of itself.
    const Index lead = tiles == 1 ? 1024 : product.depth * panelWidth;
    Pass pass{product, runs, product.depth / std::ssize(runs), dense::boundsOf(product.tail.activation),
              dense::dividedUp(unrolled * panelWidth * sizeof(float), tiles)};
    if (product.rows == 1)
        multiplyLoneRow(pass);
    float spare[panelWidth] = {};
    for (; pass.column < product.columns; pass.column += panelWidth) {
        pass.bias = spare;
        if (const float* bias = product.tail.bias; bias != nullptr && pass.column + panelWidth <= product.columns)
            pass.bias = bias + pass.column;
        else if (bias != nullptr)
            std::copy(bias + pass.column, bias + product.columns, spare);
        const Index size = product.columns - pass.column > lanes ? 1 : 0;
        pass.row = 0;
        pass.ahead = reinterpret_cast<const char*>(product.panels + pass.column * product.depth + lead);
        if (taller > 0)
            kernels[height][size](pass, taller);
        kernels[height - 1][size](pass, tiles - taller);
    }
}

Index widthOfPanels() {
    return panelWidth;
}

}  // namespace
}  // namespace ember::runtime::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ember::runtime {
namespace simd {
namespace {

HWY_EXPORT(activateInPlace);
HWY_EXPORT(multiplyPanels);
HWY_EXPORT(widthOfPanels);

}  // namespace
}  // namespace simd

Index dense::panelWidth() {
    using namespace simd;
    return HWY_DYNAMIC_DISPATCH(widthOfPanels)();
}

void dense::multiply(const Multiplication& product) {
    using namespace simd;
    HWY_DYNAMIC_DISPATCH(multiplyPanels)(product);
}

void dense::activate(const Eltwise& function, float* values, Index count) {
    using namespace simd;
    HWY_DYNAMIC_DISPATCH(activateInPlace)(function, values, count);
}

}  // namespace ember::runtime
#endif
