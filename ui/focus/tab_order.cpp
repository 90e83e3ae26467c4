#include "ui/focus/tab_order.h"

#include <QApplication>
#include <QBoxLayout>
#include <QFileDialog>
#include <QKeyEvent>
#include <QPlainTextEdit>
#include <QScrollArea>

namespace ember::ui {
namespace {

std::pair<int, int> readingOrderOf(const QRect& place) {
    return {place.top(), place.left()};
}

void addWidgetsOf(const QLayout& layout, QList<QWidget*>& widgets) {
    std::vector<QLayoutItem*> items(layout.count());
    for (int index = 0; index < layout.count(); ++index)
        items[index] = layout.itemAt(index);
    if (!qobject_cast<const QBoxLayout*>(&layout))
        std::ranges::stable_sort(items, {}, [](const QLayoutItem* item) { return readingOrderOf(item->geometry()); });
    for (QLayoutItem* item : items) {
        if (item->widget())
            widgets << item->widget();
        else if (item->layout())
            addWidgetsOf(*item->layout(), widgets);
    }
}

QList<QWidget*> childrenInOrder(const QWidget& parent) {
    QList<QWidget*> children;
    if (parent.layout())
        addWidgetsOf(*parent.layout(), children);
    QList<QWidget*> others = parent.findChildren<QWidget*>(Qt::FindDirectChildrenOnly);
    others.removeIf([&children](const QWidget* child) { return child->isWindow() || children.contains(child); });
    std::ranges::stable_sort(others, {}, [](const QWidget* child) { return readingOrderOf(child->geometry()); });
    return children + others;
}

bool usesTabItself(const QWidget& widget) {
    const auto* editor = qobject_cast<const QPlainTextEdit*>(&widget);
    return (editor && !editor->isReadOnly() && !editor->tabChangesFocus()) ||
           widget.window()->windowType() == Qt::Popup || qobject_cast<const QFileDialog*>(widget.window());
}

}  // namespace

QList<QWidget*> tabStopsOf(QWidget& widget) {
    if (!widget.isVisible() || !widget.isEnabled())
        return {};
    if ((widget.focusPolicy() & Qt::TabFocus) != 0 && !widget.focusProxy() && !widget.isWindow())
        return {&widget};
    QList<QWidget*> stops;
    for (QWidget* child : childrenInOrder(widget))
        stops += tabStopsOf(*child);
    return stops;
}

TabOrder::TabOrder(QObject* parent) : QObject(parent) {
    qApp->installEventFilter(this);
}

bool TabOrder::eventFilter(QObject* watched, QEvent* event) {
    if (event->type() != QEvent::KeyPress || watched != QApplication::focusWidget())
        return false;
    const auto& press = *static_cast<QKeyEvent*>(event);
    QWidget* focused = QApplication::focusWidget();
    const bool isTab = press.key() == Qt::Key_Tab || press.key() == Qt::Key_Backtab;
    if (!isTab || press.modifiers().testAnyFlags(Qt::ControlModifier | Qt::AltModifier) || usesTabItself(*focused))
        return false;
    const QList<QWidget*> stops = tabStopsOf(*focused->window());
    const qsizetype now = stops.indexOf(focused);
    if (now < 0)
        return false;
    const bool goesBack = press.key() == Qt::Key_Backtab || press.modifiers().testFlag(Qt::ShiftModifier);
    QWidget* next = stops[(now + (goesBack ? stops.size() - 1 : 1)) % stops.size()];
    next->setFocus(goesBack ? Qt::BacktabFocusReason : Qt::TabFocusReason);
    for (QWidget* outer = next->parentWidget(); outer; outer = outer->parentWidget()) {
        if (auto* area = qobject_cast<QScrollArea*>(outer))
            area->ensureWidgetVisible(next);
    }
    return true;
}

}  // namespace ember::ui
