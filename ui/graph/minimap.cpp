#include "ui/graph/minimap.h"

#include "ui/common/theme.h"

#include <QMouseEvent>
#include <QPainter>

#include <cmath>

namespace ember::ui {
namespace {

QImage pictureOf(const diagram::Scene& scene, const diagram::Palette& palette, QSize size, const Progress& progress) {
    QImage picture(size, QImage::Format_RGB32);
    picture.fill(palette.page);
    QPainter painter(&picture);
    const double across = size.width() / scene.bounds().width;
    const double down = size.height() / scene.bounds().height;
    for (const diagram::Box& box : std::span(scene.boxes).subspan(1)) {
        progress.checkCancelled();
        const diagram::Item& item = scene.outline().items[box.item];
        const Rgb mark = palette.markOf(item);
        const bool hasFamily = item.node && !item.computesShape && scene.outline().changes.empty();
        QColor colour(mark != diagram::noColour ? mark : hasFamily ? palette.colourOf(item.family) : palette.line);
        colour.setAlphaF(box.isFrame ? 0.1F : 0.8F);
        painter.fillRect(QRectF(box.rect.x * across, box.rect.y * down, std::max(1.0, box.rect.width * across),
                                std::max(1.0, box.rect.height * down)),
                         colour);
    }
    return picture;
}

}  // namespace

Minimap::Minimap(QWidget* parent) : QWidget(parent) {
    setObjectName("minimap");
    setAccessibleName(tr("Minimap"));
    setAttribute(Qt::WA_OpaquePaintEvent);
    setCursor(Qt::PointingHandCursor);
    hide();
}

void Minimap::setScene(diagram::ScenePtr scene, const diagram::Palette& palette, QSize room) {
    m_whole = scene->bounds();
    const double scale = std::min(room.width() / m_whole.width, room.height() / m_whole.height);
    resize(std::max(space(12), qRound(m_whole.width * scale)), std::max(space(12), qRound(m_whole.height * scale)));
    m_job.start([scene = std::move(scene), palette, size = size() * devicePixelRatioF()](
                    Progress& progress) { return pictureOf(*scene, palette, size, progress); },
                [this](const Result<QImage>& picture) {
                    m_picture = picture.value_or(QImage());
                    update();
                });
}

void Minimap::setVisibleArea(const diagram::Rect& area) {
    m_area = area;
    const diagram::Rect inner = m_whole.grown(-20);
    setVisible(!area.contains(inner.corner()) || !area.contains({inner.right(), inner.bottom()}));
    update();
}

void Minimap::paintEvent(QPaintEvent* /*event*/) {
    QPainter painter(this);
    painter.fillRect(rect(), colours().surface);
    painter.drawImage(rect(), m_picture);
    painter.setPen(colours().border);
    painter.drawRect(rect().adjusted(0, 0, -1, -1));
    const double across = width() / m_whole.width;
    const double down = height() / m_whole.height;
    const QRectF seen(m_area.x * across, m_area.y * down, std::max(3.0, m_area.width * across),
                      std::max(3.0, m_area.height * down));
    QColor tint = colours().accent;
    painter.setPen(tint);
    tint.setAlphaF(0.1F);
    painter.setBrush(tint);
    painter.drawRect(seen.intersected(rect().adjusted(0, 0, -1, -1)).toRect());
}

void Minimap::mousePressEvent(QMouseEvent* event) {
    emit centreChosen(
        {event->position().x() / width() * m_whole.width, event->position().y() / height() * m_whole.height});
}

void Minimap::mouseMoveEvent(QMouseEvent* event) {
    if (event->buttons() != Qt::NoButton)
        mousePressEvent(event);
}

}  // namespace ember::ui
