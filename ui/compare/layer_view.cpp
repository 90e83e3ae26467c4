#include "ui/compare/layer_view.h"

#include "core/base/text.h"
#include "core/render/diff_wording.h"
#include "ui/common/controls.h"
#include "ui/common/panels.h"
#include "ui/common/text.h"
#include "ui/common/theme.h"
#include "ui/compare/spectrum_view.h"

#include <QBoxLayout>
#include <QHeaderView>
#include <QPainter>
#include <QStyledItemDelegate>
#include <QTableView>

namespace ember::ui {
namespace {

/// A cell's change over the grid's largest.
constexpr int strengthRole = Qt::UserRole;

class CellPainter final : public QStyledItemDelegate {
public:
    using QStyledItemDelegate::QStyledItemDelegate;

    void paint(QPainter* painter, const QStyleOptionViewItem& option, const QModelIndex& index) const override {
        const QVariant strength = index.data(strengthRole);
        const QRect cell = option.rect.adjusted(1, 1, -1, -1);
        painter->save();
        // Short of the full colour, on which the text could not be read.
        painter->fillRect(cell, blend(colours().surface, colours().accent, 0.65 * strength.toDouble()));
        painter->setPen(strength.isValid() ? colours().text : colours().error);
        painter->setFont(option.font);
        painter->drawText(cell, Qt::AlignCenter, index.data().toString());
        if (option.state.testFlag(QStyle::State_Selected)) {
            painter->setPen(QPen(colours().text, 2));
            painter->drawRect(cell);
        }
        painter->restore();
    }
};

}  // namespace

class LayerView::Cells final : public QAbstractTableModel {
public:
    using QAbstractTableModel::QAbstractTableModel;
    ~Cells() override { discardLater(std::move(m_comparison)); }

    void reset(ComparisonPtr comparison) {
        beginResetModel();
        discardLater(std::exchange(m_comparison, std::move(comparison)));
        m_largest = m_comparison ? m_comparison->grid.largestChange() : 0;
        endResetModel();
    }

    /// Null where the layer has no tensor of the kind.
    const LayerGrid::Cell* cellAt(const QModelIndex& index) const {
        if (!index.isValid() || index.row() >= rowCount({}) || index.column() >= columnCount({}))
            return nullptr;
        const LayerGrid::Cell& cell = m_comparison->grid.at(index.row(), index.column());
        return cell.tensors > 0 ? &cell : nullptr;
    }
    const DiffRow& rowOf(const LayerGrid::Cell& cell) const { return m_comparison->shown().rows[cell.row]; }

    int rowCount(const QModelIndex& parent) const override {
        return parent.isValid() || !m_comparison ? 0 : static_cast<int>(m_comparison->grid.layers.size());
    }
    int columnCount(const QModelIndex& parent) const override {
        return parent.isValid() || !m_comparison ? 0 : static_cast<int>(m_comparison->grid.kinds.size());
    }
    QVariant headerData(int section, Qt::Orientation orientation, int role) const override {
        const bool isKind = orientation == Qt::Horizontal;
        if ((role != Qt::DisplayRole && role != Qt::ToolTipRole) || section < 0 ||
            section >= (isKind ? columnCount({}) : rowCount({})))
            return {};
        const QString text = displayText((isKind ? m_comparison->grid.kinds : m_comparison->grid.layers)[section]);
        return role == Qt::DisplayRole ? text : plainToolTip(text);
    }
    QVariant data(const QModelIndex& index, int role) const override {
        const LayerGrid::Cell* cell = cellAt(index);
        if (cell == nullptr)
            return {};
        const DiffRow& row = rowOf(*cell);
        if (role == Qt::DisplayRole)
            return toQString(cell->change ? formatPercent(*cell->change) : std::string(nameOf(verdictOf(row))));
        if (role == strengthRole && cell->change)
            return m_largest > 0 ? *cell->change / m_largest : 0.0;
        if (role != Qt::ToolTipRole)
            return {};
        QString text = displayText(row.path());
        if (cell->tensors > 1)
            text += QObject::tr(", the most changed of %1").arg(toQString(counted(cell->tensors, "tensor")));
        return plainToolTip(row.difference ? text + '\n' + toQString(describeDifference(*row.difference)) : text);
    }

private:
    ComparisonPtr m_comparison;
    double m_largest = 0;
};

LayerView::LayerView(std::function<void(std::size_t row)> open, QWidget* parent)
    : QWidget(parent), m_cells(new Cells(this)),
      m_table(named(new QTableView, "layerGrid", tr("Change by layer and kind"))),
      m_spectrum(new SpectrumView(Qt::Vertical)) {
    m_table->setModel(m_cells);
    m_table->setItemDelegate(new CellPainter(m_table));
    m_table->setShowGrid(false);
    m_table->setTabKeyNavigation(false);
    m_table->setCornerButtonEnabled(false);
    m_table->setSelectionMode(QAbstractItemView::SingleSelection);
    for (QHeaderView* header : {m_table->horizontalHeader(), m_table->verticalHeader()}) {
        header->setSectionsClickable(false);
        header->setHighlightSections(false);
        // Room for a sorting arrow would put the labels off the middle of their cells.
        header->setStyleSheet("QHeaderView::down-arrow, QHeaderView::up-arrow { width: 0; height: 0; }");
    }
    m_table->horizontalHeader()->setMinimumSectionSize(fontMetrics().horizontalAdvance("0.00888%") + space(1));
    m_table->horizontalHeader()->setSectionResizeMode(QHeaderView::Stretch);
    m_table->verticalHeader()->setDefaultAlignment(Qt::AlignRight | Qt::AlignVCenter);
    m_table->verticalHeader()->setMinimumSectionSize(fontMetrics().height());
    m_table->verticalHeader()->setSectionResizeMode(QHeaderView::Fixed);
    m_table->verticalHeader()->setDefaultSectionSize(fontMetrics().height() + space(1));

    auto* grid = new Panel(tr("Change by layer and kind"), m_table);
    grid->addFooter(paragraph(tr("The largest ‖B − A‖ / ‖A‖ among each cell's tensors; a stronger colour is a larger "
                                 "change. Double-click a cell for its values."),
                              TextStyle::Caption));
    QHBoxLayout* row = tightRow(space(2), this);
    row->setContentsMargins(0, space(2), 0, 0);
    addAll(row, {{grid, 3}, {m_spectrum, 2}});
    setFocusProxy(m_table);

    connect(m_table->selectionModel(), &QItemSelectionModel::currentChanged, this, [this](const QModelIndex& index) {
        const LayerGrid::Cell* cell = m_cells->cellAt(index);
        m_spectrum->showRow(cell != nullptr ? m_cells->rowOf(*cell) : DiffRow());
    });
    connect(m_table, &QTableView::activated, this, [this, open = std::move(open)](const QModelIndex& index) {
        if (const LayerGrid::Cell* cell = m_cells->cellAt(index))
            open(cell->row);
    });
}

void LayerView::setComparison(const ComparisonPtr& comparison) {
    m_cells->reset(comparison);
    m_spectrum->showRow({});
    if (!comparison || comparison->grid.cells.empty())
        return;
    const LayerGrid& grid = comparison->grid;
    const auto place =
        static_cast<int>(std::ranges::max_element(grid.cells, {}, &LayerGrid::Cell::change) - grid.cells.begin());
    const auto kinds = static_cast<int>(grid.kinds.size());
    m_table->setCurrentIndex(m_cells->index(place / kinds, place % kinds));
}

}  // namespace ember::ui
