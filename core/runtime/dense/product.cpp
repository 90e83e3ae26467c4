#include "core/runtime/dense/product.h"

#include "core/base/parallel.h"
#include "core/runtime/dense/tiles.h"

#include <algorithm>
#include <atomic>

namespace ember::runtime::dense {
namespace {

// Weights in a mapped file may be unaligned.
using Single = float __attribute__((aligned(1), may_alias));
using Quad = float __attribute__((vector_size(16), aligned(1), may_alias));

Quad quadAt(const float* values) {
    return *reinterpret_cast<const Quad*>(values);
}

void put(float* target, Quad values) {
    *reinterpret_cast<Quad*>(target) = values;
}

void transposeFourByFour(const float* source, Index sourceStride, float* target, Index targetStride) {
    const auto line = [&](Index index) { return quadAt(source + index * sourceStride); };
    const Quad a = __builtin_shufflevector(line(0), line(1), 0, 4, 1, 5);
    const Quad b = __builtin_shufflevector(line(2), line(3), 0, 4, 1, 5);
    const Quad c = __builtin_shufflevector(line(0), line(1), 2, 6, 3, 7);
    const Quad d = __builtin_shufflevector(line(2), line(3), 2, 6, 3, 7);
    put(target, __builtin_shufflevector(a, b, 0, 1, 4, 5));
    put(target + targetStride, __builtin_shufflevector(a, b, 2, 3, 6, 7));
    put(target + 2 * targetStride, __builtin_shufflevector(c, d, 0, 1, 4, 5));
    put(target + 3 * targetStride, __builtin_shufflevector(c, d, 2, 3, 6, 7));
}

/// Some levels of one panel, which has `width` columns of which `columns` exist.
void packLevels(onednn::MatrixView source, Index levels, Index columns, Index width, float* target) {
    const auto [data, rowStride, columnStride] = source;
    const bool isWhole = columns == width && width % 4 == 0;
    Index level = 0;
    for (; isWhole && columnStride == 1 && level < levels; ++level) {
        for (Index column = 0; column < width; column += 4)
            put(target + level * width + column, quadAt(data + level * rowStride + column));
    }
    for (; isWhole && rowStride == 1 && level + 4 <= levels; level += 4) {
        for (Index column = 0; column < width; column += 4)
            transposeFourByFour(data + level + column * columnStride, columnStride, target + level * width + column,
                                width);
    }
    for (; level < levels; ++level) {
        const Single* row = data + level * rowStride;
        for (Index column = 0; column < width; ++column)
            target[level * width + column] = column < columns ? row[column * columnStride] : 0;
    }
}

/// How many rows meet a panel before the next panel's turn.
Index blockRowsFor(const Multiplication& product) {
    // Few rows keep the target in the first cache, if the right side stays in the second. Otherwise many rows have to
    // share each pass over it.
    const bool isSmall = product.depth * product.columns <= 32 << 10;
    const Index most = isSmall ? 48 : 252;
    Index blocks = dividedUp(product.rows, most);
    // Threads that share out the rows find them in their own caches in the next step, but each reads all weights.
    if (const Index threads = threadCount();
        product.rows >= 48 * threads && product.depth * product.columns <= 160 << 10)
        blocks = dividedUp(blocks, threads) * threads;
    return dividedUp(product.rows, blocks);
}

}  // namespace

std::optional<Bounds> boundsOf(const std::optional<Eltwise>& function) {
    if (!function)
        return Bounds();
    if (function->kind == Eltwise::Kind::Relu && function->alpha == 0)
        return Bounds{.low = 0};
    if (function->kind == Eltwise::Kind::Clip)
        return Bounds{static_cast<float>(function->alpha), static_cast<float>(function->beta)};
    return std::nullopt;
}

void shareOut(Workspace& workspace, Index count, const std::function<void(Index, Index)>& work) {
    struct alignas(64) Share {
        std::atomic<Index> taken = 0;
        std::atomic<Index> takenByOthers = 0;  ///< From the end.
    };
    const Index threads = std::min<Index>(threadCount(), count);
    std::vector<Share> shares(threads);
    parallelFor(threads, [&](std::size_t home, unsigned /*worker*/) {
        for (Index turn = 0; turn < threads; ++turn) {
            const Index share = (static_cast<Index>(home) + turn) % threads;
            const Index first = count * share / threads;
            const Index end = count * (share + 1) / threads;
            for (Index own = first; first + shares[share].taken++ < end;) {
                workspace.progress().checkCancelled();
                work(turn == 0 ? own++ : end - ++shares[share].takenByOthers, static_cast<Index>(home));
            }
        }
    });
}

Index packedSize(Index depth, Index columns) {
    return depth * dividedUp(columns, panelWidth()) * panelWidth();
}

void pack(onednn::MatrixView right, Index depth, Index columns, float* panels) {
    const Index width = panelWidth();
    // Long rows are read a few at a time, as each lies on a page of its own.
    const Index band = right.columnStride == 1 ? 16 : depth;
    for (Index level = 0; level < depth; level += band) {
        for (Index column = 0; column < columns; column += width)
            packLevels({right.data + level * right.rowStride + column * right.columnStride, right.rowStride,
                        right.columnStride},
                       std::min(band, depth - level), std::min(width, columns - column), width,
                       panels + column * depth + level * width);
    }
}

Array packed(Workspace& workspace, onednn::MatrixView right, Index depth, Index columns) {
    constexpr Index strip = 256;
    Array panels = workspace.make(DType::F32, {packedSize(depth, columns)}, Memory::Use::Lasting);
    shareOut(workspace, dividedUp(columns, strip), [&](Index item, Index /*worker*/) {
        const Index column = item * strip;
        pack({right.data + column * right.columnStride, right.rowStride, right.columnStride}, depth,
             std::min(strip, columns - column), panels.floats() + column * depth);
    });
    return panels;
}

Multiplication Multiplication::part(Index row, Index rowCount, Index column, Index columnCount) const {
    Multiplication part = *this;
    part.rows = rowCount;
    part.columns = columnCount;
    part.left = rowsFrom(left, row);
    part.panels += column * depth;
    part.target += row * targetStride + column;
    if (tail.bias != nullptr)
        part.tail.bias += column;
    if (tail.addend != nullptr)
        part.tail.addend += row * targetStride + column;
    return part;
}

void multiply(Workspace& workspace, const Multiplication& product) {
    // These many multiplications take some microseconds.
    constexpr Index leastWork = 1 << 17;
    const Index rows = blockRowsFor(product);
    const Index columns = dividedUp(leastWork, rows * product.depth * panelWidth()) * panelWidth();
    const Index across = dividedUp(product.columns, columns);
    shareOut(workspace, dividedUp(product.rows, rows) * across, [&](Index item, Index /*worker*/) {
        const Index row = item / across * rows;
        const Index column = item % across * columns;
        multiply(
            product.part(row, std::min(rows, product.rows - row), column, std::min(columns, product.columns - column)));
    });
}

}  // namespace ember::runtime::dense
