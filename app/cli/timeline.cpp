#include "core/analysis/timeline/timeline.h"

#include "app/cli/command.h"
#include "app/cli/json_values.h"
#include "app/cli/terminal.h"
#include "core/base/text.h"
#include "core/render/diff_wording.h"

#include <fmt/core.h>

#include <cmath>
#include <map>

namespace ember::cli {
namespace {

Json checkpointsJson(const Timeline& timeline) {
    Json checkpoints = Json::array();
    for (std::size_t index = 0; index < timeline.figures.size(); ++index) {
        const CheckpointFigures& figures = timeline.figures[index];
        checkpoints.push_back({{"step", timeline.run.checkpoints[index].step},
                               {"file", timeline.run.checkpoints[index].name},
                               {"error", figures.error ? Json(figures.error->message()) : Json()},
                               {"norm", figures.whole.norm},
                               {"change", figures.whole.change},
                               {"non_finite", figures.error ? Json() : Json(figures.whole.nonFinite)},
                               {"non_finite_tensors", figures.brokenTensors}});
    }
    return checkpoints;
}

Json timelineJson(const Timeline& timeline) {
    const TrainingRun& run = timeline.run;
    Json metrics = Json::array();
    for (const MetricLog& metric : run.metrics) {
        Json epochs = Json::array();
        for (const EpochLog& log : metric.epochs)
            epochs.push_back({{"epoch", log.epoch}, {"value", log.value}, {"batches", log.batches}});
        metrics.push_back({{"name", metric.name}, {"split", metric.split}, {"epochs", std::move(epochs)}});
    }
    Json tensors = Json::array();
    for (const TensorHistory& history : timeline.tensors) {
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
    return {
        {"unit", run.unit},
        {"checkpoints", checkpointsJson(timeline)},
        {"first_non_finite", timeline.firstNonFinite ? Json(run.checkpoints[*timeline.firstNonFinite].step) : Json()},
        {"metrics", std::move(metrics)},
        {"tensors", std::move(tensors)},
        {"warnings", run.warnings}};
}

std::string fastestAt(const Timeline& timeline, std::size_t index) {
    const TensorHistory* fastest = nullptr;
    for (const TensorHistory& history : timeline.tensors) {
        const auto& point = history.points[index];
        if (point && point->change > (fastest ? fastest->points[index]->change : 0))
            fastest = &history;
    }
    return fastest ? fmt::format("{} ({})", fastest->path, formatPercent(fastest->points[index]->change)) : "";
}

std::vector<std::string> checkpointCells(const Timeline& timeline, std::size_t index) {
    const CheckpointFigures& figures = timeline.figures[index];
    const std::string& name = timeline.run.checkpoints[index].name;
    if (figures.error)
        return {name, "", "", "cannot be read"};
    const TimelinePoint& whole = figures.whole;
    return {name, std::isnan(whole.norm) ? "" : formatNumber(whole.norm),
            std::isnan(whole.change) ? "" : formatPercent(whole.change),
            whole.nonFinite > 0 ? counted(whole.nonFinite, "value") + " not finite" : fastestAt(timeline, index)};
}

void printTimeline(const Timeline& timeline) {
    const TrainingRun& run = timeline.run;
    std::vector<std::string> heading{run.unit};
    std::map<std::uint64_t, std::vector<std::string>> rows;
    for (const MetricLog& metric : run.metrics) {
        for (const EpochLog& log : metric.epochs) {
            rows[log.epoch].resize(heading.size());
            rows[log.epoch].push_back(formatNumber(log.value));
        }
        heading.push_back(metric.split + ' ' + metric.name);
    }
    const std::size_t numbers = heading.size();
    for (std::size_t index = 0; index < run.checkpoints.size(); ++index) {
        std::vector<std::string>& row = rows[run.checkpoints[index].step];
        row.resize(numbers);
        std::ranges::move(checkpointCells(timeline, index), std::back_inserter(row));
    }
    if (!run.checkpoints.empty())
        heading.insert(heading.end(), {"file", "norm", "change", "changed most"});

    Table table(std::string(numbers, 'r') + "lrrl");
    table.add(std::move(heading));
    for (auto& [step, row] : rows) {
        row.front() = std::to_string(step);
        table.add(std::move(row));
    }
    table.print();
    if (const auto first = timeline.firstNonFinite)
        printLine(fmt::format("first NaN or Inf: {} {}, in {}", run.unit, run.checkpoints[*first].step,
                              listSome(timeline.figures[*first].brokenTensors)));
    for (const CheckpointFigures& figures : timeline.figures) {
        if (figures.error)
            printLine("warning: " + figures.error->message());
    }
    for (const std::string& warning : run.warnings)
        printLine("warning: " + warning);
}

ExitStatus showTimeline(const Invocation& invocation) {
    const Timeline timeline =
        timelineOf(scanRun(invocation.text("FOLDER"), invocation.progress()), invocation.progress());
    if (invocation.wantsJson())
        printJson(timelineJson(timeline));
    else
        printTimeline(timeline);
    return Success;
}

}  // namespace

Command timelineCommand() {
    return {"timeline",
            "Follow a training run through its logs and checkpoints",
            {{"FOLDER", "A Burn Learner's folder, or any folder of numbered checkpoints"}},
            showTimeline};
}

}  // namespace ember::cli
