#include "core/analysis/statistics/sweep.h"

#include "core/analysis/statistics/kernels.h"
#include "core/base/parallel.h"
#include "core/base/platform/mapped_file.h"

#include <algorithm>

namespace ember {
namespace {

constexpr std::uint64_t pieceLength = 1 << 21;
constexpr std::uint64_t mostPiecesPerItem = 1 << 14;
/// What it costs to take up a tensor, in elements.
constexpr std::uint64_t costOfAPiece = 1 << 12;
constexpr std::uint64_t bundleCost = 1 << 18;
/// Large, so that a transposed view makes good use of the cache lines that it touches.
constexpr std::uint64_t readLength = Tensor::chunkLength * 4;

}  // namespace

void BlockReader::start(const Tensor& tensor, const Piece& piece) {
    m_tensor = &tensor;
    m_unread = piece;
    m_chunk = tensor.read(0, 0, m_scratch);  // fails where there are no values
    if (piece.count < Tensor::chunkLength)
        return;
    const std::size_t size = sizeOf(tensor.dtype());
    if (const Bytes stored = tensor.source()->storage(); stored.size() == tensor.byteSize())
        prefetch(stored.span().subspan(piece.first * size, piece.count * size));
}

ByteSpan BlockReader::next() {
    if (m_chunk.empty()) {
        const std::uint64_t count = std::min(m_unread.count, readLength);
        m_chunk = m_tensor->read(m_unread.first, count, m_scratch);
        m_unread.first += count;
        m_unread.count -= count;
    }
    const ByteSpan block = m_chunk.first(std::min(m_chunk.size(), kernelBlockLength * sizeOf(m_tensor->dtype())));
    m_chunk = m_chunk.subspan(block.size());
    return block;
}

std::span<double> BlockReader::widen(ByteSpan elements) {
    m_doubles.resize(std::max(m_doubles.size(), elements.size() / sizeOf(m_tensor->dtype())));
    return widenToDoubles(m_tensor->dtype(), elements, m_doubles);
}

Sweep::Sweep(std::span<const std::uint64_t> lengths) {
    std::uint64_t bundled = bundleCost;
    for (std::size_t item = 0; item < lengths.size(); ++item) {
        m_itemStarts.push_back(m_pieces.size());
        const std::uint64_t step = pieceLength * (1 + lengths[item] / (pieceLength * mostPiecesPerItem));
        for (std::uint64_t first = 0; first == 0 || first < lengths[item]; first += step) {
            if (bundled >= bundleCost) {
                m_bundleStarts.push_back(m_pieces.size());
                bundled = 0;
            }
            m_pieces.push_back({item, first, std::min(step, lengths[item] - first)});
            bundled += m_pieces.back().count + costOfAPiece;
        }
    }
    m_itemStarts.push_back(m_pieces.size());
    m_bundleStarts.push_back(m_pieces.size());
}

void Sweep::run(Progress& progress, const Scan& scan, const Finish& finish) const {
    std::vector<std::atomic<std::size_t>> scanned(m_itemStarts.size());
    progress.checkCancelled();
    parallelFor(m_bundleStarts.size() - 1, [&](std::size_t bundle, unsigned worker) {
        std::uint64_t elements = 0;
        for (std::size_t piece = m_bundleStarts[bundle]; piece < m_bundleStarts[bundle + 1]; ++piece) {
            scan(piece, worker);
            elements += m_pieces[piece].count;
            const std::size_t item = m_pieces[piece].item;
            if (finish && ++scanned[item] == m_itemStarts[item + 1] - m_itemStarts[item])
                finish(item, m_itemStarts[item], m_itemStarts[item + 1]);
        }
        progress.advance(elements);
    });
}

void sweepValues(const Tensor& tensor, Progress& progress,
                 const std::function<void(std::uint64_t, std::span<const double>, unsigned)>& use,
                 const std::function<bool(const Piece&)>& wanted) {
    const std::uint64_t length = tensor.elementCount();
    const Sweep sweep({&length, 1});
    std::vector<BlockReader> readers(threadCount());
    sweep.run(progress, [&](std::size_t position, unsigned worker) {
        const Piece& piece = sweep.pieces()[position];
        if (wanted && !wanted(piece))
            return;
        BlockReader& reader = readers[worker];
        reader.start(tensor, piece);
        for (std::uint64_t first = piece.first; first < piece.first + piece.count;) {
            const std::span<const double> values = reader.widen(reader.next());
            use(first, values, worker);
            first += values.size();
        }
    });
    tensor.verifyUnchanged();
}

}  // namespace ember
