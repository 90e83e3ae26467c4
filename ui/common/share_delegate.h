#pragma once

#include <QStyledItemDelegate>

namespace ember::ui {

/// A double from 0 to 1: how much of the cell the bar fills. A cell without it has no bar.
inline constexpr int shareRole = Qt::UserRole + 100;
/// A QColor for the bar, in place of the accent.
inline constexpr int shareColourRole = Qt::UserRole + 101;

/// Draws a quiet bar behind a cell's text.
class ShareDelegate : public QStyledItemDelegate {
public:
    using QStyledItemDelegate::QStyledItemDelegate;
    void paint(QPainter* painter, const QStyleOptionViewItem& option, const QModelIndex& index) const override;
};

}  // namespace ember::ui
