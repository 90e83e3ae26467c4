#include "core/frontends/sketch/shared_masks.h"

#include <algorithm>

namespace ember::sketch {
namespace {

std::string_view scopeOf(const GraphNode& node) {
    return std::string_view(node.name).substr(0, node.name.rfind('/'));
}

}  // namespace

void hoistMasks(GraphBuilder::Built& built) {
    std::vector<GraphNode>& nodes = built.graph.nodes;
    for (std::ptrdiff_t first = 1, end = 1; first < std::ssize(nodes); first = std::max(end, first + 1)) {
        const std::string scope(scopeOf(nodes[first]));
        if (!scope.ends_with(maskScope))
            continue;
        std::set<std::string> needed;
        for (end = first; end < std::ssize(nodes) && scopeOf(nodes[end]) == scope && nodes[end].subgraphs().empty();
             ++end)
            needed.insert(nodes[end].inputs.begin(), nodes[end].inputs.end());
        const std::string& before = nodes[first - 1].name;
        const std::string layers = before.substr(0, before.find('/', scope.size() - maskScope.size() + 1)) + '/';
        std::ptrdiff_t place = first;
        while (place > 0 && nodes[place - 1].name.starts_with(layers) &&
               std::ranges::none_of(nodes[place - 1].outputs, [&](const auto& name) { return needed.contains(name); }))
            --place;
        std::rotate(nodes.begin() + place, nodes.begin() + first, nodes.begin() + end);
        std::rotate(built.lines.begin() + place, built.lines.begin() + first, built.lines.begin() + end);
    }
}

}  // namespace ember::sketch
