#pragma once

#include "app/cli/command.h"

namespace ember::cli {

Command mergeCommand();

}  // namespace ember::cli
