#pragma once

#include "core/mapping/port.h"

#include <unordered_map>

namespace ember {

struct MatrixRole {
    ModuleRole role = ModuleRole::Linear;  ///< Linear, Embedding or Keep.
    Grounds grounds = Grounds::Certain;
};

/// What each module with a matrix is taken for, by its path. `from` is the layout that the model has.
std::unordered_map<std::string, MatrixRole> matrixRolesOf(const Model& model, Layout from);

/// Linear or Embedding, where modules of this name are one by convention.
std::optional<ModuleRole> conventionalRole(std::string_view modulePath);
/// The same for a module of a Burn record, which spells a Linear's absent bias out.
ModuleRole roleInRecord(const Node& module);

/// A list of modules, or a pickled Sequential.
bool isSequence(const Node& module);

}  // namespace ember
