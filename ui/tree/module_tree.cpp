#include "ui/tree/module_tree.h"

#include "core/base/text.h"
#include "ui/common/controls.h"
#include "ui/common/share_delegate.h"
#include "ui/common/text.h"
#include "ui/common/theme.h"

#include <QBoxLayout>
#include <QHeaderView>
#include <QKeyEvent>
#include <QLineEdit>
#include <QScopedValueRollback>
#include <QTreeView>

namespace ember::ui {
namespace {
constexpr std::size_t rowsAtFirstSight = 40;
constexpr std::size_t rowsForMatches = 1000;
constexpr std::size_t rowsWhenExpanded = 5000;
}  // namespace

ModuleTree::ModuleTree(Document& document, QWidget* parent)
    : QWidget(parent), m_document(document), m_model(new OutlineModel(this)),
      m_filter(makeSearchField("treeFilter", tr("Filter the module tree"), tr("Filter by name, type, shape or dtype"))),
      m_view(new QTreeView), m_footer(new ElidedLabel({}, TextStyle::Caption)) {
    setAutoFillBackground(true);
    setBackgroundRole(QPalette::Base);
    m_filter->setAcceptDrops(false);
    m_filter->installEventFilter(this);
    m_footer->setObjectName("treeFooter");
    setUpView();

    QVBoxLayout* column = makeColumn(this, 0, 0);
    const auto addPadded = [column](QWidget* widget) {
        QVBoxLayout* padding = makeColumn(nullptr, 2, 0);
        padding->addWidget(widget);
        column->addLayout(padding);
    };
    addPadded(m_filter);
    column->addWidget(m_view, 1);
    addPadded(m_footer);
    setFocusProxy(m_view);

    connect(m_filter, &QLineEdit::textChanged, this, [this](const QString& text) {
        m_options.filter = text.trimmed().toStdString();
        rebuild();
    });
    connect(&document, &Document::contentsChanged, this, &ModuleTree::rebuild);
    connect(&document, &Document::selectionChanged, this, &ModuleTree::followSelection);
    rebuild();
}

void ModuleTree::setUpView() {
    named(m_view, "moduleTree", tr("Module tree"));
    m_view->setModel(m_model);
    m_view->setUniformRowHeights(true);
    m_view->setAllColumnsShowFocus(true);
    m_view->setIndentation(space(3));
    m_view->setIconSize({space(4) - 1, space(4) - 1});
    m_view->setTextElideMode(Qt::ElideMiddle);
    m_view->setContextMenuPolicy(Qt::CustomContextMenu);
    m_view->setItemDelegateForColumn(static_cast<int>(OutlineColumn::Share), new ShareDelegate(this));
    m_view->installEventFilter(this);
    m_view->setDragDropMode(QAbstractItemView::DragDrop);
    m_view->setAutoExpandDelay(600);
    connect(m_model, &OutlineModel::dropped, this, [this](const std::string& from, const std::string& to) {
        emit editRequested({"rename", {{"path", from}, {"to", to}}});
    });

    QHeaderView* header = m_view->header();
    header->setStretchLastSection(false);
    header->setSectionsMovable(false);
    header->setSectionsClickable(true);
    header->setSortIndicatorShown(true);
    header->setSortIndicator(-1, Qt::AscendingOrder);
    header->setSectionResizeMode(0, QHeaderView::Stretch);

    connect(header, &QHeaderView::sectionClicked, this, &ModuleTree::sortBy);
    connect(m_view, &QTreeView::expanded, this, [this](const QModelIndex& index) { remember(index, true); });
    connect(m_view, &QTreeView::collapsed, this, [this](const QModelIndex& index) { remember(index, false); });
    connect(m_view->selectionModel(), &QItemSelectionModel::selectionChanged, this, [this] {
        const QModelIndex current = m_view->currentIndex();
        if (m_steering || !current.isValid() || !m_model->rowAt(current).node)
            return;
        const QScopedValueRollback steering(m_steering, true);
        m_document.select({m_model->rowAt(current).path()});
    });
    connect(m_view, &QTreeView::activated, this, [this] {
        if (m_document.selectedTensor())
            emit tensorActivated();
        else if (const NodePtr node = m_document.selectedNode(); node && node->scalar)
            emit formRequested("set_scalar");
    });
    connect(m_view, &QWidget::customContextMenuRequested, this,
            [this](const QPoint& position) { emit contextMenuRequested(m_view->viewport()->mapToGlobal(position)); });
}

void ModuleTree::focusFilter() {
    m_filter->setFocus();
    m_filter->selectAll();
}

void ModuleTree::setShowsStateless(bool shows) {
    if (std::exchange(m_options.showsStateless, shows) != shows)
        rebuild();
}

void ModuleTree::setMarks(std::shared_ptr<const Marks> marks) {
    m_model->setMarks(std::move(marks));
    m_view->viewport()->update();
}

void ModuleTree::expandAll() {
    if (m_model->outline())
        expandLevels(rowsWhenExpanded, false);
}

void ModuleTree::collapseAll() {
    m_view->collapseAll();
    m_expanded.clear();
}

/// The figures take what they need, and the name more than half of the rest. Where that would leave too little of a
/// name, figures give way, the least needed first.
void ModuleTree::resizeEvent(QResizeEvent* event) {
    QWidget::resizeEvent(event);
    QHeaderView* header = m_view->header();
    int rest = width();
    // The spaces make room for the title "Dtype", which is a little wider than any of its cells.
    for (const auto& [column, widest] : {std::pair{OutlineColumn::Count, "888.8 M"},
                                         {OutlineColumn::Share, "888.8%"},
                                         {OutlineColumn::DType, "mixed  "}}) {
        const int needed = fontMetrics().horizontalAdvance(widest) + space(4);
        const bool fits = rest - needed >= space(62);
        header->setSectionHidden(static_cast<int>(column), !fits);
        header->resizeSection(static_cast<int>(column), needed);
        rest -= fits ? needed : 0;
    }
    header->resizeSection(static_cast<int>(OutlineColumn::Type), rest * 45 / 100);
}

/// From the filter, the keyboard lands on the first match and not on the modules above it.
void ModuleTree::enterView() {
    m_view->setFocus();
    if (!m_filtered || m_view->selectionModel()->hasSelection())
        return;
    QModelIndex first = m_model->index(0, 0);
    while (first.isValid() && m_model->rowCount(first) > 0)
        first = m_model->index(0, 0, first);
    m_view->setCurrentIndex(first);
}

bool ModuleTree::eventFilter(QObject* watched, QEvent* event) {
    const int key = event->type() == QEvent::KeyPress ? static_cast<QKeyEvent*>(event)->key() : 0;
    if (watched == m_filter && (key == Qt::Key_Down || key == Qt::Key_Return))
        enterView();
    else if (key == Qt::Key_Escape && !m_filter->text().isEmpty())
        m_filter->clear();
    else if (watched == m_view && key == Qt::Key_Asterisk)
        expandAll();
    else if (watched == m_view && key == Qt::Key_F2 && m_document.selectedNode())
        emit formRequested("rename");
    else if (watched == m_view && key == Qt::Key_Delete && m_document.selectedNode())
        emit editRequested({"delete", {{"path", m_document.selection().path}}});
    else
        return false;
    return true;
}

/// A column's natural order, then its reverse, then the file's order again.
void ModuleTree::sortBy(int section) {
    const auto column = static_cast<OutlineColumn>(section);
    const bool largestFirst = column >= OutlineColumn::Count;
    if (m_options.sortBy != column) {
        m_options.sortBy = column;
        m_options.descending = largestFirst;
    } else if (m_options.descending == largestFirst) {
        m_options.descending = !largestFirst;
    } else {
        m_options.sortBy.reset();
    }
    m_view->header()->setSortIndicator(m_options.sortBy ? section : -1,
                                       m_options.descending ? Qt::DescendingOrder : Qt::AscendingOrder);
    rebuild();
}

void ModuleTree::rebuild() {
    m_jobs.start([model = m_document.snapshot(), options = m_options](
                     Progress& progress) { return std::make_shared<const Outline>(model, options, progress); },
                 [this, filtered = !m_options.filter.empty()](std::shared_ptr<const Outline> outline) {
                     present(std::move(outline), filtered);
                 },
                 [this](const Error& error) { m_footer->setFullText(displayText(error.message())); });
}

void ModuleTree::present(std::shared_ptr<const Outline> outline, bool filtered) {
    const bool isFirst = !m_model->outline();
    m_filtered = filtered;
    {
        const QScopedValueRollback steering(m_steering, true);
        m_model->setOutline(std::move(outline));
        if (!filtered) {
            for (const std::string& path : m_expanded)
                m_view->expand(m_model->indexOf(m_model->outline()->find(path)));
        }
    }
    if (filtered || isFirst)
        expandLevels(filtered ? rowsForMatches : rowsAtFirstSight, !filtered);
    followSelection();
    describe();
}

void ModuleTree::expandLevels(std::size_t mostRows, bool wholeLevelsOnly) {
    // This schedules a layout, and while one is pending the view only notes each branch that is opened.
    m_view->setRootIndex({});
    std::vector<const OutlineRow*> level{&m_model->outline()->root()};
    std::size_t rows = 0;
    for (bool isTop = true; !level.empty(); isTop = false) {
        std::size_t added = 0;
        for (const OutlineRow* row : level)
            added += row->children.size();
        if (wholeLevelsOnly && !isTop && rows + added > mostRows)
            return;
        std::vector<const OutlineRow*> next;
        for (const OutlineRow* row : level) {
            rows += row->children.size();
            if (rows > mostRows && !isTop)
                return;
            m_view->expand(m_model->indexOf(row));
            for (const OutlineRow& child : row->children) {
                if (!child.children.empty() && !(wholeLevelsOnly && child.repeats))
                    next.push_back(&child);
            }
        }
        level = std::move(next);
    }
}

void ModuleTree::remember(const QModelIndex& index, bool expanded) {
    // Each is looked up again after every rebuild, so there must not be too many.
    constexpr std::size_t mostRemembered = 200;
    const OutlineRow& row = m_model->rowAt(index);
    if (m_filtered || !row.node)
        return;
    if (!expanded)
        m_expanded.erase(row.path());
    else if (m_expanded.size() < mostRemembered)
        m_expanded.insert(row.path());
}

void ModuleTree::followSelection() {
    if (m_steering || !m_model->outline())
        return;
    const QScopedValueRollback steering(m_steering, true);
    const QModelIndex index = m_model->indexOf(m_model->outline()->find(m_document.selection().path));
    if (!index.isValid()) {
        m_view->clearSelection();
    } else if (!m_view->selectionModel()->isSelected(index)) {
        m_view->scrollTo(index);
        m_view->setCurrentIndex(index);
    }
}

void ModuleTree::describe() {
    const Outline& outline = *m_model->outline();
    QString text = toQString(counted(outline.root().totals.tensors, "tensor"));
    if (m_filtered)
        text = outline.root().children.empty()
                   ? tr("Nothing matches the filter")
                   : tr("%1 of %2").arg(toQString(formatExactCount(outline.shownTensors())), text);
    if (outline.hasGuesses())
        text += outline.model().namesGuessed ? tr("  ·  names and types in italics are guessed")
                                             : tr("  ·  types in italics are guessed");
    m_footer->setFullText(text);
}

}  // namespace ember::ui
