#pragma once

#include "core/graph/value_info.h"

namespace ember {

/// Inference takes an open size of unknown sign, such as `length - 7`, to be positive. That gives readable shapes, but
/// nothing may be folded on it. This forgets what a node's first output owes to that.
void forgetAssumedSigns(std::string_view op, std::span<const ValueInfo* const> inputs, ValueInfo& output);

}  // namespace ember
