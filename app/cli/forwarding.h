#pragma once

#include "app/cli/command.h"
#include "core/frontends/forward_pass.h"

#include <nlohmann/json_fwd.hpp>

namespace ember::cli {

// What the subcommands that need a graph have in common: giving a checkpoint one.

/// `options`, and then --sketch, --weights and what belongs to those.
std::vector<Option> withForwardOptions(std::vector<Option> options);

/// A warning on standard error for each guess that nobody has confirmed.
void printGuesses(const Model& model);

/// A model under the forward pass that the options ask for, if they ask for one.
class Forwarded {
public:
    /// Whether a model with no graph gets the sketch that lies beside it.
    enum class Search { No, Beside };

    /// Prints the table of --weights, unless JSON is wanted. Fails where the forward pass is refused.
    Forwarded(const Invocation& invocation, Snapshot model, Search search = Search::Beside);

    const Snapshot& model() const { return m_result.model; }
    bool hasPass() const { return m_pass.has_value(); }
    const std::vector<std::string>& notes() const { return m_result.notes; }
    Diagnostics notesAsLosses() const;
    /// Prints the notes and the guesses to standard error, and gives the model.
    const Snapshot& announced() const;
    /// A row for each weight of --weights; null without that.
    nlohmann::ordered_json weightsJson() const;
    /// Another checkpoint of the same model under the same forward pass; any other file as it is.
    Snapshot likewise(Snapshot other) const;

private:
    Progress& m_progress;
    Snapshot m_checkpoint;
    std::optional<ForwardPass> m_pass;
    Runnable m_result;
};

}  // namespace ember::cli
