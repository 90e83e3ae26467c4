#include "ui/compare/pair_statistics.h"

#include "core/base/text.h"
#include "core/render/plane.h"
#include "ui/plots/charts.h"

#include <algorithm>
#include <cmath>

namespace ember::ui {
namespace {

constexpr std::size_t mostChanges = 50;

std::optional<PairStatistics::Side> sideOf(const std::optional<Tensor>& tensor, Progress& progress) {
    if (!tensor || !tensor->hasValues() || tensor->elementCount() == 0)
        return std::nullopt;
    PairStatistics::Side side{*tensor, distributionOf(*tensor, progress)};
    if (isLine(tensor->shape()))
        side.trace = traceOf(*tensor, mostTraceRuns, progress);
    return side;
}

void compareValues(PairStatistics& statistics, ValueRange both, Tolerance tolerance, bool fitted, Progress& progress) {
    const Tensor& a = statistics.sides[PairStatistics::A]->tensor;
    const Tensor& b = statistics.sides[PairStatistics::B]->tensor;
    PairStatistics::Side& delta = statistics.sides[PairStatistics::Delta].emplace(*sideOf(subtracted(a, b), progress));
    const ValueRange all = delta.distribution.range();
    delta.scale.range = (fitted ? bulkOf(delta.tensor, all, progress) : all).symmetric();

    progress.begin("Finding the largest changes", 2 * a.elementCount());
    const auto side = std::clamp<std::size_t>(static_cast<std::size_t>(2 * std::sqrt(a.elementCount())), 40, 120);
    if (both.low < both.high)
        statistics.density = densityOf(a, b, both, side, progress);
    for (const ElementChange& change : largestChanges(a, b, mostChanges, tolerance, progress))
        statistics.changes.push_back({change.position,
                                      {formatIndex(indexAt(a.shape(), change.position)), formatNumber(change.a),
                                       formatNumber(change.b), formatNumber(change.delta)}});
}

}  // namespace

PairStatistics pairStatisticsOf(const DiffRow& row, Tolerance tolerance, bool fitted, Progress& progress) {
    PairStatistics statistics{{sideOf(row.a, progress), sideOf(row.b, progress)}};
    auto& [a, b, delta] = statistics.sides;
    if (!a && !b)
        return statistics;
    const ValueRange both = unionOf((a ? a : b)->distribution, (b ? b : a)->distribution);
    ValueRange shown = both;
    if (fitted) {
        const ValueRange first = bulkOf((a ? a : b)->tensor, both, progress);
        const ValueRange second = a && b ? bulkOf(b->tensor, both, progress) : first;
        shown = {std::min(first.low, second.low), std::max(first.high, second.high)};
    }
    for (auto* side : {&a, &b}) {
        if (!*side)
            continue;
        progress.begin("Counting the values", (*side)->tensor.elementCount());
        (*side)->scale = scaleFor(shown);
        (*side)->histogram = histogramWithin((*side)->tensor, shown, progress);
    }
    if (a && b && a->tensor.shape() == b->tensor.shape())
        compareValues(statistics, shown, tolerance, fitted, progress);
    return statistics;
}

}  // namespace ember::ui
