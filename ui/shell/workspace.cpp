#include "ui/shell/workspace.h"

#include "ui/common/widgets.h"
#include "ui/inspector/inspector.h"
#include "ui/summary/summary_page.h"
#include "ui/tensor/tensor_page.h"
#include "ui/tree/module_tree.h"

#include <QBoxLayout>
#include <QTabWidget>

namespace ember::ui {

Workspace::Workspace(ContentsPtr contents, QWidget* parent)
    : QSplitter(parent), m_document(std::move(contents)), m_tree(new ModuleTree(m_document)), m_views(new QTabWidget),
      m_inspector(new Inspector(m_document)), m_viewerSlot(new QWidget) {
    auto* summary = new SummaryPage(m_document);
    m_views->setObjectName("views");
    m_views->setAccessibleName(tr("Views"));
    m_views->addTab(summary, tr("Summary"));
    m_views->addTab(m_viewerSlot, tr("Tensor"));
    m_inspector->setMinimumWidth(space(55));
    addWidget(m_tree);
    addWidget(m_views);
    addWidget(m_inspector);
    setChildrenCollapsible(false);
    setHandleWidth(1);
    setFocusProxy(m_tree);

    connect(m_views, &QTabWidget::currentChanged, this, &Workspace::makeViewer);
    connect(summary, &SummaryPage::marksChanged, m_tree, &ModuleTree::setMarks);
    connect(summary, &SummaryPage::tensorChosen, this, &Workspace::showViewer);
    connect(m_tree, &ModuleTree::tensorActivated, this, &Workspace::showViewer);
    connect(m_inspector, &Inspector::viewerRequested, this, &Workspace::showViewer);
    connect(m_inspector, &Inspector::reloadRequested, this, &Workspace::reloadRequested);
    connect(this, &QSplitter::splitterMoved, this, [this] {
        if (m_panes.showsTree)
            m_panes.treeWidth = m_tree->width();
        if (m_panes.showsInspector)
            m_panes.inspectorWidth = m_inspector->width();
        emit panesChanged(m_panes);
    });
}

Workspace::~Workspace() {
    // The panes refer to the document, so they go before it does.
    m_views->disconnect(this);
    while (count() > 0)
        delete widget(0);
}

void Workspace::showSummary() {
    m_views->setCurrentIndex(0);
}

void Workspace::showViewer() {
    m_views->setCurrentWidget(m_viewerSlot);
}

void Workspace::makeViewer() {
    if (m_views->currentWidget() == m_viewerSlot && !m_viewerSlot->layout())
        makeColumn(m_viewerSlot, 0, 0)->addWidget(new TensorPage(m_document));
}

void Workspace::arrange(const Panes& panes) {
    m_panes = panes;
    m_tree->setShowsStateless(panes.showsStateless);
    m_tree->setHidden(!panes.showsTree);
    m_inspector->setHidden(!panes.showsInspector);
    const auto widthOf = [this](bool shown, int chosen, int usual, int mostPercent) {
        return !shown ? 0 : chosen > 0 ? chosen : std::min(usual, width() * mostPercent / 100);
    };
    const int tree = widthOf(panes.showsTree, panes.treeWidth, space(112), 37);
    const int inspector = widthOf(panes.showsInspector, panes.inspectorWidth, space(72), 22);
    const int dividers = handleWidth() * (int{panes.showsTree} + int{panes.showsInspector});
    setSizes({tree, std::max(1, width() - tree - inspector - dividers), inspector});
}

void Workspace::resizeEvent(QResizeEvent* event) {
    QSplitter::resizeEvent(event);
    arrange(m_panes);
}

}  // namespace ember::ui
