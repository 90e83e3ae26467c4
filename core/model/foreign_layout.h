#pragma once

#include "core/model/model.h"

namespace ember {

// Layouts that are neither Burn's nor PyTorch's, and that no port starts from. They are stated in the metadata, so that
// they travel with the tensors.

inline constexpr std::string_view kerasLayout = "keras";
/// Of several models in one tree, whose layouts differ.
inline constexpr std::string_view mixedLayout = "mixed";

/// Such as "keras"; empty for any other model.
std::string foreignLayoutOf(const Model& model);
void stateForeignLayout(Model& model, std::string_view name);
/// The harm of writing such a model where Burn or PyTorch would take it for its own.
Diagnostic obstacleToPort(const Model& model);

}  // namespace ember
