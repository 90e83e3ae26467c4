#pragma once

#include "core/base/progress.h"
#include "core/tensor/tensor.h"

#include <functional>

namespace ember {

/// Tensors with fewer elements are always worked through in double precision, which costs them next to nothing.
inline constexpr std::uint64_t singlePrecisionFrom = 1 << 19;

/// Consecutive elements of one of the tensors of a sweep.
struct Piece {
    std::size_t item = 0;
    std::uint64_t first = 0;
    std::uint64_t count = 0;
};

/// One thread's means of reading a tensor block by block.
class BlockReader {
public:
    /// Starts on a piece of `tensor`, which must outlive the reading.
    void start(const Tensor& tensor, const Piece& piece);
    /// The next elements, at most `kernelBlockLength` of them; empty at the end.
    ByteSpan next();
    /// Elements of the current tensor as doubles, valid until the next call of this.
    std::span<double> widen(ByteSpan elements);

private:
    const Tensor* m_tensor = nullptr;
    Piece m_unread;
    ByteSpan m_chunk;
    Scratch m_scratch;
    std::vector<double> m_doubles;
};

/// Shares out the elements of many tensors among the threads: large ones are cut up and small ones bundled. The cuts
/// do not depend on the number of threads, so neither do the results.
class Sweep {
public:
    explicit Sweep(std::span<const std::uint64_t> lengths);

    /// In order; every item has at least one.
    const std::vector<Piece>& pieces() const { return m_pieces; }

    using Scan = std::function<void(std::size_t piece, unsigned worker)>;
    using Finish = std::function<void(std::size_t item, std::size_t firstPiece, std::size_t endPiece)>;
    /// Calls `finish` for an item once all its pieces are scanned, and advances `progress` by elements.
    void run(Progress& progress, const Scan& scan, const Finish& finish = {}) const;

private:
    std::vector<Piece> m_pieces;
    std::vector<std::size_t> m_itemStarts;    ///< Into the pieces, with their end last.
    std::vector<std::size_t> m_bundleStarts;  ///< Likewise.
};

/// Shows a tensor's values to `use` block by block, from all threads and in any order, and verifies the source.
/// Pieces that `wanted` declines are not read.
void sweepValues(const Tensor& tensor, Progress& progress,
                 const std::function<void(std::uint64_t first, std::span<const double> values, unsigned worker)>& use,
                 const std::function<bool(const Piece&)>& wanted = {});

}  // namespace ember
