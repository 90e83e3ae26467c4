#pragma once

#include "core/model/model.h"

namespace ember {

/// Starts the warning of a model whose program gave no graph.
inline constexpr std::string_view notExportedWarning = "The exported program cannot be lowered:";

/// Gives the model the graph of what torch.export wrote as JSON, or else a warning that says why not. The weights are
/// in the model's tree already.
void lowerExportedProgram(Model& model, const Node& program, Progress& progress);

}  // namespace ember
