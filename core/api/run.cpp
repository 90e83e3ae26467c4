#include "core/api/run.h"

#include "core/api/running/saving.h"
#include "core/base/text.h"
#include "core/runtime/activations.h"

#include <fmt/format.h>

#include <algorithm>
#include <chrono>

namespace ember::api {
namespace {

using namespace media;
using namespace runtime;
using Clock = std::chrono::steady_clock;

double secondsSince(Clock::time_point start) {
    return std::chrono::duration<double>(Clock::now() - start).count();
}

void summariseOutputs(const RunRequest& request, RunReport& report, Progress& progress) {
    const std::vector<std::string> listed =
        request.labelsFile.empty() ? labelsOf(*report.run.model) : readLabels(request.labelsFile);
    for (const auto& [name, tensor] : report.run.outputs) {
        OutputSummary& output =
            report.outputs.emplace_back(OutputSummary{name, tensor, statisticsOf(tensor, progress)});
        if (output.statistics.nan > 0)
            report.notes.push_back({.message = fmt::format("'{}' has {}.", name, counted(output.statistics.nan, "NaN")),
                                    .remedy = "The ranges of the values show where the first arises.",
                                    .option = Option::Ranges});
        if (!looksLikeScores(tensor) || request.topCount == 0)
            continue;
        const std::vector<std::string> labels = labelsFor(tensor.elementCount(), listed);
        output.hasLabels = !labels.empty();
        if (output.hasLabels && labels.size() != tensor.elementCount())
            report.notes.push_back(
                noteThat(fmt::format("'{}' has {}, but there are {}.", name, counted(tensor.elementCount(), "score"),
                                     counted(labels.size(), "label"))));
        output.top = topScores(tensor, request.topCount, labels);
    }
}

std::vector<double> timeWarmRuns(const FinishedRun& run, std::size_t count, Progress& progress) {
    std::vector<double> seconds;
    while (seconds.size() < std::max<std::size_t>(count, 1)) {
        const Clock::time_point start = Clock::now();
        run.session->run(run.inputs, progress);
        seconds.push_back(secondsSince(start));
    }
    std::ranges::sort(seconds);
    return seconds;
}

}  // namespace

RunReport run(const RunRequest& request, Progress& progress) {
    const Clock::time_point start = Clock::now();
    Forwarded forwarded = forward(request.model.load(progress), request.forward, SketchSearch::Beside, progress);
    const auto session = std::make_shared<Session>(*forwarded.model, request.options);
    const Inputs inputs = inputsFor(request.inputs, session->graph(), request.model.path, progress);
    RunReport report{.notes = forwarded.notes};
    append(report.notes, session->notes());
    append(report.notes, forwarded.model->guesses);
    report.run = runOnce(std::move(forwarded), session, inputs, progress);
    const double firstSeconds = secondsSince(start);

    if (!request.outputsFile.empty())
        append(report.notes, saveTensors(report.run.outputs, request.outputsFile, request.replace, progress));
    summariseOutputs(request, report, progress);
    if (!request.activationsFile.empty())
        append(report.notes, saveTensors(recordActivations(*session, inputs, progress), request.activationsFile,
                                         request.replace, progress));
    if (request.timedRuns)
        report.times = {firstSeconds, timeWarmRuns(report.run, *request.timedRuns, progress)};
    if (request.withProfile)
        report.profile = session->profile(inputs, request.timedRuns.value_or(5), progress);
    if (request.withRanges)
        report.ranges = surveyActivations(*session, inputs, progress);
    if (request.comparison) {
        report.comparison = compare(report.run, *request.comparison, progress);
        append(report.notes, report.comparison->notes);
        if (!report.comparison->unmatched.empty())
            report.notes.push_back(noteThat("Nothing pairs with " + listSome(report.comparison->unmatched) + "."));
    }
    return report;
}

}  // namespace ember::api
