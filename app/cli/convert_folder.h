#pragma once

#include "app/cli/command.h"

namespace ember::cli {

/// Whether `convert` was given a folder to go through, rather than one model in shards that is to become one file.
bool isFolderOfModels(const Invocation& invocation);
ExitStatus convertEachFile(const Invocation& invocation);

}  // namespace ember::cli
