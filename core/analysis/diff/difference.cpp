#include "core/analysis/diff/difference.h"

#include "core/analysis/statistics/kernels.h"
#include "core/analysis/statistics/sweep.h"
#include "core/base/error.h"
#include "core/base/parallel.h"
#include "core/tensor/convert.h"
#include "core/tensor/small_float.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace ember {
namespace {

/// Holds every 64-bit integer, and the square of any double.
using Wide = long double;

bool isLongInteger(DType dtype) {
    return dtype == DType::I64 || dtype == DType::U64;
}

bool areEqual(double a, double b) {
    return a == b || (std::isnan(a) && std::isnan(b));
}

bool isAllZero(ByteSpan bytes) {
    return bytes.front() == std::byte{0} && std::memcmp(bytes.data(), bytes.data() + 1, bytes.size() - 1) == 0;
}

void requireOneShape(const Tensor& a, const Tensor& b) {
    if (a.shape() != b.shape())
        fail(ErrorCode::InvalidArgument,
             "tensors of shapes " + formatShape(a.shape()) + " and " + formatShape(b.shape()) + " cannot be compared");
}

/// One tensor's part of a block.
struct Side {
    DType dtype;
    ByteSpan stored;
    std::span<const double> values;  ///< Only once the block is widened.

    Wide exactly(std::size_t index) const {
        if (dtype == DType::I64)
            return load<std::int64_t>(&stored[index * 8]);
        return dtype == DType::U64 ? static_cast<Wide>(load<std::uint64_t>(&stored[index * 8])) : values[index];
    }
};

struct Block {
    Side a;
    Side b;

    bool hasLongIntegers() const { return isLongInteger(a.dtype) || isLongInteger(b.dtype); }
    /// Zero where the two are equal, even as NaNs or infinities.
    double delta(std::size_t index) const {
        if (hasLongIntegers())
            return static_cast<double>(b.exactly(index) - a.exactly(index));
        return areEqual(a.values[index], b.values[index]) ? 0 : b.values[index] - a.values[index];
    }
    bool isFinite(std::size_t index) const { return std::isfinite(a.values[index]) && std::isfinite(b.values[index]); }
    bool hasChanged(std::size_t index, Tolerance tolerance) const {
        const double distance = std::abs(delta(index));
        return isFinite(index) ? distance > tolerance.absolute + tolerance.relative * std::abs(a.values[index])
                               : distance != 0;
    }
};

/// One thread's means of reading two tensors in step.
class PairReader {
public:
    void start(const Tensor& a, const Tensor& b, const Piece& piece) {
        m_a.start(a, piece);
        m_b.start(b, piece);
        m_block = {{a.dtype()}, {b.dtype()}};
    }
    bool advance() {
        m_block.a.stored = m_a.next();
        m_block.b.stored = m_b.next();
        return !m_block.a.stored.empty();
    }
    const Block& stored() const { return m_block; }
    const Block& widened() {
        m_block.a.values = m_a.widen(m_block.a.stored);
        m_block.b.values = m_b.widen(m_block.b.stored);
        return m_block;
    }
    Scratch& scratch() { return m_scratch; }

private:
    BlockReader m_a;
    BlockReader m_b;
    Block m_block{};
    Scratch m_scratch;
};

struct Totals {
    Wide aa = 0;
    Wide bb = 0;
    Wide ab = 0;
    Wide dd = 0;
    double maxAbs = 0;
    std::uint64_t changed = 0;
    std::uint64_t nonFinite = 0;
    std::uint64_t leftOut = 0;  ///< Places where either value is not finite.
    bool rounded = true;

    template <typename Sums>
    void add(const Sums& sums) {
        aa += sums.aa;
        bb += sums.bb;
        ab += sums.ab;
        dd += sums.dd;
        maxAbs = std::max(maxAbs, sums.maxAbs);
        changed += sums.changed;
    }
    void merge(const Totals& other) {
        add(other);
        nonFinite += other.nonFinite;
        leftOut += other.leftOut;
        rounded = rounded && other.rounded;
    }

