#pragma once

#include "app/cli/command.h"
#include "core/api/porting.h"

namespace ember::cli {

// What `convert --layout` and `edit` have in common.

/// --layout, and the answers to what a port cannot know.
std::vector<OptionSpec> layoutOptions();
api::PortRequest portRequestOf(const Invocation& invocation);
/// The values of a repeated option, each cut in two at its last "=".
TextPairs pairsOf(const Invocation& invocation, std::string_view option);
TextPairs::value_type pairOf(const Invocation::Given& given);

}  // namespace ember::cli
