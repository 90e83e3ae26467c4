#pragma once

#include "app/cli/command.h"

namespace ember::cli {

/// emberscope-cli(1), in roff.
std::string manualPage(const std::vector<Command>& commands);

}  // namespace ember::cli
