// How a product is cut into work for the caches and the threads.
#include "core/base/parallel.h"
#include "core/runtime/stored/packed_matrix.h"
#include "core/runtime/stored/panel_kernels.h"

#include <algorithm>
#include <atomic>
#include <new>

namespace ember::runtime::stored {
namespace {

/// Fewer rows are quicker one by one.
constexpr Index fewestTiledRows = 4;
/// A band of prepared rows stays in the second cache while all panels pass by.
constexpr Index bandSize = 224 << 10;
constexpr Index fewestBandRows = 8 * tileRows;
constexpr Index mostBandRows = 32 * tileRows;
/// The unpacked part of a panel stays in the first cache while a band's tiles pass by.
constexpr Index unpackedSize = 20 << 10;
/// More lines than this, asked for at once, would stall the arithmetic.
constexpr Index mostLinesAhead = 32;
/// For a tiled band, a thread takes so many neighbouring panels at a time.
constexpr Index itemPanels = 2;
/// Fewer multiplications are done before a second thread has started.
constexpr Index leastSharedWork = 48 << 10;

/// What a thread works in. It only grows, up to a band's size.
struct Room {
    alignas(lineSize) std::byte unpacked[unpackedSize];
    alignas(lineSize) float sums[mostBandRows * panelWidth];
    alignas(lineSize) float gates[mostBandRows * panelWidth];
    std::array<std::vector<std::byte>, formCount> prepared;
};

/// A band of rows by a range of items. Each thread starts on a share of its own, and then helps with the others.
struct alignas(lineSize) Share {
    std::atomic<Index> next;
    Index end;
    Index firstRow;
};

class Multiplication {
public:
    Multiplication(const float* input, Index count, std::span<const Product> products, const PackedMatrix* gating,
                   Gate gate, Precision precision)
        : m_input(input), m_count(count), m_depth(products.front().matrix->inputs), m_products(products),
          m_gating(gating), m_gate(gate), m_precision(precision), m_isTiled(count >= fewestTiledRows) {}

    void run() {

        Index outputs = 0;
        for (const Product& product : m_products) {

            outputs += product.matrix->outputs;
            m_isTiled |= needsTiles(*product.matrix);
        }
        m_isTiled |= m_gating != nullptr && needsTiles(*m_gating);
        Index items = 0;
        for (const Product& product : m_products)
            items += itemsOf(product);
        const Index threads = outputs * m_depth * m_count < leastSharedWork ? 1 : threadCount();
        m_bandRows = bandRowsFor(threads);
        const Index bands = ceilingOf(m_count, m_bandRows);
        const Index splits = ceilingOf(threads, bands);
        std::vector<Share> shares(bands * splits);
        for (Index index = 0; Share & share : shares) {
            share.next.store(index % splits * items / splits, std::memory_order_relaxed);
            share.end = (index % splits + 1) * items / splits;
            share.firstRow = index++ / splits * m_bandRows;
        }
        parallelFor(threads, [&](std::size_t thread, unsigned) { work(shares, thread * shares.size() / threads); });
    }

private:
    /// The rows that a thread is working on.
    struct Band {
        Room& room;
        Index first = -1;
        Index count = 0;
        std::array<bool, formCount> isPrepared{};
    };

    Index itemsOf(const Product& product) const {
        const Index panels = product.matrix->panelCount;
        return m_isTiled ? ceilingOf(panels, itemPanels) : ceilingOf(panels, mostStreams);
    }

    bool isDecoded(const PackedMatrix& matrix) const { return tilesFor(matrix).form != matrix.layout().form; }
    bool needsTiles(const PackedMatrix& matrix) const {
        return isDecoded(matrix) && m_kernels.types[matrix.type].multiplyExactRow == nullptr;
    }

    const TileKernels& tilesFor(const PackedMatrix& matrix) const {
        const TypeKernels& type = m_kernels.types[matrix.type];
        return m_precision == Precision::Exact ? type.exact : type.rounded;
    }

    Index rowSizeOf(Form form) const {
        return ceilingOf(m_depth, groupLengthOf(form)) * m_kernels.forms[static_cast<std::size_t>(form)].groupSize;
    }

