#include "core/forward/binding.h"

#include "core/base/text.h"
#include "core/forward/graph_weights.h"
#include "core/forward/norm_folding.h"
#include "core/model/tree.h"

#include <fmt/core.h>

#include <algorithm>

namespace ember {
namespace {

std::size_t leftOver(const Match& match) {
    return match.unfilled() + match.unused.size();
}

std::size_t batchNormsOf(const Model& model) {
    return std::ranges::count_if(tensorsOf(model.tree),
                                 [](const Child& each) { return each.name.ends_with("running_var"); });
}

/// "the checkpoint fills nothing in a and b, and the graph has no place for c".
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

}  // namespace

Binding bindToGraph(const Model& checkpoint, const Model& graph, const BindOptions& options, Progress& progress) {
    if (!graph.graph)
        fail({.code = ErrorCode::InvalidArgument,
              .file = graph.origin.file,
              .cause = "this file has no graph to bind weights to",
              .remedy = "Choose an ONNX export of the same model."});
    const GraphWeights weights(graph);
    const MatchOptions how{.pairs = options.pairs,
                           .roleInTarget = [&](const std::string& path) { return weights.roleOf(path); }};
    Binding binding;
    const Folded folded = batchNormsOf(checkpoint) > weights.batchNorms() ? withNormsFolded(checkpoint) : Folded();
    // Only where that accounts for exactly the norms that the graph lacks.
    const bool folds = !folded.norms.empty() && folded.norms.size() + weights.batchNorms() == batchNormsOf(checkpoint);
    binding.match = matchTo(folds ? folded.model : checkpoint, weights.asModules(), how, progress);
    if (folds)
        binding.notes.push_back(
            fmt::format("The graph has its BatchNorms folded into its convolutions, so the checkpoint's "
                        "were folded too, with an epsilon of 1e-5: {}.",
                        listSome(folded.norms)));
    for (const Loss& note : binding.match.notes)
        binding.notes.push_back(note.message);

    const Match& match = binding.match;
    std::map<std::string, Tensor> values;
    for (std::size_t row = 0; row < match.rows.size(); ++row) {
        const std::string& path = match.target.entries()[row].path;
        binding.initializers.push_back(weights.initializerOf(path));
        if (match.rows[row].source)
            values.emplace(path, match.tensorFor(row));
    }
    binding.model = weights.filled(values);
    if (const auto guessed = std::ranges::count(match.rows, MatchedBy::Order, &MatchRow::by); guessed > 0)
        binding.notes.push_back(
            fmt::format("Only their order pairs {}; check those in the table.", counted(guessed, "weight")));
    if (leftOver(match) > 0 && options.acceptsUnmatched)
        binding.notes.push_back(fmt::format("Accepted: {}. The graph keeps its own values where nothing matches.",
                                            describeLeftovers(match)));
    else if (leftOver(match) > 0)
        binding.refusal =
            Error{.code = ErrorCode::InvalidArgument,
                  .file = checkpoint.origin.file,
                  .cause = describeLeftovers(match),
                  .remedy = "Pair them by hand (--pair), or accept that they stay unmatched (--accept-unmatched)."};
    return binding;
}

}  // namespace ember
