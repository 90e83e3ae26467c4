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

/// The same axis and marks for every chart of a run.
Chart chartOfRun(const Timeline& timeline) {
    const TrainingRun& run = timeline.run;
    std::vector<double> ends;
    for (const MetricLog& metric : run.metrics)
        ends.insert(ends.end(), {metric.epochs.front().epoch - 1.0, static_cast<double>(metric.epochs.back().epoch)});
    for (const CheckpointFile& checkpoint : run.checkpoints)
        ends.push_back(checkpoint.step);
    const auto [first, last] = std::ranges::minmax(ends);
    const double room = last > first ? (last - first) * 0.03 : 1;
    Chart chart{.xLabel = toQString(run.unit), .xRange = ValueRange{first - room, last + room}, .wholeX = true};
    if (const auto broken = timeline.firstNonFinite)
        chart.marks.push_back(
            {static_cast<double>(run.checkpoints[*broken].step), themeInk(&Colours::error), QObject::tr("not finite")});
    return chart;
}

Series::Style styleFor(std::size_t points) {
    return points <= mostDots ? Series::Style::Dots : Series::Style::Line;
}

/// Lists the named series' values at the point of theirs that is nearest.
void describeNearest(Chart& chart) {
    std::vector<Series> named;
    std::ranges::copy_if(chart.series, std::back_inserter(named),
                         [](const Series& series) { return !series.name.isEmpty(); });
    chart.describe = [named = std::move(named), unit = chart.xLabel, percent = chart.percentY](QPointF point) {
        QStringList lines;
        for (const Series& series : named) {
            const auto nearest =
                std::ranges::min_element(series.x, {}, [&](double x) { return std::abs(x - point.x()); });
            if (nearest == series.x.end())
                continue;
            const double value = series.y[nearest - series.x.begin()];
            lines << QString("%1, %2 %3: %4")
                         .arg(series.name, unit, QString::number(*nearest, 'f', 0),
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

}  // namespace

std::vector<std::string> metricNames(const TrainingRun& run) {
    std::vector<std::string> names;
    for (const MetricLog& metric : run.metrics) {
        if (names.empty() || names.back() != metric.name)
            names.push_back(metric.name);
    }
    return names;
}

Chart metricChart(const Timeline& timeline, const std::string& name) {
    Chart chart = chartOfRun(timeline);
    for (const MetricLog& metric : timeline.run.metrics) {
        if (metric.name != name)
            continue;
        const std::size_t colour = metric.split == "train" ? 0 : metric.split == "valid" ? 1 : 2;
        Series course{.ink = seriesInk(colour, 0.4F), .width = 1};
        Series epochs{styleFor(metric.epochs.size()), toQString(metric.split), seriesInk(colour)};
        for (const EpochLog& log : metric.epochs) {
            if (!epochs.x.empty() && epochs.x.back() + 1 < log.epoch) {
                course.x.push_back(log.epoch - 1.0);
                course.y.push_back(Statistics::none);
            }
            epochs.x.push_back(log.epoch);
            epochs.y.push_back(log.value);
            for (std::size_t part = 0; part < log.course.size(); ++part) {
                course.x.push_back(log.epoch - 1.0 + (part + 0.5) / log.course.size());
                course.y.push_back(log.course[part]);
            }
        }
        const auto broken = std::ranges::find_if_not(
            metric.epochs, [](double value) { return std::isfinite(value); }, &EpochLog::value);
        if (broken != metric.epochs.end() && chart.marks.empty())
            chart.marks.push_back(
                {static_cast<double>(broken->epoch), themeInk(&Colours::error), QObject::tr("not finite")});
        if (metric.split == "train")
            chart.series.push_back(std::move(course));
        chart.series.push_back(std::move(epochs));
    }
    constexpr double metricDecades = 200;
    chart.logY = spansDecades(chart, metricDecades);
    describeNearest(chart);
    return chart;
}

Chart layerChart(const Timeline& timeline, double TimelinePoint::* figure, std::optional<std::size_t> selected) {
    Chart chart = chartOfRun(timeline);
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
    chart.emptyText = timeline.figures.empty() && !timeline.run.checkpoints.empty()
                          ? QObject::tr("The checkpoints are not measured yet.")
                      : chart.percentY ? QObject::tr("This needs two checkpoints.")
                                       : QObject::tr("This needs a checkpoint.");
    describeNearest(chart);
    return chart;
}

}  // namespace ember::ui
