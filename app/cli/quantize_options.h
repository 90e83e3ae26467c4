#pragma once

#include "app/cli/command.h"
#include "core/api/quantizing/quantize.h"

namespace ember::cli {

/// --quantize, --tensor-type, --target-size, --calibration, --imatrix and --save-imatrix.
std::vector<OptionSpec> quantizeOptions();
api::QuantizeRequest quantizeRequestOf(const Invocation& invocation);

}  // namespace ember::cli
