#pragma once

#include "core/model/modules.h"

namespace ember {

/// Recognises the layers of torch.nn. Where the node's `typeName` is among the types that fit, that one is chosen.
std::optional<ModuleType> recogniseTorchModule(const Node& node);

}  // namespace ember
