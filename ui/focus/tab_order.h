#pragma once

#include <QObject>

namespace ember::ui {

/// While it lives, Tab goes through the controls of every window in the order of their layout. Qt's own order is that
/// of their making, which is wrong for every banner, row and page that is made late.
class TabOrder : public QObject {
public:
    explicit TabOrder(QObject* parent);

protected:
    bool eventFilter(QObject* watched, QEvent* event) override;
};

/// The controls in `widget` that Tab stops at, in the order of their layout.
QList<QWidget*> tabStopsOf(QWidget& widget);

}  // namespace ember::ui
