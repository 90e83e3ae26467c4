#pragma once

#include "core/model/assets.h"

namespace ember {

// Quantised weights in formats that hold only named tensors, where the codes and their scales are separate entries.

/// Makes one tensor of each set of fp8 or int8 codes and its scales, which gives the dequantised values. The tensors
/// that describe codes which cannot be decoded get the role of scales. The size of a block is taken from the
/// config.json among the assets, or else from the shapes. A tree with no such tensors is returned as it is.
NodePtr joinScales(const NodePtr& tree, const Assets& assets);

/// The same for the weights of packed_weights.h, in a tree from dotted names whose tensors lie in place.
NodePtr joinPackedWeights(const NodePtr& tree, const Assets& assets);

/// Whether one of those two made this tensor.
bool isScaled(const Tensor& tensor);
/// The entries that they would make this one from, the codes first, named after the entry as it is called now.
/// Any other entry comes back alone.
Children codesAndScalesOf(const Child& entry);

/// The paths of quantised weights whose values are not known, such as HQQ's and MLX's. They can be copied,
/// but to transpose them or to compute with them gives nonsense.
std::vector<std::string> undecodedWeightsIn(const NodePtr& tree);

}  // namespace ember
