#pragma once

#include "app/cli/command.h"
#include "core/api/forward.h"

namespace ember::cli {

// What the subcommands that need a graph have in common: giving a checkpoint one.

/// `options`, and then --sketch, --weights and what belongs to those.
std::vector<OptionSpec> withForwardOptions(std::vector<OptionSpec> options);
/// It prints the table of --weights, unless JSON is wanted.
api::ForwardRequest forwardRequestOf(const Invocation& invocation);

/// A warning on standard error for each guess that nobody has confirmed.
void printGuesses(const Model& model);

}  // namespace ember::cli
