#include "ui/tree/outline_model.h"

#include "core/base/text.h"
#include "core/model/tree.h"
#include "ui/common/job.h"
#include "ui/common/share_delegate.h"
#include "ui/common/text.h"
#include "ui/common/theme.h"

#include <QMimeData>

namespace ember::ui {
namespace {

constexpr auto pathType = "application/x-emberscope-path";

QVariant alignmentOf(OutlineColumn column) {
    return (Qt::AlignVCenter | (column >= OutlineColumn::Count ? Qt::AlignRight : Qt::AlignLeft)).toInt();
}

}  // namespace

OutlineModel::~OutlineModel() {
    discardLater(std::move(m_outline));
    discardLater(std::move(m_marks));
}

void OutlineModel::setOutline(std::shared_ptr<const Outline> outline) {
    beginResetModel();
    m_outline.swap(outline);
    endResetModel();
    discardLater(std::move(outline));
}

void OutlineModel::setMarks(std::shared_ptr<const Marks> marks) {
    discardLater(std::exchange(m_marks, std::move(marks)));
}

const OutlineRow& OutlineModel::rowAt(const QModelIndex& index) const {
    return index.isValid() ? *static_cast<const OutlineRow*>(index.constInternalPointer()) : m_outline->root();
}

QModelIndex OutlineModel::indexOf(const OutlineRow* row) const {
    return row && row->parent ? createIndex(row->place, 0, row) : QModelIndex();
}

QModelIndex OutlineModel::index(int row, int column, const QModelIndex& parent) const {
    return hasIndex(row, column, parent) ? createIndex(row, column, &rowAt(parent).children[row]) : QModelIndex();
}

QModelIndex OutlineModel::parent(const QModelIndex& child) const {
    return child.isValid() ? indexOf(rowAt(child).parent) : QModelIndex();
}

int OutlineModel::rowCount(const QModelIndex& parent) const {
    return m_outline && parent.column() <= 0 ? static_cast<int>(rowAt(parent).children.size()) : 0;
}

int OutlineModel::columnCount(const QModelIndex& /*parent*/) const {
    return outlineColumns;
}

QVariant OutlineModel::data(const QModelIndex& index, int role) const {
    if (!index.isValid())
        return {};
    const OutlineRow& row = rowAt(index);
    const auto column = static_cast<OutlineColumn>(index.column());
    switch (role) {
    case Qt::DisplayRole: return textOf(row, column);
    case Qt::ToolTipRole: return plainToolTip(explanationOf(row, column));
    case Qt::AccessibleDescriptionRole: return explanationOf(row, column);
    case Qt::TextAlignmentRole: return alignmentOf(column);
    case Qt::DecorationRole: return column == OutlineColumn::Name ? iconFor(row) : QVariant();
    case shareRole: return shareOf(row);
    case Qt::ForegroundRole:
        return row.stateless || !row.node || column == OutlineColumn::DType ? colours().muted : QVariant();
    case Qt::FontRole: {
        QFont font;
        font.setItalic(true);
        return isGuess(row, column) ? font : QVariant();
    }
    default: return {};
    }
}

QVariant OutlineModel::headerData(int section, Qt::Orientation /*orientation*/, int role) const {
    if (role == Qt::TextAlignmentRole)
        return alignmentOf(static_cast<OutlineColumn>(section));
    if (role == Qt::DisplayRole)
        return QStringList{tr("Name"), tr("Type or shape"), tr("Dtype"), tr("Count"), tr("Share")}.value(section);
    return {};
}

Qt::ItemFlags OutlineModel::flags(const QModelIndex& index) const {
    const Node* node = m_outline ? rowAt(index).node : nullptr;
    return QAbstractItemModel::flags(index)
        .setFlag(Qt::ItemIsDragEnabled, node && index.isValid())
        .setFlag(Qt::ItemIsDropEnabled, !node || !node->children.empty());
}

QStringList OutlineModel::mimeTypes() const {
    return {pathType};
}

QMimeData* OutlineModel::mimeData(const QModelIndexList& indexes) const {
    auto* data = new QMimeData;
    data->setData(pathType, QByteArray::fromStdString(rowAt(indexes.value(0)).path()));
    data->setProperty("origin", QVariant::fromValue(static_cast<const QObject*>(this)));
    return data;
}

/// In a list it goes to the end, under the next number.
std::string OutlineModel::destinationOf(const std::string& path, const QModelIndex& parent) const {
    const OutlineRow* row = &rowAt(parent);
    while (!row->node)
        row = row->parent;
    const Children& siblings = row->node->children;
    return childPath(row->path(), row->node->isList() && !siblings.empty()
                                      ? std::to_string(parseIndex(siblings.back().name).value_or(0) + 1)
                                      : path.substr(path.rfind('.') + 1));
}

bool OutlineModel::canDropMimeData(const QMimeData* data, Qt::DropAction /*action*/, int /*row*/, int /*column*/,
                                   const QModelIndex& parent) const {
    if (data->property("origin").value<const QObject*>() != this)
        return false;
    const std::string path = data->data(pathType).toStdString();
    const std::string destination = destinationOf(path, parent);
    return destination != path && !destination.starts_with(path + '.');
}

bool OutlineModel::dropMimeData(const QMimeData* data, Qt::DropAction action, int row, int column,
                                const QModelIndex& parent) {
    if (!canDropMimeData(data, action, row, column, parent))
        return false;
    const std::string path = data->data(pathType).toStdString();
    emit dropped(path, destinationOf(path, parent));
    return true;
}

double OutlineModel::shareOf(const OutlineRow& row) const {
    const std::uint64_t all = m_outline->root().totals.elements;
    return all > 0 ? static_cast<double>(row.totals.elements) / static_cast<double>(all) : 0;
}

bool OutlineModel::isGuess(const OutlineRow& row, OutlineColumn column) const {
    return (column == OutlineColumn::Type && row.typeGuessed) ||
           (column == OutlineColumn::DType && row.node && row.node->dtypeGuessed) ||
           (column == OutlineColumn::Name && (m_outline->model().namesGuessed || !row.storedName.empty()));
}

QString OutlineModel::textOf(const OutlineRow& row, OutlineColumn column) const {
    switch (column) {
    case OutlineColumn::Name: return row.name.empty() ? tr("(no name)") : displayText(row.name);
    case OutlineColumn::Type: return displayText(row.type);
    case OutlineColumn::DType: return displayText(row.dtype);
    case OutlineColumn::Count: return row.totals.tensors > 0 ? toQString(formatCount(row.totals.elements)) : QString();
    case OutlineColumn::Share: break;
    }
    return row.totals.tensors > 0 ? formatShare(shareOf(row)) : QString();
}

QString OutlineModel::explanationOf(const OutlineRow& row, OutlineColumn column) const {
    if (column >= OutlineColumn::Count && row.totals.tensors > 0)
        return toQString(counted(row.totals.elements, "value") + " in " + counted(row.totals.tensors, "tensor") + ", " +
                         formatBytes(row.totals.bytes));
    QString text = column == OutlineColumn::Name && row.node ? displayText(row.path()) : textOf(row, column);
    if (column == OutlineColumn::Name && !row.storedName.empty())
        text += tr("\nThe file's name for it. The graph shows that it belongs to this module.");
    else if (isGuess(row, column))
        text += column == OutlineColumn::Type ? tr("\nGuessed from field names and shapes.")
                                              : tr("\nA guess: the file does not say.");
    return text;
}

QIcon OutlineModel::iconFor(const OutlineRow& row) const {
    if (!row.node)
        return icon("list");
    if (m_marks && !m_marks->empty()) {
        if (const auto mark = m_marks->find(row.path()); mark != m_marks->end())
            return iconOf(mark->second);
    }
    if (row.stateless)
        return icon("empty");
    if (row.node->tensor)
        return icon("tensor", &Colours::info);
    if (row.node->isList())
        return icon("list");
    return row.node->children.empty() ? icon("scalar") : icon("module", &Colours::accent);
}

}  // namespace ember::ui
