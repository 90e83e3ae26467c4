#include "ui/common/share_table.h"

#include "ui/common/controls.h"
#include "ui/common/text.h"
#include "ui/common/theme.h"

#include <QHeaderView>

namespace ember::ui {

QTreeWidget* makeShareTable(const char* name, const QString& description) {
    QTreeWidget* table = named(new QTreeWidget, name, description);
    table->setRootIsDecorated(false);
    table->setUniformRowHeights(true);
    table->setHorizontalScrollBarPolicy(Qt::ScrollBarAlwaysOff);
    table->setItemDelegate(new ShareDelegate(table));
    table->header()->setStretchLastSection(false);
    table->header()->setSectionsMovable(false);
    return table;
}

void resetShareTable(QTreeWidget& table, const QStringList& headers, int wordColumns) {
    table.clear();
    table.setColumnCount(static_cast<int>(headers.size()));
    table.setHeaderLabels(headers);
    for (int column = 0; column < headers.size(); ++column) {
        const bool isWord = column < wordColumns;
        table.header()->setSectionResizeMode(column, isWord ? QHeaderView::Stretch : QHeaderView::Fixed);
        table.headerItem()->setTextAlignment(column, (isWord ? Qt::AlignLeft : Qt::AlignRight) | Qt::AlignVCenter);
        if (!isWord)
            table.header()->resizeSection(column, space(column + 1 == headers.size() ? 26 : 18));
    }
}

QTreeWidgetItem* addShareRow(QTreeWidget& table, const QStringList& cells, double share) {
    auto* item = new QTreeWidgetItem(cells);
    for (int column = 0; column < cells.size(); ++column) {
        item->setData(column, Qt::TextAlignmentRole, table.headerItem()->data(column, Qt::TextAlignmentRole));
        item->setToolTip(column, plainToolTip(cells[column]));
    }
    item->setData(static_cast<int>(cells.size()) - 1, shareRole, share);
    table.addTopLevelItem(item);
    return item;
}

}  // namespace ember::ui
