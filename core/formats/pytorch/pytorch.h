#pragma once

#include "core/formats/format.h"

namespace ember {

/// What torch.save and torch.jit.save write, and shards of the former through their index.
std::unique_ptr<const Format> pytorchFormat();

}  // namespace ember
