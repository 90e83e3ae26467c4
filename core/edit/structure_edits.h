#pragma once

#include "core/edit/flat_tree.h"

namespace ember {

/// The leaves at the paths that `rename_matching` would give them, clashes and all, for a preview.
Leaves withMatchesRenamed(const NodePtr& tree, const std::string& expression, const std::string& replacement);

}  // namespace ember
