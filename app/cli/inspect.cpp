#include "app/cli/command.h"
#include "app/cli/graph_output.h"
#include "app/cli/json_values.h"
#include "app/cli/package_output.h"
#include "app/cli/symbols.h"
#include "app/cli/terminal.h"
#include "core/analysis/statistics/statistics.h"
#include "core/base/text.h"
#include "core/formats/registry.h"
#include "core/model/role.h"
#include "core/model/summary.h"
#include "core/model/tree.h"

#include <fmt/core.h>

namespace ember::cli {
namespace {

/// One per tensor; all are absent unless asked for.
using AllStatistics = std::vector<std::optional<Statistics>>;

Json statisticsJson(const Statistics& stats) {
    return objectOf({{"min", stats.min},
                     {"max", stats.max},
                     {"mean", stats.mean},
                     {"std", stats.std},
                     {"sum", stats.sum},
                     {"abs_sum", stats.absSum},
                     {"nan", stats.nan},
                     {"inf", stats.inf},
                     {"zeros", stats.zeros}});
}

Json tensorJson(const Model& model, const ParamEntry& entry, const std::optional<Statistics>& statistics) {
    Json containers = Json::array();
    bool containersGuessed = model.namesGuessed;
    for (const PathStep& step : entry.steps) {
        containers.push_back(step.container);
        containersGuessed = containersGuessed || step.containerGuessed;
    }
    Json guessed = Json::array();
    if (model.namesGuessed)
        guessed.push_back("path");
    if (entry.node->dtypeGuessed)
        guessed.insert(guessed.end(), {"dtype", "kind"});
    if (containersGuessed)
        guessed.push_back("containers");

    const Tensor& tensor = entry.tensor();
    return objectOf({{"path", entry.path},
                     {"dtype", tensor.typeName()},
                     {"shape", tensor.shape()},
                     {"kind", nameOf(tensor.kind())},
                     {"role", nameOf(roleOf(entry.path, *entry.node))},
                     {"id", entry.id() ? Json(entry.id()->text()) : Json()},
                     {"containers", std::move(containers)},
                     {"guessed", std::move(guessed)},
                     {"encoding", tensor.encoding() ? Json(tensor.encoding()->description) : Json()},
                     {"stats", statistics ? statisticsJson(*statistics) : Json()}});
}

/// All but the tensors.
Json modelJson(const Model& model, const ParamMap& params, const GraphTypes& types) {
    Json scalars = Json::array();
    for (const Child& leaf : leavesOf(model.tree)) {
        if (leaf.node->scalar)
            scalars.push_back({{"path", leaf.name}, {"value", toJson(*leaf.node)}});
    }
    Json omissions = Json::array();
    for (const Diagnostic& omission : model.omissions)
        omissions.push_back(omission.message);
    Json warnings = omissions;
    for (const std::string& warning : model.warnings)
        warnings.push_back(warning);
    const Summary summary = summarise(params);
    Json document = {
        {"format", model.origin.format},
        {"metadata", nullptr},
        {"warnings", std::move(warnings)},
        {"omissions", std::move(omissions)},
        {"layout", {{"name", model.layout == Layout::Burn ? "burn" : "pytorch"}, {"guessed", model.layoutGuessed}}},
        {"elements", summary.totals.elements},
        {"parameters", summary.parameters},
        {"bytes", summary.totals.bytes},
        {"shared_storage", summary.sharedStorage},
        {"tensors", nullptr},
        {"scalars", std::move(scalars)},
        {"graph", model.graph ? graphJson(*model.graph, types) : Json()},
        {"manifest", carton::packageOf(model) != nullptr ? manifestJson(*carton::packageOf(model)) : Json()}};
    // It may hold a vocabulary, and an ordered object copies its members each time that it grows.
    document["metadata"] = toJson(model.metadata);
    return document;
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
    table.add({"parameters", formatExactCount(summary.parameters)});
    for (const auto& paths : summary.sharedStorage)
        table.add({"shared storage", listSome(paths)});
    for (const Child& entry : model.metadata)
        table.add({"metadata", entry.name + " = " + shortened(formatValue(*entry.node))});
    for (const Diagnostic& omission : model.omissions)
        table.add({"not read", omission.message + " " + omission.remedy});
    for (const Diagnostic& guess : model.guesses)
        table.add({"guessed", guess.message + " " + guess.remedy});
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

void printStatistics(const ParamMap& params, const AllStatistics& statistics) {
    Table table("lrrrrrrr");
    table.add({"tensor", "min", "max", "mean", "std", "zeros", "NaN", "Inf"});
    for (std::size_t position = 0; position < statistics.size(); ++position) {
        std::vector<std::string> row{params.entries()[position].path};
        if (const std::optional<Statistics>& stats = statistics[position]) {
            for (const double figure : {stats->min, stats->max, stats->mean, stats->std})
                row.push_back(stats->finite != 0 ? formatNumber(figure) : "-");
            for (const std::uint64_t count : {stats->zeros, stats->nan, stats->inf})
                row.push_back(formatExactCount(count));
        } else {
            row.emplace_back("no values");
        }
        table.add(std::move(row));
    }
    printLine();
    table.print();
}

ExitStatus inspect(const Invocation& invocation) {
    const Snapshot model = invocation.open("FILE");
    const ParamMap params(*model);
    const SymbolSizes sizes = symbolSizesOf(invocation, *model);
    const GraphTypes types = model->graph ? inferTypes(*model->graph, sizes, invocation.progress()) : GraphTypes();
    const bool withStatistics = invocation.has("--stats");
    const AllStatistics statistics =
        withStatistics ? statisticsOf(params, invocation.progress()) : AllStatistics(params.entries().size());
    if (invocation.wantsJson()) {
        printJson(modelJson(*model, params, types), "tensors", statistics.size(), [&](std::size_t position) {
            return tensorJson(*model, params.entries()[position], statistics[position]);
        });
    } else {
        printHeader(*model, summarise(params));
        const carton::Package* package = carton::packageOf(*model);
        if (package != nullptr)
            printManifest(*package);
        if (package != nullptr && !package->inner)
            printLine("No model is shown, as " + package->whyNoModel + ".");
        else
            printTree(*model);
        if (withStatistics)
            printStatistics(params, statistics);
        if (model->graph)
            printGraph(*model->graph, types);
    }
    return Success;
}

}  // namespace

Command inspectCommand() {
    return {"inspect",
            "List a file's metadata, modules and tensors",
            {{"FILE", "The model"},
             flag("--stats", "Also read the values, and give their statistics"),
             symbolOption(),
             linksOption(),
             templateOption()},
            inspect};
}

}  // namespace ember::cli
