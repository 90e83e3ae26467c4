#include "ui/compare/pair_facts.h"

#include "core/base/text.h"
#include "core/render/plane.h"
#include "ui/plots/charts.h"

#include <algorithm>
#include <cmath>

namespace ember::ui {
namespace {

constexpr std::size_t mostChanges = 50;

std::optional<PairFacts::Side> sideOf(const std::optional<Tensor>& tensor, Progress& progress) {
    if (!tensor || !tensor->hasValues() || tensor->elementCount() == 0)
        return std::nullopt;
    PairFacts::Side side{*tensor, distributionOf(*tensor, progress)};
    if (isLine(tensor->shape()))
        side.trace = traceOf(*tensor, mostTraceRuns, progress);
    return side;
}

void compareValues(PairFacts& facts, ValueRange both, Tolerance tolerance, bool fitted, Progress& progress) {
    const Tensor& a = facts.sides[PairFacts::A]->tensor;
    const Tensor& b = facts.sides[PairFacts::B]->tensor;
    PairFacts::Side& delta = facts.sides[PairFacts::Delta].emplace(*sideOf(subtracted(a, b), progress));
    const ValueRange all = delta.distribution.range();
    delta.scale.range = (fitted ? bulkOf(delta.tensor, all, progress) : all).symmetric();

    progress.begin("Finding the largest changes", 2 * a.elementCount());
    const auto side = std::clamp<std::size_t>(static_cast<std::size_t>(2 * std::sqrt(a.elementCount())), 40, 120);
    if (both.low < both.high)
        facts.density = densityOf(a, b, both, side, progress);
    for (const ElementChange& change : largestChanges(a, b, mostChanges, tolerance, progress))
        facts.changes.push_back({change.position,
                                 {formatIndex(indexAt(a.shape(), change.position)), formatNumber(change.a),
                                  formatNumber(change.b), formatNumber(change.delta)}});
}

}  // namespace

PairFacts pairFactsOf(const DiffRow& row, Tolerance tolerance, bool fitted, Progress& progress) {
    PairFacts facts{{sideOf(row.a, progress), sideOf(row.b, progress)}};
    auto& [a, b, delta] = facts.sides;
    if (!a && !b)
        return facts;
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
        compareValues(facts, shown, tolerance, fitted, progress);
    return facts;
}

}  // namespace ember::ui
