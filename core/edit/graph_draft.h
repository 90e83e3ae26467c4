#pragma once

#include "core/edit/edit_kind.h"
#include "core/graph/bodies.h"

namespace ember {

/// The main graph of a draft while an edit changes it. The functions that look something up refuse where it is absent.
class GraphDraft {
public:
    explicit GraphDraft(Draft& draft);
    /// For an edit that has changed the tensors of `before`, which the graph reads as its settings.
    GraphDraft(Draft& draft, const Model& before);

    /// Makes `graph` the subgraph or the function that the argument `inside` names. Without that, it is the one that
    /// has the argument `key`, a "node" or a "value", unless the main graph does.
    void enterBodyFor(const Arguments& given, std::string_view key);
    bool isInBody() const { return !m_chain.empty(); }
    std::int64_t opset() const;
    /// Whether a new value of `graph` would clash with another of that name.
    bool isTaken(const std::string& name) const;

    /// By its name, or else by one of its outputs.
    std::size_t findNode(const std::string& label) const;
    void requireValue(const std::string& name) const;
    bool isOutput(std::string_view name) const;
    bool isWeight(std::string_view name) const;
    /// A value as an input or an output has to be declared: with the type that it had before the edit.
    Value declarationOf(const std::string& name);
    /// Says that a node now computes something else, so what the file declares after it may be out of date.
    void touch(const GraphNode& node);
    /// Adds an initializer under a free name like `name`, and gives that name.
    std::string addSetting(std::string name, const Tensor& tensor);
    /// Says that a node's attribute has changed. If the node is a weight, the tree follows.
    void touchAttribute(const GraphNode& node);

    /// For an edit that changes only names.
    void commitNames();
    /// Drops the nodes and the weights that the edit left unused, declares the types anew, and refuses if the graph
    /// has a fault that it did not have before.
    void commit();

    Graph graph;

private:
    std::string placeName() const;
    /// These two make `graph` the main graph again. The second checks the body, and tidies the graphs around it.
    void putBodyBack(bool forgetsTypes);
    void leaveBody();
    void dropUnusedNodes();
    void dropUnusedWeights();
    void redeclare(const GraphTypes& before, const GraphTypes& after);

    Draft& m_draft;
    const Graph m_before;
    std::set<std::string, std::less<>> m_weights;  ///< Those of `m_before`, wherever they lie.
    std::set<std::string, std::less<>> m_weightsInSight = m_weights;
    std::vector<BodyPlace> m_places;   ///< Those of `m_before`.
    std::vector<std::size_t> m_chain;  ///< The body that was entered, and those around it but for the main graph.
    std::optional<GraphTypes> m_types;
    std::set<std::string> m_touched;
};

/// What follows from the inputs alone, since the declarations describe the graph before an edit.
GraphTypes undeclaredTypes(Graph graph, Progress& progress);
/// The first error that `before` did not have, or null.
const Diagnostic* firstNewFault(const GraphTypes& before, const GraphTypes& after);

/// Gives an input of the graph other axes. An exporter writes the sizes that it saw into Reshape nodes, so those
/// follow, and so do inputs that must have the same size. Refuses where a size is written into the graph in a way that
/// cannot be followed for certain.
void changeInputShape(GraphDraft& edit, Draft& draft, std::size_t input, std::vector<Dimension> axes);

}  // namespace ember
