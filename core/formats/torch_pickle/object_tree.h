#pragma once

#include "core/formats/torch_pickle/rebuild.h"
#include "core/model/model.h"

namespace ember::pytorch {

/// The model that a checkpoint's root object describes. A module stands for its state dict.
Model modelFromObject(const pickle::Object& root, TensorRebuilder& tensors, Progress& progress);

}  // namespace ember::pytorch
