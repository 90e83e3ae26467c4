#include "core/analysis/statistics/statistics.h"

#include "core/analysis/statistics/kernels.h"
#include "core/analysis/statistics/sweep.h"
#include "core/base/parallel.h"

#include <algorithm>
#include <cmath>

namespace ember {
namespace {

/// Has the range for the square of any double.
using Wide = long double;

/// The statistics of some values, in a form that merges without cancellation (Chan, Golub and LeVeque).
struct Moments {
    std::uint64_t finite = 0;
    std::uint64_t nan = 0;
    std::uint64_t inf = 0;
    std::uint64_t zeros = 0;
    double min = INFINITY;
    double max = -INFINITY;
    Wide sum = 0;
    Wide absSum = 0;
    Wide deviations = 0;  ///< The squared distances from the mean.

    void merge(const Moments& other) {
        if (finite != 0 && other.finite != 0 && !(min == other.max && max == other.min)) {
            const Wide apart = other.sum / other.finite - sum / finite;
            deviations += apart * apart * finite * other.finite / (finite + other.finite);
        }
        deviations += other.deviations;
        finite += other.finite;
        nan += other.nan;
        inf += other.inf;
        zeros += other.zeros;
        min = std::min(min, other.min);
        max = std::max(max, other.max);
        sum += other.sum;
        absSum += other.absSum;
    }

