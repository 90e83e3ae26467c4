#include "core/api/timeline.h"

#include "core/api/json/values.h"
#include "core/api/open.h"
#include "core/formats/open.h"
#include "core/formats/registry.h"

namespace ember::api {
namespace {

Json checkpointsJson(const Timeline& report, OptionNames names) {
    Json checkpoints = Json::array();
    for (std::size_t index = 0; index < report.figures.size(); ++index) {
        const CheckpointFigures& figures = report.figures[index];
        checkpoints.push_back({{"step", report.run.checkpoints[index].step},
                               {"file", report.run.checkpoints[index].name},
                               {"error", figures.error ? Json(figures.error->message(names)) : Json()},
                               {"norm", figures.whole.norm},
                               {"change", figures.whole.change},
                               {"non_finite", figures.error ? Json() : Json(figures.whole.nonFinite)},
                               {"non_finite_tensors", figures.brokenTensors}});
    }
    return checkpoints;
}

}  // namespace

TrainingRun findCheckpoints(const std::filesystem::path& folder, Progress& progress) {
    const ModelFileTests isModel{
        .byExtension = [](const std::filesystem::path& file) { return !knownExtension(file).empty(); },
        .byContent = [](const std::filesystem::path& file) { return formatOfFile(file) != nullptr; }};
    return scanRun(folder, isModel, progress);
}

Timeline timeline(const TimelineRequest& request, Progress& progress) {
    return timelineOf(findCheckpoints(request.folder, progress), modelOpener(), progress);
}

Json toJson(const Timeline& report, OptionNames names) {
    const TrainingRun& run = report.run;
    Json metrics = Json::array();
    for (const MetricLog& metric : run.metrics) {
        Json epochs = Json::array();
        for (const EpochLog& log : metric.epochs)
            epochs.push_back({{"epoch", log.epoch}, {"value", log.value}, {"batches", log.batches}});
        metrics.push_back({{"name", metric.name}, {"split", metric.split}, {"epochs", std::move(epochs)}});
    }
    Json tensors = Json::array();
    for (const TensorHistory& history : report.tensors) {
        const auto column = [&history](auto TimelinePoint::* figure) {
            Json values = Json::array();
            for (const auto& point : history.points)
                values.push_back(point ? Json(*point.*figure) : Json());
            return values;
        };
        tensors.push_back({{"path", history.path},
                           {"norm", column(&TimelinePoint::norm)},
                           {"change", column(&TimelinePoint::change)},
                           {"non_finite", column(&TimelinePoint::nonFinite)}});
    }
    return {{"unit", run.unit},
            {"checkpoints", checkpointsJson(report, names)},
            {"first_non_finite", report.firstNonFinite ? Json(run.checkpoints[*report.firstNonFinite].step) : Json()},
            {"metrics", std::move(metrics)},
            {"tensors", std::move(tensors)},
            {"warnings", textsJson(run.warnings, names)}};
}

}  // namespace ember::api
