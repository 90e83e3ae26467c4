#pragma once

#include "core/model/modules.h"

namespace ember {

/// Recognises Burn's own modules. Where the node's `typeName` is among the types that fit, that one is chosen.
std::optional<ModuleType> recogniseBurnModule(const Node& node);

}  // namespace ember
