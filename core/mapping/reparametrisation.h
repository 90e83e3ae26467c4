#pragma once

#include "core/model/node.h"

#include <functional>

namespace ember {

/// A tree whose weight norms, spectral norms and pruning masks have become the plain tensors that they compute.
struct PlainWeights {
    NodePtr tree;
    std::vector<std::string> folded;   ///< The paths of those tensors.
    std::vector<std::string> unknown;  ///< Those that are computed in a way that the file does not tell.
};

/// Lazily. The modules for whose paths `folds` is false stay as they are.
PlainWeights foldReparametrisations(const NodePtr& root, const std::function<bool(const std::string& path)>& folds);

}  // namespace ember
