#pragma once

#include "core/base/progress.h"
#include "core/model/param_map.h"

#include <functional>
#include <limits>

namespace ember {

// Everything here reads values on all threads and verifies the source afterwards. What takes one tensor only advances
// `progress`, by elements, and fails with Unsupported when the tensor has no values.

/// The figures cover the finite values, and are NaN where there are none.
struct Statistics {
    static constexpr double none = std::numeric_limits<double>::quiet_NaN();

    std::uint64_t finite = 0;
    std::uint64_t nan = 0;
    std::uint64_t inf = 0;
    std::uint64_t zeros = 0;
    double min = none;
    double max = none;
    double mean = none;
    double std = none;  ///< Of the population.
    double sum = none;
    double absSum = none;
    double norm = none;  ///< Euclidean.

    std::uint64_t count() const { return finite + nan + inf; }
};

Statistics statisticsOf(const Tensor& tensor, Progress& progress);

/// Is told of each tensor as it is finished, from any thread and in any order.
using StatisticsListener = std::function<void(std::size_t position, const Statistics&)>;
/// In the order of `params.entries()`, with nothing for a tensor that has no values. Begins a stage of `progress`.
std::vector<std::optional<Statistics>> statisticsOf(const ParamMap& params, Progress& progress,
                                                    const StatisticsListener& listener = {});
std::vector<std::optional<Statistics>> statisticsOf(std::span<const Tensor> tensors, Progress& progress,
                                                    const StatisticsListener& listener = {});

/// Bins of equal width. Each includes its lower edge, and the last its upper edge too.
struct Histogram {
    double low = 0;
    double high = 0;
    std::vector<std::uint64_t> counts;
    std::uint64_t below = 0;  ///< Finite values outside the range. NaN and the infinities are counted nowhere.
    std::uint64_t above = 0;

    double edge(std::size_t bin) const;
};

/// Where `low` equals `high`, that value falls in the middle bin.
Histogram histogramOf(const Tensor& tensor, double low, double high, std::size_t bins, Progress& progress);

/// The Euclidean norm of the finite values at each index along `axis`: for a matrix, axis 0 gives the row norms.
std::vector<double> normsAlong(const Tensor& tensor, std::size_t axis, Progress& progress);

/// The row-major position of the first element at or after `from` that lies in [low, high]. Pass a tensor's `max`
/// twice to find its maximum.
std::optional<std::uint64_t> findInRange(const Tensor& tensor, double low, double high, Progress& progress,
                                         std::uint64_t from = 0);
std::optional<std::uint64_t> findNan(const Tensor& tensor, Progress& progress, std::uint64_t from = 0);
std::optional<std::uint64_t> findInfinity(const Tensor& tensor, Progress& progress, std::uint64_t from = 0);

}  // namespace ember
