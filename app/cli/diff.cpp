#include "core/api/diff.h"
#include "app/cli/command.h"
#include "app/cli/terminal.h"
#include "core/base/text.h"
#include "core/render/diff_wording.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

namespace ember::cli {
namespace {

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
    for (const Diagnostic& note : diff.notes)
        printLine("note: " + note.text(flagOf));
    if (!diff.fields.empty() || !diff.notes.empty())
        printLine();
}

ExitStatus diff(const Invocation& invocation) {
    const api::DiffRequest request{invocation.source("A"), invocation.source("B"), invocation.tolerance({}),
                                   invocation.path("--html"), invocation.replace()};
    const ModelDiff result = api::diff(request, invocation.progress());
    if (invocation.wantsJson()) {
        printJson(api::toJsonRows(result, flagOf));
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
    using enum OptionSpec::Takes;
    return {"diff",
            "Compare two models, of any formats and precisions",
            {{"A", "The model to compare with"},
             {"B", "The other model"},
             {"--atol", "Allow each value to differ by this much (default 0)", Value, "X"},
             {"--rtol", "Also allow this fraction of A's value (default 0)", Value, "X"},
             {"--html", "Also write a report with pictures, as one HTML file", Value, "FILE"},
             forceOption(),
             templateOption()},
            diff};
}

}  // namespace ember::cli
