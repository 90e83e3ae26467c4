#pragma once

#include "core/media/images.h"

#include <QImage>
#include <QWidget>

namespace ember::ui {

/// A small grey picture to draw on with the mouse, light on dark. The right button erases.
class DrawingPad : public QWidget {
    Q_OBJECT
public:
    explicit DrawingPad(QSize pixels);

    media::Picture picture() const;
    void clear();

signals:
    /// After each stroke.
    void changed();

protected:
    void paintEvent(QPaintEvent* event) override;
    void mousePressEvent(QMouseEvent* event) override;
    void mouseMoveEvent(QMouseEvent* event) override;
    void mouseReleaseEvent(QMouseEvent* /*event*/) override { emit changed(); }

private:
    QPointF placeOf(const QMouseEvent& event) const;

    QImage m_image;
    QPointF m_last;
};

}  // namespace ember::ui
