#include "ui/inspector/properties.h"

#include "core/base/text.h"
#include "core/model/role.h"
#include "core/model/summary.h"
#include "ui/common/text.h"

#include <cmath>

namespace ember::ui {
namespace {

QString tr(const char* text) {
    return FactList::tr(text);
}

QString markedIf(bool guessed, std::string_view text) {
    return guessed ? tr("%1 (guessed)").arg(displayText(text)) : displayText(text);
}

FactList::Fact pathProperty(const std::string& path, const Model& model) {
    return {tr("Path"), markedIf(model.namesGuessed, path), toQString(path)};
}

FactList::Fact sizeProperty(std::uint64_t bytes) {
    return {tr("Size"), toQString(formatBytes(bytes)), toQString(counted(bytes, "byte"))};
}

FactList::Fact numberFact(const QString& name, double value) {
    if (std::isnan(value))
        return {name, "–"};
    return {name, toQString(formatNumber(value)), toQString(formatExact(value))};
}

FactList::Fact countFact(const QString& name, std::uint64_t count, std::uint64_t all) {
    const QString exact = toQString(formatExactCount(count));
    if (count == 0)
        return {name, exact};
    return {name, exact + "  (" + formatShare(static_cast<double>(count) / static_cast<double>(all)) + ")", exact};
}

}  // namespace

Properties propertiesOf(const ParamEntry& entry, const Model& model) {
    const Tensor& tensor = entry.tensor();
    QStringList containers;
    for (const PathStep& step : entry.steps)
        containers << tr("%1 in %2").arg(displayText(step.name), markedIf(step.containerGuessed, step.container));
    const bool isBare = entry.node->kind == NodeKind::Tensor;
    return {pathProperty(entry.path, model),
            {tr("Containers"), containers.join('\n')},
            {tr("Id"), entry.id() ? displayText(entry.id()->text()) : QString()},
            {tr("Kind"), (isBare ? tr("%1 tensor") : tr("%1 param")).arg(toQString(nameOf(entry.kind())))},
            {tr("Role"), toQString(nameOf(roleOf(entry.path, *entry.node)))},
            {tr("Dtype"), markedIf(entry.node->dtypeGuessed, tensor.typeName())},
            {tr("Encoding"), tensor.encoding() ? displayText(tensor.encoding()->description) : QString()},
            {tr("Shape"), toQString(formatShape(tensor.shape()))},
            {tr("Values"), toQString(formatExactCount(tensor.elementCount()))},
            sizeProperty(tensor.storedSize())};
}

Properties propertiesOf(const Node& node, const std::string& path, const Model& model) {
    Properties properties{pathProperty(path, model), {tr("Kind"), toQString(nameOf(node.kind))}};
    if (const std::optional<ModuleType> type = recogniseModule(node, model.layout)) {
        properties.push_back({tr("Type"), markedIf(type->guessed, type->label())});
        properties.push_back({tr("Also fits"), displayText(join(type->alternatives, ", "))});
    }
    if (const Totals totals = totalsOf(node); totals.tensors > 0) {
        properties.push_back({tr("Tensors"), toQString(formatExactCount(totals.tensors))});
        properties.push_back({tr("Values"), toQString(formatExactCount(totals.elements))});
        properties.push_back(sizeProperty(totals.bytes));
    } else if (node.kind == NodeKind::None) {
        properties.push_back(
            {tr("Value"), tr("Nothing is stored: a constant, a layer without weights or an absent option.")});
    } else {
        properties.push_back({tr("Value"), displayText(formatValue(node))});
    }
    std::vector<std::string> stateless;
    for (const Child& child : node.children) {
        if (child.node->kind == NodeKind::None || child.node->kind == NodeKind::Unit)
            stateless.push_back(child.name);
    }
    constexpr std::size_t mostNamed = 16;
    if (!node.isList() && !stateless.empty())
        properties.push_back({tr("No state"), displayText(listSome(stateless, mostNamed))});
    return properties;
}

Properties propertiesOf(const Statistics& statistics) {
    return {numberFact(tr("Minimum"), statistics.min),
            numberFact(tr("Maximum"), statistics.max),
            numberFact(tr("Mean"), statistics.mean),
            numberFact(tr("Std"), statistics.std),
            numberFact(tr("L2 norm"), statistics.norm),
            countFact(tr("Zeros"), statistics.zeros, statistics.count()),
            countFact(tr("NaN"), statistics.nan, statistics.count()),
            countFact(tr("Infinite"), statistics.inf, statistics.count())};
}

Properties propertiesOfCell(const Tensor& tensor, std::uint64_t position) {
    Properties properties{{tr("Cell"), toQString(formatIndex(indexAt(tensor.shape(), position)))},
                          {tr("Value"), toQString(tensor.elementText(position))}};
    if (tensor.encoding() && tensor.encoding()->codes)
        properties.push_back({tr("Stored as"), toQString(tensor.encoding()->codes->elementText(position))});
    const PartialRead partial;
    tensor.verifyUnchanged();
    return properties;
}

}  // namespace ember::ui
