#include "ui/run/drawing_pad.h"

#include "ui/common/theme.h"

#include <QMouseEvent>
#include <QPainter>

namespace ember::ui {

DrawingPad::DrawingPad(QSize pixels) : m_image(pixels, QImage::Format_RGB32) {
    setAccessibleName(tr("Drawing"));
    setToolTip(tr("Draw with the left button, and erase with the right."));
    setCursor(Qt::CrossCursor);
    setContextMenuPolicy(Qt::PreventContextMenu);
    setFixedSize(pixels.scaled(space(40), space(40), Qt::KeepAspectRatio));
    m_image.fill(Qt::black);
}

media::Picture DrawingPad::picture() const {
    media::Picture picture{static_cast<std::size_t>(m_image.width()), static_cast<std::size_t>(m_image.height()), 1};
    for (int y = 0; y < m_image.height(); ++y) {
        for (int x = 0; x < m_image.width(); ++x)
            picture.pixels.push_back(qGray(m_image.pixel(x, y)));
    }
    return picture;
}

void DrawingPad::clear() {
    m_image.fill(Qt::black);
    update();
    emit changed();
}

QPointF DrawingPad::placeOf(const QMouseEvent& event) const {
    return event.position() * m_image.width() / width();
}

void DrawingPad::paintEvent(QPaintEvent* /*event*/) {
    QPainter(this).drawImage(rect(), m_image);
}

void DrawingPad::mousePressEvent(QMouseEvent* event) {
    m_last = placeOf(*event) + QPointF(0.01, 0);  // a line of no length leaves no dot
    mouseMoveEvent(event);
}

void DrawingPad::mouseMoveEvent(QMouseEvent* event) {
    // About as thick as the strokes of MNIST's digits.
    const double thickness = std::max(1.0, m_image.width() / 11.0);
    QPainter painter(&m_image);
    painter.setRenderHint(QPainter::Antialiasing);
    painter.setPen(QPen(event->buttons().testFlag(Qt::RightButton) ? Qt::black : Qt::white, thickness, Qt::SolidLine,
                        Qt::RoundCap));
    const QPointF place = placeOf(*event);
    painter.drawLine(std::exchange(m_last, place), place);
    update();
}

}  // namespace ember::ui
