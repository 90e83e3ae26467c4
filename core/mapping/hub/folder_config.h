#pragma once

#include "core/mapping/hub/config_object.h"
#include "core/model/model.h"

// transformers' config.json, in the spellings of all its releases.
namespace ember::hub {

/// JSON as Python writes it, with NaN and Infinity.
NodePtr parseConfig(std::string_view text);

/// The config as HubView has it. Fails for RoPE's settings where they contradict each other.
ConfigObject inCurrentSpelling(const Node& config, std::string_view modelType);

/// For weights with no forward pass. Fails if they are a lone adapter or a GGUF's later part, or lack a model_type.
void refuseIncomplete(const Model& model);

}  // namespace ember::hub
