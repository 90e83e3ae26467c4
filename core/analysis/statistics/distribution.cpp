// The part of statistics.h that tells where values lie: histograms, norms along an axis, and searches.
#include "core/analysis/statistics/statistics.h"
#include "core/analysis/statistics/sweep.h"
#include "core/base/error.h"
#include "core/base/parallel.h"

#include <algorithm>
#include <cmath>

namespace ember {
namespace {

template <typename Matches>
std::optional<std::uint64_t> findFirst(const Tensor& tensor, std::uint64_t from, Progress& progress, Matches matches) {
    std::atomic<std::uint64_t> best = UINT64_MAX;
    sweepValues(
        tensor, progress,
        [&](std::uint64_t first, std::span<const double> values, unsigned) {
            const auto skipped = std::min<std::uint64_t>(std::max(from, first) - first, values.size());
            const auto found = std::find_if(values.begin() + skipped, values.end(), matches);
            if (found == values.end())
                return;
            const std::uint64_t position = first + (found - values.begin());
            for (std::uint64_t known = best; position < known && !best.compare_exchange_weak(known, position);) {
            }
        },
        [&](const Piece& piece) { return piece.first + piece.count > from && piece.first < best; });
    return best == UINT64_MAX ? std::nullopt : std::optional(best.load());
}

double finiteSquare(double value) {
    return std::isfinite(value) ? value * value : 0;
}

}  // namespace

double Histogram::edge(std::size_t bin) const {
    return std::lerp(low, high, static_cast<double>(bin) / static_cast<double>(counts.size()));
}

Histogram histogramOf(const Tensor& tensor, double low, double high, std::size_t bins, Progress& progress) {
    Histogram histogram{low, high, std::vector<std::uint64_t>(bins)};
    if (bins == 0 || !std::isfinite(low) || !std::isfinite(high) || low > high)
        return histogram;
    std::vector<double> edges(bins + 1);
    for (std::size_t bin = 0; bin <= bins; ++bin)
        edges[bin] = histogram.edge(bin);
    // In halves, so that the width of the range cannot overflow.
    const double scale = static_cast<double>(bins) / (high / 2 - low / 2);
    const auto binOf = [&, last = bins - 1](double value) -> std::size_t {
        if (low == high)
            return bins / 2;
        const double estimate = (value / 2 - low / 2) * scale;
        std::size_t bin = estimate < static_cast<double>(last) ? static_cast<std::int64_t>(estimate) : last;
        while (value < edges[bin])
            --bin;
        while (bin < last && value >= edges[bin + 1])
            ++bin;
        return bin;
    };

    std::vector<Histogram> parts(threadCount(), histogram);
    sweepValues(tensor, progress, [&](std::uint64_t, std::span<const double> values, unsigned worker) {
        std::uint64_t* const counts = parts[worker].counts.data();
        std::uint64_t below = 0;
        std::uint64_t above = 0;
        for (const double value : values) {
            if (value >= low && value <= high)
                ++counts[binOf(value)];
            else if (std::isfinite(value))
                ++(value < low ? below : above);
        }
        parts[worker].below += below;
        parts[worker].above += above;
    });
    for (const Histogram& part : parts) {
        std::ranges::transform(histogram.counts, part.counts, histogram.counts.begin(), std::plus());
        histogram.below += part.below;
        histogram.above += part.above;
    }
    return histogram;
}

std::vector<double> normsAlong(const Tensor& tensor, std::size_t axis, Progress& progress) {
    if (axis >= tensor.rank())
        fail(ErrorCode::InvalidArgument, "a tensor of shape " + formatShape(tensor.shape()) + " has no such axis");
    const std::uint64_t length = tensor.shape()[axis];
    const std::uint64_t stride = rowMajorStrides(tensor.shape())[axis];
    std::vector<std::vector<double>> parts(threadCount());
    sweepValues(tensor, progress, [&](std::uint64_t first, std::span<const double> values, unsigned worker) {
        std::vector<double>& squares = parts[worker];
        squares.resize(length);
        while (!values.empty()) {
            const std::uint64_t index = first / stride % length;
            const std::uint64_t run =
                std::min<std::uint64_t>(values.size(), stride == 1 ? length - index : stride - first % stride);
            if (stride == 1) {
                for (std::uint64_t step = 0; step < run; ++step)
                    squares[index + step] += finiteSquare(values[step]);
            } else {
                double sum = 0;
                for (const double value : values.first(run))
                    sum += finiteSquare(value);
                squares[index] += sum;
            }
            first += run;
            values = values.subspan(run);
        }
    });
    std::vector<double> norms(length);
    for (const std::vector<double>& squares : parts)
        std::ranges::transform(squares, norms, norms.begin(), std::plus());
    for (double& norm : norms)
        norm = std::sqrt(norm);
    return norms;
}

std::optional<std::uint64_t> findInRange(const Tensor& tensor, double low, double high, Progress& progress,
                                         std::uint64_t from) {
    return findFirst(tensor, from, progress, [=](double value) { return (value >= low) & (value <= high); });
}

std::optional<std::uint64_t> findNan(const Tensor& tensor, Progress& progress, std::uint64_t from) {
    return findFirst(tensor, from, progress, [](double value) { return std::isnan(value); });
}

std::optional<std::uint64_t> findInfinity(const Tensor& tensor, Progress& progress, std::uint64_t from) {
    return findFirst(tensor, from, progress, [](double value) { return std::isinf(value); });
}

}  // namespace ember
