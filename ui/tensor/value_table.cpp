#include "ui/tensor/value_table.h"

#include "core/base/error.h"
#include "core/base/text.h"
#include "ui/common/text.h"
#include "ui/common/theme.h"
#include "ui/tensor/tensor_text.h"
#include "ui/texts/vocabulary_table.h"

#include <QApplication>
#include <QClipboard>
#include <QHeaderView>
#include <QKeyEvent>
#include <QMenu>

namespace ember::ui {
namespace {

/// Qt's headers keep state for every section, so a longer plane is listed a part at a time.
constexpr std::uint64_t mostSections = 200'000;

std::uint64_t partAround(std::uint64_t wanted, std::uint64_t count) {
    return std::min(wanted - std::min(wanted, mostSections / 2), count - std::min(count, mostSections));
}

}  // namespace

class ValueTable::Values final : public QAbstractTableModel {
public:
    using QAbstractTableModel::QAbstractTableModel;

    void reset(std::optional<Plane> plane, std::optional<Tensor> codes, media::TokenizerPtr tokens) {
        beginResetModel();
        m_tokens = std::move(tokens);
        m_plane = std::move(plane);
        m_codes = std::move(codes);
        m_origin = {};
        endResetModel();
    }

    /// Moves the listed part to the cell if it lies outside.
    QModelIndex indexOf(Cell cell) {
        const Cell wanted = upright(cell);
        if (wanted.row - m_origin.row >= mostSections || wanted.column - m_origin.column >= mostSections) {
            beginResetModel();
            m_origin = {partAround(wanted.row, size().row), partAround(wanted.column, size().column)};
            endResetModel();
        }
        return index(static_cast<int>(wanted.row - m_origin.row), static_cast<int>(wanted.column - m_origin.column));
    }

    Cell cellAt(int row, int column) const { return upright({m_origin.row + row, m_origin.column + column}); }
    Cell size() const { return m_plane ? upright({m_plane->rows(), m_plane->columns()}) : Cell{}; }
    const Plane& plane() const { return *m_plane; }

    int rowCount(const QModelIndex& parent) const override {
        return parent.isValid() ? 0 : static_cast<int>(std::min(size().row, mostSections));
    }
    int columnCount(const QModelIndex& parent) const override {
        return parent.isValid() ? 0 : static_cast<int>(std::min(size().column, mostSections));
    }

    QVariant data(const QModelIndex& index, int role) const override {
        if (role == Qt::TextAlignmentRole)
            return static_cast<int>(Qt::AlignRight | Qt::AlignVCenter);
        if (!index.isValid() || (role != Qt::DisplayRole && role != Qt::ToolTipRole && role != Qt::ForegroundRole))
            return {};
        const std::uint64_t position = m_plane->positionOf(cellAt(index.row(), index.column()));
        if (role == Qt::ToolTipRole)
            return elementReadout(m_plane->tensor(), position);
        const QString value = exactValue(m_plane->tensor(), position);
        if (role == Qt::ForegroundRole)
            return value == "NaN" || value.contains("inf", Qt::CaseInsensitive) ? colours().error : QVariant();
        return m_codes ? QString("%1 (%2)").arg(value, exactValue(*m_codes, position)) : value;
    }

    QVariant headerData(int section, Qt::Orientation orientation, int role) const override {
        if (role == Qt::TextAlignmentRole)
            return static_cast<int>(Qt::AlignRight | Qt::AlignVCenter);
        if (role != Qt::DisplayRole || !m_plane)
            return {};
        const bool down = orientation == Qt::Vertical;
        if (!down && m_plane->tensor().rank() < 2)
            return m_codes ? tr("value (stored code)") : tr("value");
        const std::uint64_t number = (down ? m_origin.row : m_origin.column) + section;
        // The tensor's first axis may run down or across.
        if (m_tokens && m_plane->tensor().elementCount() > 0) {
            const std::uint64_t width = m_plane->tensor().shape().back();
            const bool runsDown = m_plane->rows() > 1 && m_plane->positionOf({1, 0}) == width;
            if (runsDown == down)
                return QString("%1  %2").arg(quotedPiece(*m_tokens, static_cast<media::TokenId>(number)).left(24),
                                             QString::number(number));
        }
        const std::uint64_t tile = down ? m_plane->tileSize().row : m_plane->tileSize().column;
        return tile > 1 ? QString("%1 : %2").arg(number / tile).arg(number % tile) : QString::number(number);
    }

private:
    Cell upright(Cell cell) const { return m_plane->tensor().rank() < 2 ? Cell{cell.column, cell.row} : cell; }

