#include "ui/summary/portion_list.h"

#include "core/base/text.h"
#include "ui/common/share_delegate.h"
#include "ui/common/text.h"
#include "ui/common/theme.h"
#include "ui/summary/overview.h"

#include <QHeaderView>
#include <QKeyEvent>
#include <QPainter>

namespace ember::ui {
namespace {

enum Column { Label, Detail, Bar, Size, Share, Columns };
constexpr int pathRole = Qt::UserRole;

class PortionDelegate final : public QStyledItemDelegate {
public:
    using QStyledItemDelegate::QStyledItemDelegate;

    void paint(QPainter* painter, const QStyleOptionViewItem& option, const QModelIndex& index) const override {
        QStyledItemDelegate::paint(painter, option, index);
        if (index.column() != Bar)
            return;
        const double thickness = space(3) / 2.0;
        QRectF bar(option.rect.x() + space(1), QRectF(option.rect).center().y() - thickness / 2,
                   option.rect.width() - space(2), thickness);
        painter->save();
        painter->setRenderHint(QPainter::Antialiasing);
        painter->setPen(Qt::NoPen);
        painter->setBrush(colours().raised);
        painter->drawRoundedRect(bar, thickness / 2, thickness / 2);
        bar.setWidth(std::max(2.0, bar.width() * index.data(shareRole).toDouble()));
        painter->setBrush(colours().series[0]);
        painter->drawRoundedRect(bar, thickness / 2, thickness / 2);
        painter->restore();
    }

protected:
    void initStyleOption(QStyleOptionViewItem* option, const QModelIndex& index) const override {
        QStyledItemDelegate::initStyleOption(option, index);
        if (index.column() == Detail || index.column() == Share)
            option->palette.setColor(QPalette::Text, colours().muted);
        if (index.column() >= Size)
            option->displayAlignment = Qt::AlignRight | Qt::AlignVCenter;
    }
};

}  // namespace

PortionList::PortionList(const QString& title, QWidget* parent) : QTreeWidget(parent) {
    setAccessibleName(title);
    setColumnCount(Columns);
    setHeaderHidden(true);
    setRootIsDecorated(false);
    setUniformRowHeights(true);
    setTextElideMode(Qt::ElideMiddle);
    setItemDelegate(new PortionDelegate(this));
    setHorizontalScrollBarPolicy(Qt::ScrollBarAlwaysOff);
    setVerticalScrollBarPolicy(Qt::ScrollBarAlwaysOff);
    setSizePolicy(QSizePolicy::Expanding, QSizePolicy::Fixed);
    header()->setStretchLastSection(false);
    header()->setSectionResizeMode(Label, QHeaderView::Stretch);
    connect(this, &QTreeWidget::itemClicked, this, &PortionList::choose);
}

void PortionList::setPortions(std::span<const Portion> portions, std::uint64_t allBytes) {
    clear();
    for (const Portion& portion : portions) {
        const double share = static_cast<double>(portion.totals.bytes) / static_cast<double>(allBytes ? allBytes : 1);
        auto* item = new QTreeWidgetItem(this, {displayText(portion.label), displayText(portion.detail), QString(),
                                                toQString(formatBytes(portion.totals.bytes)), formatShare(share)});
        item->setData(Bar, shareRole, share);
        item->setData(Label, pathRole, QByteArray::fromStdString(portion.path));
        const std::string exact =
            counted(portion.totals.elements, "value") + ", " + counted(portion.totals.bytes, "byte");
        for (int column = 0; column < Columns; ++column)
            item->setToolTip(column, plainToolTip(item->text(Label) + '\n' + toQString(exact)));
        if (portion.guessed) {
            QFont italic = font();
            italic.setItalic(true);
            item->setFont(Detail, italic);
            item->setToolTip(Detail, tr("Guessed from field names and shapes."));
        }
    }
    updateGeometry();
}

QSize PortionList::sizeHint() const {
    return {space(100), topLevelItemCount() * std::max(0, sizeHintForRow(0)) + 2 * frameWidth()};
}

QSize PortionList::minimumSizeHint() const {
    return {space(40), sizeHint().height()};
}

void PortionList::resizeEvent(QResizeEvent* event) {
    const int flexible = std::max(0, width() - space(33));
    header()->resizeSection(Detail, flexible * 33 / 100);
    header()->resizeSection(Bar, flexible * 25 / 100);
    header()->resizeSection(Size, space(19));
    header()->resizeSection(Share, space(14));
    QTreeWidget::resizeEvent(event);
}

void PortionList::keyPressEvent(QKeyEvent* event) {
    if (currentItem() && (event->key() == Qt::Key_Return || event->key() == Qt::Key_Space))
        choose(currentItem());
    else
        QTreeWidget::keyPressEvent(event);
}

void PortionList::choose(const QTreeWidgetItem* item) {
    clearSelection();
    if (const std::string path = item->data(Label, pathRole).toByteArray().toStdString(); !path.empty())
        emit chosen(path);
}

}  // namespace ember::ui
