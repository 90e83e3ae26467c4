#pragma once

#include "core/model/model.h"

namespace ember {

// Models in the formats that hold only named tensors.

/// Sets the layout that the tree speaks for, or else PyTorch's, and labels it as a guess.
void guessModelLayout(Model& model);
/// The tensors by path, for a format that holds nothing else. One at the root is called "tensor". Fails when two
/// share a path.
Children namedTensors(const Model& model);
void requireDistinctNames(const Children& tensors);
/// Fails unless there is exactly one. `holder` completes "… holds one tensor".
Child onlyTensorOf(const Model& model, std::string_view holder);
/// With an empty name the tensor is called "tensor".
Model modelOfOneTensor(const std::string& name, Tensor tensor);

using TextEntries = std::vector<std::pair<std::string, std::string>>;

/// The metadata for a format that holds only text, with what that leaves out added to `losses`.
TextEntries metadataAsText(const Children& metadata, Diagnostics& losses);

}  // namespace ember
