#pragma once

#include "core/graph/rules/families.h"

namespace ember::rules {

/// The quantised operators of com.microsoft.
void registerQuantised(Registry& all);

}  // namespace ember::rules
