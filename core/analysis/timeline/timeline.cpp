#include "core/analysis/timeline/timeline.h"

#include "core/analysis/diff/difference.h"
#include "core/model/tree.h"

#include <cmath>
#include <unordered_map>
#include <utility>

namespace ember {
namespace {

struct Measured {
    std::vector<std::string> paths;
    std::vector<Tensor> tensors;
    std::vector<TimelinePoint> points;
    std::unordered_map<std::string, std::size_t> places;
    TimelinePoint whole;
};

void measureChanges(Measured& now, const Measured& before, Progress& progress) {
    std::vector<TensorPair> pairs;
    std::vector<std::pair<std::size_t, std::size_t>> places;
    for (std::size_t place = 0; place < now.tensors.size(); ++place) {
        const auto found = before.places.find(now.paths[place]);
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
        const TimelinePoint& earlier = before.points[places[pair].first];
        TimelinePoint& point = now.points[places[pair].second];
        // With nothing finite to compare, the change is unknown rather than zero.
        const std::uint64_t skipped = std::max(earlier.nonFinite, point.nonFinite);
        if (skipped == difference.elements)
            continue;
        point.change = difference.relL2;
        const bool fromZero = std::isinf(difference.relL2);
        distance = std::hypot(distance, fromZero ? point.norm : difference.relL2 * earlier.norm);
        base = std::hypot(base, earlier.norm);
        now.whole.change = distance == 0 ? 0 : distance / base;
    }
}

Measured measure(const Model& model, const Measured& before, Progress& progress) {
    Measured now;
    for (Child& leaf : tensorsOf(model.tree)) {
        const Tensor& tensor = *leaf.node->tensor;
        if (tensor.kind() == Kind::Float && tensor.hasValues() &&
            now.places.emplace(leaf.name, now.paths.size()).second) {
            now.paths.push_back(std::move(leaf.name));
            now.tensors.push_back(tensor);
        }
    }
    TimelinePoint& whole = now.whole;
    for (const std::optional<Statistics>& statistics : statisticsOf(now.tensors, progress)) {
        now.points.push_back({.norm = statistics->norm,
                              .min = statistics->min,
                              .max = statistics->max,
                              .nonFinite = statistics->nan + statistics->inf});
        whole.nonFinite += now.points.back().nonFinite;
        if (statistics->finite > 0)
            whole.norm = std::isnan(whole.norm) ? statistics->norm : std::hypot(whole.norm, statistics->norm);
        whole.min = std::fmin(whole.min, statistics->min);
        whole.max = std::fmax(whole.max, statistics->max);
    }
    measureChanges(now, before, progress);
    return now;
}

}  // namespace

Timeline timelineOf(TrainingRun run, const ModelOpener& open, Progress& progress) {
    const std::size_t count = run.checkpoints.size();
    Timeline timeline{.run = std::move(run), .figures = std::vector<CheckpointFigures>(count)};
    std::unordered_map<std::string, std::size_t> histories;
    Measured before;
    std::optional<std::size_t> previous;
    for (std::size_t index = 0; index < count; ++index) {
        const CheckpointFile& checkpoint = timeline.run.checkpoints[index];
        CheckpointFigures& figures = timeline.figures[index];
        Result<Measured> now =
            attempt([&] { return measure(*open(checkpoint.file, progress), before, progress); }, checkpoint.file);
        progress.checkCancelled();
        if (!now) {
            figures.error = std::move(now.error());
            continue;
        }
        figures.previous = std::exchange(previous, index);
        figures.whole = now->whole;
        for (std::size_t place = 0; place < now->paths.size(); ++place) {
            const auto [history, isNew] = histories.emplace(now->paths[place], timeline.tensors.size());
            if (isNew)
                timeline.tensors.push_back(
                    {now->paths[place], now->tensors[place].shape(), decltype(TensorHistory::points)(count)});
            timeline.tensors[history->second].points[index] = now->points[place];
            if (now->points[place].nonFinite > 0)
                figures.brokenTensors.push_back(now->paths[place]);
        }
        if (!figures.brokenTensors.empty() && !timeline.firstNonFinite)
            timeline.firstNonFinite = index;
        before = std::move(*now);
    }
    return timeline;
}

}  // namespace ember
