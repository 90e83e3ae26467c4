#pragma once

#include "core/model/graph.h"
#include "core/model/model.h"

#include <functional>

namespace ember::onnx {

/// An initializer, or the value of a Constant node. It points into the graph.
struct GraphTensor {
    std::string name;  ///< Of the value that it gives.
    Tensor tensor;
    const Graph* graph = nullptr;         ///< The main graph, a body, or a function's body.
    const GraphNode* constant = nullptr;  ///< Null for an initializer.
};

/// The tensor or the floats that a Constant node gives. Nothing for any other node.
std::optional<Tensor> tensorOfConstant(const GraphNode& node);
/// Those of the main graph, and then those of its bodies and functions.
std::vector<GraphTensor> tensorsIn(const Graph& main);
/// Those that the model's tree stands for. Their names differ, and are their paths in the tree as it was read.
std::vector<GraphTensor> weightsOf(const Model& model);

/// Changes one graph. `before` is that graph where it lay, and `label` its attribute's or its function's name.
using GraphChange = std::function<void(Graph& graph, const Graph& before, const std::string& label)>;
/// Applies `change` to the main graph and to every body in it, the inner ones first.
Graph withEachGraphChanged(const Graph& main, const GraphChange& change);
/// Renames some of `weightsOf(model)` all at once, wherever they lie and are read.
Graph withWeightsRenamed(const Model& model, const Renames& renames);

}  // namespace ember::onnx
