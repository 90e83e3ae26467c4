#include "app/cli/exporting.h"
#include "app/cli/forwarding.h"
#include "app/cli/json_values.h"
#include "app/cli/run_example.h"
#include "app/cli/run_inputs.h"
#include "app/cli/terminal.h"
#include "core/base/text.h"
#include "core/model/tree.h"
#include "core/graph/topology.h"
#include "core/runtime/activations.h"
#include "core/api/comparison.h"
#include "core/api/run_saving.h"
#include "core/media/scores.h"

#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <utility>

namespace ember::cli {
namespace {

using namespace runtime;
using Clock = std::chrono::steady_clock;

double millisecondsSince(Clock::time_point start) {
    return std::chrono::duration<double, std::milli>(Clock::now() - start).count();
}

SessionOptions sessionOptionsOf(const Invocation& invocation, std::string_view arithmeticOption) {
    return {arithmeticNamed(invocation.text(arithmeticOption)).value_or(Arithmetic::F32), !invocation.has("--no-fuse"),
            invocation.wholeNumber("--seed", 0),
            static_cast<std::uint64_t>(std::min(invocation.number("--memory-limit", 0), 0x1p40) * (1 << 20))};
}

/// One `run`. Each part of it adds to the JSON document, or prints its table at once.
class Run {
public:
    explicit Run(const Invocation& invocation)
        : m_invocation(invocation), m_progress(invocation.progress()),
          m_forwarded(invocation, invocation.open("MODEL")), m_model(m_forwarded.model()),
          m_session(*m_model, sessionOptionsOf(invocation, "--arithmetic")),
          m_inputs(inputsOf(invocation, m_session.graph())) {}

    ExitStatus carryOut() {
        m_json = {{"arithmetic", nameOf(m_session.options().arithmetic)}, {"notes", Json::array()}};
        if (m_invocation.has("--weights"))
            m_json["weights"] = m_forwarded.weightsJson();
        note(m_forwarded.notes());
        note(m_session.notes());
        m_json["guesses"] = Json::array();
        for (const Diagnostic& guess : m_model->guesses) {
            m_json["guesses"].push_back(guess.message);
            m_json["notes"].push_back(guess.message);
        }
        const std::vector<NamedTensor> outputs = m_session.run(m_inputs, m_progress);
        m_firstMilliseconds = millisecondsSince(m_start);
        if (m_invocation.has("--output"))
            save(outputs, "--output");
        showOutputs(outputs);
        if (m_invocation.has("--activations"))
            save(recordActivations(m_session, m_inputs, m_progress), "--activations");
        if (m_invocation.has("--bench"))
            bench();
        if (m_invocation.has("--profile"))
            profile();
        if (m_invocation.has("--ranges"))
            survey();
        const bool agrees = !(m_invocation.has("--against") || m_invocation.has("--against-arithmetic")) || compare();
        if (m_invocation.wantsJson())
            printJson(m_json);
        else
            printGuesses(*m_model);
        return agrees ? Success : Differs;
    }

private:
    const std::string& labelAt(std::size_t node) const { return labelOf(m_session.graph().nodes[node]); }

    void show(const Table& table, const std::string& summary = {}) {
        if (m_invocation.wantsJson())
            return;
        if (std::exchange(m_hasPrinted, true))
            printLine();
        table.print();
        if (!summary.empty())
            printLine(summary);
    }

    void note(const std::vector<std::string>& notes) {
        for (const std::string& text : notes) {
            m_json["notes"].push_back(text);
            if (!m_invocation.wantsJson())
                printErrorLine("note: " + text);
        }
    }

    void save(const std::vector<NamedTensor>& tensors, std::string_view option) {
        note(saveTensors(tensors, m_invocation.text(option), m_invocation.replace(), m_progress));
    }

