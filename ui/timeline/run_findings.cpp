#include "ui/timeline/run_findings.h"

#include "core/base/text.h"
#include "ui/common/text.h"
#include "ui/common/wording.h"
#include "ui/timeline/run_controls.h"
#include "ui/timeline/run_watcher.h"

#include <algorithm>
#include <cmath>

namespace ember::ui {
namespace {

/// A loss goes bad within an epoch, and may do so where no checkpoint was kept.
QString firstBadLogOf(const TrainingRun& run) {
    const MetricLog* culprit = nullptr;
    std::uint64_t first = UINT64_MAX;
    for (const MetricLog& metric : run.metrics) {
        // With mixed precision, a step whose gradients overflow is skipped, and does no harm.
        if (metric.name == "grad_norm")
            continue;
        const auto bad = std::ranges::find_if(metric.values, [](const auto& log) { return !std::isfinite(log.value); });
        if (bad != metric.values.end() && bad->step < first) {
            first = bad->step;
            culprit = &metric;
        }
    }
    return culprit ? QObject::tr("The log of %1 is first not finite %2 %3.")
                         .arg(displayText(culprit->title()),
                              run.logUnit == "epoch" ? QObject::tr("in epoch") : QObject::tr("at step"),
                              QString::number(first))
                   : QString();
}

QStringList remarksOn(const Timeline& timeline) {
    const TrainingRun& run = timeline.run;
    std::vector<std::string> remarks;
    for (std::size_t index = 0; index < run.checkpoints.size(); ++index) {
        const auto& error = timeline.figures[index].error;
        if (error && run.checkpoints[index].state == CheckpointFile::State::Present)
            remarks.push_back(run.checkpoints[index].name + " is left out: " + error->cause + '.');
    }
    for (const Diagnostic& warning : run.warnings) {
        if (warning.severity != Severity::Note)
            remarks.push_back(warning.text());
    }
    constexpr std::size_t mostRemarks = 4;
    QStringList lines;
    for (const std::string& remark : std::span(remarks).first(std::min(remarks.size(), mostRemarks)))
        lines << displayText(remark);
    if (remarks.size() > mostRemarks)
        lines << QObject::tr("The timeline command lists %1 more.").arg(remarks.size() - mostRemarks);
    return lines;
}

}  // namespace

RunFindings findingsOf(const RunWatcher& watcher) {
    using Tone = Banner::Tone;
    if (!watcher.timeline()) {
        const std::optional<Error>& error = watcher.failure();
        if (!error || error->code == ErrorCode::NotAModel || error->code == ErrorCode::NotFound)
            return {};
        return {Tone::Error, capitalised(displayText(error->cause)), displayText(error->remedy)};
    }
    const Timeline& timeline = *watcher.timeline();
    QStringList lines = remarksOn(timeline);
    const QString badLog = firstBadLogOf(timeline.run);
    if (const auto first = timeline.firstNonFinite) {
        const QString broken = displayText(listSome(timeline.figures[*first].brokenTensors));
        lines.prepend(QObject::tr("In %1. %2").arg(broken, badLog).trimmed());
        return {Tone::Error, QObject::tr("NaN or Inf first appears at %1").arg(nameOfStep(timeline.run, *first)),
                lines.join('\n')};
    }
    if (watcher.awaitsConsent()) {
        const QString bytes = toQString(formatBytes(timeline.unmeasuredBytes));
        lines.prepend(QObject::tr("That takes reading %1. %2").arg(bytes, badLog).trimmed());
        return {Tone::Info, QObject::tr("The checkpoints have not been measured."), lines.join('\n')};
    }
    if (!badLog.isEmpty()) {
        if (timeline.unmeasuredBytes == 0 && !timeline.tensors.empty())
            lines.prepend(QObject::tr("No checkpoint holds a NaN or an Inf."));
        return {Tone::Warning, badLog, lines.join('\n')};
    }
    return {Tone::Info, lines.isEmpty() ? QString() : QObject::tr("Not all of this run could be used"),
            lines.join('\n')};
}

}  // namespace ember::ui
