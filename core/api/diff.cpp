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

Json gridJson(const LayerGrid& grid, const std::vector<DiffRow>& rows) {
    if (grid.cells.empty())
        return nullptr;
    Json cells = Json::array();
    for (std::size_t layer = 0; layer < grid.layers.size(); ++layer) {
        Json line = Json::array();
        for (std::size_t kind = 0; kind < grid.kinds.size(); ++kind) {
            const LayerGrid::Cell& cell = grid.at(layer, kind);
            line.push_back(cell.tensors == 0 ? Json()
                                             : objectOf({{"rel_l2", cell.change ? Json(*cell.change) : Json()},
                                                         {"path", rows[cell.row].path()},
                                                         {"tensors", cell.tensors}}));
        }
        cells.push_back(std::move(line));
    }
    return objectOf({{"layers", grid.layers}, {"kinds", grid.kinds}, {"cells", std::move(cells)}});
}

Json tokensJson(const TokenChanges& changes) {
    const auto tokenJson = [](const TokenChange& change) {
        return objectOf({{"id", change.id},
                         {"token", change.token ? Json(*change.token) : Json()},
                         {"other_token", change.otherToken ? Json(*change.otherToken) : Json()},
                         {"l2", change.distance},
                         {"rel_l2", change.relative}});
    };
    return objectOf({{"path", changes.path},
                     {"rows", changes.rows},
                     {"changed", changes.changed},
                     {"largest", arrayOf(changes.largest, tokenJson)}});
}

Json spectrumJson(const std::optional<Spectrum>& spectrum) {
    if (!spectrum)
        return nullptr;
    return objectOf({{"singular_values", spectrum->values},
                     {"count", spectrum->count},
                     {"exact", spectrum->isExact},
                     {"norm", spectrum->norm},
                     {"effective_rank", spectrum->effectiveRank},
                     {"stable_rank", spectrum->stableRank},
                     {"rank_90", spectrum->rank90 ? Json(*spectrum->rank90) : Json()}});
}

Json spectraJson(const RowSpectra& spectra) {
    return objectOf({{"path", spectra.path},
                     {"a", spectrumJson(spectra.a)},
                     {"b", spectrumJson(spectra.b)},
                     {"change", spectrumJson(spectra.change)}});
}

/// All but the rows.
Json diffJson(const DiffReport& report, OptionNames names) {
    const ModelDiff& diff = report.diff;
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
    Json json{{"summary", std::move(summary)},
              {"tensors", nullptr},
              {"nodes", std::move(nodes)},
              {"fields", std::move(fields)},
              {"notes", textsJson(diff.notes, names)},
              {"grid", gridJson(report.grid, diff.rows)},
              {"tokens", arrayOf(report.tokens, tokensJson)},
              {"spectra", arrayOf(report.spectra, spectraJson)}};
    if (report.behaviour)
        json["behaviour"] = toJson(*report.behaviour, names);
    return json;
}

}  // namespace

DiffReport diff(const DiffRequest& request, Progress& progress) {
    const std::string text = request.textFile.empty() ? "" : readBehaviourText(request.textFile);
    const Snapshot a = request.a.load(progress);
    const Snapshot b = request.b.load(progress);
    DiffReport report{compareWeights(a, b, request.tolerance, progress)};
    for (const std::string& path : request.spectra)
        report.spectra.push_back(spectraOf(rowNamed(report, path), progress));
    if (request.tokens > 0)
        report.tokens = tokenChangesOf(report, request.tokens, progress);
    if (!request.textFile.empty())
        report.behaviour = compareBehaviour(report.a, report.b, text, request.behaviour, progress);
    if (!request.htmlFile.empty())
        saveDiffReport(*a, *b, report.shown(), report.grid, request.htmlFile, request.replace, progress);
    return report;
}

JsonRows toJsonRows(const DiffReport& report, OptionNames names) {
    return {[&report, names] { return diffJson(report, names); }, "tensors", report.diff.rows.size(),
            [&report](std::size_t row) { return rowJson(report.diff.rows[row]); }};
}

Json toJson(const DiffReport& report, OptionNames names) {
    return wholeJson(toJsonRows(report, names));
}

}  // namespace ember::api
