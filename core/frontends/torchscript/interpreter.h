#pragma once

#include "core/frontends/torchscript/inputs.h"
#include "core/frontends/torchscript/source.h"

namespace ember::torchscript {

/// What an archive holds for the code to refer to.
struct Script {
    Source source;
    const pickle::Object* root = nullptr;
    const pickle::Object* constantsTuple = nullptr;
    std::map<std::string, Initializer> weights;  ///< Those of the model's tree, by dotted name.
    std::map<std::string, Tensor> constants;     ///< "CONSTANTS.c0"
    std::uint64_t version = 0;
};

using Outputs = std::vector<std::pair<std::string, Wire>>;

/// Follows `forward` with wires in place of tensors, inlining each call, and gives its named results. A failure has
/// the file and line as its place. `steps` counts the work done, and is bounded.
Outputs followForward(Script& script, Inputs& inputs, ScriptGraph& graph, std::uint64_t& steps, Progress& progress);

}  // namespace ember::torchscript
