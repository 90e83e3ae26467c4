#pragma once

#include "core/formats/format.h"

namespace ember::pytorch {

/// A file that `torch.load(weights_only=True)` accepts: a flat state dict, or for a model that was read from PyTorch,
/// the dicts, lists and scalars that it had.
Blueprint layOutCheckpoint(const Model& model, std::vector<Loss>& losses);

}  // namespace ember::pytorch
