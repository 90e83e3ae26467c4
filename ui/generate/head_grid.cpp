#include "ui/generate/head_grid.h"

#include "ui/common/controls.h"
#include "ui/common/text.h"
#include "ui/common/theme.h"
#include "ui/generate/shades.h"

#include <QKeyEvent>
#include <QPainter>
#include <QToolTip>

namespace ember::ui {
namespace {

/// How many cells apart the numbers of an axis are, so that each has `needed` pixels.
std::size_t strideFor(double cell, double needed) {
    std::size_t stride = 1;
    for (const std::size_t each : {1, 2, 5, 10, 20, 50, 100, 1000}) {
        stride = each;
        if (cell * static_cast<double>(each) >= needed)
            break;
    }
    return stride;
}

}  // namespace

HeadGrid::HeadGrid() {
    named(this, "headGrid", tr("Heads by layer"));
    setFont(fontFor(TextStyle::Caption));
    setFocusPolicy(Qt::StrongFocus);
    setSizePolicy(QSizePolicy::Preferred, QSizePolicy::Fixed);
}

void HeadGrid::setLook(LookPtr look) {
    m_look = std::move(look);
    update();
    if (!m_look || m_look->peaks.empty())
        return;
    m_layers = m_ablations.droppedLayers.empty() ? 0 : *m_ablations.droppedLayers.rbegin() + 1;
    m_heads = 0;
    for (const api::Stage& stage : m_look->stages)
        m_layers = std::max(m_layers, stage.layer.value_or(0) + 1);
    for (const runtime::AttentionRows& rows : m_look->attention) {
        m_layers = std::max(m_layers, rows.layer + 1);
        m_heads = std::max(m_heads, rows.heads);
    }
    updateGeometry();
    if (!m_chosen || m_chosen->layer >= m_layers || m_chosen->index >= m_heads)
        choose(*m_look->telling);
}

void HeadGrid::setAblations(const sketch::Ablations& ablations) {
    m_ablations = ablations;
    update();
}

void HeadGrid::choose(const Head& head) {
    m_chosen = head;
    setAccessibleDescription(describe(head));
    update();
    emit choiceChanged();
}

QSize HeadGrid::sizeHint() const {
    const int rows = static_cast<int>(std::min<std::size_t>(m_heads, 1000));
    return {space(60), std::clamp(rows * space(4), space(8), space(56)) + 2 * fontMetrics().height() + space(1)};
}

QRectF HeadGrid::plotArea() const {
    const int left = fontMetrics().height() + fontMetrics().horizontalAdvance("00") + space(2);
    return QRectF(rect()).adjusted(left, 2, -2, -2 * fontMetrics().height() - 2);
}

QRectF HeadGrid::cellOf(std::size_t layer, std::size_t head) const {
    const QRectF area = plotArea();
    const auto x = [&](std::size_t at) { return std::round(area.left() + area.width() * at / m_layers); };
    const auto y = [&](std::size_t at) { return std::round(area.top() + area.height() * at / m_heads); };
    return {QPointF(x(layer), y(head)), QPointF(x(layer + 1), y(head + 1))};
}

std::optional<Head> HeadGrid::headAt(const QPointF& point) const {
    const QRectF area = plotArea();
    if (!m_chosen || area.isEmpty() || !area.contains(point))
        return std::nullopt;
    const auto indexOf = [](double share, std::size_t count) {
        return std::min(static_cast<std::size_t>(share * count), count - 1);
    };
    return Head{indexOf((point.x() - area.left()) / area.width(), m_layers),
                indexOf((point.y() - area.top()) / area.height(), m_heads), m_chosen->isCross};
}

QString HeadGrid::describe(const Head& head) const {
    QString name = tr("Layer %1, head %2").arg(head.layer).arg(head.index);
    if (!m_look || !m_look->peaks.contains(head))
        return name;
    return tr("%1: strongest weight %2").arg(name, formatShare(m_look->peaks.at(head)));
}

void HeadGrid::paintAxes(QPainter& painter) const {
    const QRectF area = plotArea();
    const double line = fontMetrics().height();
    painter.setPen(colours().muted);
    for (std::size_t layer = 0; layer < m_layers; layer += strideFor(area.width() / m_layers, 1.6 * line))
        painter.drawText(QRectF(cellOf(layer, 0).center().x() - line, area.bottom() + 2, 2 * line, line),
                         Qt::AlignCenter, QString::number(layer));
    for (std::size_t head = 0; head < m_heads; head += strideFor(area.height() / m_heads, line))
        painter.drawText(QRectF(0, cellOf(0, head).center().y() - line / 2, area.left() - space(1), line),
                         Qt::AlignRight | Qt::AlignVCenter, QString::number(head));
    painter.drawText(QRectF(area.left(), area.bottom() + line, area.width(), line), Qt::AlignCenter, tr("Layer"));
    painter.save();
    painter.rotate(-90);
    painter.drawText(QRectF(-area.bottom(), 0, area.height(), line), Qt::AlignCenter, tr("Head"));
    painter.restore();
}

void HeadGrid::paintEvent(QPaintEvent* /*event*/) {
    if (!m_chosen)
        return;
    QPainter painter(this);
    paintAxes(painter);
    for (std::size_t layer = 0; layer < m_layers; ++layer) {
        for (std::size_t index = 0; index < m_heads; ++index) {
            const Head head{layer, index, m_chosen->isCross};
            const QRectF cell = cellOf(layer, index).adjusted(0, 0, -1, -1);
            const bool isOff = m_ablations.droppedLayers.contains(layer) ||
                               (!head.isCross && m_ablations.zeroedHeads.contains({layer, index}));
            if (isOff) {
                painter.setPen(colours().error);
                painter.drawLine(cell.topLeft(), cell.bottomRight());
                painter.drawLine(cell.topRight(), cell.bottomLeft());
            } else if (!m_look) {
                painter.fillRect(cell, colours().raised);
            } else if (const auto peak = m_look->peaks.find(head); peak != m_look->peaks.end()) {
                painter.fillRect(cell, headShade(peak->second));
            }
        }
    }
    painter.setPen(QPen(colours().text, 2, Qt::SolidLine, Qt::SquareCap, Qt::MiterJoin));
    painter.drawRect(cellOf(m_chosen->layer, m_chosen->index).adjusted(0, 0, -1, -1));
}

void HeadGrid::mousePressEvent(QMouseEvent* event) {
    if (const auto head = headAt(event->position()))
        choose(*head);
}

void HeadGrid::keyPressEvent(QKeyEvent* event) {
    if (!m_chosen) {
        event->ignore();
        return;
    }
    Head head = *m_chosen;
    switch (event->key()) {
    case Qt::Key_Left: head.layer -= head.layer > 0 ? 1 : 0; break;
    case Qt::Key_Right: head.layer = std::min(head.layer + 1, m_layers - 1); break;
    case Qt::Key_Up: head.index -= head.index > 0 ? 1 : 0; break;
    case Qt::Key_Down: head.index = std::min(head.index + 1, m_heads - 1); break;
    case Qt::Key_Home: head.layer = 0; break;
    case Qt::Key_End: head.layer = m_layers - 1; break;
    default: event->ignore(); return;
    }
    choose(head);
}

bool HeadGrid::event(QEvent* event) {
    if (event->type() != QEvent::ToolTip)
        return QWidget::event(event);
    const auto& help = *static_cast<QHelpEvent*>(event);
    if (const auto head = headAt(help.pos()))
        QToolTip::showText(help.globalPos(), plainToolTip(describe(*head)), this,
                           cellOf(head->layer, head->index).toRect());
    else
        QToolTip::hideText();
    return true;
}

}  // namespace ember::ui
