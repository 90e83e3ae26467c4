#pragma once

#include "core/base/diagnostic.h"
#include "ui/common/widgets.h"

class QBoxLayout;
class QComboBox;
class QLineEdit;

// In all of these, `name` is the object name and `description` is what a screen reader says.

namespace ember::ui {

template <typename Widget>
Widget* named(Widget* widget, const QString& name, const QString& description = {}) {
    widget->setObjectName(name);
    if (!description.isEmpty())
        widget->setAccessibleName(description);
    return widget;
}

QComboBox* makeChoice(const QString& name, const QString& description, const QStringList& items = {});
/// `width` is in steps of `space`.
QLineEdit* makeNumberField(const QString& name, const QString& description, int width, const QString& text = {});
QLineEdit* makeSearchField(const QString& name, const QString& description, const QString& placeholder);
Card* addCard(QBoxLayout& column, const QString& title, QWidget* content);
QPixmap swatchOf(const QColor& colour);
/// As one paragraph, for a label or a banner.
QString joinedText(const Diagnostics& diagnostics);

struct Stretch {
    int factor = 0;
};
/// In steps of `space`.
struct Gap {
    int steps;
};
/// A widget, a layout or empty room, with its stretch factor.
struct LayoutPart {
    LayoutPart(QWidget* shown, int factor = 0) : widget(shown), stretch(factor) {}
    LayoutPart(QLayout* nested, int factor = 0) : layout(nested), stretch(factor) {}
    LayoutPart(Stretch room) : stretch(room.factor) {}
    LayoutPart(Gap room) : gap(room.steps) {}

    QWidget* widget = nullptr;
    QLayout* layout = nullptr;
    int stretch = 0;
    int gap = 0;
};
/// Returns `box`.
QBoxLayout* addAll(QBoxLayout* box, std::initializer_list<LayoutPart> parts);

}  // namespace ember::ui
