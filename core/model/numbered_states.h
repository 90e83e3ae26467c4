#pragma once

#include "core/model/model.h"

#include <map>

namespace ember {

// The state dict of a PyTorch optimizer knows its parameters only by number. We show "state.3" as
// "state.fc.weight #3", from which the number can always be had back.

/// Whether the tree has the `state` and the `param_groups` of a PyTorch optimizer.
bool isTorchOptimizer(const Model& model);
/// States without a name stay as they are.
Model withStateNames(Model optimizer, const std::map<std::uint64_t, std::string>& names);
/// As PyTorch has to find it. Any other model comes back as it is.
Model withStateNumbers(Model model);

}  // namespace ember
