#include "ui/graph/graph_page.h"

#include "core/model/tree.h"
#include "ui/edit/edit_dialog.h"
#include "ui/graph/node_details.h"
#include "ui/graph/offered_edits.h"

#include <QMenu>
#include <QScopedValueRollback>

#include <utility>

namespace ember::ui {

using namespace diagram;

GraphPage::GraphPage(Document& document, QWidget* parent) : GraphPanel(parent), m_document(document) {
    connect(&document, &Document::runnableChanged, this, &GraphPage::reload);
    connect(&document, &Document::selectionChanged, this, &GraphPage::followDocument);
    connect(this, &GraphPanel::drawn, this, &GraphPage::followDocument);
    connect(&view(), &GraphView::picked, this, &GraphPage::tellDocument);
    connect(&view(), &GraphView::menuRequested, this, &GraphPage::showMenu);
    connect(&view(), &GraphView::activated, this, [this](Index item) {
        const Outline& outline = view().scene()->outline();
        if (const std::vector<Index> weights = outline.weightsOf(item); !weights.empty())
            openWeight(std::string(outline.values[weights.front()].weight));
    });
    reload();
}

NodeDetails* GraphPage::makeDetails() {
    auto* details = new NodeDetails(view(), !m_document.forwardPass());
    connect(details, &NodeDetails::weightChosen, this, &GraphPage::openWeight);
    return details;
}

void GraphPage::reload() {
    if (const Snapshot model = m_document.runnable())
        setSource(
            [model, isForwarded = m_document.forwardPass() != nullptr](const SymbolSizes& sizes, Progress& progress) {
                // A forward pass has just been made from the weights, and casts them without nodes.
                return outlineOf(isForwarded ? model->graph : graphToDraw(*model), sizes, progress);
            },
            model->origin.file);
}

void GraphPage::setWantsDetails(bool wanted) {
    if (std::exchange(m_wantsDetails, wanted) != wanted)
        emit wantsDetailsChanged();
}

void GraphPage::followDocument() {
    if (!view().scene() || m_document.selection().path == m_path)
        return;
    m_path = m_document.selection().path;
    const QScopedValueRollback following(m_isFollowing, true);
    view().select(view().scene()->outline().itemAtPath(m_path));
    setWantsDetails(m_document.selectedTensor() == nullptr);
}

void GraphPage::tellDocument() {
    if (m_isFollowing)
        return;
    m_path.clear();
    if (const Index index = view().selection(); index != noIndex) {
        const Outline& outline = view().scene()->outline();
        const Item& item = outline.items[index];
        const std::vector<Index> weights = item.node ? outline.weightsOf(index) : std::vector<Index>();
        if (!weights.empty() && m_document.params().find(outline.values[weights.front()].weight))
            m_path = outline.values[weights.front()].weight;
        else if (!item.path.empty() && nodeAt(m_document.snapshot()->tree, item.path))
            m_path = item.path;
    }
    setWantsDetails(true);
    m_document.select({m_path});
}

void GraphPage::openWeight(const std::string& name) {
    if (!m_document.params().find(name))
        return;
    m_path = name;
    m_document.select({name});
    emit viewerRequested();
}

void GraphPage::showMenu(const QPoint& position) {
    auto* menu = new QMenu(this);
    menu->setAttribute(Qt::WA_DeleteOnClose);
    const Index item = view().selection();
    const ScenePtr& scene = view().scene();
    if (item != noIndex && scene->outline().hasChildren(item))
        menu->addAction(scene->folding.isOpen(item) ? tr("Close Block") : tr("Open Block"), this,
                        [this, item] { view().toggle(item); });
    for (const char* name : {"upstream", "downstream"})
        menu->addAction(findChild<QAction*>(name));
    menu->addSeparator();
    // The graph of a forward pass is changed where it comes from.
    for (const OfferedEdit& offer :
         m_document.forwardPass() ? std::vector<OfferedEdit>() : editsFor(scene->outline(), item))
        menu->addAction(offer.text, this, [this, edit = offer.edit] { showEditDialog(m_document, edit, this); });
    // Its items are those of this outline.
    connect(this, &GraphPanel::drawn, menu, &QMenu::close);
    menu->popup(position);
}

}  // namespace ember::ui
