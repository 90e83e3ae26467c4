#include "ui/shell/workspace.h"

#include "ui/code/code_page.h"
#include "ui/common/widgets.h"
#include "ui/edit/edit_dialog.h"
#include "ui/edit/edit_history.h"
#include "ui/edit/history_panel.h"
#include "ui/edit/prefill.h"
#include "ui/forward/forward_page.h"
#include "ui/graph/graph_page.h"
#include "ui/graph/node_details.h"
#include "ui/inspector/inspector.h"
#include "ui/package/manifest_page.h"
#include "ui/run/run_page.h"
#include "ui/summary/summary_page.h"
#include "ui/tensor/tensor_page.h"
#include "ui/tree/module_tree.h"

#include <QBoxLayout>
#include <QStackedWidget>
#include <QTabWidget>

namespace ember::ui {
namespace {

void fillSlot(QWidget& slot, QWidget& page) {
    makeColumn(&slot, 0, 0)->addWidget(&page);
    slot.setFocusProxy(&page);
}

}  // namespace

Workspace::Workspace(ContentsPtr contents, QWidget* parent)
    : QSplitter(parent), m_document(std::move(contents)), m_left(new QSplitter(Qt::Vertical, this)),
      m_tree(new ModuleTree(m_document, m_left)), m_views(new QTabWidget(this)), m_inspectors(new QStackedWidget(this)),
      m_viewerSlot(new QWidget) {
    addHistory();
    auto* summary = new SummaryPage(m_document, pageParentIn(*m_views));
    m_views->setObjectName("views");
    m_views->setAccessibleName(tr("Views"));
    m_views->addTab(summary, tr("Summary"));
    m_views->addTab(m_viewerSlot, tr("Tensor"));
    auto* inspector = new Inspector(m_document, m_inspectors);
    m_inspectors->addWidget(inspector);
    m_inspectors->setMinimumWidth(space(55));
    setChildrenCollapsible(false);
    setHandleWidth(1);
    setFocusProxy(m_tree);

    connect(m_views, &QTabWidget::currentChanged, this, &Workspace::makeViewer);
    connect(summary, &SummaryPage::marksChanged, m_tree, &ModuleTree::setMarks);
    connect(summary, &SummaryPage::tensorChosen, this, &Workspace::showViewer);
    connect(m_tree, &ModuleTree::tensorActivated, this, &Workspace::showViewer);
    connect(inspector, &Inspector::viewerRequested, this, &Workspace::showViewer);
    connect(inspector, &Inspector::reloadRequested, this, &Workspace::reloadRequested);
    connect(this, &QSplitter::splitterMoved, this, [this] {
        if (m_panes.showsTree)
            m_panes.treeWidth = m_tree->width();
        if (m_panes.showsInspector)
            m_panes.inspectorWidth = m_inspectors->width();
        emit panesChanged(m_panes);
    });
    connect(m_views, &QTabWidget::currentChanged, this, &Workspace::chooseInspector);
    connect(m_views, &QTabWidget::currentChanged, this, &Workspace::followWideTabs);
    connect(&m_document, &Document::runnableChanged, this, &Workspace::offerGraph);
    offerGraph();
    showGraph();
    connect(&m_document, &Document::contentsChanged, this, &Workspace::offerManifest);
    offerManifest();
    if (m_manifest)
        m_views->setCurrentWidget(m_manifest);
}

Workspace::~Workspace() {
    // The panes refer to the document, so they go before it does.
    m_views->disconnect(this);
    while (count() > 0)
        delete widget(count() - 1);
}

void Workspace::showSummary() {
    m_views->setCurrentIndex(0);
}

void Workspace::showViewer() {
    m_views->setCurrentWidget(m_viewerSlot);
}

void Workspace::showGraph() {
    if (m_document.runnable())
        m_views->setCurrentWidget(m_graph);
}

void Workspace::offerGraph() {
    const bool hasGraph = m_document.runnable() != nullptr;
    if (hasGraph && !m_graph) {
        m_graph = new GraphPage(m_document);
        m_inspectors->addWidget(m_graph->makeDetails());
        m_views->insertTab(m_views->indexOf(m_forwardSlot ? m_forwardSlot : m_viewerSlot) + 1, m_graph, tr("Graph"));
        connect(m_graph, &GraphPage::viewerRequested, this, &Workspace::showViewer);
        connect(m_graph, &GraphPage::wantsDetailsChanged, this, &Workspace::chooseInspector);
    }
    if (hasGraph && !m_runSlot) {
        m_views->addTab(m_runSlot = new QWidget, tr("Run"));
        m_views->addTab(m_codeSlot = new QWidget, tr("Code"));
    }
    for (QWidget* page : std::initializer_list<QWidget*>{m_graph, m_runSlot, m_codeSlot}) {
        if (!page)
            continue;
        // While a sketch has a mistake the tabs stay in their places, so that typing does not make them jump.
        m_views->setTabVisible(m_views->indexOf(page), hasGraph || m_document.forwardPass());
        m_views->setTabEnabled(m_views->indexOf(page), hasGraph);
    }
    arrange(m_panes);
}

void Workspace::offerForwardPass() {
    m_views->insertTab(m_views->indexOf(m_viewerSlot) + 1, m_forwardSlot = new QWidget, tr("Forward Pass"));
}

ForwardPage& Workspace::showForwardPass() {
    m_views->setCurrentWidget(m_forwardSlot);
    return *m_forwardSlot->findChild<ForwardPage*>();
}

void Workspace::offerManifest() {
    const bool isPackaged = carton::packageOf(*m_document.snapshot()) != nullptr;
    if (isPackaged && !m_manifest) {
        auto* page = new ManifestPage(m_document, pageParentIn(*m_views));
        connect(page, &ManifestPage::comparisonRequested, this, &Workspace::comparisonRequested);
        m_views->addTab(m_manifest = page, tr("Manifest"));
    }
    if (m_manifest)
        m_views->setTabVisible(m_views->indexOf(m_manifest), isPackaged);
}

void Workspace::showManifest() {
    m_views->setCurrentWidget(m_manifest);
}

RunPage& Workspace::showRun() {
    m_views->setCurrentWidget(m_runSlot);
    return *m_runSlot->findChild<RunPage*>();
}

void Workspace::showCode() {
    m_views->setCurrentWidget(m_codeSlot);
}

void Workspace::followWideTabs() {
    if (m_views->currentWidget() == m_codeSlot && !m_codeSlot->layout())
        fillSlot(*m_codeSlot, *new CodePage(m_document, m_codeSlot));
    if (m_views->currentWidget() == m_runSlot && !m_runSlot->layout()) {
        auto* page = new RunPage(m_document, m_runSlot);
        fillSlot(*m_runSlot, *page);
        connect(page, &RunPage::packRequested, this, &Workspace::packRequested);
    }
    if (m_views->currentWidget() == m_forwardSlot && !m_forwardSlot->layout()) {
        auto* page = new ForwardPage(m_document, m_forwardSlot);
        fillSlot(*m_forwardSlot, *page);
        connect(page, &ForwardPage::saveRequested, this, &Workspace::sketchSaveRequested);
        connect(page, &ForwardPage::runRequested, this, [this] {
            if (m_document.runnable())
                showRun().run();
        });
    }
    arrange(m_panes);
}

void Workspace::chooseInspector() {
    m_inspectors->setCurrentIndex(m_graph && m_views->currentWidget() == m_graph && m_graph->wantsDetails() ? 1 : 0);
}

void Workspace::makeViewer() {
    if (m_views->currentWidget() != m_viewerSlot || m_viewerSlot->layout())
        return;
    auto* viewer = new TensorPage(m_document, m_viewerSlot);
    makeColumn(m_viewerSlot, 0, 0)->addWidget(viewer);
    connect(viewer, &TensorPage::cellEditRequested, this, [this](const std::string& path, std::uint64_t position) {
        m_document.select({path, position});
        showEditDialog(m_document, prefilled("set_cell", m_document), this);
    });
}

void Workspace::addHistory() {
    auto* history = new HistoryPanel(historyOf(m_document));
    connect(history, &HistoryPanel::changesRequested, this, &Workspace::changesRequested);
    connect(history, &HistoryPanel::recipeRequested, this, &Workspace::recipeRequested);
    connect(m_tree, &ModuleTree::editRequested, this,
            [this](const Edit& edit) { historyOf(m_document).apply({edit}); });
    connect(m_tree, &ModuleTree::formRequested, this,
            [this](const std::string& op) { showEditDialog(m_document, prefilled(op, m_document), this); });
    m_left->setObjectName("treeAndHistory");
    m_left->setChildrenCollapsible(false);
    m_left->setHandleWidth(1);
    m_left->addWidget(history);
    m_left->setStretchFactor(0, 1);
}

void Workspace::arrange(const Panes& panes) {
    m_panes = panes;
    // These pages follow no selection, and take the room of the tree and the inspector.
    const bool isWide = m_views->currentWidget() == m_forwardSlot || m_views->currentWidget() == m_runSlot ||
                        m_views->currentWidget() == m_codeSlot || m_views->currentWidget() == m_manifest;
    const bool showsTree = panes.showsTree && !isWide;
    const bool showsInspector = panes.showsInspector && !isWide;
    // The least width of a page that is not in front must not squeeze the tree.
    for (int page = 0; page < m_views->count(); ++page)
        m_views->widget(page)->setSizePolicy(page == m_views->currentIndex() && !isWide ? QSizePolicy::Preferred
                                                                                        : QSizePolicy::Ignored,
                                             QSizePolicy::Preferred);
    m_tree->setShowsStateless(panes.showsStateless);
    m_left->setHidden(!showsTree);
    m_inspectors->setHidden(!showsInspector);
    const auto widthOf = [this](bool shown, int chosen, int usual, int mostPercent) {
        return !shown ? 0 : chosen > 0 ? chosen : std::min(usual, width() * mostPercent / 100);
    };
    const int tree = widthOf(showsTree, panes.treeWidth, space(112), 37);
    const int inspector = widthOf(showsInspector, panes.inspectorWidth, space(72), 22);
    const int dividers = handleWidth() * (int{showsTree} + int{showsInspector});
    setSizes({tree, std::max(1, width() - tree - inspector - dividers), inspector});
}

void Workspace::resizeEvent(QResizeEvent* event) {
    QSplitter::resizeEvent(event);
    arrange(m_panes);
}

}  // namespace ember::ui