    std::optional<Plane> m_plane;
    std::optional<Tensor> m_codes;
    media::TokenizerPtr m_tokens;
    Cell m_origin;
};

ValueTable::ValueTable(QWidget* parent) : QTableView(parent), m_values(new Values(this)) {
    setModel(m_values);
    setAccessibleName(tr("Values"));
    setSelectionMode(ContiguousSelection);
    setWordWrap(false);
    for (QHeaderView* header : {horizontalHeader(), verticalHeader()}) {
        header->setSectionResizeMode(QHeaderView::Fixed);
        header->setHighlightSections(false);
    }
    verticalHeader()->setDefaultSectionSize(space(6));
    connect(this, &QTableView::doubleClicked, this,
            [this](const QModelIndex& index) { emit cellActivated(m_values->cellAt(index.row(), index.column())); });
    setContextMenuPolicy(Qt::CustomContextMenu);
    auto* menu = new QMenu(this);
    menu->addAction(icon("copy"), tr("Copy"), this, &ValueTable::copySelection);
    connect(this, &QWidget::customContextMenuRequested, menu,
            [this, menu](QPoint place) { menu->popup(viewport()->mapToGlobal(place)); });
}

void ValueTable::setPlane(std::optional<Plane> plane, std::optional<Tensor> codes, media::TokenizerPtr tokens) {
    const std::size_t size = plane ? sizeOf(plane->tensor().dtype()) : 0;
    const int letters = (size == 8 ? 23 : size == 4 ? 14 : 10) + (codes ? 6 : 0);
    m_values->reset(std::move(plane), std::move(codes), std::move(tokens));
    horizontalHeader()->setDefaultSectionSize(fontMetrics().horizontalAdvance('0') * letters + space(2));
}

void ValueTable::setCurrent(Cell cell) {
    if (m_values->size() == Cell{})
        return;
    const QSignalBlocker silent(this);
    const QModelIndex index = m_values->indexOf(cell);
    if (index == currentIndex())
        return;
    setCurrentIndex(index);
    scrollTo(index, PositionAtCenter);
}

QString ValueTable::partNote() const {
    const Cell size = m_values->size();
    if (size.row <= mostSections && size.column <= mostSections)
        return {};
    return tr("The table lists %1 rows and columns at a time; go to an index to see others.")
        .arg(toQString(formatExactCount(mostSections)));
}

void ValueTable::copySelection() {
    QRect block;
    for (const QItemSelectionRange& range : selectionModel()->selection())
        block |= QRect(range.left(), range.top(), range.width(), range.height());
    if (block.isEmpty())
        return;
    if (static_cast<std::uint64_t>(block.width()) * block.height() > mostCopied) {
        emit refused(tr("At most %1 values can be copied at once. Select fewer, or export the model as .npz.")
                         .arg(toQString(formatExactCount(mostCopied))));
        return;
    }
    const Plane& plane = m_values->plane();
    const auto text = attempt([&] {
        std::string lines;
        for (int row = block.top(); row <= block.bottom(); ++row) {
            for (int column = block.left(); column <= block.right(); ++column) {
                lines += plane.tensor().elementText(plane.positionOf(m_values->cellAt(row, column)));
                lines += column < block.right() ? '\t' : '\n';
            }
        }
        lines.pop_back();
        const PartialRead partial;
        plane.tensor().verifyUnchanged();
        return lines;
    });
    if (text)
        QApplication::clipboard()->setText(toQString(*text));
    else
        emit refused(displayText(text.error().message()));
}

void ValueTable::keyPressEvent(QKeyEvent* event) {
    const bool edits = event->key() == Qt::Key_Return || event->key() == Qt::Key_Enter || event->key() == Qt::Key_F2;
    if (event->matches(QKeySequence::Copy))
        copySelection();
    else if (edits && currentIndex().isValid())
        emit cellActivated(m_values->cellAt(currentIndex().row(), currentIndex().column()));
    else
        QTableView::keyPressEvent(event);
}

void ValueTable::currentChanged(const QModelIndex& current, const QModelIndex& previous) {
    QTableView::currentChanged(current, previous);
    if (current.isValid())
        emit picked(m_values->cellAt(current.row(), current.column()));
}

}  // namespace ember::ui
