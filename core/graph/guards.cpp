#include "core/graph/guards.h"

#include "core/base/error.h"
#include "core/graph/inference.h"
#include "core/graph/topology.h"

#include <algorithm>

namespace ember {
namespace {

constexpr std::uint64_t mostInferences = 300'000;
constexpr std::int64_t largestSize = 1 << 16;
constexpr std::uint64_t smallSizes = 64;

/// Asks inference which guards fail for some sizes. One that depends on values passes.
class Judge {
public:
    Judge(const Graph& graph, const std::vector<std::size_t>& guards) : m_graph(graph) {
        const Topology topology(graph);
        const std::vector<bool> isNeeded = topology.upstreamOf(guards);
        std::set<std::string_view> read;
        for (const std::size_t position : topology.order) {
            const GraphNode& node = graph.nodes[position];
            if (!isNeeded[position] || !node.subgraphs().empty())
                continue;
            m_nodes.push_back(&node);
            read.insert(node.inputs.begin(), node.inputs.end());
        }
        for (const Initializer& each : graph.initializers) {
            if (read.contains(each.name))
                m_values[each.name] = infoOf(each.tensor);
        }
    }

    bool isSpent() const { return m_inferences > mostInferences; }

    /// In running order, and only up to the guard `last`.
    std::vector<const GraphNode*> failing(const SymbolSizes& sizes, const GraphNode* last = nullptr) {
        m_inferences += m_graph.inputs.size();
        for (const Value& input : m_graph.inputs)
            m_values[input.name] = infoOf(input.type, sizes);
        std::vector<const GraphNode*> failed;
        for (const GraphNode* node : m_nodes) {
            ++m_inferences;
            if (!isGuard(*node))
                infer(*node);
            else if (numberIn(m_values[node->inputs[1]]).value_or(0) != 0)
                failed.push_back(node);
            if (node == last)
                break;
        }
        return failed;
    }

    /// Small sizes, powers of two, and those around the numbers that the latest `failing` has met.
    std::set<std::uint64_t> likelySizes() const {
        std::set<std::uint64_t> sizes;
        for (std::uint64_t size = 1; size <= largestSize; size += size < smallSizes ? 1 : size)
            sizes.insert(size);
        for (const auto& [name, info] : m_values) {
            if (const std::int64_t number = numberIn(info).value_or(0); number > 1 && number < largestSize) {
                const auto size = static_cast<std::uint64_t>(number);
                sizes.insert({size - 1, size, size + 1});
            }
        }
        return sizes;
    }

private:
    static std::optional<std::int64_t> numberIn(const ValueInfo& info) {
        return info.integers && info.integers->size() == 1 ? info.integers->front().number() : std::nullopt;
    }

    void infer(const GraphNode& node) {
        std::vector<const ValueInfo*> inputs;
        inputs.reserve(node.inputs.size());
        for (const std::string& name : node.inputs)
            inputs.push_back(name.empty() ? nullptr : &m_values[name]);
        std::vector<ValueInfo> results = attempt([&] {
                                             return inferNode(node, m_graph.opsetOf(node.domain).value_or(1), inputs);
                                         }).value_or(std::vector<ValueInfo>());
        results.resize(node.outputs.size());
        for (std::size_t index = 0; index < results.size(); ++index)
            m_values[node.outputs[index]] = std::move(results[index]);
    }

    const Graph& m_graph;
    std::vector<const GraphNode*> m_nodes;
    std::unordered_map<std::string_view, ValueInfo> m_values;
    std::uint64_t m_inferences = 0;
};

/// The nearest sizes with which `guard` passes, and that differ from `sizes` on one axis.
std::optional<SymbolSizes> repaired(Judge& judge, const GraphNode* guard, SymbolSizes sizes, const std::string& axis,
                                    const std::set<std::uint64_t>& likely) {
    const std::uint64_t old = sizes[axis];
    std::vector<std::uint64_t> nearest(likely.begin(), likely.end());
    std::ranges::stable_sort(nearest, {},
                             [&](std::uint64_t size) { return std::max(size, old) - std::min(size, old); });
    for (const std::uint64_t size : nearest) {
        if (judge.isSpent())
            break;
        sizes[axis] = size;
        if (const auto failed = judge.failing(sizes, guard); failed.empty() || failed.back() != guard)
            return sizes;
    }
    return std::nullopt;
}

}  // namespace

bool isGuard(const GraphNode& node) {
    return node.doc.starts_with(guardPrefix) && node.op == "Gather" && node.inputs.size() == 2;
}

bool holdsGuard(const GraphNode& node) {
    return isGuard(node) || std::ranges::any_of(node.subgraphs(), [](const GraphPtr& body) {
               return std::ranges::any_of(body->nodes, holdsGuard);
           });
}

SymbolSizes sizesThatFit(const Graph& graph, SymbolSizes wanted, const SymbolSizes& settled) {
    for (const auto& [axis, size] : settled)
        wanted[axis] = size;
    std::vector<std::size_t> guards;
    for (std::size_t position = 0; position < graph.nodes.size(); ++position) {
        if (isGuard(graph.nodes[position]))
            guards.push_back(position);
    }
    if (guards.empty())
        return wanted;
    SymbolSizes start = wanted;
    std::vector<std::string> axes = symbolsOf(graph);
    std::erase_if(axes, [&](const std::string& axis) { return settled.contains(axis); });
    for (const std::string& axis : axes)
        start.emplace(axis, 1);

    // Best first, by the number of guards that fail. Each step repairs the first of them.
    Judge judge(graph, guards);
    std::set<SymbolSizes> seen{start};
    std::multimap<std::size_t, SymbolSizes> open{{0, start}};
    while (!open.empty() && !axes.empty() && !judge.isSpent()) {
        SymbolSizes sizes = std::move(open.extract(open.begin()).mapped());
        const std::vector<const GraphNode*> failed = judge.failing(sizes);
        if (failed.empty())
            return sizes;
        const std::set<std::uint64_t> likely = judge.likelySizes();
        for (const std::string& axis : axes) {
            if (judge.isSpent())
                break;
            SymbolSizes grown = sizes;  // for a guard that no one axis can repair
            ++grown[axis];
            const SymbolSizes next = repaired(judge, failed.front(), sizes, axis, likely).value_or(grown);
            if (seen.insert(next).second)
                open.emplace(judge.failing(next).size(), next);
        }
    }
    SymbolSizes usual = settled;
    usual.insert(graph.usualSizes.begin(), graph.usualSizes.end());
    usual.insert(start.begin(), start.end());
    return judge.failing(usual).empty() ? usual : wanted;
}

}  // namespace ember
