#pragma once

#include <string>
#include <variant>
#include <vector>

#include "app/cli/command.h"

namespace ember::cli {

struct Request {
    const Command* command;
    std::vector<Invocation::Given> given;
};

/// The command's own, and then those that every command takes.
std::vector<OptionSpec> allOptionsOf(const Command& command);
bool isPositional(const OptionSpec& option);

/// What the command line asks for; or the exit status, where help or a usage error was printed instead.
std::variant<Request, ExitStatus> parseCommandLine(const std::vector<Command>& commands, int argc, char** argv);

}  // namespace ember::cli
