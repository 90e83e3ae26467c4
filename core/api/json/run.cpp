#include "core/api/run.h"
#include "core/api/json/meanings.h"
#include "core/api/json/values.h"
#include "core/api/write.h"
#include "core/base/text.h"
#include "core/tensor/legend.h"

#include <cmath>

namespace ember::api {
namespace {

using namespace runtime;

Json weightsJson(const Binding& binding) {
    const Match& match = binding.match;
    Json rows = Json::array();
    for (std::size_t index = 0; index < match.rows.size(); ++index) {
        const MatchRow& row = match.rows[index];
        rows.push_back(objectOf({{"weight", match.target.entries()[index].path},
                                 {"initializer", binding.initializers[index]},
                                 {"tensor", row.source ? Json(match.source.entries()[*row.source].path) : Json()},
                                 {"by", row.source ? Json(nameOf(row.by)) : Json()}}));
    }
    for (const std::size_t source : match.unused)
        rows.push_back(objectOf({{"weight", Json()},
                                 {"initializer", Json()},
                                 {"tensor", match.source.entries()[source].path},
                                 {"by", Json()}}));
    return rows;
}

/// Strings as a flat list, and maps as a list of objects.
Json readableValues(const Tensor& tensor) {
    if (keysOf(tensor) == nullptr)
        return textsOf(tensor);
    const StringList keys = textsOf(*keysOf(tensor));
    const StringList texts = textsOf(tensor);
    Json maps = Json::array();
    for (std::size_t position = 0; position < texts.size(); ++position) {
        if (position % keys.size() == 0)
            maps.push_back(Json::object());
        maps.back()[keys[position % keys.size()]] =
            holdsStrings(tensor) ? Json(texts[position]) : Json(parseNumber<double>(texts[position]).value_or(NAN));
    }
    return maps;
}

Json outputJson(const OutputSummary& output) {
    const bool hasRange = !holdsStrings(output.tensor);
    Json json = objectOf({{"name", output.name},
                          {"dtype", output.tensor.typeName()},
                          {"shape", output.tensor.shape()},
                          {"min", hasRange ? Json(output.statistics.min) : Json()},
                          {"max", hasRange ? Json(output.statistics.max) : Json()},
                          {"nan", output.statistics.nan},
                          {"top", arrayOf(output.top, scoreJson)}});
    if (legendOf(output.tensor))
        json["values"] = readableValues(output.tensor);
    return json;
}

Json profileJson(const std::vector<StepProfile>& steps, const FinishedRun& run) {
    return arrayOf(steps, [&](const StepProfile& step) {
        return objectOf({{"nodes", arrayOf(step.nodes, [&](std::size_t node) { return run.nameOf(node); })},
                         {"operation", step.operation},
                         {"implementation", step.implementation},
                         {"ms", step.seconds * 1000}});
    });
}

Json rangesJson(const std::vector<ActivationSummary>& values, const FinishedRun& run) {
    return arrayOf(values, [&](const ActivationSummary& value) {
        return objectOf({{"name", value.name},
                         {"node", run.nameOf(value.node)},
                         {"dtype", nameOf(value.dtype)},
                         {"shape", value.shape},
                         {"min", value.statistics.min},
                         {"max", value.statistics.max},
                         {"nan", value.statistics.nan},
                         {"inf", value.statistics.inf}});
    });
}

Json comparisonJson(const ComparedRuns& comparison, const FinishedRun& run) {
    const auto valueJson = [&](const ValueComparison& value) {
        return objectOf({{"name", value.name},
                         {"node", run.nameOf(value.node)},
                         {"other_name", value.otherName},
                         {"paired_by_position", value.pairedByPosition},
                         {"max_abs", value.difference ? Json(value.difference->maxAbs) : Json()},
                         {"rel_l2", value.difference ? Json(value.difference->relL2) : Json()},
                         {"diverges", value.diverges}});
    };
    const auto errorJson = [&](const NodeError& error) {
        return objectOf({{"name", error.name},
                         {"node", run.nameOf(error.node)},
                         {"error", error.added},
                         {"accumulated", error.accumulated}});
    };
    const ValueComparison* first = comparison.firstDivergence();
    return objectOf({{"first_divergence", first != nullptr ? Json(run.nameOf(first->node)) : Json()},
                     {"values", arrayOf(comparison.values, valueJson)},
                     {"unmatched", comparison.unmatched},
                     {"ranking", arrayOf(comparison.ranking, errorJson)}});
}

}  // namespace

Json toJson(const RunReport& report, OptionNames names) {
    const FinishedRun& run = report.run;
    const auto text = [names](const Diagnostic& note) { return lossText(note, names); };
    Json json =
        objectOf({{"arithmetic", nameOf(run.session->options().arithmetic)}, {"notes", arrayOf(report.notes, text)}});
    if (run.binding)
        json["weights"] = weightsJson(*run.binding);
    json["guesses"] = arrayOf(run.model->guesses, text);
    json["outputs"] = arrayOf(report.outputs, outputJson);
    json["meanings"] =
        arrayOf(report.meanings, [&](const Meaning& meaning) { return meaningJson(meaning, run.texts); });
    if (!run.texts.rows.empty())
        json["ids"] = arrayOf(run.texts.rows, [](const media::Tokenized& row) { return row.ids; });
    if (report.times) {
        json["first_ms"] = report.times->firstSeconds * 1000;
        json["median_ms"] = report.times->median() * 1000;
        json["min_ms"] = report.times->warmSeconds.front() * 1000;
    }
    if (report.profile)
        json["profile"] = profileJson(*report.profile, run);
    if (report.ranges) {
        json["ranges"] = rangesJson(*report.ranges, run);
        const ActivationSummary* first = firstNan(*report.ranges);
        json["first_nan"] = first != nullptr ? Json(run.nameOf(first->node)) : Json();
    }
    if (report.comparison)
        json["comparison"] = comparisonJson(*report.comparison, run);
    return json;
}

}  // namespace ember::api
