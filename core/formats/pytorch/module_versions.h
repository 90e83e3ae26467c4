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

/// The versions that a module might not load without, as metadata that other formats can carry; mostly there are none.
Children metadataOfVersions(const Provenance& provenance);
/// Gives a new state dict the versions that such metadata states.
void restoreModuleVersions(pickle::Object& dict, const Model& model, pickle::ObjectPool& pool);

}  // namespace ember::pytorch
