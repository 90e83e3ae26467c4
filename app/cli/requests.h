#pragma once

#include "app/cli/command.h"
#include "core/api/forward.h"
#include "core/api/porting.h"
#include "core/api/running/inputs.h"
#include "core/api/write.h"

namespace ember::cli {

// The flags that several subcommands share, and the parts of a request that they give.

/// --layout, and the answers to what a port cannot know.
std::vector<OptionSpec> layoutOptions();
api::PortRequest portRequestOf(const Invocation& invocation);
/// The values of a repeated option, each cut in two at its last "=".
TextPairs pairsOf(const Invocation& invocation, std::string_view option);
TextPairs::value_type pairOf(const Invocation::Given& given);

/// Those that `destinationOf` reads, and --links.
std::vector<OptionSpec> exportOptions();
/// The OUT argument, and how to write it.
api::Destination destinationOf(const Invocation& invocation);

void printWritten(const api::WriteReport& report);
/// Prints that or the JSON, as asked.
ExitStatus present(const api::WriteReport& report, const Invocation& invocation);

/// `options`, and then --sketch, --weights and what belongs to those.
std::vector<OptionSpec> withForwardOptions(std::vector<OptionSpec> options);
OptionSpec methodOption();
OptionSpec settingOption();
/// It prints the table of --weights, unless JSON is wanted.
api::ForwardRequest forwardRequestOf(const Invocation& invocation);

/// A warning on standard error for each guess that nobody has confirmed.
void printGuesses(const Model& model);

/// --input, --value, --random, --size, --seed and the options for pictures.
std::vector<OptionSpec> inputOptions();
api::InputRequest inputRequestOf(const Invocation& invocation);

}  // namespace ember::cli
