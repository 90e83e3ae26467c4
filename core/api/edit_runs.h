#pragma once

#include "core/edit/simplify/simplify.h"
#include "core/model/graph.h"

namespace ember::api {

/// Runs one node of an opset. An input that is left out is absent.
std::vector<Tensor> evaluateNode(GraphNode node, std::int64_t opset, const std::vector<std::optional<Tensor>>& inputs,
                                 Progress& progress);

/// `EditContext::compareRuns`. It makes up to three runs of each model, without fusions, and has one in memory at a
/// time.
RunComparison compareOnMadeUpInputs(const Model& before, const Model& after, Progress& progress);

}  // namespace ember::api
