#pragma once

#include "core/graph/value_info.h"

#include <unordered_map>

namespace ember {

class Progress;

/// Something wrong with a graph.
struct GraphFinding {
    /// Stable, for scripts: "cycle", "dangling_input", "dangling_output", "duplicate_value", "node_order",
    /// "invalid_node", "declared_type", "unknown_operator".
    std::string check;
    bool isError = true;             ///< The graph cannot run. Otherwise it is a warning.
    std::vector<std::size_t> nodes;  ///< In the graph that has the finding. One inside a body is blamed on its owner.
    std::string subject;             ///< The label of the first node, or the name of a value.
    std::string message;             ///< Whole sentences.

    std::string text() const;  ///< The subject and the message.
};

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
    std::vector<GraphFinding> findings;

    /// Of form Unknown for a name that is not here. A body does not list what it reads from the graphs around it.
    const ValueType& typeOf(const std::string& value) const;
    Flops totalFlops() const;
};

/// The symbols in the shapes of the graph's inputs, in order of appearance: those that a user can fix.
std::vector<std::string> symbolsOf(const Graph& graph);

/// Gives every value of a main graph its type, in time linear in its size. Faults of the graph become findings, and
/// what they hide stays unknown. The types that the file declares fill in what cannot be worked out.
GraphTypes inferTypes(const Graph& graph, const SymbolSizes& sizes, Progress& progress);

/// The info of the outputs of one node without bodies; an input that is left out is null. Fails with
/// InvalidArgument where the inputs and attributes do not fit, and with Unsupported for an unknown operator.
std::vector<ValueInfo> inferNode(const GraphNode& node, std::int64_t opset, std::span<const ValueInfo* const> inputs);

}  // namespace ember
