#pragma once

#include "core/render/distribution.h"
#include "ui/plots/plot.h"

namespace ember::ui {

/// A histogram above the colours that its values get, so that it is the legend of a heatmap too.
class HistogramPlot : public Plot {
    Q_OBJECT
public:
    enum class Handles { None, Draggable };

    explicit HistogramPlot(Handles handles, QWidget* parent = nullptr);

    /// The axis covers both the histogram and the range of the scale.
    void setHistogram(const Histogram& histogram, const ColourScale& scale, bool logarithmic);

signals:
    /// For a diverging scale the two handles mirror each other.
    void rangeDragged(ember::ValueRange range);

protected:
    void paintOverlay(QPainter& painter) override;
    void mousePressEvent(QMouseEvent* event) override;
    void mouseMoveEvent(QMouseEvent* event) override;

private:
    Handles m_handles;
    ColourScale m_scale;
    bool m_draggingLow = false;
};

}  // namespace ember::ui
