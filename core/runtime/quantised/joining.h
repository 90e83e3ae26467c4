#pragma once

#include "core/runtime/engine/plan.h"

namespace ember::runtime {

/// Joins the nodes in which quantisers spell an integer operator out, and keeps the codes between convolutions with
/// their channels last. It needs no shapes, and must come before the weights are folded into floats. `plan` has no
/// steps yet, and gets the new values. Nothing where the steps have no codes.
std::optional<std::vector<Step>> joinQuantised(const std::vector<Step>& steps,
                                               const std::map<ValueId, Tensor>& constants, Plan& plan);

}  // namespace ember::runtime
