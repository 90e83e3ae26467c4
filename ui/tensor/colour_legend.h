#pragma once

#include "core/render/distribution.h"

#include <QWidget>

namespace ember::ui {

/// One line below a heatmap: the colours between the ends of the range, and those of NaN and Inf where there are any.
class ColourLegend : public QWidget {
public:
    explicit ColourLegend(QWidget* parent = nullptr);
    void setScale(const ColourScale& scale, const Statistics& statistics);
    void clear();

protected:
    void paintEvent(QPaintEvent* event) override;

private:
    std::optional<ColourScale> m_scale;
    Statistics m_statistics;
};

}  // namespace ember::ui
