// What the mouse and the keyboard do in a GraphView.

#include "ui/common/text.h"
#include "ui/graph/graph_view.h"

#include <QKeyEvent>
#include <QToolTip>

#include <algorithm>
#include <cmath>
#include <utility>

namespace ember::ui {

using namespace diagram;

Index GraphView::boxUnder(QPointF position) const {
    return m_scene ? m_scene->boxAt(toScene(position)) : noIndex;
}

Index GraphView::itemUnder(QPointF position) const {
    const Index box = boxUnder(position);
    return box == noIndex ? noIndex : m_scene->boxes[box].item;
}

Index GraphView::handleUnder(QPointF position) const {
    const Index index = boxUnder(position);
    if (index == noIndex)
        return noIndex;
    const Box& box = m_scene->boxes[index];
    const Point point = toScene(position);
    if (!box.card.badge.empty() && box.badge().grown(3).contains(point))
        return box.stack != noIndex ? box.stack : box.item;
    const bool isCentred = box.card.rows.empty() && box.card.shares.empty() && !box.isFrame;
    Rect arrow = box.header();
    arrow.width = Card::padding + Card::arrowWidth + (isCentred ? (arrow.width - box.card.headerWidth()) / 2 : 0);
    return box.card.opens && arrow.contains(point) ? box.item : noIndex;
}

QString GraphView::toolTipAt(QPointF position) const {
    if (!m_scene)
        return {};
    const Outline& outline = m_scene->outline();
    const Point point = toScene(position);
    for (const Index label : m_scene->labels.within({point.x, point.y, 0, 0})) {
        const OutlineValue& value = outline.values[m_scene->labels[label].value];
        return displayText(value.name) + '\n' + displayText(formatType(*value.type)) +
               (value.quantization
                    ? '\n' + tr("Quantised to %1").arg(displayText(describeQuantization(outline, *value.quantization)))
                    : QString());
    }
    if (const Index handle = handleUnder(position);
        handle != noIndex && outline.items[handle].kind == Item::Kind::Repeat)
        return m_scene->folding.isOpen(handle) ? tr("Stack the repeats") : tr("Show every repeat");
    const Index box = boxUnder(position);
    if (box == noIndex || (m_scene->boxes[box].isFrame && !m_scene->boxes[box].header().contains(point)))
        return {};
    const Item& item = outline.items[m_scene->boxes[box].item];
    return displayText(item.node ? item.node->name : item.path);
}

bool GraphView::event(QEvent* event) {
    if (event->type() == QEvent::ToolTip) {
        const auto* help = static_cast<QHelpEvent*>(event);
        const QString text = toolTipAt(help->pos());
        QToolTip::showText(help->globalPos(), text.isEmpty() ? text : plainToolTip(text), this);
        return true;
    }
    if (event->type() == QEvent::Leave) {
        m_overlay.hovered = noIndex;
        update();
    } else if (event->type() == QEvent::PaletteChange && m_scene) {
        refreshOverlay();
        refreshMinimap();
    } else if (event->type() == QEvent::NativeGesture) {
        if (const auto* pinch = static_cast<QNativeGestureEvent*>(event); pinch->gestureType() == Qt::ZoomNativeGesture)
            zoomAt(pinch->position(), 1 + pinch->value());
    }
    return QWidget::event(event);
}

void GraphView::mousePressEvent(QMouseEvent* event) {
    if (event->button() != Qt::RightButton)
        m_grip = event->position();
    m_isDragging = false;
}

void GraphView::mouseMoveEvent(QMouseEvent* event) {
    if (m_grip && (m_isDragging || (event->position() - *m_grip).manhattanLength() > 4)) {
        m_isDragging = true;
        setCursor(Qt::ClosedHandCursor);
        panBy(event->position() - *m_grip);
        m_grip = event->position();
        return;
    }
    setCursor(handleUnder(event->position()) != noIndex ? Qt::PointingHandCursor : Qt::ArrowCursor);
    Index box = boxUnder(event->position());
    if (box != noIndex && m_scene->boxes[box].isFrame &&
        !m_scene->boxes[box].header().contains(toScene(event->position())))
        box = noIndex;
    if (std::exchange(m_overlay.hovered, box) != box)
        update();
}

void GraphView::mouseReleaseEvent(QMouseEvent* event) {
    const bool isClick = m_grip && !m_isDragging && event->button() == Qt::LeftButton;
    m_grip.reset();
    unsetCursor();
    if (!isClick || !m_scene)
        return;
    m_alternatives.clear();
    if (const Index handle = handleUnder(event->position()); handle != noIndex)
        toggle(handle);
    else
        setSelection(itemUnder(event->position()));
}

void GraphView::mouseDoubleClickEvent(QMouseEvent* event) {
    // The first click on a handle has acted already.
    if (m_selection != noIndex && itemUnder(event->position()) == m_selection &&
        handleUnder(event->position()) == noIndex)
        activate(m_selection);
}

void GraphView::activate(Index item) {
    if (m_scene->outline().hasChildren(item))
        toggle(item);
    else
        emit activated(item);
}

void GraphView::wheelEvent(QWheelEvent* event) {
    const QPointF pixels = event->pixelDelta().isNull() ? QPointF(event->angleDelta()) * 0.75 : event->pixelDelta();
    if (event->modifiers().testFlag(Qt::ControlModifier))
        zoomAt(event->position(), std::pow(1.2, event->angleDelta().y() / 120.0));
    else
        panBy(event->modifiers().testFlag(Qt::ShiftModifier) ? pixels.transposed() : pixels);
}

void GraphView::contextMenuEvent(QContextMenuEvent* event) {
    if (!m_scene)
        return;
    if (event->reason() == QContextMenuEvent::Mouse)
        setSelection(itemUnder(event->pos()));
    const bool atSelection = event->reason() != QContextMenuEvent::Mouse && m_selection != noIndex;
    emit menuRequested(atSelection ? mapToGlobal(headerOf(m_selection).center().toPoint()) : event->globalPos());
}

void GraphView::walk(Direction direction) {
    const std::vector<Box>& boxes = m_scene->boxes;
    const Outline& outline = m_scene->outline();
    const Index from = m_selection == noIndex ? 0 : m_scene->boxOf[m_selection];
    std::vector<Index> next;
    for (const Scene::Link& link : m_scene->links) {
        const auto [near, far] =
            direction == Direction::Downstream ? std::pair(link.from, link.to) : std::pair(link.to, link.from);
        // From an open block, down leads to its first node and up to what feeds it.
        const bool isInside = outline.holds(boxes[from].item, boxes[far].item);
        const bool entersIt = boxes[from].isFrame && direction == Direction::Downstream;
        if (entersIt ? isInside : !isInside && outline.holds(boxes[from].item, boxes[near].item))
            next.push_back(far);
    }
    if (from == 0)
        next.assign(boxes.size() > 1 ? 1 : 0, 1);
    if (next.empty())
        return;
    const auto distanceOf = [&](Index box) {
        const Rect& rect = boxes[box].rect;
        return std::pair(outline.items[boxes[box].item].computesShape,
                         std::abs(rect.y - boxes[from].rect.y) +
                             std::abs(rect.centre().x - boxes[from].rect.centre().x));
    };
    const Index item = boxes[std::ranges::min(next, {}, distanceOf)].item;
    setSelection(item);
    bringIntoView(item);
    std::ranges::sort(next, {}, [&](Index box) { return std::pair(boxes[box].rect.centre().x, box); });
    next.erase(std::unique(next.begin(), next.end()), next.end());
    m_alternatives = std::move(next);
}

void GraphView::stepAside(int step) {
    const auto current = std::ranges::find(m_alternatives, m_overlay.selected);
    if (current == m_alternatives.end())
        return;
    const std::ptrdiff_t count = std::ssize(m_alternatives);
    setSelection(m_scene->boxes[m_alternatives[(current - m_alternatives.begin() + step + count) % count]].item);
    bringIntoView(m_selection);
}

void GraphView::keyPressEvent(QKeyEvent* event) {
    if (!m_scene || event->modifiers().testFlag(Qt::AltModifier))
        return QWidget::keyPressEvent(event);
    const Box* selected = m_selection == noIndex ? nullptr : &m_scene->boxes[m_scene->boxOf[m_selection]];
    switch (event->key()) {
    case Qt::Key_Down: walk(Direction::Downstream); break;
    case Qt::Key_Up: walk(Direction::Upstream); break;
    case Qt::Key_Left: stepAside(-1); break;
    case Qt::Key_Right: stepAside(1); break;
    case Qt::Key_PageDown: panBy({0, -0.85 * height()}); break;
    case Qt::Key_PageUp: panBy({0, 0.85 * height()}); break;
    case Qt::Key_Home: frameTop(); break;
    case Qt::Key_End: select(m_scene->boxes.size() > 1 ? m_scene->boxes.back().item : noIndex); break;
    case Qt::Key_Escape: select(noIndex); break;
    case Qt::Key_Return:
    case Qt::Key_Enter:
    case Qt::Key_Space:
        if (selected)
            activate(selected->item);
        break;
    case Qt::Key_X:
        if (selected && !selected->card.badge.empty())
            toggle(selected->stack != noIndex ? selected->stack : selected->item);
        break;
    case Qt::Key_Backspace:
        if (selected && selected->parent != 0) {
            setSelection(m_scene->boxes[selected->parent].item);
            toggle(m_selection);
        }
        break;
    default: QWidget::keyPressEvent(event);
    }
}

}  // namespace ember::ui