    Difference difference(std::uint64_t elements) const {
        Difference result{.elements = elements, .changed = changed, .nonFinite = nonFinite, .maxAbs = maxAbs};
        if (dd == 0)
            return result;
        result.rms = static_cast<double>(std::sqrt(dd / (elements - leftOut)));
        result.relL2 = static_cast<double>(std::sqrt(dd / aa));
        result.cosine = aa == 0 || bb == 0 ? NAN : std::clamp(static_cast<double>(ab / std::sqrt(aa * bb)), -1.0, 1.0);
        result.roundingOnly = rounded && nonFinite == 0;
        return result;
    }
};

/// Whether no square overflowed and those that matter did not underflow.
bool isInRange(const PairSums& sums, const Block& block, double smallest) {
    const auto isSafe = [=](double squares, const Side& side) {
        return squares > smallest * smallest * kernelBlockLength || isAllZero(side.stored);
    };
    return std::isfinite(sums.aa + sums.bb + sums.dd) && (sums.maxAbs == 0 || sums.maxAbs > smallest) &&
           isSafe(sums.aa, block.a) && isSafe(sums.bb, block.b);
}

/// Whether single precision was enough for the block, which is then added to `totals`.
bool addInSingle(const Block& block, Tolerance tolerance, Totals& totals) {
    if (block.a.stored.size() % (kernelStep * sizeOf(block.a.dtype)) != 0)
        return false;
    PairSums sums = compareInSingle(block.a.dtype, block.a.stored, block.b.stored);
    // `bb` is derived from the other sums, and cancels where B is much the smaller.
    if (!isInRange(sums, block, 1e-14) || sums.bb < sums.aa / 8)
        return false;
    if (sums.maxAbs * (1 + 0x1p-23) <= tolerance.absolute)
        sums.changed = 0;
    else if (tolerance.absolute != 0 || tolerance.relative != 0)
        return false;
    totals.add(sums);
    return true;
}

void addInDouble(const Block& block, Tolerance tolerance, Totals& totals) {
    const PairSums sums = compareInDouble(block.a.values, block.b.values, tolerance.absolute, tolerance.relative);
    if (isInRange(sums, block, 1e-120) && (!block.hasLongIntegers() || std::max(sums.aa, sums.bb) < 0x1p105)) {
        totals.add(sums);
        return;
    }
    for (std::size_t index = 0; index < block.a.values.size(); ++index) {
        const bool changed = block.hasChanged(index, tolerance);
        totals.changed += changed;
        if (!block.isFinite(index)) {
            totals.nonFinite += changed;
            ++totals.leftOut;
            continue;
        }
        const Wide a = block.a.exactly(index);
        const Wide b = block.b.exactly(index);
        totals.aa += a * a;
        totals.bb += b * b;
        totals.ab += a * b;
        totals.dd += (b - a) * (b - a);
        totals.maxAbs = std::max(totals.maxAbs, std::abs(block.delta(index)));
    }
}

/// The point halfway from a small float to its neighbour in the direction of `other`.
double edgeTowards(DType dtype, double value, double other) {
    const std::uint16_t bits = encodeSmallFloat(dtype, value == 0 ? std::copysign(0.0, other) : value);
    const bool outwards = value == 0 || (other > value) == (value > 0);
    const double neighbour = decodeSmallFloat(dtype, outwards ? bits + 1 : bits - 1);
    return std::isfinite(neighbour) ? std::midpoint(value, neighbour) : value;
}

/// For dtypes of which neither holds the other, as f16 and bf16: whether some number rounds to both values.
bool haveOneOrigin(const Block& block, std::size_t index) {
    const double a = block.a.values[index];
    const double b = block.b.values[index];
    if (areEqual(a, b) || !block.isFinite(index))
        return areEqual(a, b);
    const double fromA = edgeTowards(block.a.dtype, a, b);
    const double fromB = edgeTowards(block.b.dtype, b, a);
    return a < b ? fromA >= fromB : fromA <= fromB;
}

/// For a widened block of two float dtypes.
bool isRounding(const Block& block, Scratch& scratch) {
    const std::size_t count = block.a.values.size();
    const bool aIsWide = holdsExactly(block.a.dtype, block.b.dtype);
    if (!aIsWide && !holdsExactly(block.b.dtype, block.a.dtype)) {
        std::size_t index = 0;
        while (index < count && haveOneOrigin(block, index))
            ++index;
        return index == count;
    }
    const Side& wide = aIsWide ? block.a : block.b;
    const Side& narrow = aIsWide ? block.b : block.a;
    const std::span<std::byte> rounded = scratch.take(narrow.stored.size());
    convertElements(wide.dtype, wide.stored, narrow.dtype, rounded.data());
    if (std::memcmp(rounded.data(), narrow.stored.data(), rounded.size()) == 0)
        return true;
    // The bits of equal values may still differ, in a NaN or a zero.
    const std::span room(reinterpret_cast<double*>(scratch.inner().take(count * sizeof(double)).data()), count);
    return std::ranges::equal(widenToDoubles(narrow.dtype, rounded, room), narrow.values, areEqual);
}

Totals totalsOf(const TensorPair& pair, const Piece& piece, Tolerance tolerance, PairReader& reader) {
    const auto& [a, b] = pair;
    const bool isFast =
        a.dtype() == b.dtype() && a.elementCount() >= singlePrecisionFrom && hasSingleKernels(a.dtype());
    Totals totals{.rounded = a.dtype() != b.dtype() && a.kind() == Kind::Float && b.kind() == Kind::Float};
    for (reader.start(a, b, piece); reader.advance();) {
        if (isFast && addInSingle(reader.stored(), tolerance, totals))
            continue;
        const Block& block = reader.widened();
        addInDouble(block, tolerance, totals);
        totals.rounded = totals.rounded && isRounding(block, reader.scratch());
    }
    return totals;
}

std::vector<Difference> sweepDifferences(std::span<const TensorPair> pairs, Tolerance tolerance, Progress& progress) {
    std::vector<std::uint64_t> lengths;
    lengths.reserve(pairs.size());
    for (const auto& [a, b] : pairs) {
        requireOneShape(a, b);
        lengths.push_back(a.elementCount());
    }
    const Sweep sweep(lengths);
    std::vector<Totals> parts(sweep.pieces().size());
    std::vector<PairReader> readers(threadCount());
    std::vector<Difference> results(pairs.size());
    sweep.run(
        progress,
        [&](std::size_t position, unsigned worker) {
            const Piece& piece = sweep.pieces()[position];
            parts[position] = totalsOf(pairs[piece.item], piece, tolerance, readers[worker]);
        },
        [&](std::size_t item, std::size_t firstPiece, std::size_t endPiece) {
            for (std::size_t piece = firstPiece + 1; piece < endPiece; ++piece)
                parts[firstPiece].merge(parts[piece]);
            pairs[item].first.verifyUnchanged();
            pairs[item].second.verifyUnchanged();
            results[item] = parts[firstPiece].difference(lengths[item]);
        });
    return results;
}

class DeltaSource final : public ElementSource {
public:
    DeltaSource(Tensor a, Tensor b, DType dtype) : m_a(std::move(a)), m_b(std::move(b)), m_dtype(dtype) {}

