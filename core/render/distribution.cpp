#include "core/render/distribution.h"

#include "core/base/error.h"
#include "core/base/parallel.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

namespace ember {

ValueRange Distribution::range() const {
    return statistics.finite > 0 ? ValueRange{statistics.min, statistics.max} : ValueRange{};
}

double Distribution::centre() const {
    const ValueRange all = range();
    return (all.low < 0 && all.high > 0) || !std::isfinite(statistics.mean) ? 0 : statistics.mean;
}

Distribution distributionOf(const Tensor& tensor, Progress& progress) {
    progress.begin("Reading the values", 2 * tensor.elementCount());
    Distribution distribution{.statistics = statisticsOf(tensor, progress)};
    distribution.histogram = histogramWithin(tensor, distribution.range(), progress);
    return distribution;
}

Histogram histogramWithin(const Tensor& tensor, ValueRange range, Progress& progress) {
    const auto wanted = static_cast<std::size_t>(2 * std::sqrt(static_cast<double>(tensor.elementCount())));
    const std::size_t bins = std::clamp<std::size_t>(wanted | 1, 9, histogramBins);
    constexpr double exactIntegers = 1e15;
    if (tensor.kind() == Kind::Float || range.symmetric().high > exactIntegers)
        return histogramOf(tensor, range.low, range.high, bins, progress);
    const double low = std::floor(range.low) - 0.5;
    const double span = std::ceil(range.high) + 0.5 - low;
    const double width = std::ceil(span / bins);
    const double whole = std::ceil(span / width);
    return histogramOf(tensor, low, low + whole * width, static_cast<std::size_t>(whole), progress);
}

ValueRange bulkOf(const Tensor& tensor, ValueRange all, Progress& progress) {
    constexpr std::size_t bins = 2048;
    constexpr int mostRounds = 16;
    ValueRange range = all;
    // A far outlier squeezes all else into a few bins, so the search closes in until the bins are fine enough.
    for (int round = 0; round < mostRounds && range.low < range.high; ++round) {
        progress.begin("Fitting the colours", tensor.elementCount());
        const Histogram histogram = histogramOf(tensor, range.low, range.high, bins, progress);
        const auto& counts = histogram.counts;
        const std::uint64_t tail =
            std::accumulate(counts.begin(), counts.end(), histogram.below + histogram.above) / 200;
        std::size_t first = 0;
        for (std::uint64_t seen = histogram.below; first + 1 < bins && seen + counts[first] <= tail; ++first)
            seen += counts[first];
        std::size_t last = bins - 1;
        for (std::uint64_t seen = histogram.above; last > first && seen + counts[last] <= tail; --last)
            seen += counts[last];
        range = {histogram.edge(first), histogram.edge(last + 1)};
        if (last - first >= bins / 32)
            return range;
    }
    return all;
}

ValueRange unionOf(const Distribution& a, const Distribution& b) {
    if (a.statistics.finite == 0 || b.statistics.finite == 0)
        return a.statistics.finite > 0 ? a.range() : b.range();
    return {std::min(a.statistics.min, b.statistics.min), std::max(a.statistics.max, b.statistics.max)};
}

Density densityOf(const Tensor& a, const Tensor& b, ValueRange range, std::size_t side, Progress& progress) {
    if (a.shape() != b.shape() || side == 0)
        fail(ErrorCode::InvalidArgument, "a density needs two tensors of one shape");
    struct Worker {
        Scratch scratch;
        std::vector<double> a;
        std::vector<double> b;
        std::vector<std::uint64_t> counts;
    };
    std::vector<Worker> workers(threadCount());
    const auto binOf = [&](double value) {
        return static_cast<std::size_t>(std::clamp(range.fractionOf(value) * side, 0.0, side - 1.0));
    };
    const std::uint64_t total = a.elementCount();
    parallelFor((total + Tensor::chunkLength - 1) / Tensor::chunkLength, [&](std::size_t chunk, unsigned thread) {
        Worker& worker = workers[thread];
        const std::uint64_t first = chunk * Tensor::chunkLength;
        const std::uint64_t length = std::min(Tensor::chunkLength, total - first);
        worker.counts.resize(side * side);
        worker.a.resize(length);
        worker.b.resize(length);
        a.readValues(first, std::span(worker.a), worker.scratch);
        b.readValues(first, std::span(worker.b), worker.scratch);
        for (std::uint64_t index = 0; index < length; ++index) {
            if (std::isfinite(worker.a[index]) && std::isfinite(worker.b[index]))
                ++worker.counts[binOf(worker.b[index]) * side + binOf(worker.a[index])];
        }
        progress.advance(length);
    });
    a.verifyUnchanged();
    b.verifyUnchanged();

    Density density{range, side, std::vector<std::uint64_t>(side * side)};
    for (const Worker& worker : workers)
        std::ranges::transform(worker.counts, density.counts, density.counts.begin(), std::plus());
    return density;
}

Trace traceOf(const Tensor& tensor, std::size_t mostRuns, Progress& progress) {
    const std::uint64_t total = tensor.elementCount();
    const std::uint64_t runLength = std::max<std::uint64_t>(1, (total + mostRuns - 1) / mostRuns);
    using Point = std::pair<std::uint64_t, double>;
    std::optional<Point> least;
    std::optional<Point> greatest;
    bool marked = false;
    Trace trace;
    const auto add = [&](const Point& point) {
        trace.positions.push_back(point.first);
        trace.values.push_back(point.second);
    };
    const auto endRun = [&] {
        if (least)
            add(std::min(*least, *greatest));
        if (least != greatest)
            add(std::max(*least, *greatest));
        least = greatest = std::nullopt;
        marked = false;
    };

    Scratch scratch;
    std::vector<double> values;
    std::uint64_t runEnd = runLength;
    for (std::uint64_t position = 0; position < total;) {
        values.resize(std::min(Tensor::chunkLength, total - position));
        tensor.readValues(position, std::span(values), scratch);
        for (const double value : values) {
            if (!std::isfinite(value)) {
                if (!std::exchange(marked, true))
                    trace.broken.push_back(position);
            } else {
                if (!least || value < least->second)
                    least = {position, value};
                if (!greatest || value > greatest->second)
                    greatest = {position, value};
            }
            if (++position == runEnd) {
                endRun();
                runEnd += runLength;
            }
        }
        progress.advance(values.size());
    }
    endRun();
    tensor.verifyUnchanged();
    return trace;
}

}  // namespace ember
