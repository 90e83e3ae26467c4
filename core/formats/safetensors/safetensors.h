#pragma once

#include "core/formats/format.h"

namespace ember {

/// A single file, or shards through their index.
std::unique_ptr<const Format> safetensorsFormat();

}  // namespace ember