    void showOutputs(const std::vector<NamedTensor>& outputs) {
        const auto listed =
            m_invocation.has("--labels") ? readLabels(m_invocation.text("--labels")) : labelsOf(*m_model);
        constexpr std::uint64_t mostShown = 6;
        Table table("lllrrl");
        table.add({"output", "dtype", "shape", "min", "max", "values"});
        std::vector<Table> rankings;
        m_json["outputs"] = Json::array();
        for (const auto& [name, tensor] : outputs) {
            const Statistics range = statisticsOf(tensor, m_progress);
            std::vector<std::string> shown;
            for (std::uint64_t position = 0; position < std::min(tensor.elementCount(), mostShown + 1); ++position)
                shown.push_back(position == mostShown ? "…"
                                : tensor.kind() == Kind::Float
                                    ? formatNumber(std::strtod(tensor.elementText(position).c_str(), nullptr))
                                    : tensor.elementText(position));
            table.add({name, std::string(tensor.typeName()), formatShape(tensor.shape()), formatNumber(range.min),
                       formatNumber(range.max), join(shown, ", ")});
            if (range.nan > 0)
                note({fmt::format("'{}' has {}; --ranges shows where the first arises.", name,
                                  counted(range.nan, "NaN"))});
            Json top = Json::array();
            if (looksLikeScores(tensor) && m_invocation.wholeNumber("--top", 5) > 0) {
                const std::vector<std::string> labels = labelsFor(tensor.elementCount(), listed);
                rankings.emplace_back("rrrl").add({name, "score", "probability", labels.empty() ? "" : "label"});
                if (!labels.empty() && labels.size() != tensor.elementCount())
                    note({fmt::format("'{}' has {}, but there are {}.", name, counted(tensor.elementCount(), "score"),
                                      counted(labels.size(), "label"))});
                for (const Score& score : topScores(tensor, m_invocation.wholeNumber("--top", 5), labels)) {
                    rankings.back().add({std::to_string(score.index), formatNumber(score.value),
                                         fmt::format("{:.1f}%", 100 * score.probability), score.label});
                    top.push_back(objectOf({{"index", score.index},
                                            {"value", score.value},
                                            {"probability", score.probability},
                                            {"label", score.label}}));
                }
            }
            m_json["outputs"].push_back(objectOf({{"name", name},
                                                  {"dtype", tensor.typeName()},
                                                  {"shape", tensor.shape()},
                                                  {"min", range.min},
                                                  {"max", range.max},
                                                  {"nan", range.nan},
                                                  {"top", top}}));
        }
        show(table);
        for (const Table& ranking : rankings)
            show(ranking);
    }

    void bench() {
        m_json["first_ms"] = m_firstMilliseconds;
        std::multiset<double> times;
        while (times.size() < std::max<std::uint64_t>(m_invocation.wholeNumber("--bench", 1), 1)) {
            const Clock::time_point start = Clock::now();
            m_session.run(m_inputs, m_progress);
            times.insert(millisecondsSince(start));
        }
        const double median = *std::next(times.begin(), std::ssize(times) / 2);
        m_json["median_ms"] = median;
        m_json["min_ms"] = *times.begin();
        show(Table(""), fmt::format("{}: median {} ms, least {} ms. Loading and the first run took {} ms.",
                                    counted(times.size(), "warm run"), formatNumber(median),
                                    formatNumber(*times.begin()), formatNumber(m_firstMilliseconds)));
    }

    void profile() {
        Table table("rlll");
        table.add({"ms", "node", "operation", "implementation"});
        m_json["profile"] = Json::array();
        double total = 0;
        for (const StepProfile& step :
             m_session.profile(m_inputs, m_invocation.wholeNumber("--bench", 5), m_progress)) {
            std::vector<std::string> nodes(step.nodes.size());
            std::ranges::transform(step.nodes, nodes.begin(), [&](std::size_t node) { return labelAt(node); });
            total += step.seconds * 1000;
            table.add({fmt::format("{:.3f}", step.seconds * 1000), nodes[0], step.operation, step.implementation});
            m_json["profile"].push_back(objectOf({{"nodes", nodes},
                                                  {"operation", step.operation},
                                                  {"implementation", step.implementation},
                                                  {"ms", step.seconds * 1000}}));
        }
        show(table, fmt::format("{} take {} ms.", counted(m_json["profile"].size(), "step"), formatNumber(total)));
    }

    void survey() {
        const std::vector<ActivationSummary> values = surveyActivations(m_session, m_inputs, m_progress);
        Table table("lllrrrr");
        table.add({"value", "operator", "shape", "min", "max", "NaN", "inf"});
        m_json["ranges"] = Json::array();
        for (const ActivationSummary& value : values) {
            const Statistics& range = value.statistics;
            table.add({value.name, m_session.graph().nodes[value.node].op, formatShape(value.shape),
                       formatNumber(range.min), formatNumber(range.max), std::to_string(range.nan),
                       std::to_string(range.inf)});
            m_json["ranges"].push_back(objectOf({{"name", value.name},
                                                 {"node", labelAt(value.node)},
                                                 {"dtype", nameOf(value.dtype)},
                                                 {"shape", value.shape},
                                                 {"min", range.min},
                                                 {"max", range.max},
                                                 {"nan", range.nan},
                                                 {"inf", range.inf}}));
        }
        const ActivationSummary* first = firstNan(values);
        m_json["first_nan"] = first != nullptr ? Json(labelAt(first->node)) : Json();
        show(table, first != nullptr ? fmt::format("NaN first appears at the node '{}'.", labelAt(first->node))
                                     : "No value holds NaN.");
    }

