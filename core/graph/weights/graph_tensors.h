#pragma once

#include "core/model/graph.h"

#include <functional>

namespace ember {

/// An initializer, or the value of a Constant node. It points into the graph.
struct GraphTensor {
    std::string name;  ///< Of the value that it gives.
    Tensor tensor;
    TensorId id = TensorId::None;
    const Graph* graph = nullptr;         ///< The main graph, a body, or a function's body.
    const GraphNode* constant = nullptr;  ///< Null for an initializer.
};

/// The tensor or the floats that a Constant node gives. Nothing for any other node.
std::optional<Tensor> tensorOfConstant(const GraphNode& node);
/// Those of the main graph, and then those of its bodies and functions.
std::vector<GraphTensor> tensorsIn(const Graph& main);
/// Those that the record tree holds: the main graph's initializers, and all others that have an id. No two share a
/// name, and each name is the tensor's path in the tree that the graph was made for.
std::vector<GraphTensor> weightsOf(const Graph& main);
/// The tensor itself, or its dequantised values where no ElementType stands for its encoding.
Tensor inOnnxType(const Tensor& tensor);

/// Visits the main graph, and then its bodies and functions, each before its own bodies.
void forEachGraph(const Graph& main, const std::function<void(const Graph&)>& visit);
/// Changes `graph`, a copy of `before`. `label` is the name of the attribute or the function that holds it.
using GraphChange = std::function<void(Graph& graph, const Graph& before, const std::string& label)>;
/// Applies `change` to the main graph and to every body in it, the inner ones first.
Graph withEachGraphChanged(const Graph& main, const GraphChange& change);
/// Renames some of `weightsOf(main)` all at once, wherever they are declared or read.
Graph withWeightsRenamed(const Graph& main, const Renames& renames);

}  // namespace ember
