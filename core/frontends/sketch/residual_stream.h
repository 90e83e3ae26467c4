#pragma once

#include "core/graph/builder/graph_builder.h"

namespace ember::sketch {

/// Finishes the graph with these values, if any, declared as the stages of its residual stream.
GraphBuilder::Built finishWithResiduals(GraphBuilder& builder, std::string name, const Wires& residuals);

/// The names of those values in a decoder's graph of the whole sequence: one for each of Compiled::stages.
std::vector<std::string> residualStreamOf(const Graph& graph);

}  // namespace ember::sketch
