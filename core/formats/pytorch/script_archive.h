#pragma once

#include "core/formats/format.h"
#include "core/formats/torch_pickle/archive.h"

namespace ember::pytorch {

/// As `readTorchScript`, with the roles that the classes declare, the omissions of the archive, and what a save needs.
Model readScriptArchive(const Archive& archive, const ScriptLowering& lower, Progress& progress);

/// The archive with its code, if the model came from one and at most the values of its tensors have changed.
std::optional<FileLayout> layOutScript(const Model& model, Diagnostics& losses);

}  // namespace ember::pytorch
