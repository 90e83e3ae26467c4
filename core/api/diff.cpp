#include "core/api/diff.h"

#include "core/api/json/values.h"
#include "core/render/diff_wording.h"
#include "core/render/report.h"

namespace ember::api {
namespace {

Json rowJson(const DiffRow& row) {
    const auto figure = [&row](auto member) { return row.difference ? Json(*row.difference.*member) : Json(); };
    const auto typeOf = [](const std::optional<Tensor>& tensor) { return tensor ? Json(tensor->typeName()) : Json(); };
    const Tensor& own = row.a ? *row.a : *row.b;
    const std::optional<Tensor> other = row.a ? row.b : std::nullopt;
    Json otherShape = other ? Json(other->shape()) : Json();
    if (row.transposed)
        std::swap(otherShape[0], otherShape[1]);
    return objectOf({{"path", row.path()},
                     {"other_path", other ? Json(row.pathB) : Json()},
                     {"status", nameOf(row.status)},
                     {"max_abs", figure(&Difference::maxAbs)},
                     {"rms", figure(&Difference::rms)},
                     {"rel_l2", figure(&Difference::relL2)},
                     {"cosine", figure(&Difference::cosine)},
                     {"changed", figure(&Difference::changed)},
                     {"non_finite", figure(&Difference::nonFinite)},
                     {"retyped", row.retyped},
                     {"rounding_only", row.roundingOnly()},
                     {"dtype", own.typeName()},
                     {"other_dtype", typeOf(other)},
                     {"shape", own.shape()},
                     {"other_shape", std::move(otherShape)},
                     {"paired_by", other ? Json(nameOf(row.pairedBy)) : Json()},
                     {"transposed", row.transposed},
                     {"note", textOrNull(row.note)}});
}

/// All but the rows.
Json diffJson(const ModelDiff& diff, OptionNames names) {
    Json summary = Json::object();
    for (const DiffStatus status : allDiffStatuses)
        summary[std::string(nameOf(status))] = diff.count(status);
    Json fields = Json::array();
    for (const FieldChange& field : diff.fields)
        fields.push_back({{"part", nameOf(field.part)},
                          {"path", field.path},
                          {"a", field.a ? Json(*field.a) : Json()},
                          {"b", field.b ? Json(*field.b) : Json()}});
    Json nodes = diff.nodes ? Json::array() : Json();
    for (const NodeChange& node : diff.nodes.value_or(std::vector<NodeChange>())) {
        Json details = Json::array();
        for (const NodeDetail& detail : node.details)
            details.push_back({{"part", nameOf(detail.part)}, {"name", detail.name}, {"a", detail.a}, {"b", detail.b}});
        nodes.push_back({{"name", node.name},
                         {"status", nameOf(node.status)},
                         {"other_name", node.a && node.b ? Json(node.otherName) : Json()},
                         {"details", std::move(details)}});
    }
    return {{"summary", std::move(summary)},
            {"tensors", nullptr},
            {"nodes", std::move(nodes)},
            {"fields", std::move(fields)},
            {"notes", textsJson(diff.notes, names)}};
}

}  // namespace

ModelDiff diff(const DiffRequest& request, Progress& progress) {
    const Snapshot a = request.a.load(progress);
    const Snapshot b = request.b.load(progress);
    ModelDiff report = diffModels(*a, *b, request.tolerance, progress);
    if (!request.htmlFile.empty())
        saveDiffReport(*a, *b, report, request.htmlFile, request.replace, progress);
    return report;
}

JsonRows toJsonRows(const ModelDiff& report, OptionNames names) {
    return {[&report, names] { return diffJson(report, names); }, "tensors", report.rows.size(),
            [&report](std::size_t row) { return rowJson(report.rows[row]); }};
}

Json toJson(const ModelDiff& report, OptionNames names) {
    return wholeJson(toJsonRows(report, names));
}

}  // namespace ember::api
