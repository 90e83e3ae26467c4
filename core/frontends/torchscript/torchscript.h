#pragma once

#include "core/base/progress.h"
#include "core/model/graph.h"
#include "core/model/model.h"

namespace ember {

namespace pytorch {
class Archive;
}

/// Starts the warning of a model whose code gave no graph.
inline constexpr std::string_view notLoweredWarning = "The TorchScript code cannot be lowered:";

/// The weights of what torch.jit.save wrote, and its `forward` as a graph where that can be lowered. The code is read
/// as data. `knownInputs` are matched by name, or by position for plain tensor arguments; a dtype or a shape that
/// they leave out comes from the trace's example, or else is guessed. Fails for a damaged archive.
Model readTorchScript(const Bytes& archive, const std::vector<Value>& knownInputs, Progress& progress);
Model readTorchScript(const pytorch::Archive& archive, const std::vector<Value>& knownInputs, Progress& progress);

}  // namespace ember
