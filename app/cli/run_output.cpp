#include "app/cli/run_output.h"

#include "app/cli/terminal.h"
#include "core/base/text.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

namespace ember::cli {
namespace {

using namespace api;

void printSection(const Table& table, const std::string& summary = {}) {
    printLine();
    table.print();
    if (!summary.empty())
        printLine(summary);
}

void printOutputs(const std::vector<OutputSummary>& outputs) {
    constexpr std::uint64_t mostShown = 6;
    Table table("lllrrl");
    table.add({"output", "dtype", "shape", "min", "max", "values"});
    for (const OutputSummary& output : outputs) {
        const Tensor& tensor = output.tensor;
        std::vector<std::string> shown;
        for (std::uint64_t position = 0; position < std::min(tensor.elementCount(), mostShown + 1); ++position)
            shown.push_back(position == mostShown ? "…"
                            : tensor.kind() == Kind::Float
                                ? formatNumber(std::strtod(tensor.elementText(position).c_str(), nullptr))
                                : tensor.elementText(position));
        table.add({output.name, std::string(tensor.typeName()), formatShape(tensor.shape()),
                   formatNumber(output.statistics.min), formatNumber(output.statistics.max), join(shown, ", ")});
    }
    table.print();
}

void printScores(const OutputSummary& output) {
    Table table("rrrl");
    table.add({output.name, "score", "probability", output.hasLabels ? "label" : ""});
    for (const media::Score& score : output.top)
        table.add({std::to_string(score.index), formatNumber(score.value),
                   fmt::format("{:.1f}%", 100 * score.probability), score.label});
    printSection(table);
}

void printTimes(const RunTimes& times) {
    printLine();
    printLine(fmt::format("{}: median {} ms, least {} ms. Loading and the first run took {} ms.",
                          counted(times.warmSeconds.size(), "warm run"), formatNumber(times.median() * 1000),
                          formatNumber(times.warmSeconds.front() * 1000), formatNumber(times.firstSeconds * 1000)));
}

void printProfile(const std::vector<runtime::StepProfile>& steps, const FinishedRun& run) {
    Table table("rlll");
    table.add({"ms", "node", "operation", "implementation"});
    double total = 0;
    for (const runtime::StepProfile& step : steps) {
        total += step.seconds * 1000;
        table.add({fmt::format("{:.3f}", step.seconds * 1000), run.nameOf(step.nodes[0]), step.operation,
                   step.implementation});
    }
    printSection(table, fmt::format("{} take {} ms.", counted(steps.size(), "step"), formatNumber(total)));
}

void printRanges(const std::vector<ActivationSummary>& values, const FinishedRun& run) {
    Table table("lllrrrr");
    table.add({"value", "operator", "shape", "min", "max", "NaN", "inf"});
    for (const ActivationSummary& value : values) {
        const Statistics& range = value.statistics;
        table.add({value.name, run.session->graph().nodes[value.node].op, formatShape(value.shape),
                   formatNumber(range.min), formatNumber(range.max), std::to_string(range.nan),
                   std::to_string(range.inf)});
    }
    const ActivationSummary* first = firstNan(values);
    printSection(table, first != nullptr ? fmt::format("NaN first appears at the node '{}'.", run.nameOf(first->node))
                                         : "No value holds NaN.");
}

void printComparison(const RunComparison& result, const FinishedRun& run) {
    Table table("llrrl");
    table.add({"value", "other", "max abs", "rel L2", ""});
    for (const ValueComparison& value : result.values) {
        const Difference difference = value.difference.value_or(Difference{.maxAbs = NAN, .relL2 = NAN});
        const std::string verdict =
            !value.difference ? fmt::format("{} against {}", formatShape(value.shape), formatShape(value.otherShape))
            : value.diverges  ? "diverges"
                              : "";
        table.add(
            {value.name,
             value.name == value.otherName ? "" : value.otherName + (value.pairedByPosition ? " (by position)" : ""),
             formatNumber(difference.maxAbs), formatNumber(difference.relL2), verdict});
    }
    const ValueComparison* first = result.firstDivergence();
    printSection(table, first != nullptr
                            ? fmt::format("The runs first diverge at the node '{}'.", run.nameOf(first->node))
                            : fmt::format("The runs agree in {}.", counted(result.values.size(), "value")));
}

}  // namespace

void printRun(const RunReport& report) {
    printOutputs(report.outputs);
    for (const OutputSummary& output : report.outputs) {
        if (!output.top.empty())
            printScores(output);
    }
    if (report.times)
        printTimes(*report.times);
    if (report.profile)
        printProfile(*report.profile, report.run);
    if (report.ranges)
        printRanges(*report.ranges, report.run);
    if (report.comparison)
        printComparison(*report.comparison, report.run);
}

void printExample(const CaseResult& result) {
    Table table("llll");
    for (const auto& [name, datum] : result.actual) {
        const auto packaged = std::ranges::find(result.expected, name, &PackageData::value_type::first);
        table.add({name, "now", datum.summary(), datum.glimpse()});
        if (packaged != result.expected.end())
            table.add({"", "packaged", packaged->second.summary(), packaged->second.glimpse()});
    }
    table.print();
    printLine(!result.message.empty() ? "Beside the packaged result, " + result.message + "."
              : result.maxAbs         ? "It agrees with the packaged result; the largest difference is " +
                                    formatNumber(*result.maxAbs) + "."
                              : "There are no numbers to compare.");
}

}  // namespace ember::cli
