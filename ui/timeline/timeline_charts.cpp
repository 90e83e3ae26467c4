#include "ui/timeline/timeline_charts.h"

#include "core/base/text.h"
#include "core/render/diff_wording.h"
#include "ui/common/text.h"

#include <algorithm>
#include <cmath>

namespace ember::ui {
namespace {

/// More faint lines than this would hide one another.
constexpr std::size_t mostFaintLines = 60;
constexpr std::size_t mostDots = 60;

/// Adds the ends of what the run has in that unit.
void addEnds(std::vector<double>& ends, const TrainingRun& run, const std::string& unit) {
    for (const MetricLog& metric : run.metrics) {
        // An epoch's batches lie before its dot.
        if (run.logUnit == unit)
            ends.insert(ends.end(), {static_cast<double>(metric.values.front().step) - (unit == "epoch" ? 1 : 0),
                                     static_cast<double>(metric.values.back().step)});
    }
    for (const CheckpointFile& checkpoint : run.checkpoints) {
        if (run.unit == unit)
            ends.push_back(checkpoint.step);
    }
}

Chart chartOver(const std::vector<double>& ends, const std::string& unit) {
    const auto [first, last] = ends.empty() ? std::ranges::minmax_result<double>{0, 0} : std::ranges::minmax(ends);
    const double room = last > first ? (last - first) * 0.04 : 1;
    return {.xLabel = toQString(unit),
            .xRange = ValueRange{first - room, last + room},
            .wholeX = true,
            .zoomable = true,
            .isOverTime = true};
}

/// The same axis and marks for every chart of a run in that unit.
Chart chartOfRun(const Timeline& timeline, const std::string& unit) {
    const TrainingRun& run = timeline.run;
    std::vector<double> ends;
    addEnds(ends, run, unit);
    Chart chart = chartOver(ends, unit);
    if (const auto broken = timeline.firstNonFinite; broken && run.unit == unit)
        chart.marks.push_back(
            {static_cast<double>(run.checkpoints[*broken].step), themeInk(&Colours::error), QObject::tr("not finite")});
    return chart;
}

Series::Style styleFor(std::size_t points) {
    return points <= mostDots ? Series::Style::Dots : Series::Style::Line;
}

/// Lists the values of these series at the point of theirs that is nearest.
void describeNearest(Chart& chart, std::vector<Series> named) {
    std::erase_if(named, [](const Series& series) { return series.name.isEmpty() || series.x.empty(); });
    chart.describe = [named = std::make_shared<const std::vector<Series>>(std::move(named)), unit = chart.xLabel,
                      percent = chart.percentY](QPointF point) {
        QStringList lines;
        for (const Series& series : *named) {
            const auto nearest =
                std::ranges::min_element(series.x, {}, [&](double x) { return std::abs(x - point.x()); });
            const double value = series.y[nearest - series.x.begin()];
            lines << QString("%1, %2 %3: %4")
                         .arg(series.name, unit, QString::number(std::ceil(*nearest), 'f', 0),
                              toQString(percent ? formatPercent(value) : formatNumber(value)));
        }
        return lines.join('\n');
    };
}

/// Whether the positive values span so many decades that only a logarithmic axis shows them all.
bool spansDecades(const Chart& chart, double ratio) {
    double least = std::numeric_limits<double>::infinity();
    double greatest = 0;
    for (const Series& series : chart.series) {
        for (const double value : series.y) {
            if (value < 0)
                return false;
            if (value > 0 && std::isfinite(value)) {
                least = std::min(least, value);
                greatest = std::max(greatest, value);
            }
        }
    }
    return greatest > ratio * least;
}

/// How much of its epoch a value covers, as far as that can be told.
double shareOf(const TrainingRun& run, const MetricLog& metric, const LoggedValue& logged) {
    return logged.isPartial && metric.split == "train" && run.partial ? run.partial->share.value_or(1) : 1;
}

Series courseOf(const TrainingRun& run, const MetricLog& metric, Ink ink) {
    Series course{.ink = std::move(ink), .width = 1};
    std::uint64_t before = 0;
    for (const LoggedValue& logged : metric.values) {
        const double start = static_cast<double>(logged.step) - 1;
        if (!course.x.empty() && before + 1 < logged.step) {
            course.x.push_back(start);
            course.y.push_back(Statistics::none);
        }
        before = logged.step;
        for (std::size_t part = 0; part < logged.course.size(); ++part) {
            course.x.push_back(start + shareOf(run, metric, logged) * (part + 0.5) / logged.course.size());
            course.y.push_back(logged.course[part]);
        }
    }
    return course;
}

/// A partial epoch is a ring at the end of a dashed line. Gives the whole curve, for the tooltip.
Series addCurve(Chart& chart, const TrainingRun& run, const MetricLog& metric, Series curve, bool labelsPartial) {
    curve.style = curve.dashed && metric.values.size() > 1 ? Series::Style::Line : styleFor(metric.values.size());
    for (const LoggedValue& logged : metric.values) {
        curve.x.push_back(static_cast<double>(logged.step) - 1 + shareOf(run, metric, logged));
        curve.y.push_back(logged.value);
    }
    Series whole = curve;
    if (metric.values.back().isPartial) {
        const std::ptrdiff_t length = std::min<std::ptrdiff_t>(2, std::ssize(curve.x));
        chart.series.push_back({.ink = curve.ink,
                                .x = {curve.x.end() - length, curve.x.end()},
                                .y = {curve.y.end() - length, curve.y.end()},
                                .dashed = true});
        chart.spots.push_back(
            {{curve.x.back(), curve.y.back()}, curve.ink, labelsPartial ? QObject::tr("partial") : ""});
        curve.x.pop_back();
        curve.y.pop_back();
    }
    chart.series.push_back(std::move(curve));
    return whole;
}

void markBest(Chart& chart, const MetricLog& metric, const std::optional<Best>& best, Ink ink, const QString& label) {
    if (best && best->criterion.metric == metric.title())
        chart.spots.push_back({{static_cast<double>(best->step), best->value}, std::move(ink), label, true});
}

constexpr double metricDecades = 200;

}  // namespace

Chart metricChart(const Timeline& timeline, const std::string& name, const std::optional<Best>& best) {
    const TrainingRun& run = timeline.run;
    Chart chart = chartOfRun(timeline, run.logUnit);
    std::vector<Series> described;
    std::size_t others = 0;
    for (const MetricLog& metric : run.metrics) {
        if (metric.name != name)
            continue;
        const std::size_t colour = metric.split == "train" ? 0 : metric.split == "valid" ? 1 : 2 + others++;
        const auto broken = std::ranges::find_if_not(
            metric.values, [](double value) { return std::isfinite(value); }, &LoggedValue::value);
        if (broken != metric.values.end() && chart.marks.empty())
            chart.marks.push_back(
                {static_cast<double>(broken->step), themeInk(&Colours::error), QObject::tr("not finite")});
        if (metric.split == "train" && run.logUnit == "epoch")
            chart.series.push_back(courseOf(run, metric, seriesInk(colour, 0.4F)));
        // A value for each batch is a band of noise, which would bury the validation.
        const bool isNoisy = metric.split == "train" && metric.values.size() > 10 * mostDots;
        const Series curve{.name = displayText(metric.split.empty() ? name : metric.split),
                           .ink = seriesInk(colour, isNoisy ? 0.55F : 1)};
        described.push_back(addCurve(chart, run, metric, curve, true));
        markBest(chart, metric, best, themeInk(&Colours::success), QObject::tr("best"));
    }
    chart.logY = spansDecades(chart, metricDecades);
    describeNearest(chart, std::move(described));
    return chart;
}

Chart overlayChart(const std::vector<ComparedRun>& runs, const std::string& name) {
    const std::string& unit = runs.front().timeline->run.logUnit;
    std::vector<double> ends;
    for (const ComparedRun& each : runs)
        addEnds(ends, each.timeline->run, unit);
    Chart chart = chartOver(ends, unit);
    const auto isIt = [lower = toLowerAscii(name)](const MetricLog& metric) {
        return toLowerAscii(metric.name) == lower;
    };
    const bool hasValidation = std::ranges::any_of(runs, [&](const ComparedRun& each) {
        return std::ranges::any_of(each.timeline->run.metrics,
                                   [&](const MetricLog& metric) { return isIt(metric) && metric.split != "train"; });
    });
    std::vector<Series> described;
    QStringList splits;
    for (const ComparedRun& each : runs) {
        for (const MetricLog& metric : each.timeline->run.metrics) {
            if (!isIt(metric))
                continue;
            const bool isBehind = hasValidation && metric.split == "train";
            const Series curve{.ink = seriesInk(each.colour, isBehind ? 0.6F : 1),
                               .width = isBehind ? 1.2 : 1.8,
                               .dashed = isBehind && metric.values.size() <= 4 * mostDots};
            described.push_back(addCurve(chart, each.timeline->run, metric, curve, false));
            described.back().name = (each.name + ' ' + displayText(metric.split)).trimmed();
            markBest(chart, metric, each.best, seriesInk(each.colour), {});
            // The legend tells the splits; the list of runs tells the colours.
            if (const QString split = displayText(metric.split); !split.isEmpty() && !splits.contains(split)) {
                splits << split;
                chart.series.push_back(
                    {.name = split, .ink = themeInk(&Colours::muted, isBehind ? 0.6F : 1), .dashed = curve.dashed});
            }
        }
    }
    chart.logY = spansDecades(chart, metricDecades);
    describeNearest(chart, std::move(described));
    return chart;
}

Chart layerChart(const Timeline& timeline, double TimelinePoint::* figure, std::optional<std::size_t> selected) {
    Chart chart = chartOfRun(timeline, timeline.run.unit);
    chart.percentY = figure == &TimelinePoint::change;
    const auto add = [&](const TensorHistory& history, Series series) {
        for (std::size_t index = 0; index < history.points.size(); ++index) {
            if (const auto& point = history.points[index]; point && !std::isnan(*point.*figure)) {
                series.x.push_back(timeline.run.checkpoints[index].step);
                series.y.push_back(*point.*figure);
            }
        }
        if (series.x.size() == 1)
            series.style = Series::Style::Dots;
        if (!series.x.empty())
            chart.series.push_back(std::move(series));
    };
    const std::size_t stride = timeline.tensors.size() / mostFaintLines + 1;
    for (std::size_t index = 0; index < timeline.tensors.size(); index += stride)
        add(timeline.tensors[index], {.ink = themeInk(&Colours::muted, 0.3F), .width = 1});
    if (selected) {
        const TensorHistory& history = timeline.tensors[*selected];
        add(history, {.style = styleFor(history.points.size()),
                      .name = displayText(history.path),
                      .ink = seriesInk(3),
                      .width = 2});
    }
    constexpr double layerDecades = 30;
    chart.logY = spansDecades(chart, layerDecades);
    chart.emptyText = timeline.unmeasuredBytes > 0 ? QObject::tr("The checkpoints are not measured yet.")
                      : chart.percentY             ? QObject::tr("This needs two checkpoints.")
                                                   : QObject::tr("This needs a checkpoint.");
    describeNearest(chart, chart.series);
    return chart;
}

}  // namespace ember::ui
