#include "core/analysis/diff/graph_merge.h"

#include "core/analysis/diff/graph_matching.h"
#include "core/graph/topology.h"

#include <utility>

namespace ember {
namespace {

/// Moves what only A has into B's graph, under names that B does not use.
class Merger {
public:
    Merger(const Graph& a, const Graph& b, const NodePartners& partners)
        : m_a(a), m_graph(b), m_partners(matchValues(a, b, partners)), m_taken(valueNames(b)) {
        for (const Value& input : a.requiredInputs()) {
            if (!m_partners.contains(input.name))
                m_graph.inputs.push_back({adopt(input.name), input.type});
        }
        for (std::size_t position = 0; position < partners.size(); ++position) {
            for (const std::string& output : a.nodes[position].outputs) {
                if (!partners[position] && !output.empty())
                    adopt(output);
            }
        }
    }

    void addRemoved(GraphNode node) {
        for (auto* names : {&node.inputs, &node.outputs}) {
            for (std::string& name : *names)
                name = translated(name);
        }
        m_graph.nodes.push_back(std::move(node));
    }

    /// A removed node would lead nowhere, so its former readers get its output as a further input.
    void keepOldReads(const GraphNode& before, std::size_t position) {
        for (const std::string& input : before.inputs) {
            if (m_adopted.contains(input) && !m_weights.contains(input))
                m_graph.nodes[position].inputs.push_back(m_adopted.at(input));
        }
    }

    Graph finish() {
        for (const Value& output : m_a.outputs) {
            if (m_adopted.contains(output.name))
                m_graph.outputs.push_back({m_adopted.at(output.name), output.type});
        }
        return std::move(m_graph);
    }

private:
    const std::string& adopt(const std::string& name) {
        std::string fresh = name;
        while (!m_taken.insert(fresh).second)
            fresh += " (A)";
        return m_adopted[name] = std::move(fresh);
    }

    std::string translated(const std::string& name) {
        if (m_adopted.contains(name))
            return m_adopted.at(name);
        if (!m_weights.contains(name))
            return m_partners.contains(name) && !name.empty() ? std::string(m_partners.at(name)) : name;
        m_graph.initializers.push_back({adopt(name), *m_weights.at(name)});
        return m_adopted.at(name);
    }

    const Graph& m_a;
    Graph m_graph;
    ValuePartners m_partners;
    std::set<std::string> m_taken;
    Renames m_adopted;
    TensorsByName m_weights = initializersOf(m_a);
};

}  // namespace

MergedGraph mergeGraphs(const Graph& a, const Graph& b, const std::vector<NodeChange>& changes) {
    NodePartners partners(a.nodes.size());
    std::vector<NodeChange> byNode(b.nodes.size());
    for (const NodeChange& change : changes) {
        if (change.a)
            partners.at(*change.a) = change.b;
        if (change.b)
            byNode.at(*change.b) = change;
    }
    Merger merger(a, b, partners);
    for (const NodeChange& change : changes) {
        if (change.a && change.b) {
            merger.keepOldReads(a.nodes[*change.a], *change.b);
        } else if (change.a) {
            merger.addRemoved(a.nodes[*change.a]);
            byNode.push_back(change);
        }
    }
    MergedGraph merged{merger.finish()};
    const std::vector<std::size_t> order = Topology(merged.graph).order;
    std::vector<GraphNode> unsorted = std::exchange(merged.graph.nodes, {});
    for (const std::size_t position : order) {
        merged.ownInputs.push_back((position < b.nodes.size() ? b.nodes : unsorted)[position].inputs.size());
        merged.graph.nodes.push_back(std::move(unsorted[position]));
        merged.changes.push_back(std::move(byNode[position]));
    }
    return merged;
}

}  // namespace ember
