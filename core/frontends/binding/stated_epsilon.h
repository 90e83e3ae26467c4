#pragma once

#include "core/model/model.h"

namespace ember {

// Where the epsilon of a BatchNorm is written down. Each gives nothing unless all that it finds agree.

/// In a field of the norm itself.
std::optional<double> epsilonOfNorm(const Node& norm);
/// In the config.json beside a checkpoint or, for an epoch of Burn's Learner, one folder up.
std::optional<double> epsilonInConfig(const Model& checkpoint);
/// In the BatchNormalization nodes that an exporter has left.
std::optional<double> epsilonInGraph(const Graph& graph);

}  // namespace ember
