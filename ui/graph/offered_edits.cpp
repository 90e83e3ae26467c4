#include "ui/graph/offered_edits.h"

#include "core/base/text.h"
#include "core/diagram/cards.h"
#include "core/edit/graph_attributes.h"
#include "core/graph/topology.h"
#include "ui/common/text.h"

#include <QObject>

#include <algorithm>

namespace ember::ui {
namespace {

using namespace diagram;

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
    Texts axes;
    for (const Dimension& axis : type.shape.value_or(std::vector<Dimension>()))
        axes.push_back(axis.size ? std::to_string(*axis.size) : axis.symbol.empty() ? "?" : axis.symbol);
    return join(axes, ", ");
}

void addNodeEdits(const Graph& graph, const GraphNode& node, std::vector<OfferedEdit>& edits) {
    const bool isUnique = std::ranges::count(graph.nodes, node.name, &GraphNode::name) == 1;
    const std::string label = isUnique || node.outputs.empty() ? labelOf(node) : node.outputs.front();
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

}  // namespace

std::vector<OfferedEdit> editsFor(const Outline& outline, Index index) {
    if (index == noIndex)
        return {{QObject::tr("Extract a Part…"), {"graph_extract"}}};
    const Item& item = outline.items[index];
    for (Index outer = item.parent; outer != noIndex; outer = outline.items[outer].parent) {
        if (outline.items[outer].node)
            return {};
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
    const Texts results = namesOf(outline, item.node ? item.writes : ports.outputs);
    for (const std::string& name : std::span(results).first(std::min(results.size(), mostOfAKind)))
        edits.push_back({QObject::tr("Make %1 an Output…").arg(shown(name)), {"graph_add_output", {{"value", name}}}});
    const Texts inputs = namesOf(outline, ports.inputs);
    edits.push_back({QObject::tr("Extract This…"), {"graph_extract", {{"inputs", inputs}, {"outputs", results}}}});
    edits.push_back({QObject::tr("Extract up to Here…"), {"graph_extract", {{"outputs", results}}}});
    edits.push_back({QObject::tr("Extract from Here On…"), {"graph_extract", {{"inputs", inputs}}}});
    return edits;
}

}  // namespace ember::ui
