#pragma once

#include "app/cli/command.h"
#include "core/graph/inference.h"
#include "core/runtime/session.h"

namespace ember::cli {

/// --input, --value, --random, --size, --seed and the options for pictures.
std::vector<Option> inputOptions();
SymbolSizes sizesOf(const Invocation& invocation, const Graph& graph);
runtime::Inputs inputsOf(const Invocation& invocation, const Graph& graph);

}  // namespace ember::cli