    ByteSpan read(std::uint64_t first, std::uint64_t count, Scratch& scratch) const override {
        // The scratches form a chain: the result, the widened sides, a copy of A, and what the sides need themselves.
        const std::span<std::byte> result = scratch.take(count * sizeOf(m_dtype));
        const std::uint64_t step = std::min<std::uint64_t>(count, kernelBlockLength);
        const std::span room(reinterpret_cast<double*>(scratch.inner().take(step * 16).data()), step * 2);
        const std::span<std::byte> copyOfA = scratch.inner().inner().take(count * sizeOf(m_a.dtype()));
        Scratch& forSides = scratch.inner().inner().inner();
        std::memcpy(copyOfA.data(), m_a.read(first, count, forSides).data(), copyOfA.size());
        const ByteSpan storedB = m_b.read(first, count, forSides);

        for (std::uint64_t done = 0; done < count; done += step) {
            const std::uint64_t length = std::min(step, count - done);
            const auto sideOf = [&](DType dtype, ByteSpan all, std::span<double> values) {
                const ByteSpan stored = all.subspan(done * sizeOf(dtype), length * sizeOf(dtype));
                return Side{dtype, stored, widenToDoubles(dtype, stored, values)};
            };
            const Block block{sideOf(m_a.dtype(), copyOfA, room), sideOf(m_b.dtype(), storedB, room.subspan(step))};
            for (std::uint64_t index = 0; index < length; ++index) {
                if (m_dtype == DType::F32)
                    store(&result[(done + index) * 4], static_cast<float>(block.delta(index)));
                else
                    store(&result[(done + index) * 8], block.delta(index));
            }
        }
        return result;
    }
    void verifyUnchanged() const override {
        m_a.verifyUnchanged();
        m_b.verifyUnchanged();
    }

private:
    Tensor m_a;
    Tensor m_b;
    DType m_dtype;
};

double sizeOfChange(double delta) {
    return std::isnan(delta) ? INFINITY : std::abs(delta);
}

bool comesFirst(const ElementChange& left, const ElementChange& right) {
    return std::pair(-sizeOfChange(left.delta), left.position) < std::pair(-sizeOfChange(right.delta), right.position);
}

}  // namespace