    Index bandRowsFor(Index threads) const {
        if (!m_isTiled)
            return m_count;
        const Index fitting = bandSize / rowSizeOf(tilesFor(*m_products.front().matrix).form);
        Index bands = ceilingOf(m_count, std::clamp(fitting, fewestBandRows, mostBandRows));
        if (bands > threads)
            bands = ceilingOf(bands, threads) * threads;
        return ceilingOf(m_count, bands * tileRows) * tileRows;
    }

    void work(std::span<Share> shares, std::size_t first) const {
        thread_local const auto room = std::make_unique<Room>();
        Band band{*room};
        for (std::size_t visited = 0; visited < shares.size(); ++visited) {
            Share& share = shares[(first + visited) % shares.size()];
            for (Index left; (left = share.end - share.next.load(std::memory_order_relaxed)) > 0;) {
                // Taking items waits for the stores before it, which is a good part of an item for one row.
                const Index taken = m_isTiled ? 1 : ceilingOf(left, visited == 0 ? 3 : 2 * std::ssize(shares));
                const Index begin = share.next.fetch_add(taken, std::memory_order_relaxed);
                for (Index item = begin; item < std::min(begin + taken, share.end); ++item)
                    workOn(band, share.firstRow, item);
            }
        }
    }

    void workOn(Band& band, Index firstRow, Index item) const {
        if (band.first != firstRow) {
            band.first = firstRow;
            band.count = std::min(m_bandRows, m_count - firstRow);
            band.isPrepared = {};
        }
        const Product* product = m_products.data();
        for (; item >= itemsOf(*product); ++product)
            item -= itemsOf(*product);
        if (m_isTiled)
            multiplyTiles(band, *product, item);
        else
            multiplyRows(band, *product, item);
    }

    /// Each thread prepares the rows that it needs. That costs less than waiting for another to do it.
    const std::byte* prepared(Band& band, Form form) const {
        const auto index = static_cast<std::size_t>(form);
        std::vector<std::byte>& bytes = band.room.prepared[index];
        if (std::exchange(band.isPrepared[index], true))
            return bytes.data();
        const FormKernels& kernels = m_kernels.forms[index];
        const Index together = m_isTiled ? tileRows : 1;
        const Index rowSize = rowSizeOf(form);
        const Index rows = ceilingOf(band.count, together) * together;
        bytes.resize(std::max<std::size_t>(bytes.size(), rows * rowSize));
        // The last row fills up the last tile.
        for (Index row = 0; row < rows; ++row)
            kernels.prepare(m_input + (band.first + std::min(row, band.count - 1)) * m_depth, m_depth,
                            &bytes[row / together * together * rowSize + row % together * kernels.groupSize], together);
        return bytes.data();
    }

    /// Sends on the sums of `rows` rows from `row`, which are at `place` in the room.
    void finish(const Room& room, Index place, const Product& product, Index row, Index rows, Index panel) const {
        const Index outputs = product.matrix->outputs;
        const Index column = panel * panelWidth;
        const Index at = row * outputs + column;
        m_kernels.finish(room.sums + place, rows, std::min(panelWidth, outputs - column),
                         {product.output + at, product.bias != nullptr ? product.bias + column : nullptr,
                          product.addend != nullptr ? product.addend + at : nullptr, outputs,
                          m_gating != nullptr ? room.gates + place : nullptr, m_gate});
    }

    /// An item has a panel from each part of the matrix, so that the items of a share read each part straight through.
    void multiplyRows(Band& band, const Product& product, Index item) const {
        const Index apart = itemsOf(product);
        Index panels = mostStreams;
        while (item + (panels - 1) * apart >= product.matrix->panelCount)
            --panels;
        const auto sum = [&](const PackedMatrix& matrix, Index row, float* sums) {
            const TypeKernels& type = m_kernels.types[matrix.type];
            const Form form = tilesFor(matrix).form;
            const auto kernel = isDecoded(matrix) ? type.multiplyExactRow : type.multiplyRow;
            kernel(matrix.panel(item), apart * matrix.panelSize, panels, matrix.spanCount,
                   prepared(band, form) + row * rowSizeOf(form), sums);
        };
        for (Index row = 0; row < band.count; ++row) {
            if (m_gating != nullptr)
                sum(*m_gating, row, band.room.gates);
            sum(*product.matrix, row, band.room.sums);
            for (Index index = 0; index < panels; ++index)
                finish(band.room, index * panelWidth, product, band.first + row, 1, item + index * apart);
        }
    }

