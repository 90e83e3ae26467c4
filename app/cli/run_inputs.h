#pragma once

#include "app/cli/command.h"
#include "core/runtime/session.h"

namespace ember::cli {

/// --input, --value, --random, --size, --seed and the options for pictures.
std::vector<Option> inputOptions();
runtime::Inputs inputsOf(const Invocation& invocation, const Graph& graph);
/// Fails unless the option's value is a whole number of zero or more.
std::uint64_t wholeNumber(const Invocation& invocation, std::string_view option, std::uint64_t fallback);

}  // namespace ember::cli
