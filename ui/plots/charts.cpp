#include "ui/plots/charts.h"

#include "core/base/text.h"
#include "ui/common/text.h"

#include <QImage>

#include <algorithm>
#include <cmath>

namespace ember::ui {

Chart traceChart(const std::vector<NamedTrace>& traces, std::uint64_t length) {
    constexpr std::uint64_t mostDots = 128;
    constexpr std::size_t mostMarks = 2000;
    Chart chart{.xRange = ValueRange{-0.5, length - 0.5}, .wholeX = true, .zoomable = true};
    for (const auto& [trace, name, ink] : traces) {
        const auto style = length <= mostDots ? Series::Style::Dots : Series::Style::Line;
        chart.series.push_back({style, name, ink, trace.positions, trace.values, 1.2});
        // Past the limit, marks that would share a pixel are drawn as one.
        const double leastGap = trace.broken.size() > mostMarks ? static_cast<double>(length) / mostMarks : 0;
        double next = 0;
        for (const double position : trace.broken) {
            if (position >= next) {
                chart.marks.push_back({position, fixedInk(nanColour), chart.marks.empty() ? "not finite" : ""});
                next = position + leastGap;
            }
        }
    }
    return chart;
}

Chart histogramChart(const std::vector<NamedHistogram>& histograms, bool logarithmic) {
    double tallest = 1;
    for (const NamedHistogram& entry : histograms) {
        for (const std::uint64_t count : entry.histogram.counts)
            tallest = std::max<double>(tallest, count);
    }
    Chart chart{.yRange = logarithmic ? ValueRange{0.5, tallest * 1.5} : ValueRange{0, tallest * 1.04},
                .showY = false,
                .logY = logarithmic};
    const double shortest = logarithmic ? 0 : tallest / 30;
    std::vector<std::pair<QString, Histogram>> described;
    for (const auto& [original, name, ink] : histograms) {
        Histogram histogram = original;
        if (histogram.low == histogram.high) {
            const double room = histogram.low == 0 ? 1 : std::abs(histogram.low) / 10;
            histogram.low -= room;
            histogram.high += room;
        }
        Series series{Series::Style::Area, name, ink, {histogram.low}, {0}, 1};
        for (std::size_t bin = 0; bin <= histogram.counts.size(); ++bin) {
            const double count = bin < histogram.counts.size() ? histogram.counts[bin] : 0;
            series.x.push_back(histogram.edge(bin));
            series.y.push_back(count > 0 ? std::max(count, shortest) : 0);
        }
        chart.series.push_back(std::move(series));
        described.emplace_back(name.isEmpty() ? name : name + ": ", std::move(histogram));
    }
    chart.describe = [described = std::move(described)](QPointF point) {
        QStringList lines;
        for (const auto& [name, histogram] : described) {
            const double place = ValueRange{histogram.low, histogram.high}.fractionOf(point.x());
            if (place < 0 || place >= 1 || histogram.counts.empty())
                continue;
            const auto bin = static_cast<std::size_t>(place * histogram.counts.size());
            lines << name +
                         toQString(counted(histogram.counts[bin], "value") + " from " +
                                   formatNumber(histogram.edge(bin)) + " to " + formatNumber(histogram.edge(bin + 1)));
        }
        return lines.join('\n');
    };
    return chart;
}

Chart densityChart(Density density) {
    const ValueRange range = density.range;
    Chart chart{.xLabel = "A", .yLabel = "B", .xRange = range, .yRange = range};
    chart.series.push_back({.ink = themeInk(&Colours::muted, 0.55F),
                            .x = {range.low, range.high},
                            .y = {range.low, range.high},
                            .width = 1,
                            .dashed = true});
    chart.backdrop = [density = std::move(density)] {
        const int side = static_cast<int>(density.side);
        QImage image(side, side, QImage::Format_RGB32);
        const double densest = std::log1p(std::ranges::max(density.counts));
        const ColourScale scale{.map = ColourMap::Ember};
        for (int row = 0; row < side; ++row) {
            for (int column = 0; column < side; ++column) {
                // Even a lone pair stands well clear of the page.
                const std::uint64_t count = density.counts[row * side + column];
                const double weight = count > 0 ? std::log1p(count) / densest : 0;
                const Rgb colour = scale.colourAt(colours().dark ? 0.42 + 0.58 * weight : 0.8 - 0.7 * weight);
                image.setPixel(column, side - 1 - row, count > 0 ? colour : colours().surface.rgb());
            }
        }
        constexpr int sharpness = 6;  // The plot smooths what it stretches.
        return image.scaled(image.size() * sharpness);
    };
    return chart;
}

}  // namespace ember::ui
