#pragma once

#include "core/model/model.h"

namespace ember {

/// The type of a group that is no known module. Only Burn's own files get Rust's words: "Struct", "Vec of 30". Others
/// get "group", "30 modules" or "Conv2d × 3".
std::string describeGroup(const Node& node, bool hasTensors, const Model& model);

}  // namespace ember
