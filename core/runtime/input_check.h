#pragma once

#include "core/runtime/session.h"

namespace ember::runtime {

/// See Session::checkInputs. Axes that share a symbol need not be equal, as exporters reuse symbols loosely.
void checkInputTypes(const Graph& graph, const Inputs& inputs);
/// "the axis 'n' is 5 in 'ids' and 1 in 'mask'"; empty where the inputs agree on all axes that they share. A graph may
/// run in spite of that, so it only explains a failure.
std::string disagreementOf(const Graph& graph, const Inputs& inputs);

}  // namespace ember::runtime
