#include "core/runtime/quantised/integer_product.h"

#include "core/base/parallel.h"
#include "core/runtime/dense/tiles.h"
#include "core/runtime/stored/layout.h"

#include <cmath>
#include <cstring>
#include <mutex>

namespace ember::runtime::quantised {
namespace {

using stored::ceilingOf;

/// A band of tiles and a group of panels stay in the second cache together.
constexpr Index bandBytes = 200 << 10;
constexpr Index groupBytes = 128 << 10;
constexpr Index fewestBandTiles = 10;
constexpr Index mostBandTiles = 32;
/// Fewer multiplications are done before a second thread has started.
constexpr Index leastSharedWork = 1 << 19;

/// Those of a block, in some of the columns.
struct Extremes {
    int pair = 1;  ///< The magnitude of the sum of two neighbours.
    int squares = 0;
};

/// Gives what the weights lack; see `CodeMatrix::remainders`.
int centreColumn(const WeightCodes& source, Index column, std::int8_t* weights) {
    const int flip = source.isSigned ? 0x80 : 0;
    const std::uint8_t* codes = source.codes + column * (source.isTransposed ? source.depth : 1);
    const Index stride = source.isTransposed ? 1 : source.columns;
    const int zero = source.zeros[column] + flip;
    int low = zero;
    int high = zero;
    for (Index level = 0; level < source.depth; ++level) {
        const int code = codes[level * stride] ^ flip;
        weights[level] = static_cast<std::int8_t>(code);
        low = std::min(low, code);
        high = std::max(high, code);
    }
    const int centre = std::clamp(zero, high - 127, low + 128);
    for (Index level = 0; level < source.depth; ++level)
        weights[level] = static_cast<std::int8_t>(weights[level] - centre);
    return centre - zero;
}

/// `lane` is the column's place in the first line of its panel.
void packColumn(const std::int8_t* weights, Index blocks, std::byte* lane, Extremes* extremes) {
    std::byte* before = lane + blocks * blockBytes;
    std::uint16_t sums[2] = {};
    for (Index block = 0; block < blocks; ++block) {
        int squares[2] = {};
        int pair = extremes[block].pair;
        for (Index step = 0; step < blockDepth / 4; ++step, weights += 4, lane += lineBytes) {
            std::memcpy(lane, weights, 4);
#pragma GCC unroll 2
            for (Index half = 0; half < 2; ++half) {
                const int sum = weights[2 * half] + weights[2 * half + 1];
                sums[half] += sum;
                squares[half] += weights[2 * half] * weights[2 * half] + weights[2 * half + 1] * weights[2 * half + 1];
                pair = std::max(pair, std::abs(sum));
            }
        }
        std::memcpy(before += lineBytes, sums, sizeof sums);
        extremes[block] = {pair, std::max({extremes[block].squares, squares[0], squares[1]})};
    }
}

/// Some tiles of rows, which one thread prepares and multiplies.
class Band {
public:
    Band(Workspace& workspace, const CodeRows& rows, const CodeMatrix& matrix, Index first, Index count)
        : m_matrix(matrix), m_first(first), m_tiles(ceilingOf(count, tileRows)) {
        const Index tiles = std::ssize(m_tiles);
        const Index stride = (matrix.blocks + 1) * blockDepth;
        const Index tileBytes = matrix.blocks * Tile::mostBlockBytes;
        const Index runBytes = tiles * matrix.blocks * Index{sizeof(Run)};
        m_room = workspace.make(DType::U8, {tiles * tileBytes + tileRows * stride + runBytes});
        auto* const codes = m_room.elements<std::uint8_t>() + tiles * tileBytes;
        auto* const runs = reinterpret_cast<Run*>(codes + tileRows * stride);
        const int zero = rows.coding.unsignedZero();
        const int base = std::clamp(zero - matrix.largestCode / 2, 0, 255 - matrix.largestCode);
        for (Index index = 0; index < tiles; ++index) {
            Tile& tile = m_tiles[index];
            tile = {m_room.data + index * tileBytes, runs + index * matrix.blocks,
                    std::min(tileRows, count - index * tileRows), zero - base};
            rows.write(first + index * tileRows, tile.rows, codes, stride);
            for (Index row = 0; row < tile.rows; ++row)
                std::memset(codes + row * stride + matrix.depth, rows.coding.zero, blockDepth);
            std::memset(codes + tile.rows * stride, rows.coding.zero, (tileRows - tile.rows) * stride);
            for (Index row = 0; row < tile.rows && !matrix.remainders.empty(); ++row)
                m_rowSums.push_back(centredSum(codes + row * stride, rows.coding));
            m_kernels.prepare(codes, stride, rows.coding, matrix.headroom, tile);
        }
    }

