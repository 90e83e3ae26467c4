#pragma once

#include "core/analysis/statistics/statistics.h"
#include "core/render/colour_scale.h"

namespace ember {

/// What a picture of a tensor needs to know of all its values.
struct Distribution {
    Statistics statistics;
    Histogram histogram;

    /// From the least to the greatest finite value; zero where there is none.
    ValueRange range() const;
    /// The unremarkable value: zero where there are both signs, else the mean.
    double centre() const;
    /// Spans all values, so that no outlier is clipped.
    ColourScale scale() const { return scaleFor(range()); }
};

inline constexpr std::size_t histogramBins = 101;

Distribution distributionOf(const Tensor& tensor, Progress& progress);
/// A histogram for the eye: few values get few bins, and integers get whole bins.
Histogram histogramWithin(const Tensor& tensor, ValueRange range, Progress& progress);
/// The range that is left without about the lowest and the highest half percent, however far out those lie.
/// Where that leaves a single value, `all`.
ValueRange bulkOf(const Tensor& tensor, ValueRange all, Progress& progress);
ValueRange unionOf(const Distribution& a, const Distribution& b);

/// How often each value of A meets each value of B, on a square grid. Places that are not finite are left out.
struct Density {
    ValueRange range;
    std::size_t side = 0;
    std::vector<std::uint64_t> counts;  ///< At `binOfB * side + binOfA`.
};

Density densityOf(const Tensor& a, const Tensor& b, ValueRange range, std::size_t side, Progress& progress);

/// The elements of a tensor as a line.
struct Trace {
    std::vector<double> positions;
    std::vector<double> values;
    std::vector<double> broken;  ///< Positions of NaNs and infinities; the first of each run that was thinned.
};

/// A tensor with more than `mostRuns` elements is thinned to the least and the greatest value of that many runs.
Trace traceOf(const Tensor& tensor, std::size_t mostRuns, Progress& progress);

}  // namespace ember
