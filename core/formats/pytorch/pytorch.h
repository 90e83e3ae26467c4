#pragma once

#include "core/formats/format.h"

namespace ember {

/// What torch.save and torch.jit.save write, and shards of the former through their index.
std::unique_ptr<const Format> pytorchFormat();

/// Verifies all entries of the PyTorch archive that a model was read from, if it was. Some are in no tensor of the
/// tree, such as a module's non-persistent buffers. Those that have been verified are not read again.
void verifyPyTorchArchive(const Model& model, Progress& progress);

}  // namespace ember
