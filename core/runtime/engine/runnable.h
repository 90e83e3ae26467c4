#pragma once

#include "core/runtime/engine/program.h"
#include "core/runtime/session.h"

// How a Session and a Decoder get from a model to a Program.
namespace ember::runtime {

/// The graph with the model's current weights. Fails with Unsupported where there is none, or it cannot be run.
Graph runnableGraphOf(const Model& model);
/// Its constants have the encodings that they have in `tree`, which a graph knows only as floats.
Program programOf(const GraphPtr& graph, const NodePtr& tree, const SessionOptions& options);
/// Fails with FileChanged where the file of any weight was rewritten.
void verifyTensorsOf(const Graph& graph);

}  // namespace ember::runtime
