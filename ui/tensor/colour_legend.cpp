#include "ui/tensor/colour_legend.h"

#include "core/base/text.h"
#include "ui/common/text.h"
#include "ui/common/theme.h"

#include <QPainter>

namespace ember::ui {

ColourLegend::ColourLegend(QWidget* parent) : QWidget(parent) {
    setFixedHeight(space(4));
}

void ColourLegend::setScale(const ColourScale& scale, const Statistics& statistics) {
    m_scale = scale;
    m_statistics = statistics;
    update();
}

void ColourLegend::clear() {
    m_scale.reset();
    update();
}

void ColourLegend::paintEvent(QPaintEvent* /*event*/) {
    if (!m_scale)
        return;
    m_scale->dark = colours().dark;
    QPainter painter(this);
    painter.setFont(fontFor(TextStyle::Caption));
    painter.setPen(colours().muted);
    QRect room = rect().adjusted(space(1), 0, -space(1), 0);
    const auto writeAtRight = [&](const std::string& text) {
        painter.drawText(room, Qt::AlignRight | Qt::AlignVCenter, toQString(text));
        room.setRight(room.right() - painter.fontMetrics().horizontalAdvance(toQString(text)) - space(1));
    };
    const int top = (height() - space(2)) / 2;
    for (const auto& [count, name, colour] :
         {std::tuple(m_statistics.inf, " Inf", infinityColour), std::tuple(m_statistics.nan, " NaN", nanColour)}) {
        if (count == 0)
            continue;
        writeAtRight(formatCount(count) + name);
        painter.fillRect(room.right() - space(2), top, space(2), space(2), QColor(colour));
        room.setRight(room.right() - space(4));
    }
    if (m_statistics.finite == 0)
        return;

    const auto [low, high] = m_scale->range;
    writeAtRight((m_statistics.max > high ? "≥ " : "") + formatNumber(high));
    const QString start = toQString((m_statistics.min < low ? "≤ " : "") + formatNumber(low));
    painter.drawText(room, Qt::AlignVCenter, start);
    room.setLeft(room.left() + painter.fontMetrics().horizontalAdvance(start) + space(1));
    for (int x = 0; x < room.width(); ++x)
        painter.fillRect(room.left() + x, top, 1, space(2),
                         QColor(m_scale->colourAt(low < high ? (x + 0.5) / room.width() : 0.5)));
}

}  // namespace ember::ui
