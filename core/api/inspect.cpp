#include "core/api/inspect.h"

#include "core/api/json/graph.h"
#include "core/api/json/package.h"
#include "core/api/json/values.h"
#include "core/api/running/inputs.h"
#include "core/model/role.h"
#include "core/model/summary.h"
#include "core/model/tree.h"

namespace ember::api {
namespace {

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
Json modelJson(const Model& model, const ParamMap& params, const GraphTypes& types, OptionNames names) {
    Json scalars = Json::array();
    for (const Child& leaf : leavesOf(model.tree)) {
        if (leaf.node->scalar)
            scalars.push_back({{"path", leaf.name}, {"value", toJson(*leaf.node)}});
    }
    Json omissions = Json::array();
    for (const Diagnostic& omission : model.omissions)
        omissions.push_back(omission.message);
    Json warnings = omissions;
    for (const Diagnostic& warning : model.warnings)
        warnings.push_back(warning.text(names));
    const Summary summary = summarise(params);
    Json document = {
        {"format", model.origin.format.id},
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
        {"manifest", model.package ? manifestJson(*model.package) : Json()}};
    // It may hold a vocabulary, and an ordered object copies its members each time that it grows.
    document["metadata"] = toJson(model.metadata);
    return document;
}

}  // namespace

InspectReport inspect(const InspectRequest& request, Progress& progress) {
    const Snapshot model = request.model.load(progress);
    InspectReport report{model, ParamMap(*model)};
    checkSymbols(request.sizes, model->graph.get());
    if (model->graph)
        report.types = inferTypes(*model->graph, request.sizes, progress);
    if (request.withStatistics)
        report.statistics = statisticsOf(report.params, progress);
    report.statistics.resize(report.params.entries().size());
    return report;
}

JsonRows toJsonRows(const InspectReport& report, OptionNames names) {
    return {[&report, names] { return modelJson(*report.model, report.params, report.types, names); }, "tensors",
            report.statistics.size(),
            [&report](std::size_t row) {
                return tensorJson(*report.model, report.params.entries()[row], report.statistics[row]);
            }};
}

Json toJson(const InspectReport& report, OptionNames names) {
    return wholeJson(toJsonRows(report, names));
}

}  // namespace ember::api
