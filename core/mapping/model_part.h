#pragma once

#include "core/model/node.h"

namespace ember {

/// The model inside a PyTorch training checkpoint, or inside the wrapper that DataParallel or torch.compile adds.
struct ModelPart {
    NodePtr tree;
    std::string path;                 ///< Empty where the whole tree is the model.
    std::vector<std::string> others;  ///< The entries beside it, such as an optimizer and an epoch.
    std::vector<std::string> rivals;  ///< Where a checkpoint holds several models, all of them.
};

ModelPart modelPartOf(const NodePtr& root);

}  // namespace ember
