#pragma once

#include "app/cli/command.h"
#include "core/edit/conversion.h"

namespace ember::cli {

// What `convert --layout` and `edit` have in common.

/// --layout, and the answers to what a port cannot know.
std::vector<Option> layoutOptions();
PortRequest portRequestOf(const Invocation& invocation);
/// The same as a step of a recipe.
Edit portEditOf(const Invocation& invocation);
/// The values of a repeated option, each cut in two at its last "=".
TextPairs pairsOf(const Invocation& invocation, std::string_view option);
TextPairs::value_type pairOf(const Invocation::Given& given);

/// The model in the layout that is asked for, or else in that of OUT's format. The port's notes are added to `notes`.
Snapshot inAskedLayout(Snapshot model, const Invocation& invocation, Diagnostics& notes);

}  // namespace ember::cli