    Statistics statistics() const {
        Statistics result{.finite = finite, .nan = nan, .inf = inf, .zeros = zeros};
        if (finite == 0)
            return result;
        // Which of the two zeros a SIMD minimum gives depends on the target; adding zero leaves only one.
        result.min = min + 0.0;
        result.max = max + 0.0;
        result.mean = std::clamp(static_cast<double>(sum / finite), result.min, result.max);
        result.std = static_cast<double>(std::sqrt(deviations / finite));
        result.sum = static_cast<double>(sum);
        result.absSum = static_cast<double>(absSum);
        result.norm = static_cast<double>(std::sqrt(deviations + sum * sum / finite));
        return result;
    }
};

Moments momentsFrom(const BlockSums& sums, std::uint64_t count, double shift) {
    Moments moments{.finite = count, .zeros = sums.zeros, .min = sums.min, .max = sums.max};
    if (sums.min == sums.max) {
        moments.sum = Wide{sums.min} * count;
        moments.absSum = std::abs(moments.sum);
        return moments;
    }
    moments.sum = sums.sum + Wide{shift} * count;
    moments.absSum = sums.absSum;
    moments.deviations = std::max<Wide>(0, sums.squares - Wide{sums.sum} * sums.sum / count);
    return moments;
}

/// Whether the variance is so small a part of the squares that their rounding would show in it.
bool cancels(const BlockSums& sums, std::uint64_t count) {
    return sums.min != sums.max && sums.sum / static_cast<double>(count) * sums.sum > 0.9 * sums.squares;
}

/// Whether no square overflowed and those that matter did not underflow.
bool isInRange(const BlockSums& sums, double smallest) {
    return std::isfinite(sums.squares) && (sums.min == sums.max || std::max(-sums.min, sums.max) > smallest);
}

/// For finite values whose squares a double cannot hold.
Moments momentsOfExtremes(std::span<const double> values, const BlockSums& sums) {
    Moments moments{.finite = values.size(), .zeros = sums.zeros, .min = sums.min, .max = sums.max};
    for (const double value : values) {
        moments.sum += value;
        moments.absSum += std::abs(value);
    }
    const Wide mean = sums.min == sums.max ? sums.min : moments.sum / values.size();
    for (const double value : values)
        moments.deviations += (value - mean) * (value - mean);
    return moments;
}

Moments momentsInDouble(std::span<double> values) {
    Moments moments;
    BlockSums sums = sumInDouble(values, 0);
    if (!std::isfinite(sums.absSum)) {
        std::size_t kept = 0;
        for (const double value : values) {
            moments.nan += std::isnan(value);
            values[kept] = value;
            kept += std::isfinite(value);
        }
        moments.inf = values.size() - kept - moments.nan;
        values = values.first(kept);
        sums = sumInDouble(values, 0);
    }
    if (values.empty())
        return moments;
    if (!isInRange(sums, 1e-120)) {
        moments.merge(momentsOfExtremes(values, sums));
    } else if (cancels(sums, values.size())) {
        // Any of the values is close enough to the mean, and whole numbers stay whole when it is taken off.
        moments.merge(momentsFrom(sumInDouble(values, values.front()), values.size(), values.front()));
    } else {
        moments.merge(momentsFrom(sums, values.size(), 0));
    }
    return moments;
}

Moments momentsOf(const Tensor& tensor, const Piece& piece, BlockReader& reader) {
    const DType dtype = tensor.dtype();
    const bool isFast = tensor.elementCount() >= singlePrecisionFrom && hasSingleKernels(dtype);
    Moments moments;
    reader.start(tensor, piece);
    for (ByteSpan block = reader.next(); !block.empty(); block = reader.next()) {
        const std::uint64_t count = block.size() / sizeOf(dtype);
        if (isFast && count % kernelStep == 0) {
            if (const BlockSums sums = sumInSingle(dtype, block); isInRange(sums, 1e-14) && !cancels(sums, count)) {
                moments.merge(momentsFrom(sums, count, 0));
                continue;
            }
        }
        moments.merge(momentsInDouble(reader.widen(block)));
    }
    return moments;
}

/// The tensors all have values.
void sweepStatistics(std::span<const Tensor* const> tensors, Progress& progress, const StatisticsListener& deliver) {
    std::vector<std::uint64_t> lengths(tensors.size());
    std::ranges::transform(tensors, lengths.begin(), &Tensor::elementCount);
    const Sweep sweep(lengths);
    std::vector<Moments> parts(sweep.pieces().size());
    std::vector<BlockReader> readers(threadCount());
    sweep.run(
        progress,
        [&](std::size_t position, unsigned worker) {
            const Piece& piece = sweep.pieces()[position];
            parts[position] = momentsOf(*tensors[piece.item], piece, readers[worker]);
        },
        [&](std::size_t item, std::size_t firstPiece, std::size_t endPiece) {
            for (std::size_t piece = firstPiece + 1; piece < endPiece; ++piece)
                parts[firstPiece].merge(parts[piece]);
            tensors[item]->verifyUnchanged();
            deliver(item, parts[firstPiece].statistics());
        });
}

template <typename Items, typename TensorOf>
std::vector<std::optional<Statistics>> statisticsOfAll(const Items& items, TensorOf tensorOf, Progress& progress,
                                                       const StatisticsListener& listener) {
    std::vector<const Tensor*> tensors;
    std::vector<std::size_t> positions;
    std::uint64_t elements = 0;
    for (std::size_t position = 0; position < items.size(); ++position) {
        if (const Tensor& tensor = std::invoke(tensorOf, items[position]); tensor.hasValues()) {
            tensors.push_back(&tensor);
            positions.push_back(position);
            elements += tensor.elementCount();
        }
    }
    progress.begin("Computing statistics", elements);
    std::vector<std::optional<Statistics>> results(items.size());
    sweepStatistics(tensors, progress, [&](std::size_t item, const Statistics& statistics) {
        results[positions[item]] = statistics;
        if (listener)
            listener(positions[item], statistics);
    });
    return results;
}

}  // namespace

Statistics statisticsOf(const Tensor& tensor, Progress& progress) {
    Statistics result;
    const Tensor* const only = &tensor;
    sweepStatistics({&only, 1}, progress, [&](std::size_t, const Statistics& statistics) { result = statistics; });
    return result;
}

std::vector<std::optional<Statistics>> statisticsOf(const ParamMap& params, Progress& progress,
                                                    const StatisticsListener& listener) {
    return statisticsOfAll(params.entries(), &ParamEntry::tensor, progress, listener);
}

std::vector<std::optional<Statistics>> statisticsOf(std::span<const Tensor> tensors, Progress& progress,
                                                    const StatisticsListener& listener) {
    return statisticsOfAll(tensors, std::identity(), progress, listener);
}

}  // namespace ember
