#pragma once

#include "core/render/colour_scale.h"
#include "ui/common/theme.h"

#include <QWidget>

#include <functional>
#include <optional>

namespace ember::ui {

/// A colour that is looked up on each redraw, and so follows the theme.
using Ink = std::function<QColor()>;
Ink themeInk(QColor Colours::* colour, float opacity = 1);
Ink seriesInk(std::size_t index, float opacity = 1);
Ink fixedInk(Rgb colour);

struct Series {
    enum class Style {
        Line,
        Dots,  ///< A line with a dot on each point.
        Area,  ///< Filled steps, each from its x to the next.
        Bars,
    };

    Style style = Style::Line;
    QString name;  ///< Shown in the legend, unless empty.
    Ink ink;
    std::vector<double> x;  ///< Rising.
    std::vector<double> y;  ///< What the axis cannot show leaves a gap.
    double width = 1.5;
    bool dashed = false;
};

/// A vertical line.
struct Mark {
    double x = 0;
    Ink ink;
    QString label;
};

/// A ring around a point.
struct Spot {
    QPointF point;
    Ink ink;
    QString label;
    bool isLarge = false;
};

struct Chart {
    std::vector<Series> series;
    std::vector<Mark> marks;
    std::vector<Spot> spots;
    QString xLabel;
    QString yLabel;
    std::optional<ValueRange> xRange;  ///< Where absent, that of the data.
    std::optional<ValueRange> yRange;
    bool wholeX = false;  ///< Whether x counts something.
    bool showY = true;
    bool logY = false;
    bool percentY = false;
    bool zoomable = false;
    bool isOverTime = false;           ///< A drag then picks unless Shift is held, and y fits what the zoom shows.
    int axisGap = 0;                   ///< Room between the x axis and its numbers.
    std::function<QImage()> backdrop;  ///< Stretched over both ranges, behind the series.
    std::function<QString(QPointF)> describe;  ///< The tooltip for a place in the data.
    QString emptyText;                         ///< Shown where there is no series.
};

/// A QCustomPlot in the theme's colours. Only this class sees that library's slow header.
class Plot : public QWidget {
    Q_OBJECT
public:
    explicit Plot(QWidget* parent = nullptr);

    void setChart(Chart chart);
    /// The same, but a zoom stays.
    void updateChart(Chart chart);
    const Chart& chart() const { return m_chart; }
    /// Highlights one place along x.
    void setCurrentX(std::optional<double> x);
    ValueRange visibleX() const;
    void setVisibleX(ValueRange range);
    QPointF pixelOf(QPointF point) const;
    QPointF pointAt(QPointF pixel) const;
    QSize minimumSizeHint() const override;

signals:
    /// A click, or a drag over a chart that does not zoom.
    void picked(QPointF point);
    /// The user zoomed or panned.
    void visibleXChanged();

protected:
    /// The part inside the axes.
    QRect plotArea() const;
    virtual void paintOverlay(QPainter& painter);
    void updateOverlay();

    bool event(QEvent* event) override;
    void resizeEvent(QResizeEvent* event) override;
    void wheelEvent(QWheelEvent* event) override;
    void mousePressEvent(QMouseEvent* event) override;
    void mouseMoveEvent(QMouseEvent* event) override;
    void mouseReleaseEvent(QMouseEvent* event) override;
    void mouseDoubleClickEvent(QMouseEvent* event) override;

private:
    class Canvas;
    void paintLegend(QPainter& painter) const;
    void paintSpots(QPainter& painter) const;
    bool isZoomed() const;
    void moveView(ValueRange range);

    Canvas* m_canvas;
    Chart m_chart;
    ValueRange m_wholeX{0, 1};
    std::optional<double> m_currentX;
    QPointF m_pressedAt;
    ValueRange m_visibleAtPress;
};

}  // namespace ember::ui
