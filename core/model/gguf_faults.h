#pragma once

#include "core/base/diagnostic.h"
#include "core/model/node.h"

namespace ember {

/// The keys of a whole GGUF that contradict its tensors or each other, so that a loader may refuse the model or run
/// it wrongly. Each is an Error with the check "metadata". Reads no tensor's values.
Diagnostics faultsOfGguf(const Children& metadata, const Children& tensors);

}  // namespace ember
