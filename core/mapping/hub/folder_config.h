#pragma once

#include "core/mapping/hub/config_object.h"
#include "core/model/model.h"

// transformers' config.json, in the spellings of all its releases.
namespace ember::hub {

/// JSON as Python writes it, with NaN and Infinity.
NodePtr parseConfig(std::string_view text);

/// The config as HubView has it. Fails for RoPE's settings where they contradict each other.
ConfigObject inCurrentSpelling(const Node& config, std::string_view modelType);

/// Fails for the file of an adapter, in PEFT's form or as a GGUF, and names its base model.
void refuseLoneAdapter(const Model& model);

}  // namespace ember::hub
