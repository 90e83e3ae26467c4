#include "core/api/timeline.h"
#include "app/cli/command.h"
#include "app/cli/terminal.h"
#include "core/base/text.h"
#include "core/render/diff_wording.h"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <cmath>
#include <map>

namespace ember::cli {
namespace {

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
            printLine("warning: " + figures.error->message(flagOf));
    }
    for (const Diagnostic& warning : run.warnings)
        printLine("warning: " + warning.text(flagOf));
}

ExitStatus showTimeline(const Invocation& invocation) {
    const Timeline timeline = api::timeline({invocation.text("FOLDER")}, invocation.progress());
    if (invocation.wantsJson())
        printJson(api::toJson(timeline, flagOf));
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
