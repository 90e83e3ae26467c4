#include "ui/common/row_table.h"

#include "core/base/text.h"
#include "ui/common/banner.h"
#include "ui/common/controls.h"
#include "ui/common/job.h"
#include "ui/common/share_delegate.h"
#include "ui/common/text.h"
#include "ui/common/theme.h"

#include <QComboBox>
#include <QHeaderView>
#include <QScrollBar>
#include <QTimer>

namespace ember::ui {

/// The view lays all rows out at once, so it gets no more than it can do in a frame.
constexpr std::size_t mostRows = 10'000;

class RowTable::Model final : public QAbstractTableModel {
public:
    using QAbstractTableModel::QAbstractTableModel;
    ~Model() override { discardLater(std::make_shared<Rows>(std::move(m_rows))); }

    const Rows& rows() const { return m_rows; }
    void reset(Rows rows) {
        beginResetModel();
        discardLater(std::make_shared<Rows>(std::exchange(m_rows, std::move(rows))));
        endResetModel();
    }

    int rowCount(const QModelIndex& parent) const override {
        return parent.isValid() ? 0 : static_cast<int>(std::min(m_rows.count, mostRows));
    }
    int columnCount(const QModelIndex& /*parent*/) const override { return static_cast<int>(m_rows.headers.size()); }
    QVariant headerData(int section, Qt::Orientation /*orientation*/, int role) const override {
        if (role != Qt::DisplayRole)
            return {};
        const QString title = m_rows.headers.value(section);
        if (section > 0 || m_rows.count <= mostRows)
            return title;
        return RowTable::tr("%1 (the first %2 of %3)")
            .arg(title, toQString(formatExactCount(mostRows)), toQString(formatExactCount(m_rows.count)));
    }
    Qt::ItemFlags flags(const QModelIndex& index) const override {
        const bool chooses =
            holds(index) && index.column() == m_rows.choiceColumn && m_rows.rowAt(index.row()).hasChoices;
        return QAbstractTableModel::flags(index).setFlag(Qt::ItemIsEditable, chooses);
    }

    QVariant data(const QModelIndex& index, int role) const override {
        if (!holds(index))
            return {};
        if (role == shareRole && index.column() + 1 == m_rows.headers.size()) {
            const std::optional<double> share = m_rows.rowAt(index.row()).share;
            return share ? *share : QVariant();
        }
        if (role != Qt::DisplayRole && role != Qt::ToolTipRole && role != Qt::ForegroundRole &&
            role != Qt::DecorationRole)
            return {};
        const Rows::Row row = m_rows.rowAt(index.row());
        if (role == Qt::DisplayRole)
            return row.cells.value(index.column());
        if (role == Qt::ToolTipRole)
            return plainToolTip(row.cells.value(index.column()));
        if (role == Qt::ForegroundRole)
            return row.mark == Rows::Mark::Fault ? colours().error : QVariant();
        if (index.column() == m_rows.choiceColumn && row.hasChoices)
            return icon("branch-open", &Colours::accent);
        if (index.column() != 0 || row.mark == Rows::Mark::None)
            return {};
        return iconOf(row.mark == Rows::Mark::Fault ? Banner::Tone::Error : Banner::Tone::Warning);
    }

private:
    bool holds(const QModelIndex& index) const { return index.isValid() && index.row() < rowCount({}); }

    Rows m_rows;
};

class RowTable::Chooser final : public ShareDelegate {
public:
    explicit Chooser(RowTable* table) : ShareDelegate(table), m_table(table) {}

    QWidget* createEditor(QWidget* parent, const QStyleOptionViewItem& /*option*/,
                          const QModelIndex& index) const override {
        auto* box = named(new QComboBox(parent), "choice");
        box->addItems(m_table->m_model->rows().choicesAt(index.row()));
        box->setCurrentText(index.data().toString());
        connect(box, &QComboBox::activated, m_table, [table = m_table, box, row = index.row()](int choice) {
            table->closeEditor(box, NoHint);
            emit table->chosen(row, choice);
        });
        QTimer::singleShot(0, box, &QComboBox::showPopup);
        return box;
    }
    void setEditorData(QWidget* /*editor*/, const QModelIndex& /*index*/) const override {}

private:
    RowTable* m_table;
};

RowTable::RowTable(const char* name, const QString& description) : m_model(new Model(this)) {
    setObjectName(name);
    setAccessibleName(description);
    setModel(m_model);
    setItemDelegate(new Chooser(this));
    setRootIsDecorated(false);
    setUniformRowHeights(true);
    setAllColumnsShowFocus(true);
    setTextElideMode(Qt::ElideMiddle);
    setHorizontalScrollBarPolicy(Qt::ScrollBarAlwaysOff);
    setEditTriggers(NoEditTriggers);
    header()->setSectionResizeMode(QHeaderView::Stretch);
    const auto choose = [this](const QModelIndex& index) {
        if (index.flags().testFlag(Qt::ItemIsEditable) && state() != EditingState)
            edit(index);
    };
    connect(this, &QTreeView::clicked, this, choose);
    connect(this, &QTreeView::activated, this,
            [this, choose](const QModelIndex& index) { choose(index.siblingAtColumn(m_model->rows().choiceColumn)); });
}

void RowTable::setRows(Rows rows) {
    const int scrolled = verticalScrollBar()->value();
    const int current = currentIndex().row();
    m_model->reset(std::move(rows));
    if (hasFocus())
        setCurrentIndex(m_model->index(current, 0));
    ensurePolished();  // or the rows keep a height without the style sheet's padding
    doItemsLayout();
    verticalScrollBar()->setValue(scrolled);
}

}  // namespace ember::ui
