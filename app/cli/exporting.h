#pragma once

#include "app/cli/command.h"
#include "core/api/write.h"

namespace ember::cli {

// What the subcommands that write a model have in common.

/// Those that `destinationOf` reads, and --links.
std::vector<OptionSpec> exportOptions();
/// The OUT argument, and how to write it.
api::Destination destinationOf(const Invocation& invocation);

void printWritten(const api::WriteReport& report);
/// Prints that or the JSON, as asked.
ExitStatus present(const api::WriteReport& report, const Invocation& invocation);

}  // namespace ember::cli