    void multiply(Index firstPanel, Index panels, const Target& target) const {
        alignas(lineBytes) std::int32_t sums[tileRows * mostColumns];
        const Index column = firstPanel * panelColumns;
        const Index columns = std::min(panels * panelColumns, m_matrix.columns - column);
        for (Index index = 0; const Tile& tile : m_tiles) {
            // Each tile fetches a part of the next group.
            const Index ahead = panels * m_matrix.panelBytes + index % (blockBytes / lineBytes) * lineBytes;
            for (Index panel = 0; panel < panels; ++panel) {
                const std::byte* weights = m_matrix.panels.data + (firstPanel + panel) * m_matrix.panelBytes;
                m_kernels.multiply(tile, weights, m_matrix.blocks, weights + ahead, sums + panel * panelColumns);
            }
            for (Index row = 0; row < tile.rows && !m_rowSums.empty(); ++row) {
                auto* totals = reinterpret_cast<std::uint32_t*>(sums + row * mostColumns);
                const std::uint32_t rowSum = m_rowSums[index * tileRows + row];
                for (Index each = 0; each < columns; ++each)
                    totals[each] += rowSum * static_cast<std::uint32_t>(m_matrix.remainders[column + each]);
            }
            m_kernels.finish(sums, tile.rows, columns, target.at(m_first + index++ * tileRows, column));
        }
    }

private:
    std::uint32_t centredSum(const std::uint8_t* codes, Coding coding) const {
        std::uint32_t sum = 0;
        for (Index block = 0; block < m_matrix.blocks; ++block, codes += blockDepth) {
            for (Index place = 0; place < blockDepth; ++place)
                sum += (codes[place] ^ coding.flip()) - coding.unsignedZero();
        }
        return sum;
    }

    const CodeKernels& m_kernels = codeKernels();
    const CodeMatrix& m_matrix;
    Index m_first;
    std::vector<Tile> m_tiles;
    std::vector<std::uint32_t> m_rowSums;
    Array m_room;
};

}  // namespace

CodeMatrix::CodeMatrix(Workspace& workspace, const WeightCodes& source)
    : depth(source.depth), columns(source.columns), blocks(ceilingOf(depth, blockDepth)),
      panelBytes(blocks * blockBytes + (blocks + 1) * lineBytes),
      panels(workspace.make(DType::U8, {ceilingOf(columns, panelColumns), panelBytes}, Memory::Use::Lasting)),
      headroom(blocks), remainders(columns) {
    std::mutex mutex;
    workspace.parallel(panels.dims[0], 2 * panelBytes, [&](Index begin, Index end) {
        std::memset(panels.data + begin * panelBytes, 0, (end - begin) * panelBytes);
        std::vector<std::int8_t> weights(blocks * blockDepth);
        std::vector<Extremes> extremes(blocks);
        for (Index column = begin * panelColumns; column < std::min(end * panelColumns, columns); ++column) {
            remainders[column] = centreColumn(source, column, weights.data());
            packColumn(weights.data(), blocks,
                       panels.data + column / panelColumns * panelBytes + column % panelColumns * 4, extremes.data());
        }
        const std::scoped_lock lock(mutex);
        for (Index block = 0; block < blocks; ++block) {
            Headroom& room = headroom[block];
            // A pair of weights with both signs cannot saturate.
            room.largestCode = std::min(room.largestCode, 32767 / extremes[block].pair);
            room.norm = std::max(room.norm, std::sqrt(static_cast<float>(extremes[block].squares)));
            largestCode = std::min(largestCode, room.largestCode);
        }
    });
    if (std::ranges::count(remainders, 0) == columns)
        remainders.clear();
}

CodeRows rowsAt(const std::uint8_t* codes, Index count, Index depth, Coding coding) {
    return {count, coding, [=](Index first, Index rows, std::uint8_t* target, Index stride) {
                for (Index row = 0; row < rows; ++row)
                    std::copy_n(codes + (first + row) * depth, depth, target + row * stride);
            }};
}

void forEachShare(Workspace& workspace, Index tiles, Index tileBytes, Index panels, Index panelBytes,
                  const std::function<void(const Share&)>& work) {
    if (tiles == 0 || panels == 0)
        return;
    const bool isSmall = tiles * tileRows < leastSharedWork / (panels * panelBytes);
    const Index threads = isSmall ? 1 : threadCount();
    const Index fitting = bandBytes / std::max<Index>(tileBytes, 1);
    Index bands = ceilingOf(tiles, std::clamp(fitting, fewestBandTiles, mostBandTiles));
    // Threads that share out the rows each read all weights. Those that share out the columns each prepare all rows.
    const bool sharesRows = tiles >= fewestBandTiles * threads || panels < threads;
    if (sharesRows)
        bands = std::min(tiles, ceilingOf(bands, threads) * threads);
    const Index splits = sharesRows ? 1 : threads;
    dense::shareOut(workspace, bands * splits, [&](Index item, Index /*worker*/) {
        const Index band = item % bands;
        const Index split = item / bands;
        work(
            {band * tiles / bands, (band + 1) * tiles / bands, split * panels / splits, (split + 1) * panels / splits});
    });
}

Index panelsInGroup(Index panelBytes) {
    return std::clamp<Index>(groupBytes / panelBytes, 1, mostColumns / panelColumns);
}

void multiply(Workspace& workspace, const CodeRows& rows, const CodeMatrix& matrix, const Target& target) {
    const Index group = panelsInGroup(matrix.panelBytes);
    const auto multiplyShare = [&](const Share& share) {
        const Index first = share.firstTile * tileRows;
        const Band band(workspace, rows, matrix, first, std::min(share.endTile * tileRows, rows.count) - first);
        for (Index panel = share.firstPanel; panel < share.endPanel; panel += group)
            band.multiply(panel, std::min(group, share.endPanel - panel), target);
    };
    forEachShare(workspace, ceilingOf(rows.count, tileRows), tileRows * blockDepth * matrix.blocks,
                 matrix.panels.dims[0], matrix.panelBytes, multiplyShare);
}

}  // namespace ember::runtime::quantised
