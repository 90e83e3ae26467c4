#pragma once

#include "app/cli/command.h"
#include "core/api/running/inputs.h"

namespace ember::cli {

/// --input, --value, --random, --size, --seed and the options for pictures.
std::vector<OptionSpec> inputOptions();
api::InputRequest inputRequestOf(const Invocation& invocation);

}  // namespace ember::cli
