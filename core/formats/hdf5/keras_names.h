#pragma once

#include "core/formats/hdf5/file.h"

namespace ember::hdf5 {

// The weights in Keras's files, under the names of their layers and their roles: "dense.kernel".

/// Keras 3 keeps each layer's variables by number in a group "vars", below one that is named after the layer's class.
bool isKerasWeights(const Object& root);
/// `config` is the model's, and may be null. A variable whose role is not certain keeps its number.
NodePtr treeOfKerasWeights(const Object& root, const Node* config);

/// The .h5 of Keras 2, which Keras 3 still writes on request.
bool isLegacyKeras(const Object& root);
NodePtr treeOfLegacyKeras(const Object& root);

}  // namespace ember::hdf5
