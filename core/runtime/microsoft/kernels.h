#pragma once

#include "core/runtime/engine/expansion.h"
#include "core/runtime/kernels/toolkit.h"

// The float operators that onnxruntime adds to ONNX's.
namespace ember::runtime {

Kernels microsoftAttentionKernels();
Kernels microsoftLayerKernels();

/// Attention after its projection, which is f32 [batch, tokens, queries + keys + values]. Gives the outputs 0 and 1.
void attendProjected(Call& call, const Array& projected, std::size_t maskInput, std::size_t pastInput,
                     std::size_t biasInput = SIZE_MAX);
/// The steps of an EmbedLayerNormalization with these nine inputs.
void embedAndNormalise(Expansion& steps, const std::vector<ValueId>& inputs);

/// For `Kernel::lacks`: the first of the inputs or outputs that the node has, by position and name.
using NamedPorts = std::initializer_list<std::pair<std::size_t, std::string_view>>;
std::string lackedPort(const GraphNode& node, NamedPorts inputs, NamedPorts outputs = {});

}  // namespace ember::runtime
