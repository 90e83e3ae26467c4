#pragma once

#include "core/analysis/health/health.h"

#include <set>

namespace ember {

struct GraphHealth {
    Diagnostics findings;  ///< The graph's faults, and bad values in tensors that the tree does not list.
    std::set<std::string> mayBeInfinite;  ///< The tensors of the tree that it reads as a bound, or fills in.
};

/// The model must have a graph.
GraphHealth checkGraph(const Model& model, Progress& progress);

}  // namespace ember
