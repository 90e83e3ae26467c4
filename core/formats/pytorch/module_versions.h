#pragma once

#include "core/formats/pytorch/alignment.h"

namespace ember::pytorch {

/// A module of a state dict, and the prefix that its keys have now.
struct ModuleMove {
    Position from;
    std::string to;
};

/// Makes the `_metadata` of a state dict follow its modules. That attribute has each module's version under the
/// module's prefix, and `load_state_dict` treats a module without one as very old.
void moveModuleVersions(pickle::Object& dict, const std::vector<ModuleMove>& moves, pickle::ObjectPool& pool);

}  // namespace ember::pytorch
