#pragma once

#include "ui/common/banner.h"
#include "ui/tree/outline.h"

#include <QAbstractItemModel>

#include <map>

namespace ember::ui {

/// The gravest finding at or below each path that has one.
using Marks = std::map<std::string, Banner::Tone, std::less<>>;

class OutlineModel : public QAbstractItemModel {
    Q_OBJECT
public:
    using QAbstractItemModel::QAbstractItemModel;
    ~OutlineModel() override;

    void setOutline(std::shared_ptr<const Outline> outline);
    /// Null until the first is set.
    const Outline* outline() const { return m_outline.get(); }
    /// The view has to be repainted afterwards.
    void setMarks(std::shared_ptr<const Marks> marks);

    /// The root for an invalid index. There must be an outline.
    const OutlineRow& rowAt(const QModelIndex& index) const;
    QModelIndex indexOf(const OutlineRow* row) const;

    QModelIndex index(int row, int column, const QModelIndex& parent = {}) const override;
    QModelIndex parent(const QModelIndex& child) const override;
    int rowCount(const QModelIndex& parent = {}) const override;
    int columnCount(const QModelIndex& parent = {}) const override;
    QVariant data(const QModelIndex& index, int role = Qt::DisplayRole) const override;
    QVariant headerData(int section, Qt::Orientation orientation, int role = Qt::DisplayRole) const override;

    // A row can be dragged onto a module, or between rows.
    Qt::ItemFlags flags(const QModelIndex& index) const override;
    QStringList mimeTypes() const override;
    QMimeData* mimeData(const QModelIndexList& indexes) const override;
    bool canDropMimeData(const QMimeData* data, Qt::DropAction action, int row, int column,
                         const QModelIndex& parent) const override;
    bool dropMimeData(const QMimeData* data, Qt::DropAction action, int row, int column,
                      const QModelIndex& parent) override;

signals:
    /// The model itself does not change until it is given the next outline.
    void dropped(const std::string& from, const std::string& to);

private:
    std::string destinationOf(const std::string& path, const QModelIndex& parent) const;
    double shareOf(const OutlineRow& row) const;
    bool isGuess(const OutlineRow& row, OutlineColumn column) const;
    QString textOf(const OutlineRow& row, OutlineColumn column) const;
    QString explanationOf(const OutlineRow& row, OutlineColumn column) const;
    QIcon iconFor(const OutlineRow& row) const;

    std::shared_ptr<const Outline> m_outline;
    std::shared_ptr<const Marks> m_marks;
};

}  // namespace ember::ui
