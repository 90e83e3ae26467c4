#pragma once

#include "core/base/diagnostic.h"
#include "core/graph/value_info.h"

#include <unordered_map>

namespace ember {

class Progress;

/// An estimate of the arithmetic in one run.
struct Flops {
    double count = 0;
    bool partial = false;  ///< Open sizes were taken as 1, a loop as one turn, or an unknown node as nothing.

    Flops& operator+=(const Flops& other);
};

/// "1.2 GFLOP", "at least 590.6 kFLOP"; "unknown" where nothing could be counted.
std::string formatFlops(const Flops& flops);

/// What inference found out about one graph.
struct GraphTypes {
    std::unordered_map<std::string, ValueType> values;  ///< Of its inputs, its initializers and its nodes' outputs.
    std::vector<Flops> flops;                           ///< For each node, with its bodies.
    /// By a node's position: one for each of its `subgraphs()`, or one for the body of the function that it calls.
    std::map<std::size_t, std::vector<GraphTypes>> bodies;
    /// Errors, with which the graph cannot run, and warnings. `check` is "cycle", "dangling_input", "dangling_output",
    /// "duplicate_value", "node_order", "invalid_node", "declared_type" or "unknown_operator". `path` is the label of
    /// the first of `nodes`, or else a value's name. A finding inside a body is blamed on the node that owns the body.
    Diagnostics findings;

    /// Of form Unknown for a name that is not here. A body does not list what it reads from the graphs around it.
    const ValueType& typeOf(const std::string& value) const;
    Flops totalFlops() const;
};

/// One of GraphTypes::findings with its place: "Node 'conv1': It reads 'x', which nothing gives."
std::string describeFinding(const Diagnostic& finding);

/// The symbols in the shapes of the graph's inputs, in order of appearance: those that a user can fix.
std::vector<std::string> symbolsOf(const Graph& graph);

/// Gives every value of a main graph its type, in time linear in its size. Faults of the graph become findings, and
/// what they hide stays unknown. The types that the file declares fill in what cannot be worked out.
GraphTypes inferTypes(const Graph& graph, const SymbolSizes& sizes, Progress& progress);

/// What is known of the outputs of one node without bodies; an input that is left out is null. Fails with
/// InvalidArgument where the inputs and attributes do not fit, and with Unsupported for an unknown operator.
std::vector<ValueInfo> inferNode(const GraphNode& node, std::int64_t opset, std::span<const ValueInfo* const> inputs);

}  // namespace ember
