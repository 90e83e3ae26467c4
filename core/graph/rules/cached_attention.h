#pragma once

#include "core/graph/operators.h"

namespace ember::rules {

/// The one operator of our own domain; see core/graph/decoding.h.
const Operator& cachedAttention();

}  // namespace ember::rules