    RunComparison comparison() {
        const Tolerance tolerance = m_invocation.tolerance(defaultRunTolerance);
        const Snapshot model =
            m_invocation.has("--against") ? m_forwarded.likewise(m_invocation.open("--against")) : m_model;
        if (!model->graph)
            return compareWithSaved(m_session, m_inputs, *model, tolerance, m_progress);
        Session other(*model, sessionOptionsOf(m_invocation, "--against-arithmetic"));
        note(other.notes());
        return compareRuns(m_session, other, m_inputs, tolerance, m_progress);
    }

    /// Returns whether the two sides agree.
    bool compare() {
        const RunComparison result = comparison();
        Table table("llrrl");
        table.add({"value", "other", "max abs", "rel L2", ""});
        Json rows = Json::array();
        for (const ValueComparison& value : result.values) {
            const Difference difference = value.difference.value_or(Difference{.maxAbs = NAN, .relL2 = NAN});
            const std::string verdict = !value.difference ? fmt::format("{} against {}", formatShape(value.shape),
                                                                        formatShape(value.otherShape))
                                        : value.diverges  ? "diverges"
                                                          : "";
            table.add({value.name,
                       value.name == value.otherName
                           ? ""
                           : value.otherName + (value.pairedByPosition ? " (by position)" : ""),
                       formatNumber(difference.maxAbs), formatNumber(difference.relL2), verdict});
            rows.push_back(objectOf({{"name", value.name},
                                     {"node", labelAt(value.node)},
                                     {"other_name", value.otherName},
                                     {"paired_by_position", value.pairedByPosition},
                                     {"max_abs", difference.maxAbs},
                                     {"rel_l2", difference.relL2},
                                     {"diverges", value.diverges}}));
        }
        const ValueComparison* first = result.firstDivergence();
        m_json["comparison"] = objectOf({{"first_divergence", first != nullptr ? Json(labelAt(first->node)) : Json()},
                                         {"values", rows},
                                         {"unmatched", result.unmatched}});
        if (!result.unmatched.empty())
            note({"Nothing pairs with " + listSome(result.unmatched) + "."});
        show(table, first != nullptr ? fmt::format("The runs first diverge at the node '{}'.", labelAt(first->node))
                                     : fmt::format("The runs agree in {}.", counted(result.values.size(), "value")));
        return first == nullptr;
    }

    Clock::time_point m_start = Clock::now();
    const Invocation& m_invocation;
    Progress& m_progress;
    Forwarded m_forwarded;
    Snapshot m_model;
    Session m_session;
    Inputs m_inputs;
    double m_firstMilliseconds = 0;
    Json m_json;
    bool m_hasPrinted = false;
};

}  // namespace

Command runCommand() {
    using Takes = Option::Takes;
    const std::vector<std::string> arithmetics{"f32", "bf16", "bf16-simulated"};
    std::vector<Option> options = inputOptions();
    options.insert(options.begin(), {"MODEL", "A model with a graph, or a Burn checkpoint with a sketch"});
    options.insert(
        options.end(),
        {{"--output", "Save the outputs, each under its name", Takes::Value, "FILE.npz"},
         {"--activations", "Save the value that every node gives", Takes::Value, "FILE.npz"},
         {"--top", "How many of the highest scores to list; the default is 5", Takes::Value, "N"},
         {"--labels", "The names of the classes: one a line, or JSON", Takes::Value, "FILE"},
         {"--bench", "Time this many warm runs", Takes::Value, "N"},
         flag("--profile", "List each step with its time and its implementation"),
         flag("--ranges", "List the range of every value, and where NaN first appears"),
         {"--against", "Compare every value with another model's or epoch's, or with saved activations", Takes::Value,
          "FILE"},
         {"--against-arithmetic", "Compare with a run in this arithmetic", Takes::Value, "NAME", arithmetics},
         {"--atol", "The error that a comparison allows; the default is 1e-4", Takes::Value, "X"},
         {"--rtol", "The same as a share of a value's largest magnitude; the default is 1e-3", Takes::Value, "X"},
         {"--arithmetic", "Of convolutions and products with weights; the default is f32", Takes::Value, "NAME",
          arithmetics},
         flag("--no-fuse", "Run every node by itself"),
         {"--memory-limit", "Refuse a run that needs more; the default is what is available", Takes::Value, "MIB"},
         {"--example", "Run a package's example, and show its result beside the packaged one", Takes::Value, "NAME"},
         linksOption(),
         templateOption(),
         forceOption()});
    return {"run", "Run a model's graph on the CPU, and look inside the run", withForwardOptions(options),
            [](const Invocation& invocation) {
                return invocation.has("--example") ? runExample(invocation) : Run(invocation).carryOut();
            }};
}

}  // namespace ember::cli
