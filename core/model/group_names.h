#pragma once

#include "core/model/model.h"

namespace ember {

/// The type of a group that is no known module. Only Burn's own files get Rust's words: "Struct", "Vec of 30". Others
/// get "group", "30 modules" or "Conv2d × 3".
std::string describeGroup(const Node& node, bool hasTensors, const Model& model);

/// Whether two modules are of one stated type, and have tensors of the same names, shapes and dtypes.
bool areEqualLayers(const Node& a, const Node& b);

}  // namespace ember
