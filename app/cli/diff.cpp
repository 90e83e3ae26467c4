#include "core/analysis/diff/diff.h"

#include "app/cli/command.h"
#include "app/cli/json_values.h"
#include "app/cli/terminal.h"
#include "core/base/text.h"
#include "core/render/diff_wording.h"
#include "core/render/report.h"

#include <fmt/core.h>

namespace ember::cli {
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
                     {"note", row.note.empty() ? Json() : Json(row.note)}});
}

/// All but the rows.
Json diffJson(const ModelDiff& diff) {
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
            {"notes", diff.notes}};
}

void printRows(const ModelDiff& diff) {
    if (std::ranges::none_of(diff.rows, &DiffRow::differs))
        return;
    Table table("llrrrrl");
    table.add({"status", "tensor", "changed", "max abs", "rel L2", "cosine"});
    for (const DiffRow& row : diff.rows) {
        if (!row.differs())
            continue;
        std::vector<std::string> cells{std::string(nameOf(row.status)), row.path()};
        if (row.a && row.b && row.pathA != row.pathB)
            cells.back() += " → " + row.pathB;
        if (const auto& figures = row.difference; figures && (figures->changed != 0 || figures->maxAbs != 0))
            cells.insert(cells.end(),
                         {formatExactCount(figures->changed) + " of " + formatExactCount(figures->elements),
                          formatNumber(figures->maxAbs), formatNumber(figures->relL2),
                          std::isnan(figures->cosine) ? "" : fmt::format("{:.6f}", figures->cosine)});
        cells.resize(6);
        cells.push_back(remarksOn(row));
        table.add(std::move(cells));
    }
    table.print();
    printLine();
}

void printNodes(const std::vector<NodeChange>& nodes) {
    Table table("lll");
    for (const NodeChange& node : nodes) {
        if (node.status != DiffStatus::Same)
            table.add({std::string(nameOf(node.status)), "node " + node.name, node.text()});
    }
    table.print();
    printLine(fmt::format("nodes: {} of {} same",
                          formatExactCount(std::ranges::count(nodes, DiffStatus::Same, &NodeChange::status)),
                          formatExactCount(nodes.size())));
}

void printFields(const ModelDiff& diff) {
    Table table("lll");
    for (const FieldChange& field : diff.fields)
        table.add({std::string(nameOf(field.part)), field.path, describeChange(field)});
    table.print();
    for (const std::string& note : diff.notes)
        printLine("note: " + note);
    if (!diff.fields.empty() || !diff.notes.empty())
        printLine();
}

ExitStatus diff(const Invocation& invocation) {
    const Tolerance tolerance = invocation.tolerance({});
    const Snapshot a = invocation.open("A");
    const Snapshot b = invocation.open("B");
    const ModelDiff result = diffModels(*a, *b, tolerance, invocation.progress());
    if (invocation.has("--html"))
        saveDiffReport(*a, *b, result, invocation.text("--html"), invocation.replace(), invocation.progress());
    if (invocation.wantsJson()) {
        printJson(diffJson(result), "tensors", result.rows.size(),
                  [&](std::size_t row) { return rowJson(result.rows[row]); });
    } else {
        printRows(result);
        printFields(result);
        if (result.nodes)
            printNodes(*result.nodes);
        printLine("tensors: " + result.summary());
    }
    return result.differs() ? Differs : Success;
}

}  // namespace

Command diffCommand() {
    return {"diff",
            "Compare two models, of any formats and precisions",
            {{"A", "The model to compare with"},
             {"B", "The other model"},
             {.name = "--atol", .help = "Allow each value to differ by this much (default 0)", .valueName = "X"},
             {.name = "--rtol", .help = "Also allow this fraction of A's value (default 0)", .valueName = "X"},
             {.name = "--html", .help = "Also write a report with pictures, as one HTML file", .valueName = "FILE"},
             forceOption(),
             templateOption()},
            diff};
}

}  // namespace ember::cli
