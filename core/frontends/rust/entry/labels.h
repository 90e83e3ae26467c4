#pragma once

#include "core/model/graph.h"
#include "core/rust/project.h"

namespace ember::rust {

/// The strings of a constant such as `LABELS` or `CLASS_NAMES` that has one for each score of the graph's one output.
/// Empty unless the project has just one such list.
std::vector<std::string> labelsFor(const Graph& graph, const Project& project);

}  // namespace ember::rust
