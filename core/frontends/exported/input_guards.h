#pragma once

#include "core/formats/export_schema.h"
#include "core/frontends/torchscript/script_graph.h"

namespace ember::exported {

/// A tensor or an integer that `forward` takes.
struct GuardedInput {
    Wire wire;
    std::string path;                   ///< Where it is among the arguments: "x", "batch.mask", "images_0".
    std::size_t position = 0;           ///< Among all their leaves.
    std::vector<std::string> formulas;  ///< Of each size, or of the integer. Empty for a fixed one.
};

/// Adds the guards that PyTorch puts before an exported program: the ranges of the dynamic sizes, the ties between
/// them, and the conditions that the exporter has met in the code. A warning lists those that cannot be read.
void guardInputs(torchscript::ScriptGraph& graph, const Json& program, const std::vector<GuardedInput>& inputs,
                 Diagnostics& warnings);

}  // namespace ember::exported
