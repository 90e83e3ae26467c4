#include "ui/shell/drop_zones.h"

#include "ui/common/text.h"
#include "ui/common/theme.h"

#include <QPainter>

namespace ember::ui {

DropZones::DropZones(QWidget* window) : QWidget(window) {
    setAccessibleName(tr("Drop zones"));
    hide();
}

void DropZones::offer(const QString& comparison) {
    m_comparison = comparison;
    setGeometry(parentWidget()->rect());
    raise();
    show();
}

void DropZones::hover(const QPoint& position) {
    if (std::exchange(m_hovered, zoneAt(position)) != zoneAt(position))
        update();
}

DropZone DropZones::zoneAt(const QPoint& position) const {
    return !m_comparison.isEmpty() && position.x() >= width() / 2 ? DropZone::Compare : DropZone::Open;
}

QRect DropZones::areaOf(DropZone zone) const {
    const QRect all = rect().adjusted(space(8), space(8), -space(8), -space(8));
    if (m_comparison.isEmpty())
        return zone == DropZone::Open ? all : QRect();
    const int taken = all.width() / 2 + space(3);
    return zone == DropZone::Open ? all.adjusted(0, 0, -taken, 0) : all.adjusted(taken, 0, 0, 0);
}

void DropZones::paintEvent(QPaintEvent* /*event*/) {
    QPainter painter(this);
    painter.setRenderHint(QPainter::Antialiasing);
    QColor veil = colours().window;
    veil.setAlphaF(0.88F);
    painter.fillRect(rect(), veil);
    paintZone(painter, DropZone::Open, "open", tr("Open"), tr("in a new tab"));
    if (!m_comparison.isEmpty())
        paintZone(painter, DropZone::Compare, "compare", tr("Compare"), m_comparison);
}

void DropZones::paintZone(QPainter& painter, DropZone zone, const char* symbol, const QString& title,
                          const QString& detail) const {
    const bool hovered = zone == m_hovered;
    const auto tint = hovered ? &Colours::accent : &Colours::muted;
    const QRect area = areaOf(zone);
    painter.setPen(QPen(colours().*tint, hovered ? 2 : 1, hovered ? Qt::SolidLine : Qt::DashLine));
    painter.setBrush(blend(colours().surface, colours().accent, hovered ? 0.08 : 0));
    painter.drawRoundedRect(area, space(4), space(4));

    const QPoint centre = area.center();
    icon(symbol, tint).paint(&painter, QRect(centre.x() - space(7), centre.y() - space(18), space(14), space(14)));
    const QRect line(area.left() + space(4), centre.y() - space(2), area.width() - space(8), space(10));
    painter.setPen(colours().text);
    painter.setFont(fontFor(TextStyle::Title));
    painter.drawText(line, Qt::AlignCenter, title);
    painter.setPen(colours().muted);
    painter.setFont(font());
    painter.drawText(line.translated(0, space(8)), Qt::AlignCenter,
                     fontMetrics().elidedText(detail, Qt::ElideMiddle, line.width()));
}

}  // namespace ember::ui
