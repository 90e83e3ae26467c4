#pragma once

#include "ui/compare/change_tree.h"

#include <QAbstractItemModel>
#include <QColor>

namespace ember::ui {

QColor colourOf(Verdict verdict);

class ChangeModel : public QAbstractItemModel {
    Q_OBJECT
public:
    using QAbstractItemModel::QAbstractItemModel;
    ~ChangeModel() override;

    void setTree(std::shared_ptr<const ChangeTree> tree);
    const ChangeTree& tree() const { return *m_tree; }
    /// The root for an invalid index.
    const ChangeNode& nodeAt(const QModelIndex& index) const { return m_tree->nodes[index.internalId()]; }
    QModelIndex indexOf(int node) const;

    QModelIndex index(int row, int column, const QModelIndex& parent = {}) const override;
    QModelIndex parent(const QModelIndex& child) const override;
    int rowCount(const QModelIndex& parent = {}) const override;
    int columnCount(const QModelIndex& parent = {}) const override;
    QVariant data(const QModelIndex& index, int role = Qt::DisplayRole) const override;
    QVariant headerData(int section, Qt::Orientation orientation, int role = Qt::DisplayRole) const override;

private:
    double shareOf(const ChangeNode& node) const;

    std::shared_ptr<const ChangeTree> m_tree = std::make_shared<ChangeTree>();
};

}  // namespace ember::ui
