#include "app/cli/command.h"
#include "app/cli/json_values.h"
#include "app/cli/terminal.h"
#include "core/base/text.h"
#include "core/formats/registry.h"
#include "core/model/summary.h"
#include "core/model/tree.h"

#include <fmt/core.h>

namespace ember::cli {
namespace {

Json tensorJson(const Model& model, const ParamEntry& entry) {
    Json containers = Json::array();
    bool containersGuessed = model.namesGuessed;
    for (const PathStep& step : entry.steps) {
        containers.push_back(step.container);
        containersGuessed = containersGuessed || step.containerGuessed;
    }
    Json guessed = Json::array();
    if (model.namesGuessed)
        guessed.push_back("path");
    if (containersGuessed)
        guessed.push_back("containers");

    const Tensor& tensor = entry.tensor();
    return {{"path", entry.path},
            {"dtype", tensor.typeName()},
            {"shape", tensor.shape()},
            {"kind", nameOf(tensor.kind())},
            {"id", entry.id() ? Json(entry.id()->text()) : Json()},
            {"containers", std::move(containers)},
            {"guessed", std::move(guessed)},
            {"encoding", tensor.encoding() ? Json(tensor.encoding()->description) : Json()},
            {"stats", nullptr}};
}

Json modelJson(const Model& model, const ParamMap& params) {
    Json tensors = Json::array();
    for (const ParamEntry& entry : params.entries())
        tensors.push_back(tensorJson(model, entry));
    Json scalars = Json::array();
    for (const Child& leaf : leavesOf(model.tree)) {
        if (leaf.node->scalar)
            scalars.push_back({{"path", leaf.name}, {"value", toJson(*leaf.node)}});
    }
    const Summary summary = summarise(params);
    return {{"format", model.origin.format},
            {"metadata", toJson(model.metadata)},
            {"warnings", model.warnings},
            {"layout", {{"name", model.layout == Layout::Burn ? "burn" : "pytorch"}, {"guessed", model.layoutGuessed}}},
            {"elements", summary.totals.elements},
            {"bytes", summary.totals.bytes},
            {"shared_storage", summary.sharedStorage},
            {"tensors", std::move(tensors)},
            {"scalars", std::move(scalars)},
            {"graph", nullptr},
            {"manifest", nullptr}};
}

/// At most one screen line of a value.
std::string shortened(std::string text) {
    constexpr std::size_t most = 100;
    if (text.size() <= most)
        return text;
    std::size_t end = most;
    while (end > 0 && (text[end] & 0xc0) == 0x80)
        --end;
    return text.substr(0, end) + "…";
}

void printHeader(const Model& model, const Summary& summary) {
    const Origin& origin = model.origin;
    Table table("ll");
    table.add({"file", fmt::format("{} ({})", origin.file, formatBytes(origin.fileSize))});
    table.add({"format", formatWithId(origin.format)->info().title + (origin.gzipped ? ", gzipped" : "")});
    if (!origin.writer.empty())
        table.add(
            {"written by", origin.writer + (origin.precision.empty() ? "" : ", " + origin.precision + " precision")});
    table.add({"content", fmt::format("{}, {}, {}", counted(summary.totals.tensors, "tensor"),
                                      counted(summary.totals.elements, "element"), formatBytes(summary.totals.bytes))});
    for (const auto& paths : summary.sharedStorage)
        table.add({"shared storage", listSome(paths)});
    for (const Child& entry : model.metadata)
        table.add({"metadata", entry.name + " = " + shortened(formatValue(*entry.node))});
    for (const std::string& warning : model.warnings)
        table.add({"warning", warning});
    table.print();
}

bool isWorthARow(const Node& node) {
    return node.tensor || node.scalar || node.kind == NodeKind::Opaque ||
           std::ranges::any_of(node.children, [](const Child& child) { return isWorthARow(*child.node); });
}

void addRows(Table& table, const Model& model, const Child& entry, std::size_t depth) {
    const Node& node = *entry.node;
    if (!isWorthARow(node))
        return;
    const std::string name = std::string(depth * 2, ' ') + entry.name;
    if (node.tensor) {
        table.add({name, formatValue(node), formatExactCount(node.tensor->elementCount())});
        return;
    }
    if (node.scalar || (node.isList() && !holdsTensors(node) && node.children.front().node->children.empty())) {
        table.add({name, "= " + shortened(formatValue(node))});
        return;
    }
    std::string type = node.kind == NodeKind::Opaque ? node.typeName : std::string(nameOf(node.kind));
    if (const auto module = recogniseModule(node, model.layout))
        type = module->label() + (module->alternatives.empty() ? "" : " (or " + join(module->alternatives, ", ") + ")");
    table.add({name, type, formatExactCount(totalsOf(node).elements)});
    for (const Child& child : node.children)
        addRows(table, model, child, depth + 1);
}

void printTree(const Model& model) {
    Table table("llr");
    table.add({model.namesGuessed ? "name (guessed)" : "name", "type (modules are inferred)", "elements"});
    if (model.tree->children.empty())
        addRows(table, model, {"(record)", model.tree}, 0);
    for (const Child& child : model.tree->children)
        addRows(table, model, child, 0);
    printLine();
    table.print();
}

ExitStatus inspect(const Invocation& invocation) {
    const Snapshot model = invocation.open("FILE");
    const ParamMap params(*model);
    if (invocation.wantsJson()) {
        printJson(modelJson(*model, params));
    } else {
        printHeader(*model, summarise(params));
        printTree(*model);
    }
    return Success;
}

}  // namespace

Command inspectCommand() {
    return {
        "inspect", "List a file's metadata, modules and tensors", {{"FILE", "The model"}, templateOption()}, inspect};
}

}  // namespace ember::cli
