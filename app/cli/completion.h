#pragma once

#include "app/cli/command.h"

namespace ember::cli {

/// `shell` is bash, zsh or fish.
std::string completionScript(const std::vector<Command>& commands, std::string_view shell);

}  // namespace ember::cli
