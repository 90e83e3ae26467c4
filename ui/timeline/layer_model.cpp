#include "ui/timeline/layer_model.h"

#include "core/base/text.h"
#include "core/render/diff_wording.h"
#include "ui/common/share_delegate.h"
#include "ui/common/text.h"
#include "ui/common/theme.h"

#include <algorithm>
#include <cmath>

namespace ember::ui {
namespace {

int alignmentOf(int column) {
    return Qt::AlignVCenter | (column == LayerModel::Name ? Qt::AlignLeft : Qt::AlignRight);
}

QString figureText(const TimelinePoint& point, int column, bool exact) {
    if (column == LayerModel::Change && point.nonFinite > 0)
        return QObject::tr("%1 not finite").arg(toQString(formatCount(point.nonFinite)));
    const double value = column == LayerModel::Norm ? point.norm : point.change;
    if (std::isnan(value))
        return {};
    return toQString(exact                        ? formatExact(value)
                     : column == LayerModel::Norm ? formatNumber(value)
                                                  : formatPercent(value));
}

}  // namespace

bool LayerModel::setTimeline(std::shared_ptr<const Timeline> timeline) {
    const bool keepsRows = m_timeline && std::ranges::equal(m_timeline->tensors, timeline->tensors, {},
                                                            &TensorHistory::path, &TensorHistory::path);
    if (!keepsRows)
        beginResetModel();
    m_timeline = std::move(timeline);
    m_checkpoint = 0;
    if (!keepsRows)
        endResetModel();
    return keepsRows;
}

void LayerModel::setCheckpoint(std::size_t checkpoint) {
    if (rowCount() == 0)
        return;
    m_checkpoint = checkpoint;
    m_largestChange = 0;
    for (const TensorHistory& history : m_timeline->tensors) {
        if (const auto& point = history.points[checkpoint]; point && std::isfinite(point->change))
            m_largestChange = std::max(m_largestChange, point->change);
    }
    emit dataChanged(index(0, 0), index(rowCount() - 1, Change));
}

int LayerModel::rowCount(const QModelIndex& parent) const {
    return parent.isValid() || !m_timeline ? 0 : static_cast<int>(m_timeline->tensors.size());
}

int LayerModel::columnCount(const QModelIndex& parent) const {
    return parent.isValid() ? 0 : ColumnCount;
}

QVariant LayerModel::data(const QModelIndex& index, int role) const {
    if (!index.isValid())
        return {};
    const TensorHistory& history = m_timeline->tensors[index.row()];
    const TimelinePoint point = history.points[m_checkpoint].value_or(TimelinePoint{});
    const bool isName = index.column() == Name;
    switch (role) {
    case Qt::DisplayRole: return isName ? displayText(history.path) : figureText(point, index.column(), false);
    case Qt::ToolTipRole:
        return plainToolTip(isName ? displayText(history.path) + '\n' + toQString(formatShape(history.shape))
                                   : figureText(point, index.column(), true));
    case Qt::TextAlignmentRole: return alignmentOf(index.column());
    case Qt::ForegroundRole:
        if (!history.points[m_checkpoint])
            return colours().muted;
        return point.nonFinite > 0 ? colours().error : QVariant();
    case shareRole:
        return index.column() == Change && point.nonFinite == 0 ? point.change / m_largestChange : QVariant();
    default: return {};
    }
}

QVariant LayerModel::headerData(int section, Qt::Orientation orientation, int role) const {
    if (orientation != Qt::Horizontal || section < 0 || section >= ColumnCount)
        return {};
    if (role == Qt::DisplayRole)
        return QStringList{tr("Tensor"), tr("Norm"), tr("Change")}[section];
    if (role == Qt::ToolTipRole && section == Change)
        return tr("‖now − before‖ / ‖before‖, since the checkpoint before");
    return role == Qt::TextAlignmentRole ? alignmentOf(section) : QVariant();
}

}  // namespace ember::ui
