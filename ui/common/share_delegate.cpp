#include "ui/common/share_delegate.h"

#include "ui/common/theme.h"

#include <QPainter>

#include <algorithm>

namespace ember::ui {

void ShareDelegate::paint(QPainter* painter, const QStyleOptionViewItem& option, const QModelIndex& index) const {
    // The style fills the cell's background, so the bar goes on top and lets the text through.
    QStyledItemDelegate::paint(painter, option, index);
    const double share = index.data(shareRole).toDouble();
    if (!(share > 0))
        return;
    const QVariant chosen = index.data(shareColourRole);
    QColor colour = chosen.isValid() ? chosen.value<QColor>() : colours().accent;
    colour.setAlphaF(colours().dark ? 0.26F : 0.2F);
    QRectF bar = QRectF(option.rect).adjusted(2, 4, -2, -4);
    bar.setWidth(std::max(1.5, bar.width() * std::min(share, 1.0)));
    painter->save();
    painter->setRenderHint(QPainter::Antialiasing);
    painter->setPen(Qt::NoPen);
    painter->setBrush(colour);
    painter->drawRoundedRect(bar, 3, 3);
    painter->restore();
}

}  // namespace ember::ui