    /// Unless `product` is null, it finishes each tile as soon as its sums are whole. Memory is then busy with the
    /// results and with the next weights while the arithmetic goes on.
    void sumBand(Band& band, const PackedMatrix& matrix, Index panel, float* sums, const Product* product) const {
        const Layout& layout = matrix.layout();
        const TileKernels& kernels = tilesFor(matrix);
        const std::byte* tiles = prepared(band, kernels.form);
        const Index spans = matrix.spanCount;
        const Index rowSize = rowSizeOf(kernels.form);
        const Index groups = layout.spanLength / groupLengthOf(kernels.form);
        const Index parts = ceilingOf(spans, unpackedSize / (groups * kernels.unpackedGroupSize));
        // For a single tile, GCC would emit a string instruction that is slow to start.
        std::fill_n(sums, ceilingOf(band.count, tileRows) * tileRows * panelWidth, 0.0F);
        for (Index part = 0; part < parts; ++part) {
            const Index first = part * spans / parts;
            const Index length = (part + 1) * spans / parts - first;
            const std::byte* packed = matrix.panel(panel) + first * layout.spanSize();
            kernels.unpack(packed, length, band.room.unpacked);
            const std::byte* ahead = packed + length * layout.spanSize();
            const Index linesAhead =
                std::min(ceilingOf(length * layout.spanSize() * tileRows, band.count * lineSize), mostLinesAhead);
            const std::byte* from = tiles + first * tileRows * (rowSize / spans);
            const bool finishes = product != nullptr && part + 1 == parts;
            for (Index row = 0; row < band.count; row += tileRows) {
                const Index rows = std::min(tileRows, band.count - row);
                for (Index line = 0; line < linesAhead; ++line, ahead += lineSize)
                    __builtin_prefetch(ahead);
                for (Index index = 0; finishes && index < rows; ++index) {
                    const Index at = (band.first + row + index) * matrix.outputs + panel * panelWidth;
                    __builtin_prefetch(product->output + at, 1);
                    if (product->addend != nullptr)
                        __builtin_prefetch(product->addend + at);
                }
                kernels.multiply(band.room.unpacked, length * groups, from + row * rowSize, rows,
                                 sums + row * panelWidth);
                if (finishes)
                    finish(band.room, row * panelWidth, *product, band.first + row, rows, panel);
            }
        }
    }

    void multiplyTiles(Band& band, const Product& product, Index item) const {
        const Index end = std::min((item + 1) * itemPanels, product.matrix->panelCount);
        for (Index panel = item * itemPanels; panel < end; ++panel) {
            if (m_gating != nullptr)
                sumBand(band, *m_gating, panel, band.room.gates, nullptr);
            sumBand(band, *product.matrix, panel, band.room.sums, &product);
        }
    }

    const Kernels& m_kernels = kernels();
    const float* m_input;
    Index m_count;
    Index m_depth;
    std::span<const Product> m_products;
    const PackedMatrix* m_gating;  ///< May be null.
    Gate m_gate;
    Precision m_precision;
    bool m_isTiled;

    Index m_bandRows = 0;
};

}  // namespace

void multiply(const float* input, std::int64_t count, std::span<const Product> products, Precision precision) {
    if (count > 0 && !products.empty())
        Multiplication(input, count, products, nullptr, {}, precision).run();
}

void multiplyGated(const float* input, std::int64_t count, const PackedMatrix& gating, const PackedMatrix& up,
                   Gate gate, float* output, Precision precision) {
    const Product product{&up, output};
    if (count > 0)
        Multiplication(input, count, {&product, 1}, &gating, gate, precision).run();
}

}  // namespace ember::runtime::stored
