#pragma once

#include "core/formats/torchscript.h"

namespace ember {

/// Starts the warning of a model whose code gave no graph.
inline constexpr std::string_view notLoweredWarning = "The TorchScript code cannot be lowered:";
/// Starts that of a graph whose inputs are a guess.
inline constexpr std::string_view guessedInputsWarning = "The TorchScript code does not state the types of its inputs.";

/// Gives the model the module's `forward` as a graph, or else a warning that says why not. The code is read as data.
/// The known inputs are matched by name, or by position for plain tensor arguments; a dtype or a shape that they leave
/// out comes from the trace's example, or else is guessed. Fails for a damaged archive.
/// What torch.export wrote goes to `lowerExportedProgram`.
void lowerTorchScript(Model& model, const ScriptModule& source, Progress& progress);

}  // namespace ember
