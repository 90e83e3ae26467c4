#pragma once

#include "app/cli/command.h"
#include "core/edit/edit.h"

namespace ember::cli {

// What `convert --layout` and `edit` have in common.

/// --layout, --module and --variant.
std::vector<Option> layoutOptions();
/// The port that those options ask for.
Edit portEditOf(const Invocation& invocation);
/// The values of a repeated option, each cut in two at its last "=".
TextPairs pairsOf(const Invocation& invocation, std::string_view option);
TextPairs::value_type pairOf(const Invocation::Given& given);

/// The model in the layout that is asked for, which it may have already. The port's notes are added to `notes`.
Snapshot inAskedLayout(Snapshot model, const Invocation& invocation, std::vector<Loss>& notes);

}  // namespace ember::cli
