#include "ui/compare/change_model.h"

#include "core/base/text.h"
#include "ui/common/job.h"
#include "ui/common/share_delegate.h"
#include "ui/common/text.h"
#include "ui/common/theme.h"

#include <QGuiApplication>
#include <QPainter>

#include <cmath>

namespace ember::ui {
namespace {

QString statusOf(const ChangeNode& node) {
    if (node.isGroup() && node.differingLeaves > 0)
        return QObject::tr("%1 of %2").arg(node.differingLeaves).arg(node.leaves);
    if (node.row && node.row->retyped && node.verdict == Verdict::Changed)
        return QObject::tr("changed, retyped");
    return toQString(nameOf(node.verdict));
}

QString textOf(const ChangeNode& node, ChangeColumn column) {
    const bool measured = node.change && (node.maxAbs > 0 || node.changedValues > 0);
    switch (column) {
    case ChangeColumn::Name: return displayText(node.name);
    case ChangeColumn::Status: return statusOf(node);
    case ChangeColumn::Change: return measured ? toQString(formatPercent(*node.change)) : QString();
    case ChangeColumn::Largest: return measured ? toQString(formatNumber(node.maxAbs)) : QString();
    case ChangeColumn::Values: break;
    }
    return measured ? toQString(formatPercent(node.changedShare())) : QString();
}

QString explanationOf(const ChangeNode& node, ChangeColumn column) {
    if (node.field)
        return displayText(node.field->path) + '\n' + displayText(describeChange(*node.field));
    if (node.isGroup())
        return QObject::tr("%1 of %2 differ. Change and max are the largest within.")
            .arg(node.differingLeaves)
            .arg(node.leaves);
    if (node.change && column == ChangeColumn::Change)
        return toQString(formatExact(*node.change));
    if (node.change && column == ChangeColumn::Largest)
        return toQString(formatExact(node.maxAbs));
    if (node.change && column == ChangeColumn::Values)
        return QObject::tr("%1 of %2")
            .arg(toQString(formatExactCount(node.changedValues)), toQString(formatExactCount(node.comparedValues)));
    return (displayText(node.row->path()) + '\n' + displayText(remarksOn(*node.row))).trimmed();
}

QPixmap dotOf(const QColor& colour, bool hollow) {
    const double side = space(3);
    const double ratio = qApp->devicePixelRatio();
    QPixmap dot((QSizeF(side, side) * ratio).toSize());
    dot.setDevicePixelRatio(ratio);
    dot.fill(Qt::transparent);
    QPainter painter(&dot);
    painter.setRenderHint(QPainter::Antialiasing);
    painter.setPen(colour);
    painter.setBrush(hollow ? QBrush() : colour);
    painter.drawEllipse(QRectF(1.5, 1.5, side - 3, side - 3));
    return dot;
}

int alignmentOf(int column) {
    return Qt::AlignVCenter | (column >= static_cast<int>(ChangeColumn::Change) ? Qt::AlignRight : Qt::AlignLeft);
}

}  // namespace

QColor colourOf(Verdict verdict) {
    switch (verdict) {
    case Verdict::Same: return colours().muted;
    case Verdict::Changed: return colours().accent;
    case Verdict::Reshaped: return colours().series[3];
    case Verdict::Added: return colours().success;
    case Verdict::Removed:
    case Verdict::NotFinite: return colours().error;
    default: return colours().info;
    }
}

ChangeModel::~ChangeModel() {
    discardLater(std::move(m_tree));
}

void ChangeModel::setTree(std::shared_ptr<const ChangeTree> tree) {
    beginResetModel();
    m_tree.swap(tree);
    endResetModel();
    discardLater(std::move(tree));
}

QModelIndex ChangeModel::indexOf(int node) const {
    return node == 0 ? QModelIndex() : createIndex(m_tree->nodes[node].place, 0, node);
}

QModelIndex ChangeModel::index(int row, int column, const QModelIndex& parent) const {
    if (row < 0 || row >= rowCount(parent) || column < 0 || column >= changeColumns)
        return {};
    return createIndex(row, column, nodeAt(parent).children[row]);
}

QModelIndex ChangeModel::parent(const QModelIndex& child) const {
    return child.isValid() ? indexOf(nodeAt(child).parent) : QModelIndex();
}

int ChangeModel::rowCount(const QModelIndex& parent) const {
    return parent.column() > 0 ? 0 : static_cast<int>(nodeAt(parent).children.size());
}

int ChangeModel::columnCount(const QModelIndex& /*parent*/) const {
    return changeColumns;
}

double ChangeModel::shareOf(const ChangeNode& node) const {
    if (!node.change || node.changedValues == 0)
        return 0;
    return *node.change < m_tree->largestChange ? *node.change / m_tree->largestChange : *node.change > 0;
}

QVariant ChangeModel::data(const QModelIndex& index, int role) const {
    if (!index.isValid())
        return {};
    const ChangeNode& node = nodeAt(index);
    const auto column = static_cast<ChangeColumn>(index.column());
    switch (role) {
    case Qt::DisplayRole: return textOf(node, column);
    case Qt::ToolTipRole: return plainToolTip(explanationOf(node, column));
    case Qt::TextAlignmentRole: return alignmentOf(index.column());
    case Qt::ForegroundRole:
        if (node.verdict == Verdict::Same || (node.isGroup() && column != ChangeColumn::Name))
            return colours().muted;
        return column == ChangeColumn::Status && node.verdict != Verdict::Changed ? colourOf(node.verdict) : QVariant();
    case Qt::DecorationRole: {
        if (column != ChangeColumn::Name)
            return {};
        const bool graded = node.verdict == Verdict::Changed && node.change;
        const double strength = graded ? 0.22 + 0.78 * std::sqrt(shareOf(node)) : 1;
        return dotOf(blend(colours().surface, colourOf(node.verdict), strength), node.verdict == Verdict::Same);
    }
    case shareRole: return column == ChangeColumn::Change ? shareOf(node) : QVariant();
    case shareColourRole: return colourOf(node.verdict == Verdict::Rounding ? Verdict::Rounding : Verdict::Changed);
    default: return {};
    }
}

QVariant ChangeModel::headerData(int section, Qt::Orientation orientation, int role) const {
    if (orientation != Qt::Horizontal || section < 0 || section >= changeColumns)
        return {};
    if (role == Qt::DisplayRole)
        return QStringList{tr("Name"), tr("Status"), tr("Change"), tr("Max"), tr("Values")}[section];
    if (role == Qt::ToolTipRole)
        return QStringList{
            {}, {}, tr("‖B − A‖ / ‖A‖"), tr("The largest |B − A|"), tr("The share of values that changed")}[section];
    return role == Qt::TextAlignmentRole ? alignmentOf(section) : QVariant();
}

}  // namespace ember::ui
