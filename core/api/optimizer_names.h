#pragma once

#include "core/api/open.h"
#include "core/formats/templates.h"

namespace ember::api {

/// An optimizer's state, which is keyed by param ids, under the names of a model's parameters.
struct NamedOptimizer {
    Snapshot state;
    std::filesystem::path namedAfter;  ///< Empty where no model fits, and the state is as it was.
};

/// Tries `models`, and then the files beside `file`, which the state was read from.
NamedOptimizer nameOptimizer(Snapshot state, const std::filesystem::path& file, std::vector<ModelSource> models,
                             Progress& progress);

}  // namespace ember::api
