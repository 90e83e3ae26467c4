#pragma once

#include "core/formats/format.h"
#include "core/formats/torch_pickle/archive.h"

namespace ember::pytorch {

/// Gives a model that was read from TorchScript the roles that its classes declare, the omissions of its archive, and
/// what a save needs.
void completeScriptModel(Model& model, const Archive& archive, Progress& progress);

/// The archive with its code, if the model came from one and at most the values of its tensors have changed.
std::optional<FileLayout> layOutScript(const Model& model, Diagnostics& losses);

}  // namespace ember::pytorch
