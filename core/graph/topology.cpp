#include "core/graph/topology.h"

#include <algorithm>

namespace ember {
namespace {

using Links = std::vector<std::vector<std::size_t>>;

void addOuterReads(const Graph& body, std::vector<std::string_view>& names) {
    const std::unordered_set<std::string_view> own = valuesDeclaredIn(body);
    const auto add = [&](std::string_view name) {
        if (!own.contains(name))
            names.push_back(name);
    };
    for (const GraphNode& node : body.nodes)
        std::ranges::for_each(valuesNeededBy(node), add);
    for (const Value& output : body.outputs)
        add(output.name);
}

std::vector<bool> reachable(const Links& links, std::vector<std::size_t> waiting) {
    std::vector<bool> reached(links.size());
    while (!waiting.empty()) {
        const std::size_t node = waiting.back();
        waiting.pop_back();
        if (!reached[node])
            waiting.insert(waiting.end(), links[node].begin(), links[node].end());
        reached[node] = true;
    }
    return reached;
}

/// Tarjan's algorithm over the predecessors, which closes each group after all that it needs.
void sortNodes(Topology& topology) {
    constexpr std::size_t unseen = 0;
    constexpr std::size_t closed = SIZE_MAX;
    struct Visit {
        std::size_t node;
        std::size_t number;
        std::size_t nextLink = 0;
    };
    const Links& links = topology.predecessors;
    std::vector<std::size_t> lowest(links.size(), unseen);
    std::vector<std::size_t> open;
    std::vector<Visit> path;
    std::size_t count = 0;
    const auto enter = [&](std::size_t node) {
        lowest[node] = ++count;
        open.push_back(node);
        path.push_back({node, count});
    };
    for (std::size_t root = 0; root < links.size(); ++root) {
        if (lowest[root] == unseen)
            enter(root);
        while (!path.empty()) {
            const auto [node, number, nextLink] = path.back();
            if (nextLink < links[node].size()) {
                if (const std::size_t next = links[node][nextLink]; lowest[next] == unseen) {
                    enter(next);
                } else {
                    lowest[node] = std::min(lowest[node], lowest[next]);
                    ++path.back().nextLink;
                }
                continue;
            }
            path.pop_back();
            if (lowest[node] != number)
                continue;
            std::vector<std::size_t> group(std::find(open.rbegin(), open.rend(), node).base() - 1, open.end());
            open.resize(open.size() - group.size());
            std::ranges::sort(group);
            for (const std::size_t member : group)
                lowest[member] = closed;
            topology.order.insert(topology.order.end(), group.begin(), group.end());
            if (group.size() > 1 || std::ranges::count(links[node], node) > 0)
                topology.cycles.push_back(std::move(group));
        }
    }
}

}  // namespace

std::vector<std::string_view> valuesNeededBy(const GraphNode& node) {
    std::vector<std::string_view> names(node.inputs.begin(), node.inputs.end());
    for (const GraphPtr& body : node.subgraphs())
        addOuterReads(*body, names);
    std::erase(names, std::string_view());
    if (names.size() < 2 || (names.size() == 2 && names[0] != names[1]))
        return names;
    std::unordered_set<std::string_view> seen;
    std::erase_if(names, [&](std::string_view name) { return !seen.insert(name).second; });
    return names;
}

std::unordered_set<std::string_view> valuesDeclaredIn(const Graph& graph) {
    std::unordered_set<std::string_view> names;
    for (const Value& input : graph.inputs)
        names.insert(input.name);
    for (const Initializer& initializer : graph.initializers)
        names.insert(initializer.name);
    for (const GraphNode& node : graph.nodes)
        names.insert(node.outputs.begin(), node.outputs.end());
    return names;
}

const std::string& labelOf(const GraphNode& node) {
    if (!node.name.empty())
        return node.name;
    const auto named = std::ranges::find_if_not(node.outputs, &std::string::empty);
    return named != node.outputs.end() ? *named : node.op;
}

const Function* functionCalledBy(const GraphNode& node, const Graph& main) {
    const auto found = std::ranges::find_if(main.functions, [&](const Function& function) {
        return function.body->name == node.op && function.domain == node.domain && function.overload == node.overload;
    });
    return found != main.functions.end() ? &*found : nullptr;
}

Topology::Topology(const Graph& graph) : predecessors(graph.nodes.size()), successors(graph.nodes.size()) {
    producers.reserve(graph.nodes.size());
    for (std::size_t node = 0; node < graph.nodes.size(); ++node) {
        for (const std::string& output : graph.nodes[node].outputs) {
            if (!output.empty())
                producers.emplace(output, node);
        }
    }
    for (std::size_t node = 0; node < graph.nodes.size(); ++node) {
        for (const std::string_view name : valuesNeededBy(graph.nodes[node])) {
            const auto producer = producers.find(name);
            if (producer == producers.end())
                continue;
            if (auto& readers = successors[producer->second]; readers.empty() || readers.back() != node) {
                readers.push_back(node);
                predecessors[node].push_back(producer->second);
            }
        }
    }
    sortNodes(*this);
}

std::vector<bool> Topology::upstreamOf(std::vector<std::size_t> nodes) const {
    return reachable(predecessors, std::move(nodes));
}

std::vector<bool> Topology::downstreamOf(std::vector<std::size_t> nodes) const {
    return reachable(successors, std::move(nodes));
}

}  // namespace ember
