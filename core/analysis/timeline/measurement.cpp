#include "core/analysis/timeline/measurement.h"

#include "core/analysis/diff/difference.h"
#include "core/model/tree.h"

#include <cmath>
#include <utility>

namespace ember {
namespace {

/// Leaves the changes unknown.
void measureValues(MeasuredWeights& now, Progress& progress) {
    TimelinePoint& whole = now.figures.whole;
    const std::vector<std::optional<Statistics>> all = statisticsOf(now.tensors, progress);
    for (std::size_t place = 0; place < all.size(); ++place) {
        const Statistics statistics = all[place].value_or(Statistics());
        now.figures.tensors[place].point = {.norm = statistics.norm,
                                            .min = statistics.min,
                                            .max = statistics.max,
                                            .nonFinite = statistics.nan + statistics.inf};
        whole.nonFinite += statistics.nan + statistics.inf;
        if (statistics.finite > 0)
            whole.norm = std::isnan(whole.norm) ? statistics.norm : std::hypot(whole.norm, statistics.norm);
        whole.min = std::fmin(whole.min, statistics.min);
        whole.max = std::fmax(whole.max, statistics.max);
    }
}

}  // namespace

MeasuredWeights measureWeights(const Model& model, const std::string& modelPath, Progress& progress) {
    MeasuredWeights now;
    for (Child& leaf : tensorsOf(model.tree)) {
        const Tensor& tensor = *leaf.node->tensor;
        if (tensor.kind() == Kind::Float && tensor.hasValues() &&
            (modelPath.empty() || leaf.name.starts_with(modelPath + '.')) &&
            now.places.emplace(leaf.name, now.tensors.size()).second) {
            now.figures.tensors.push_back({std::move(leaf.name), tensor.shape()});
            now.tensors.push_back(tensor);
        }
    }
    measureValues(now, progress);
    return now;
}

void measureChanges(MeasuredWeights& now, const MeasuredWeights& before, Progress& progress) {
    std::vector<TensorPair> pairs;
    std::vector<std::pair<std::size_t, std::size_t>> places;
    for (std::size_t place = 0; place < now.tensors.size(); ++place) {
        const auto found = before.places.find(now.figures.tensors[place].path);
        if (found != before.places.end() && before.tensors[found->second].shape() == now.tensors[place].shape()) {
            pairs.emplace_back(before.tensors[found->second], now.tensors[place]);
            places.emplace_back(found->second, place);
        }
    }
    const std::vector<Difference> differences = differencesOf(pairs, {}, progress);
    double distance = 0;
    double base = 0;
    for (std::size_t pair = 0; pair < pairs.size(); ++pair) {
        const Difference& difference = differences[pair];
        const TimelinePoint& earlier = before.figures.tensors[places[pair].first].point;
        TimelinePoint& point = now.figures.tensors[places[pair].second].point;
        // With nothing finite to compare, the change is unknown rather than zero.
        const std::uint64_t skipped = std::max(earlier.nonFinite, point.nonFinite);
        if (skipped == difference.elements)
            continue;
        point.change = difference.relL2;
        const bool fromZero = std::isinf(difference.relL2);
        distance = std::hypot(distance, fromZero ? point.norm : difference.relL2 * earlier.norm);
        base = std::hypot(base, earlier.norm);
        now.figures.whole.change = distance == 0 ? 0 : distance / base;
    }
}

}  // namespace ember
