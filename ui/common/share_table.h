#pragma once

#include "ui/common/share_delegate.h"

#include <QTreeWidget>

// A short, flat table of words and then figures, with a bar behind the last.
namespace ember::ui {

QTreeWidget* makeShareTable(const char* name, const QString& description);
/// Empties it. The first `wordColumns` share the room that the figures leave.
void resetShareTable(QTreeWidget& table, const QStringList& headers, int wordColumns = 1);
QTreeWidgetItem* addShareRow(QTreeWidget& table, const QStringList& cells, double share);

}  // namespace ember::ui
