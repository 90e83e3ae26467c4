#include "core/graph/bodies.h"

#include "core/graph/topology.h"

#include <algorithm>

namespace ember {
namespace {

class Lister {
public:
    void add(const Graph& graph, std::string label, std::optional<std::size_t> outer) {
        if (const std::size_t earlier = m_uses[label]++; earlier > 0)
            label += " #" + std::to_string(earlier + 1);
        const std::size_t own = places.size();
        places.push_back({label, &graph, outer});
        std::unordered_map<std::string_view, std::size_t> namesakes;
        for (const GraphNode& node : graph.nodes)
            ++namesakes[node.name];
        for (const GraphNode& node : graph.nodes) {
            for (const Attribute& attribute : node.attributes) {
                const auto* one = std::get_if<GraphPtr>(&attribute.content);
                const auto* several = std::get_if<std::vector<GraphPtr>>(&attribute.content);
                if (one == nullptr && several == nullptr)
                    continue;
                const bool isUnique = namesakes[node.name] == 1 || node.outputs.empty();
                const std::string inner = (label.empty() ? "" : label + " > ") +
                                          (isUnique ? labelOf(node) : node.outputs.front()) + " > " + attribute.name;
                for (const GraphPtr& body : one != nullptr ? std::span(one, 1) : std::span(*several))
                    add(*body, inner, own);
            }
        }
    }

    std::vector<BodyPlace> places;

private:
    std::unordered_map<std::string, std::size_t> m_uses;
};

bool findTypes(const Graph& main, const Graph& graph, const GraphTypes& types, const Graph& wanted,
               std::vector<const GraphTypes*>& around) {
    around.insert(around.begin(), &types);
    if (&graph == &wanted)
        return true;
    for (const auto& [position, bodies] : types.bodies) {
        const Function* function = functionCalledBy(graph.nodes[position], main);
        const std::vector<GraphPtr> inner = function ? std::vector{function->body} : graph.nodes[position].subgraphs();
        for (std::size_t index = 0; index < std::min(inner.size(), bodies.size()); ++index) {
            std::vector<const GraphTypes*> seen = function ? std::vector<const GraphTypes*>() : around;
            if (findTypes(main, *inner[index], bodies[index], wanted, seen)) {
                around = std::move(seen);
                return true;
            }
        }
    }
    return false;
}

}  // namespace

std::vector<BodyPlace> placesIn(const Graph& main) {
    Lister lister;
    lister.add(main, {}, std::nullopt);
    for (const Function& function : main.functions)
        lister.add(*function.body, function.body->name, std::nullopt);
    return std::move(lister.places);
}

const std::string& uniqueLabelOf(const GraphNode& node, const Graph& graph) {
    const bool isUnique = std::ranges::count(graph.nodes, node.name, &GraphNode::name) == 1;
    return isUnique || node.outputs.empty() ? labelOf(node) : node.outputs.front();
}

std::vector<const GraphTypes*> typesAround(const Graph& main, const GraphTypes& types, const Graph& body) {
    std::vector<const GraphTypes*> around;
    return findTypes(main, main, types, body, around) ? around : std::vector<const GraphTypes*>();
}

}  // namespace ember
