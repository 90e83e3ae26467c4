#include "core/frontends/binding/binding.h"

#include "core/base/text.h"
#include "core/edit/port_settings.h"
#include "core/formats/templates.h"
#include "core/frontends/binding/graph_weights.h"
#include "core/frontends/binding/norm_folding.h"
#include "core/frontends/source_search.h"
#include "core/model/tree.h"

#include <fmt/format.h>

#include <algorithm>

namespace ember {
namespace {

std::size_t batchNormsOf(const Model& model) {
    return std::ranges::count_if(tensorsOf(model.tree),
                                 [](const Child& each) { return each.name.ends_with("running_var"); });
}

/// "the checkpoint fills nothing in a and b, and the graph has no place for c"; empty where nothing is left.
std::string describeLeftovers(const Match& match) {
    std::vector<std::string> unfilled;
    std::vector<std::string> unused;
    for (std::size_t row = 0; row < match.rows.size(); ++row) {
        if (!match.rows[row].source)
            unfilled.push_back(match.target.entries()[row].path);
    }
    unused.reserve(match.unused.size());
    for (const std::size_t source : match.unused)
        unused.push_back(match.source.entries()[source].path);
    std::vector<std::string> clauses;
    if (!unfilled.empty())
        clauses.push_back(fmt::format("nothing in the checkpoint matches the graph's {}", listSome(unfilled)));
    if (!unused.empty())
        clauses.push_back(fmt::format("the graph has no place for the checkpoint's {}", listSome(unused)));
    return join(clauses, "; ");
}

/// The epsilon of each folded norm, as far as something tells it.
struct KnownEpsilons {
    Epsilons values;
    std::map<std::string, std::vector<std::string>> normsBySource;  ///< "0.001, as given"
    std::vector<std::string> unknown;
};

/// `match` pairs the folded checkpoint with the graph.
KnownEpsilons epsilonsOf(const Folded& folded, const Match& match, const Model& graph, std::optional<double> given,
                         Progress& progress) {
    std::map<std::string, Tensor> inGraph;
    for (std::size_t row = 0; row < match.rows.size(); ++row) {
        if (const std::optional<std::size_t> source = match.rows[row].source)
            inGraph.emplace(match.source.entries()[*source].path, match.target.entries()[row].tensor());
    }
    const std::optional<double> configured = epsilonInConfig(folded.model);
    const std::optional<double> exported = epsilonInConfig(graph);
    const std::optional<double> ofOthers = epsilonInGraph(*graph.graph);
    KnownEpsilons known;
    for (const FoldedNorm& norm : folded.norms) {
        progress.checkCancelled();
        const auto weight = inGraph.find(norm.weightPath);
        const std::pair<std::optional<double>, std::string_view> sources[] = {
            {given, "as given"},
            {epsilonOfNorm(*norm.norm), "from the checkpoint"},
            {!given && weight != inGraph.end() ? epsilonBehind(weight->second, norm) : std::nullopt,
             "from the graph's own weights"},
            {configured ? configured : exported, "from config.json"},
            {ofOthers, "as in the graph's other BatchNorms"}};
        const auto* first = std::ranges::find_if(sources, [](const auto& each) { return each.first.has_value(); });
        if (first == std::end(sources)) {
            known.unknown.push_back(norm.path);
            continue;
        }
        known.values[norm.path] = *first->first;
        known.normsBySource[fmt::format("{:.2g}, {}", *first->first, first->second)].push_back(norm.path);
    }
    return known;
}

void reportFolding(const KnownEpsilons& known, Diagnostics& notes, Diagnostics& guesses) {
    for (const auto& [source, norms] : known.normsBySource)
        notes.push_back(
            noteThat(fmt::format("The graph has its BatchNorms folded into its convolutions, so the checkpoint's "
                                 "were folded too, with an epsilon of {}: {}.",
                                 source, listSome(norms))));
    if (!known.unknown.empty())
        guesses.push_back(harmThat(
            fmt::format("The graph has its BatchNorms folded into its convolutions, and nothing tells "
                        "the epsilon with which to fold the checkpoint's {}.",
                        listSome(known.unknown)),
            "Burn and PyTorch default to 1e-5, and TensorFlow to 1e-3. Give the model's epsilon.", Option::Epsilon));
}

}  // namespace

Binding bindToGraph(const Model& given, const Model& graph, const BindOptions& options, Progress& progress) {
    if (!graph.graph)
        fail({.code = ErrorCode::InvalidArgument,
              .file = graph.origin.file,
              .cause = "this file has no graph to bind weights to",
              .remedy = "Choose an ONNX export of the same model."});
    Model checkpoint = given;
    if (options.layout) {
        checkpoint.layout = *options.layout;
        checkpoint.layoutGuessed = checkpoint.transposedByHand = false;
    }
    const GraphWeights weights(graph);
    const PortOptions settings =
        withKnownSettings({.normFirst = options.normFirst ? options.normFirst : weights.normFirst()}, checkpoint, {},
                          {.readTemplate = readTemplate, .describeModules = describeModules}, progress);
    const MatchOptions how{.pairs = options.pairs,
                           .roleInTarget = [&](const std::string& path) { return weights.roleOf(path); },
                           .normFirst = settings.normFirst,
                           .resetsAfter = settings.resetsAfter};
    Binding binding;
    Diagnostics guesses;
    const Folded folded = batchNormsOf(checkpoint) > weights.batchNorms() ? withNormsFolded(checkpoint, {}) : Folded();
    // Only where that accounts for exactly the norms that the graph lacks.
    binding.foldsNorms =
        !folded.norms.empty() && folded.norms.size() + weights.batchNorms() == batchNormsOf(checkpoint);
    binding.match = matchTo(binding.foldsNorms ? folded.model : checkpoint, weights.asModules(), how, progress);
    if (binding.foldsNorms) {
        // The pairs do not depend on the epsilon, and show which of the graph's weights may tell it.
        const KnownEpsilons known = epsilonsOf(folded, binding.match, graph, options.epsilon, progress);
        binding.match = matchTo(withNormsFolded(checkpoint, known.values).model, weights.asModules(), how, progress);
        reportFolding(known, binding.notes, guesses);
    }
    append(binding.notes, binding.match.notes);
    append(guesses, binding.match.guesses);

    const Match& match = binding.match;
    std::map<std::string, Tensor> values;
    for (std::size_t row = 0; row < match.rows.size(); ++row) {
        const std::string& path = match.target.entries()[row].path;
        binding.initializers.push_back(weights.initializerOf(path));
        if (match.rows[row].source)
            values.emplace(path, match.tensorFor(row));
    }
    binding.model = weights.filled(values);
    append(binding.model.omissions, checkpoint.omissions);
    append(binding.model.guesses, checkpoint.guesses);
    append(binding.model.guesses, guesses);
    const std::string leftovers = describeLeftovers(match);
    if (!leftovers.empty() && options.acceptsUnmatched)
        binding.notes.push_back(
            noteThat(fmt::format("Accepted: {}. The graph keeps its own values where nothing matches.", leftovers)));
    else if (!leftovers.empty())
        binding.refusal = Error{.code = ErrorCode::InvalidArgument,
                                .file = checkpoint.origin.file,
                                .cause = leftovers,
                                .remedy = "Pair them by hand, or accept that they stay unmatched.",
                                .option = Option::Pair | Option::AcceptUnmatched};
    if (!binding.refusal && !guesses.empty() && !options.acceptsGuesses)
        binding.refusal = Error{.code = ErrorCode::Harmful,
                                .file = checkpoint.origin.file,
                                .cause = "binding these weights needs a guess",
                                .remedy = "Or accept the guess.",
                                .option = Option::AcceptLoss,
                                .reasons = guesses};
    return binding;
}

}  // namespace ember