Difference differenceOf(const Tensor& a, const Tensor& b, Tolerance tolerance, Progress& progress) {
    const TensorPair pair(a, b);
    return sweepDifferences({&pair, 1}, tolerance, progress).front();
}

std::vector<Difference> differencesOf(std::span<const TensorPair> pairs, Tolerance tolerance, Progress& progress) {
    std::uint64_t elements = 0;
    for (const TensorPair& pair : pairs)
        elements += pair.first.elementCount();
    progress.begin("Comparing values", elements);
    return sweepDifferences(pairs, tolerance, progress);
}

Tensor subtracted(const Tensor& a, const Tensor& b) {
    requireOneShape(a, b);
    const bool isSingle = holdsExactly(DType::F32, a.dtype()) && holdsExactly(DType::F32, b.dtype());
    const DType dtype = isSingle ? DType::F32 : DType::F64;
    return {dtype, a.shape(), a.hasValues() && b.hasValues() ? std::make_shared<DeltaSource>(a, b, dtype) : nullptr};
}

std::vector<ElementChange> largestChanges(const Tensor& a, const Tensor& b, std::size_t most, Tolerance tolerance,
                                          Progress& progress) {
    requireOneShape(a, b);
    const std::uint64_t length = most == 0 ? 0 : a.elementCount();
    const Sweep sweep({&length, 1});
    std::vector<PairReader> readers(threadCount());
    // Each thread keeps a heap with the least of its changes on top, and meets positions in rising order.
    std::vector<std::vector<ElementChange>> heaps(threadCount());
    sweep.run(progress, [&](std::size_t position, unsigned worker) {
        const Piece& piece = sweep.pieces()[position];
        std::vector<ElementChange>& heap = heaps[worker];
        std::uint64_t first = piece.first;
        for (readers[worker].start(a, b, piece); readers[worker].advance();) {
            const Block& block = readers[worker].widened();
            for (std::size_t index = 0; index < block.a.values.size(); ++index) {
                const double delta = block.delta(index);
                const double toBeat = heap.size() == most ? sizeOfChange(heap.front().delta) : 0;
                if (sizeOfChange(delta) <= toBeat || !block.hasChanged(index, tolerance))
                    continue;
                if (heap.size() == most) {
                    std::ranges::pop_heap(heap, comesFirst);
                    heap.pop_back();
                }
                heap.push_back({first + index, block.a.values[index], block.b.values[index], delta});
                std::ranges::push_heap(heap, comesFirst);
            }
            first += block.a.values.size();
        }
    });
    a.verifyUnchanged();
    b.verifyUnchanged();

    std::vector<ElementChange> changes;
    for (const std::vector<ElementChange>& heap : heaps)
        changes.insert(changes.end(), heap.begin(), heap.end());
    std::ranges::sort(changes, comesFirst);
    changes.resize(std::min(changes.size(), most));
    return changes;
}

}  // namespace ember
