#pragma once

#include "core/model/model.h"

#include <set>
#include <unordered_map>

namespace ember::pytorch {

/// How the file nested its values. The tree cannot tell, since it also splits the dotted keys of a state dict.
struct Nesting : FormatDetails {
    struct Container {
        bool isDict = true;
        std::set<std::string> integerKeys;
    };

    NodePtr tree;  ///< As it was read.
    std::unordered_map<NodePtr, Container> containers;
    std::set<std::string> simplified;  ///< The Python types that the tree holds as plainer ones.
    bool isLoneTensor = false;
};

}  // namespace ember::pytorch
