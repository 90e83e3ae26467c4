#pragma once

#include "core/model/model.h"

namespace ember {

/// The details of a Dense step: its weights, which have a file of their own.
struct StepWeights final : FormatDetails {
    std::filesystem::path file;
    Bytes content;
};

/// What sentence-transformers does with a model's hidden states, from the modules.json beside it:
/// {"modes": ["mean", …], "steps": [{"type": "Dense", "path": "2_Dense", "activation": "tanh", "bias": true,
/// "use_residual": false}, {"type": "Normalize"}], "truncate_dim": 256}. The modes have that library's names, and the
/// last key may be absent. Null where nothing is pooled. Fails, naming it, for a step that is not implemented.
NodePtr poolingOf(const Model& model);

/// The same for the `pooling_type` of a GGUF.
NodePtr poolingOfGguf(std::uint64_t type);

}  // namespace ember
