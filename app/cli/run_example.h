#pragma once

#include "app/cli/command.h"

namespace ember::cli {

/// `run --example`. An example is no test, so a difference from the packaged result is shown and is no failure.
ExitStatus runExample(const Invocation& invocation);

}  // namespace ember::cli
