#pragma once

#include "core/model/model.h"

namespace ember::api {

struct NamedOptimizer {
    Snapshot model;                    ///< With a warning if some of its states stay under their numbers.
    std::filesystem::path namedAfter;  ///< The file that has the names.
};

/// A PyTorch optimizer with its states under the names of their parameters, as far as those are certain: from its own
/// `param_names`, or from the model beside it in a checkpoint of Hugging Face's Trainer. Nothing for any other file.
std::optional<NamedOptimizer> withTorchParameterNames(const Snapshot& optimizer, Progress& progress);

}  // namespace ember::api
