#pragma once

#include "app/cli/command.h"
#include "core/graph/value_info.h"

namespace ember::cli {

/// `--symbol NAME=SIZE`, which may be repeated.
Option symbolOption();
/// Fails for a size that is no number, and for a symbol that the graph's inputs do not have.
SymbolSizes symbolSizesOf(const Invocation& invocation, const Model& model);

}  // namespace ember::cli
