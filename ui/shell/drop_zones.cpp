#include "ui/shell/drop_zones.h"

#include "ui/common/text.h"
#include "ui/common/theme.h"

#include <QPainter>

namespace ember::ui {

DropZones::DropZones(QWidget* window) : QWidget(window) {
    setAccessibleName(tr("Drop zones"));
    hide();
}

void DropZones::offer(const QString& opening, const QString& comparison, const QString& binding) {
    m_zones = {{DropZone::Open, "open", tr("Open"), opening},
               {DropZone::Compare, "compare", tr("Compare"), comparison},
               {DropZone::Bind, "link", tr("Bind"), binding}};
    std::erase_if(m_zones, [](const Zone& zone) { return zone.detail.isEmpty(); });
    setGeometry(parentWidget()->rect());
    raise();
    show();
}

void DropZones::hover(const QPoint& position) {
    if (std::exchange(m_hovered, zoneAt(position)) != zoneAt(position))
        update();
}

DropZone DropZones::zoneAt(const QPoint& position) const {
    const auto count = static_cast<int>(m_zones.size());
    return count == 0 ? DropZone::Open : m_zones[std::clamp(position.x() * count / width(), 0, count - 1)].kind;
}

QRect DropZones::areaOf(DropZone zone) const {
    const auto found = std::ranges::find(m_zones, zone, &Zone::kind);
    if (found == m_zones.end())
        return {};
    const QRect all = rect().adjusted(space(8), space(8), -space(8), -space(8));
    const int gap = space(6);
    const int step = (all.width() + gap) / static_cast<int>(m_zones.size());
    return {all.left() + static_cast<int>(found - m_zones.begin()) * step, all.top(), step - gap, all.height()};
}

void DropZones::paintEvent(QPaintEvent* /*event*/) {
    QPainter painter(this);
    painter.setRenderHint(QPainter::Antialiasing);
    QColor veil = colours().window;
    veil.setAlphaF(0.88F);
    painter.fillRect(rect(), veil);
    for (const Zone& zone : m_zones)
        paintZone(painter, zone);
}

void DropZones::paintZone(QPainter& painter, const Zone& offered) const {
    const auto& [zone, symbol, title, detail] = offered;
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
