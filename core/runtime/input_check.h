#pragma once

#include "core/runtime/session.h"

namespace ember::runtime {

/// See Session::checkInputs. Axes that share a symbol need not be equal, as exporters reuse symbols loosely.
void checkInputTypes(const Graph& graph, const Inputs& inputs);

}  // namespace ember::runtime
