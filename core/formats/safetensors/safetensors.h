#pragma once

#include "core/formats/format.h"

namespace ember {

/// A single file, or shards through their index.
std::unique_ptr<const Format> safetensorsFormat();

/// safetensors stores tied tensors once, and lists their other names in the metadata. This moves those names into the
/// tree, where other formats and a port need them. Any other model comes back as it is.
Model withAliasesAsTensors(Model model);
/// Moves them back, after an edit that may have renamed or removed any of a tensor's names.
Model withAliasesInMetadata(Model model);

}  // namespace ember
