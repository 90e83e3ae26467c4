#pragma once

#include "core/model/graph.h"

#include <unordered_map>

namespace ember::folding {

/// One use of a graph: the main one, a subgraph, or a function's body for one call. Each value of each use gets a name
/// that no other has, so that all of them can lie in one list.
struct Frame {
    const Frame* outer = nullptr;  ///< Of a subgraph, which reads the values around it.
    std::int64_t opset = 0;
    std::size_t depth = 0;
    std::size_t origin = 0;            ///< Below the main graph: the position of its node that leads here.
    std::vector<std::string> scopes;   ///< Those of all its nodes.
    std::string module;                ///< In a function: the path that its nodes' own scopes start from.
    std::vector<Attribute> arguments;  ///< In a function: the call's attributes, and then the defaults.
    /// An input of a function that the caller leaves out has an empty one.
    std::unordered_map<std::string, std::string> names;
    std::map<std::string, std::size_t> callCounts;

    /// Null for a value that no graph in sight declares.
    const std::string* find(const std::string& name) const;
    /// The node with its scopes, and with the attributes that it takes from the function's caller.
    GraphNode bound(const GraphNode& node) const;
    /// For a subgraph of a bound node, or for a definition of its operator.
    Frame inside(const GraphNode& node, std::size_t position) const;
    /// For a bound node that calls a function. `weights` are the names of the weights that it passes.
    Frame called(const GraphNode& node, std::size_t position, const Function& function,
                 const std::vector<std::string>& weights);
};

}  // namespace ember::folding
