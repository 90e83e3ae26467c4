#pragma once

#include "core/model/model.h"

namespace ember {

// Some formats store tied tensors once, and list their other names, the aliases, in the metadata.

/// Whether an entry of the metadata stands for a tied tensor, under the name of the one that is stored.
bool isAlias(const Child& entry, const NodePtr& tree);
/// Equal for tied tensors. It stays the same through a rename or a cast.
const void* identityOf(const Tensor& tensor);

/// Moves the aliases into the tree, where other formats and a port need them. Any other model comes back as it is.
Model withAliasesAsTensors(Model model);
/// Moves them back, after an edit that may have renamed or removed any of a tensor's names.
Model withAliasesInMetadata(Model model);

}  // namespace ember
