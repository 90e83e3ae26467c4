#pragma once

#include "core/formats/export_schema.h"
#include "core/frontends/torchscript/operators.h"

#include <unordered_map>

namespace ember::exported {

using torchscript::Datum;
using torchscript::ScriptGraph;

/// Follows the nodes of an exported graph with TorchScript's rules, and holds each result to the type that the file
/// states for it. A failure has the node as its place.
class NodeFollower {
public:
    /// `steps` counts the work done, and is bounded.
    NodeFollower(ScriptGraph& graph, std::uint64_t& steps, Progress& progress)
        : m_graph(graph), m_steps(steps), m_progress(progress) {}

    /// The sizes that the file's formulas stand for, by their text.
    std::map<std::string, SymbolicDim, std::less<>> sizes;

    /// The outputs for these inputs. One that is `unavailable` may be given as long as no node reads it.
    std::vector<Datum> follow(const Json& graph, const std::vector<Datum>& inputs);

private:
    struct Frame {
        std::unordered_map<std::string_view, Datum> values;
        std::unordered_map<std::string_view, Json> types;
    };

    Datum valueOf(const Json& argument, const Frame& frame);
    void visit(const Json& node, Frame& frame);
    void addCheck(const Json& node, const Frame& frame);
    Datum callOperator(const Json& node, const Frame& frame, std::optional<DType> resultType);
    Datum callHigherOrder(std::string_view name, const std::vector<Json>& arguments, const Frame& frame);
    void holdToType(const Datum& result, const Json& type);

    ScriptGraph& m_graph;
    std::uint64_t& m_steps;
    Progress& m_progress;
    std::size_t m_depth = 0;
    bool m_autocasts = false;
};

/// A value that is refused where it is read. `what` completes "it reads …".
Datum unavailable(std::string what);
/// The operators without a rule, subgraphs included.
std::set<std::string> missingOperators(const Json& graph);

}  // namespace ember::exported
