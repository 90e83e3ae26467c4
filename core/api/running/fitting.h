#pragma once

#include "core/api/forward.h"
#include "core/api/running/inputs.h"

namespace ember::api {

// Rust may need an input's axis as a number, as a loop over time steps does. Its graph then serves one size only.

/// The model with its source read again for the sizes that these inputs have on such axes. Nothing where they have the
/// graph's sizes already, or where the code does not work with theirs. A size that is given as a setting stays.
std::optional<Forwarded> fittedTo(const Forwarded& model, const std::vector<InputSource>& sources, Progress& progress);

/// `forward` for a task that runs these inputs. Their `sizes` lose those that the graph now has as numbers.
Forwarded forwardFor(const ModelSource& source, ForwardRequest request, InputRequest& inputs, Progress& progress);

}  // namespace ember::api
