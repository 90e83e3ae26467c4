#pragma once

#include "core/base/error.h"
#include "core/mapping/match.h"

namespace ember {

struct BindOptions {
    /// The user's pairs: a weight of the graph as the table names it, and a tensor of the checkpoint or "" for none.
    std::map<std::string, std::string> pairs;
    bool acceptsUnmatched = false;
    bool acceptsGuesses = false;    ///< They stay in the model's `guesses`.
    std::optional<double> epsilon;  ///< Of the BatchNorms that have to be folded.
    /// For a checkpoint or a graph that does not tell these.
    std::optional<Layout> layout;
    std::optional<bool> normFirst;
};

/// A graph with the weights of a checkpoint in place of its own.
struct Binding {
    Model model;  ///< A weight that nothing fills keeps its values.
    Match match;  ///< Its target holds the graph's weights as modules would, and its source the checkpoint's.
    std::vector<std::string> initializers;  ///< For each row: the graph's own name for the weight.
    Diagnostics notes;
    bool foldsNorms = false;
    /// Set where weights are left over on either side or something is guessed, and the options do not accept that.
    std::optional<Error> refusal;
};

/// Fails where `graph` has none.
Binding bindToGraph(const Model& checkpoint, const Model& graph, const BindOptions& options, Progress& progress);

}  // namespace ember
