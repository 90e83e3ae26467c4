#include "ui/graph/graph_page.h"

#include "core/base/text.h"
#include "core/base/transformed.h"
#include "core/diagram/cards.h"
#include "core/diagram/outline.h"
#include "core/edit/edit.h"
#include "core/edit/graph_attributes.h"
#include "core/graph/bodies.h"
#include "core/graph/topology.h"
#include "core/model/tree.h"
#include "ui/common/text.h"
#include "ui/edit/edit_dialog.h"
#include "ui/graph/node_details.h"

#include <QMenu>
#include <QObject>
#include <QScopedValueRollback>
#include <QString>

#include <algorithm>
#include <utility>

namespace ember::ui {

using namespace diagram;

namespace {

struct OfferedEdit {
    QString text;
    Edit edit;  ///< Filled in as far as the selection tells.
};

constexpr std::size_t mostOfAKind = 6;

QString shown(std::string_view name) {
    return withoutMnemonics(displayText(clipped(name, 32)));
}

Texts namesOf(const Outline& outline, const std::vector<Index>& values) {
    Texts names;
    for (const Index value : values) {
        if (value != noIndex)
            names.emplace_back(outline.values[value].name);
    }
    return names;
}

std::string typedShape(const ValueType& type) {
    Texts axes = transformed(type.shape.value_or(std::vector<Dimension>()), [&](const Dimension& axis) {
        return axis.size ? std::to_string(*axis.size) : axis.symbol.empty() ? "?" : axis.symbol;
    });
    return join(axes, ", ");
}

void addNodeEdits(const Graph& graph, const GraphNode& node, std::vector<OfferedEdit>& edits) {
    const std::string& label = uniqueLabelOf(node, graph);
    edits.push_back({QObject::tr("Rename Node…"), {"graph_rename_node", {{"node", label}, {"to", node.name}}}});
    for (const Attribute& attribute : std::span(node.attributes).first(std::min(node.attributes.size(), mostOfAKind))) {
        if (const auto text = attempt([&] { return typedForm(attribute); }).value_or(std::nullopt))
            edits.push_back({QObject::tr("Change %1…").arg(shown(attribute.name)),
                             {"graph_set_attribute", {{"node", label}, {"name", attribute.name}, {"value", *text}}}});
    }
    edits.push_back({QObject::tr("Set an Attribute…"), {"graph_set_attribute", {{"node", label}}}});
    edits.push_back({QObject::tr("Bypass…"), {"graph_bypass_node", {{"node", label}}}});
    edits.push_back({QObject::tr("Delete…"), {"graph_delete_node", {{"node", label}}}});
}

void addRenames(const Texts& values, std::vector<OfferedEdit>& edits) {
    for (const std::string& name : std::span(values).first(std::min(values.size(), mostOfAKind))) {
        if (!name.empty())
            edits.push_back(
                {QObject::tr("Rename %1…").arg(shown(name)), {"graph_rename_value", {{"value", name}, {"to", name}}}});
    }
}

/// Of an item in a subgraph or a function that `owner` opens. Such a body keeps its inputs and outputs.
std::vector<OfferedEdit> editsInBody(const Outline& outline, Index index, Index owner) {
    const Item& item = outline.items[index];
    const std::vector<GraphPtr> subgraphs = outline.items[owner].node->subgraphs();
    const std::vector<Index> bodies = outline.childrenOf(owner);
    const auto around = std::ranges::find_if(bodies, [&](Index body) { return outline.holds(body, index); });
    const Graph& graph = subgraphs.empty() ? *functionCalledBy(*outline.items[owner].node, *outline.graph)->body
                                           : *subgraphs.at(static_cast<std::size_t>(around - bodies.begin()));
    std::vector<OfferedEdit> edits;
    if (item.node) {
        addNodeEdits(graph, *item.node, edits);
        addRenames(item.node->outputs, edits);
    } else if (item.kind == Item::Kind::Input || item.kind == Item::Kind::Output) {
        addRenames({item.label}, edits);
    }
    const std::vector<BodyPlace> places = placesIn(*outline.graph);
    for (OfferedEdit& offer : edits)
        offer.edit.arguments["inside"] = std::ranges::find(places, &graph, &BodyPlace::graph)->label;
    return edits;
}

/// The edits that make sense for an item, or for `noIndex`.
std::vector<OfferedEdit> editsFor(const Outline& outline, Index index) {
    if (index == noIndex)
        return {{QObject::tr("Simplify…"), {"graph_simplify"}},
                {QObject::tr("Extract a Part…"), {"graph_extract"}},
                {QObject::tr("Quantise the Weights…"), {"graph_quantize"}}};
    const Item& item = outline.items[index];
    for (Index outer = item.parent; outer != noIndex; outer = outline.items[outer].parent) {
        if (outline.items[outer].node)
            return editsInBody(outline, index, outer);
    }
    const OfferedEdit rename{QObject::tr("Rename…"),
                             {"graph_rename_value", {{"value", item.label}, {"to", item.label}}}};
    if (item.kind == Item::Kind::Input) {
        const std::string shape = typedShape(*outline.values[item.writes.front()].type);
        return {rename,
                {QObject::tr("Set Shape…"), {"graph_set_input_shape", {{"input", item.label}, {"shape", shape}}}}};
    }
    if (item.kind == Item::Kind::Output)
        return {rename, {QObject::tr("Remove Output…"), {"graph_remove_output", {{"value", item.label}}}}};
    if (item.kind == Item::Kind::Missing)
        return {};

    std::vector<OfferedEdit> edits;
    if (item.node)
        addNodeEdits(*outline.graph, *item.node, edits);
    const Outline::Ports ports = outline.portsOf(index);
    Texts results = item.node ? item.node->outputs : namesOf(outline, ports.outputs);
    std::erase(results, "");
    for (const std::string& name : std::span(results).first(std::min(results.size(), mostOfAKind)))
        edits.push_back({QObject::tr("Make %1 an Output…").arg(shown(name)), {"graph_add_output", {{"value", name}}}});
    const Texts inputs = namesOf(outline, ports.inputs);
    edits.push_back({QObject::tr("Extract This…"), {"graph_extract", {{"inputs", inputs}, {"outputs", results}}}});
    edits.push_back({QObject::tr("Extract up to Here…"), {"graph_extract", {{"outputs", results}}}});
    edits.push_back({QObject::tr("Extract from Here On…"), {"graph_extract", {{"inputs", inputs}}}});
    return edits;
}

}  // namespace

std::string pathInTree(const Outline& outline, Index item, const Document& document) {
    if (item == noIndex)
        return {};
    const std::vector<Index> weights = outline.items[item].node ? outline.weightsOf(item) : std::vector<Index>();
    if (!weights.empty() && document.params().find(outline.values[weights.front()].weight))
        return std::string(outline.values[weights.front()].weight);
    const std::string& path = outline.items[item].path;
    return !path.empty() && nodeAt(document.snapshot()->tree, path) ? path : std::string();
}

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
            [model, isForwarded = m_document.forwardPass() !=
                                  nullptr](const SymbolSizes& sizes, QuantizeNodes quantizeNodes, Progress& progress) {
                // A forward pass has just been made from the weights, and casts them without nodes.
                return outlineOf(isForwarded ? model->graph : graphToDraw(*model), sizes, progress, quantizeNodes);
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
    m_path = view().scene() ? pathInTree(view().scene()->outline(), view().selection(), m_document) : std::string();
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
