#pragma once

#include "core/frontends/sketch/call.h"

namespace ember::sketch {

const Rules& allFunctions();
/// Burn's module types.
const Rules& allModules();
/// Null where there is none of that name.
const Rule* findRule(const Rules& rules, std::string_view name);

}  // namespace ember::sketch
