#pragma once

#include "core/formats/format.h"
#include "core/formats/torch_pickle/archive.h"
#include "core/formats/torch_pickle/pickle.h"
#include "core/formats/torch_pickle/rebuild.h"
#include "core/model/graph.h"

namespace ember {

/// What torch.jit.save wrote.
struct ScriptCode {
    const pytorch::Archive& archive;
    pickle::Unpickler& unpickler;  ///< Owns `root`, and loads the archive's other pickles.
    const pickle::Object& root;
    Children constants;              ///< The tensors of constants.pkl, under the names that the code has for them.
    bool isFrozen = false;           ///< The weights have become constants, so these are the tree.
    std::vector<Value> knownInputs;  ///< Those that a package declares.
};

/// One of these, for a `ScriptLowering`. The weights are in the model's tree already.
struct ScriptModule {
    const ScriptCode* code = nullptr;
    const Node* program = nullptr;  ///< The JSON that torch.export wrote.
};

/// The weights of what torch.jit.save wrote, with the graph that `lower` makes, if it is given. Fails for a damaged
/// archive.
Model readTorchScript(const Bytes& file, std::vector<Value> knownInputs, const ScriptLowering& lower,
                      Progress& progress);

}  // namespace ember
