#include "ui/graph/node_details.h"

#include "core/base/text.h"
#include "core/diagram/cards.h"
#include "ui/common/controls.h"
#include "ui/common/panels.h"
#include "ui/common/text.h"
#include "ui/common/theme.h"
#include "ui/graph/graph_view.h"

#include <QBoxLayout>
#include <QLabel>
#include <QPushButton>
#include <QScrollArea>

#include <algorithm>
#include <array>

namespace ember::ui {
namespace {

using namespace diagram;
using Property = PropertyList::Property;

constexpr std::size_t mostListed = 24;

QString countText(std::uint64_t count) {
    return toQString(formatExactCount(count));
}

}  // namespace

NodeDetails::NodeDetails(GraphView& view, bool opensWeights, QWidget* parent)
    : QWidget(parent), m_view(view), m_opensWeights(opensWeights), m_area(makeScrolling(new QWidget)) {
    setAccessibleName(tr("Node inspector"));
    m_area->setBackgroundRole(QPalette::Base);
    makeColumn(this, 0, 0)->addWidget(m_area);
    connect(&view, &GraphView::selectionChanged, this, &NodeDetails::refresh);
}

const Outline& NodeDetails::outline() const {
    return m_view.scene()->outline();
}

void NodeDetails::refresh() {
    if (!isVisible() || !m_view.scene())
        return;
    auto* content = new QWidget;
    content->setBackgroundRole(QPalette::Base);
    m_column = makeColumn(content, 4, 2);
    const Index index = m_view.selection();
    if (index == noIndex)
        describeGraph();
    else if (outline().items[index].node)
        describeNode(outline().items[index]);
    else
        describeBlock(index);
    m_column->addStretch();
    // One of its links may be what has led here.
    m_area->takeWidget()->deleteLater();
    m_area->setWidget(content);
}

void NodeDetails::addTitle(const QString& title, const QString& subtitle) {
    m_column->addWidget(named(new ElidedLabel(title, TextStyle::Heading), "nodeTitle"));
    if (!subtitle.isEmpty())
        m_column->addWidget(paragraph(breakable(subtitle), TextStyle::Muted));
}

void NodeDetails::addSection(const QString& heading) {
    m_column->addSpacing(space(2));
    if (!heading.isEmpty())
        m_column->addWidget(plainLabel(heading, TextStyle::Strong));
}

void NodeDetails::addProperties(const QString& heading, const char* name, std::vector<Property> properties) {
    if (properties.empty())
        return;
    properties.resize(std::min(properties.size(), 2 * mostListed));
    addSection(heading);
    auto* list = named(new PropertyList, name);
    list->setProperties(std::move(properties));
    m_column->addWidget(list);
}

void NodeDetails::addCosts(const Item& item, std::vector<Property> properties) {
    if (item.parameters > 0)
        properties.push_back({tr("Parameters"), toQString(formatCount(item.parameters)), countText(item.parameters)});
    if (item.flops.count > 0 || item.flops.partial)
        properties.push_back({tr("Estimated work"), toQString(formatFlops(item.flops))});
    for (const auto& [name, count] : {std::pair(tr("Added"), item.added), std::pair(tr("Removed"), item.removed),
                                      std::pair(tr("Changed"), item.changed)}) {
        if (count > 0 && !item.node)
            properties.push_back({name, toQString(counted(count, "node"))});
    }
    addProperties({}, "nodeProperties", std::move(properties));
}

void NodeDetails::addValues(const QString& heading, const std::vector<Index>& values, bool areWritten) {
    if (values.empty())
        return;
    addSection(heading);
    for (const Index index : std::span(values).first(std::min(values.size(), mostListed))) {
        if (index == noIndex) {
            m_column->addWidget(plainLabel(tr("left out"), TextStyle::Muted));
            continue;
        }
        const OutlineValue& value = outline().values[index];
        QString type = displayText(formatType(*value.type));
        if (value.constant && !value.quantization && value.constant->elementCount() <= 6 && value.constant->rank() <= 1)
            type += " = " + displayText(describeConstant(*value.constant));
        if (value.quantization)
            type += '\n' + tr("Quantised to %1").arg(displayText(describeQuantization(outline(), *value.quantization)));
        if (value.path != value.weight)
            type += '\n' + tr("In the file: %1").arg(displayText(value.weight));
        auto* row = new QHBoxLayout;
        row->addWidget(new ElidedLabel(displayText(value.path != value.weight ? value.path : value.name)), 1);
        const Index other = !areWritten ? value.producer : value.readers.empty() ? noIndex : value.readers.front();
        if (!value.weight.empty() && m_opensWeights)
            row->addWidget(makeButton(tr("Open"), "openWeight", ButtonLook::Link,
                                      [this, name = std::string(value.weight)] { emit weightChosen(name); }));
        else if (other != noIndex)
            row->addWidget(
                makeButton(tr("Go"), "followValue", ButtonLook::Link, [this, other] { m_view.select(other); }));
        QBoxLayout* entry = addAll(makeColumn(nullptr, 0, 0), {row, paragraph(type, TextStyle::Muted)});
        m_column->addLayout(entry);
    }
    if (values.size() > mostListed)
        m_column->addWidget(plainLabel(tr("and %1 more").arg(countText(values.size() - mostListed)), TextStyle::Muted));
}

void NodeDetails::describeGraph() {
    const Graph& graph = *outline().graph;
    addTitle(tr("Graph"), displayText(graph.name));
    std::vector<Property> properties{{tr("Nodes"), countText(graph.nodes.size())}};
    if (const std::optional<std::int64_t> opset = graph.opsetOf(""))
        properties.push_back({tr("Opset"), QString::number(*opset)});
    addCosts(outline().items.front(), std::move(properties));
    std::vector<Index> inputs;
    std::vector<Index> outputs;
    for (const Index child : outline().childrenOf(0)) {
        if (const Item& item = outline().items[child]; item.kind == Item::Kind::Input)
            inputs.push_back(item.writes.front());
        else if (item.kind == Item::Kind::Output)
            outputs.push_back(item.reads.front());
    }
    addValues(tr("Inputs"), inputs, true);
    addValues(tr("Outputs"), outputs, false);
    if (outline().changes.empty())
        addLegend();
    m_column->addSpacing(space(2));
    m_column->addWidget(
        paragraph(tr("Double-click a block to open or close it. The arrow keys walk along edges, and "
                     "Ctrl with the wheel zooms. A dashed line carries only shapes, masks or positions.") +
                      (m_opensWeights ? tr(" Right-click to edit.") : QString()),
                  TextStyle::Caption));
}

void NodeDetails::addLegend() {
    std::array<Index, static_cast<std::size_t>(OpFamily::Other) + 1> counts{};
    for (const Item& item : outline().items)
        counts[static_cast<std::size_t>(item.family)] += item.node && !item.computesShape ? 1 : 0;
    addSection(tr("Colours"));
    QVBoxLayout* legend = makeColumn(nullptr, 0, 1);
    m_column->addLayout(legend);
    for (std::size_t index = 0; index < counts.size(); ++index) {
        if (counts[index] == 0)
            continue;
        const auto family = static_cast<OpFamily>(index);
        QLabel* mark = plainLabel();
        mark->setPixmap(swatchOf(m_view.scenePalette().colourOf(family)));
        QHBoxLayout* row = tightRow(space(2));
        addAll(row, {mark, {plainLabel(toQString(nameOf(family))), 1}});
        row->addWidget(plainLabel(countText(counts[index]), TextStyle::Muted));
        legend->addLayout(row);
    }
}

void NodeDetails::describeNode(const Item& item) {
    const GraphNode& node = *item.node;
    addTitle(displayText(node.op), displayText(node.name));
    if (const Operator* op = findOperator(node))
        m_column->addWidget(paragraph(toQString(op->description), TextStyle::Caption));
    std::vector<Property> properties{{tr("Domain"), displayText(node.domain)}, {tr("Module"), displayText(item.path)}};
    std::vector<Property> changes;
    if (item.position != noIndex && !outline().changes.empty()) {
        const NodeChange& change = outline().changes[item.position];
        properties.push_back({tr("Status"), toQString(nameOf(change.status))});
        if (change.a && change.b && change.name != change.otherName)
            properties.push_back({tr("Name in A"), displayText(change.name)});
        for (const NodeDetail& detail : change.details)
            changes.push_back({QString::number(changes.size() + 1), displayText(detail.text())});
    }
    for (const Diagnostic& finding : outline().types.findings) {
        if (std::ranges::count(finding.nodes, item.position) > 0)
            properties.push_back(
                {finding.severity == Severity::Error ? tr("Error") : tr("Warning"), displayText(finding.message)});
    }
    addCosts(item, std::move(properties));
    addProperties(tr("Changes"), "nodeChanges", std::move(changes));
    std::vector<Property> attributes;
    attributes.reserve(node.attributes.size());
    for (const Attribute& attribute : node.attributes)
        attributes.push_back({displayText(clipped(attribute.name, 24)), displayText(formatAttribute(attribute))});
    addProperties(tr("Attributes"), "nodeAttributes", std::move(attributes));
    addValues(tr("Inputs"), item.reads, false);
    addValues(tr("Outputs"), item.writes, true);
    if (!node.doc.empty())
        m_column->addWidget(paragraph(breakable(displayText(clipped(node.doc, 300))), TextStyle::Caption));
}

void NodeDetails::describeBlock(Index index) {
    const Item& item = outline().items[index];
    if (!outline().hasChildren(index)) {
        addTitle(displayText(item.label), item.kind == Item::Kind::Input    ? tr("Input")
                                          : item.kind == Item::Kind::Output ? tr("Output")
                                                                            : tr("No node produces this value."));
        addValues(tr("Value"), item.writes.empty() ? item.reads : item.writes, !item.writes.empty());
        return;
    }
    addTitle(displayText(item.label), item.kind == Item::Kind::Shapes
                                          ? tr("Nodes that work out shapes, masks or positions")
                                      : item.kind == Item::Kind::Section ? tr("A block guessed from the structure")
                                                                         : displayText(item.path));
    std::vector<Property> properties{{tr("Nodes"), countText(item.nodeCount)}};
    if (const Index repeat = item.kind == Item::Kind::Repeat ? index : item.parent;
        outline().items[repeat].kind == Item::Kind::Repeat)
        properties.push_back({tr("Repeats"), countText(outline().childrenOf(repeat).size())});
    addCosts(item, std::move(properties));
    const Outline::Ports ports = outline().portsOf(index);
    addValues(tr("Inputs"), ports.inputs, false);
    addValues(tr("Outputs"), ports.outputs, true);
    addValues(tr("Weights"), outline().weightsOf(index), false);
}

}  // namespace ember::ui
