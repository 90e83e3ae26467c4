#pragma once

#include "core/base/progress.h"
#include "core/graph/value_info.h"

#include <functional>
#include <unordered_map>

namespace ember::folding {

/// Positions in the graph's nodes.
using Nodes = std::vector<std::size_t>;
/// Runs one node of an opset. An input that is left out is absent.
using Evaluator = std::vector<Tensor> (*)(GraphNode, std::int64_t opset,
                                          const std::vector<std::optional<Tensor>>& inputs, Progress&);

struct Step;

/// A subgraph of an If, a Loop or a Scan.
struct Body {
    std::vector<std::string> inputs;
    std::vector<std::string> outputs;  ///< One that nothing needs has an empty name.
    std::vector<Step> steps;
};

/// A node that is left to compute, or several that were recognised as one.
struct Step {
    GraphNode node;
    Nodes nodes;  ///< For a node of a function or a subgraph, the one of the main graph that leads there.
    std::int64_t opset = 0;
    std::shared_ptr<const GraphNode> first;  ///< The node that it is named after, with its scopes.
    std::vector<Body> bodies;                ///< Of an If, the `then` branch is first.
    std::string fault;                       ///< Why its outputs could not be inferred, if so.
};

/// Its inputs, and all that its bodies read or give. The views point into the step.
std::vector<std::string_view> valuesReadBy(const Step& step);

/// What is known of a value before the graph runs.
struct Known {
    ValueInfo info;
    std::optional<Tensor> constant;
    std::string weight;  ///< The initializer that a constant is, or was made from.
    Nodes nodes;         ///< Those that were folded into it.
    bool isRandom = false;
    bool isZero = false;  ///< Known to be, as the first state of a recurrent layer mostly is.
};

/// A graph with its constants worked out, and without what its outputs do not need. Calls of functions are replaced by
/// their bodies, as is an If whose condition is constant. No two values have one name, even in different bodies.
struct Steps {
    std::vector<Step> steps;
    std::unordered_map<std::string, Known> values;

    /// An empty one for a name that nothing gives.
    const Known& operator[](const std::string& name) const;
};

Steps foldConstants(const Graph& graph, Evaluator evaluate, Progress& progress);

std::vector<double> valuesOf(const Tensor& tensor);
/// Adds `more` to `nodes`, up to a number that keeps long chains of folded nodes cheap.
void addNodes(Nodes& nodes, const Nodes& more);

}  // namespace ember::folding
