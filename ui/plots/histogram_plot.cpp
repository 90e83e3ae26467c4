#include "ui/plots/histogram_plot.h"

#include "ui/plots/charts.h"

#include <QMouseEvent>
#include <QPainter>

namespace ember::ui {

HistogramPlot::HistogramPlot(Handles handles, QWidget* parent) : Plot(parent), m_handles(handles) {
    setAccessibleName(tr("Histogram"));
    if (handles == Handles::Draggable)
        setCursor(Qt::SizeHorCursor);
}

void HistogramPlot::setHistogram(const Histogram& histogram, const ColourScale& scale, bool logarithmic) {
    m_scale = scale;
    Chart chart = histogramChart({{histogram, {}, themeInk(&Colours::muted)}}, logarithmic);
    const std::vector<double>& edges = chart.series.front().x;
    const ValueRange both{std::min(edges.front(), scale.range.low), std::max(edges.back(), scale.range.high)};
    chart.xRange = ValueRange{both.valueAt(-0.02), both.valueAt(1.02)};
    chart.axisGap = space(2);
    setChart(std::move(chart));
}

void HistogramPlot::paintOverlay(QPainter& painter) {
    Plot::paintOverlay(painter);
    if (chart().series.empty())
        return;
    const QRect area = plotArea();
    m_scale.dark = colours().dark;
    const QRect strip(area.left(), area.bottom() + 2, area.width(), space(2));
    for (int x = strip.left(); x <= strip.right(); ++x)
        painter.fillRect(x, strip.top(), 1, strip.height(), QColor(m_scale.colourOf(pointAt({x + 0.5, 0}).x())));
    if (m_handles == Handles::None)
        return;

    const double left = pixelOf({m_scale.range.low, 0}).x();
    const double right = pixelOf({m_scale.range.high, 0}).x();
    const QColor veil = themeInk(&Colours::surface, 0.55F)();
    painter.fillRect(QRectF(QPointF(area.left(), area.top()), QPointF(left, area.bottom())), veil);
    painter.fillRect(QRectF(QPointF(right, area.top()), QPointF(area.right(), area.bottom())), veil);
    for (const double x : {left, right}) {
        painter.setPen(QPen(colours().accent, 1.5));
        painter.drawLine(QPointF(x, area.top()), QPointF(x, strip.bottom() + 1));
        painter.setBrush(colours().surface);
        painter.drawRoundedRect(QRectF(x - 3.5, area.center().y() - 9, 7, 18), 3, 3);
    }
}

void HistogramPlot::mousePressEvent(QMouseEvent* event) {
    m_draggingLow = pointAt(event->position()).x() < m_scale.range.valueAt(0.5);
    mouseMoveEvent(event);
}

void HistogramPlot::mouseMoveEvent(QMouseEvent* event) {
    if (m_handles == Handles::None || !(event->buttons() & Qt::LeftButton) || chart().series.empty())
        return;
    const double value = std::clamp(pointAt(event->position()).x(), visibleX().low, visibleX().high);
    ValueRange range = m_scale.range;
    (m_draggingLow ? range.low : range.high) = value;
    if (m_scale.map == ColourMap::Diverging)
        range = m_draggingLow ? ValueRange{value, -value} : ValueRange{-value, value};
    if (range.low >= range.high)
        return;
    m_scale.range = range;
    updateOverlay();
    emit rangeDragged(range);
}

}  // namespace ember::ui
