#pragma once

#include "core/diagram/painter.h"
#include "ui/common/job.h"

#include <QImage>
#include <QWidget>

namespace ember::ui {

/// The whole scene in small, with the part that is in view. A tall one is squeezed, and keeps its width.
class Minimap : public QWidget {
    Q_OBJECT

public:
    explicit Minimap(QWidget* parent);

    void setScene(diagram::ScenePtr scene, const diagram::Palette& palette, QSize room);
    void setVisibleArea(const diagram::Rect& area);

signals:
    void centreChosen(ember::diagram::Point point);

protected:
    void paintEvent(QPaintEvent* event) override;
    void mousePressEvent(QMouseEvent* event) override;
    void mouseMoveEvent(QMouseEvent* event) override;

private:
    JobRunner m_job;
    diagram::Rect m_whole;
    diagram::Rect m_area;
    QImage m_picture;
};

}  // namespace ember::ui
