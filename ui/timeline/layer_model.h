#pragma once

#include "core/analysis/timeline/timeline.h"

#include <QAbstractTableModel>

namespace ember::ui {

/// The tensors of a run, with their figures at one checkpoint.
class LayerModel : public QAbstractTableModel {
    Q_OBJECT
public:
    enum Column { Name, Norm, Change, ColumnCount };

    using QAbstractTableModel::QAbstractTableModel;

    /// Whether the rows are the same as before, so that a view keeps its selection.
    bool setTimeline(std::shared_ptr<const Timeline> timeline);
    void setCheckpoint(std::size_t checkpoint);

    int rowCount(const QModelIndex& parent = {}) const override;
    int columnCount(const QModelIndex& parent = {}) const override;
    QVariant data(const QModelIndex& index, int role = Qt::DisplayRole) const override;
    QVariant headerData(int section, Qt::Orientation orientation, int role = Qt::DisplayRole) const override;

private:
    std::shared_ptr<const Timeline> m_timeline;
    std::size_t m_checkpoint = 0;
    double m_largestChange = 0;
};

}  // namespace ember::ui
