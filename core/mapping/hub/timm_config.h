#pragma once

#include "core/model/node.h"

namespace ember {

/// Whether a config.json is timm's, which names an `architecture` and leaves the rest to timm's code.
bool isTimmConfig(const Node& config);

/// That config as transformers would spell it, with the settings that the name stands for. The ResNets that we know
/// have the model type "timm_resnet", and any other model "timm/NAME". Fails, naming it, for a setting that is not
/// implemented.
NodePtr configOfTimm(const Node& config);

}  // namespace ember
