#pragma once

#include "core/mapping/hub/gguf_family.h"

// Mixtral, Qwen3-MoE, Qwen3.5 and Gemma 4.
namespace ember::hub {

GgufFamilies hybridFamilies();

/// The GGUF's entry for a tensor of Qwen3.5 that no row can describe, such as "layers.0.linear_attn.A_log"; nothing for
/// any other. The config has to fit the tensor.
std::optional<Child> qwen35TensorInGguf(std::string_view name, const Tensor& tensor, const ConfigObject& config);

/// Gemma 4 states the heads of its full layers in two ways. This leaves global_head_dim and
/// num_global_key_value_heads, and fails for a per_layer_config that says more than those can.
void settleGlobalHeads(ConfigObject& config);

}  // namespace ember::hub
