#pragma once

#include "core/codegen/program.h"
#include "core/graph/value_info.h"

#include <unordered_map>

namespace ember::codegen {

/// A node that has to become code, or several that were recognised as one.
struct Step {
    GraphNode node;
    Nodes nodes;        ///< The one that it is named after is first.
    std::string fault;  ///< Why its outputs could not be inferred, if so.
};

/// What is known of a value before there is any code.
struct Known {
    ValueInfo info;
    std::optional<Tensor> constant;
    std::string weight;  ///< The initializer that a constant is, or was made from.
    Nodes nodes;         ///< Those that were folded into it.
    bool isRandom = false;
    bool isZero = false;  ///< Known to be, as the first state of a recurrent layer mostly is.
};

/// A graph with its constants worked out, and without what its outputs do not need.
struct Steps {
    std::int64_t opset = 0;
    std::vector<Step> steps;
    std::unordered_map<std::string, Known> values;

    /// An empty one for a name that nothing gives.
    const Known& operator[](const std::string& name) const;
};

Steps stepsOf(const Graph& graph, Progress& progress);
/// Joins the nodes that spell out one of Burn's layers: a MatMul takes its bias as a third input, and LayerNorm, Gelu
/// and Swish become the operators of those names.
void fuseLayers(Steps& steps, const Graph& graph);

/// Runs one node in our runtime. An input that is left out is absent.
std::vector<Tensor> evaluate(GraphNode node, std::int64_t opset, const std::vector<std::optional<Tensor>>& inputs,
                             Progress& progress);
std::vector<double> valuesOf(const Tensor& tensor);
/// Adds `more` to `nodes`, up to a number that keeps long chains of folded nodes cheap.
void addNodes(Nodes& nodes, const Nodes& more);

}  // namespace ember::codegen
