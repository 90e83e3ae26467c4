#include "core/analysis/diff/graph_matching.h"

#include "core/graph/topology.h"
#include "core/mapping/fingerprint.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <deque>

namespace ember {
namespace {

/// How much of a node has to agree, from the surest to the loosest.
enum Likeness : std::size_t { Content, Shapes, Operator, Place, LikenessCount };

using Pair = std::pair<std::size_t, std::size_t>;
using Index = std::unordered_map<std::string, std::vector<std::size_t>>;  ///< The first node comes last.

std::vector<std::string_view> inputNames(const Graph& graph) {
    const TensorsByName stored = initializersOf(graph);
    std::vector<std::string_view> names;
    for (const Value& input : graph.inputs) {
        if (!stored.contains(input.name))
            names.push_back(input.name);
    }
    return names;
}

/// Equal names are paired, and the others in order if as many are left on both sides.
ValuePartners pairNames(std::vector<std::string_view> a, std::vector<std::string_view> b) {
    ValuePartners partners;
    const std::set<std::string_view> inB(b.begin(), b.end());
    std::erase_if(a, [&](std::string_view name) { return inB.contains(name) && partners.emplace(name, name).second; });
    std::erase_if(b, [&](std::string_view name) { return partners.contains(name); });
    for (std::size_t index = 0; a.size() == b.size() && index < a.size(); ++index)
        partners[a[index]] = b[index];
    return partners;
}

void pairOutputs(const GraphNode& a, const GraphNode& b, ValuePartners& partners) {
    for (std::size_t index = 0; index < std::min(a.outputs.size(), b.outputs.size()); ++index)
        partners[a.outputs[index]] = b.outputs[index];
}

/// One graph, with what the keys of its nodes are made from.
struct Side {
    Side(const Graph& graph, Progress& progress) : graph(graph), topology(graph), progress(progress) {}

    std::optional<std::size_t> producerOf(std::string_view value) const {
        const auto found = topology.producers.find(value);
        return found != topology.producers.end() ? std::optional(found->second) : std::nullopt;
    }

    bool isConstant(std::string_view value) const {
        const auto producer = producerOf(value);
        return value.empty() || weights.contains(value) || (producer && graph.nodes[*producer].op == "Constant");
    }

    /// What a node is, apart from where it stands.
    std::string signature(std::size_t position, Likeness likeness) const {
        const GraphNode& node = graph.nodes[position];
        std::string text = likeness == Place ? "" : node.domain + ' ' + node.op;
        if (likeness > Shapes)
            return text;
        std::set<std::string> attributes;
        for (const Attribute& attribute : node.attributes)
            attributes.insert(attribute.name + '=' + formatAttribute(attribute));
        for (const std::string& attribute : attributes)
            text += ' ' + attribute;
        for (const std::string& input : node.inputs) {
            const auto weight = weights.find(input);
            if (weight == weights.end())
                continue;
            constexpr std::uint64_t sampled = 64;
            const Tensor& tensor = *weight->second;
            const bool reads = likeness == Content && tensor.hasValues();
            text += fmt::format(" {} {}", formatShape(tensor.shape()),
                                reads ? fingerprintOf(tensor, progress, sampled) : 0);
        }
        return text;
    }

    /// The signature and the computed inputs, by their names in B. Nothing while one of them has no such name.
    std::optional<std::string> key(std::size_t position, Likeness likeness, const ValuePartners* namesInB) const {
        std::string text;
        for (const std::string& input : graph.nodes[position].inputs) {
            if (isConstant(input))
                continue;
            if (namesInB != nullptr && !namesInB->contains(input))
                return std::nullopt;
            text.append(namesInB != nullptr ? namesInB->at(input) : input) += '\n';
        }
        return text.empty() ? std::nullopt : std::optional(text + signature(position, likeness));
    }

    const Graph& graph;
    const Topology topology;
    Progress& progress;
    const TensorsByName weights = initializersOf(graph);
};

class Matcher {
public:
    Matcher(const Graph& a, const Graph& b, Progress& progress)
        : m_a(a, progress), m_b(b, progress), m_partners(a.nodes.size()), m_isTaken(b.nodes.size()),
          m_values(pairNames(inputNames(a), inputNames(b))), m_progress(progress) {}

    NodePartners run() {
        // The output of a nameless node is often just a number, which says little unless the operator agrees too.
        matchByKey(
            [](const GraphNode& node) { return node.name.empty() ? labelOf(node) + '\n' + node.op : node.name; });
        if (std::ranges::all_of(m_partners, &std::optional<std::size_t>::has_value) ||
            std::ranges::count(m_isTaken, false) == 0)
            return m_partners;
        prepareSpreading();
        matchSignatures(Content, true);
        matchSignatures(Shapes, true);
        matchSignatures(Shapes, false);
        spread(Place);
        matchByKey([](const GraphNode& node) { return labelOf(node); });
        return m_partners;
    }

private:
    std::optional<std::size_t> takeFrom(Index& index, const std::string& key) {
        const auto found = index.find(key);
        while (found != index.end() && !found->second.empty()) {
            if (!m_isTaken[found->second.back()])
                return found->second.back();
            found->second.pop_back();
        }
        return std::nullopt;
    }

    void matchByKey(std::string (*keyOf)(const GraphNode&)) {
        Index waiting;
        for (std::size_t b = m_isTaken.size(); b-- > 0;) {
            if (!m_isTaken[b])
                waiting[keyOf(m_b.graph.nodes[b])].push_back(b);
        }
        for (std::size_t a = 0; a < m_partners.size(); ++a) {
            if (const auto b = m_partners[a] ? std::nullopt : takeFrom(waiting, keyOf(m_a.graph.nodes[a])))
                pair(a, *b);
        }
    }

    void pair(std::size_t a, std::size_t b) {
        m_progress.checkCancelled();
        m_partners[a] = b;
        m_isTaken[b] = true;
        const GraphNode& left = m_a.graph.nodes[a];
        const GraphNode& right = m_b.graph.nodes[b];
        pairOutputs(left, right, m_values);
        for (const std::size_t reader : m_a.topology.successors[a]) {
            if (left.op != "Constant" && --m_missing[reader] == 0)
                offer(reader);
        }
        for (std::size_t index = 0; index < std::min(left.inputs.size(), right.inputs.size()); ++index)
            offerProducers(left.inputs[index], right.inputs[index]);
    }

    void offer(std::size_t a) {
        for (auto& queue : m_ready)
            queue.push_back(a);
    }

    void offerProducers(std::string_view inA, std::string_view inB) {
        const auto a = m_a.producerOf(inA);
        const auto b = m_b.producerOf(inB);
        if (a && b && m_a.graph.nodes[*a].op == m_b.graph.nodes[*b].op)
            m_producers.emplace_back(*a, *b);
    }

    void prepareSpreading() {
        for (std::size_t b = m_isTaken.size(); b-- > 0;) {
            m_progress.checkCancelled();
            for (std::size_t likeness = 0; likeness < LikenessCount && !m_isTaken[b]; ++likeness) {
                if (const auto key = m_b.key(b, static_cast<Likeness>(likeness), nullptr))
                    m_indices[likeness][*key].push_back(b);
            }
        }
        for (std::size_t a = 0; a < m_partners.size(); ++a)
            offer(a);
        const auto namesOf = [](const Graph& graph) {
            std::vector<std::string_view> names(graph.outputs.size());
            std::ranges::transform(graph.outputs, names.begin(), &Value::name);
            return names;
        };
        const ValuePartners outputs = pairNames(namesOf(m_a.graph), namesOf(m_b.graph));
        for (const Value& output : m_a.graph.outputs) {
            if (outputs.contains(output.name))
                offerProducers(output.name, outputs.at(output.name));
        }
    }

    /// Takes the surest step that is open, again and again: forwards to a reader, or else backwards to a producer.
    void spread(Likeness loosest) {
        while (stepForwards(Content) || stepForwards(Shapes) || stepBackwards() || stepForwards(Operator) ||
               (loosest == Place && stepForwards(Place))) {
        }
    }

    bool stepForwards(Likeness likeness) {
        if (m_ready[likeness].empty())
            return false;
        const std::size_t a = m_ready[likeness].front();
        m_ready[likeness].pop_front();
        const auto key = m_partners[a] ? std::nullopt : m_a.key(a, likeness, &m_values);
        if (const auto b = key ? takeFrom(m_indices[likeness], *key) : std::nullopt)
            pair(a, *b);
        return true;
    }

    bool stepBackwards() {
        if (m_producers.empty())
            return false;
        const auto [a, b] = m_producers.front();
        m_producers.pop_front();
        if (!m_partners[a] && !m_isTaken[b])
            pair(a, b);
        return true;
    }

    /// Bridges the gaps that added and removed nodes leave: pairs nodes whose signature both sides have equally often.
    void matchSignatures(Likeness likeness, bool onlyUnique) {
        spread(Operator);
        std::map<std::string, std::array<std::vector<std::size_t>, 2>> groups;
        for (std::size_t a = 0; a < m_partners.size(); ++a) {
            if (!m_partners[a])
                groups[m_a.signature(a, likeness)][0].push_back(a);
        }
        for (std::size_t b = 0; b < m_isTaken.size(); ++b) {
            if (!m_isTaken[b])
                groups[m_b.signature(b, likeness)][1].push_back(b);
        }
        std::vector<Pair> pairs;
        for (const auto& [signature, sides] : groups) {
            const bool fits = sides[0].size() == sides[1].size() && (!onlyUnique || sides[0].size() == 1);
            for (std::size_t index = 0; fits && index < sides[0].size(); ++index)
                pairs.emplace_back(sides[0][index], sides[1][index]);
        }
        std::ranges::sort(pairs);
        for (const auto& [a, b] : pairs) {
            if (m_partners[a] || m_isTaken[b] || m_a.graph.nodes[a].op == "Constant")
                continue;
            pair(a, b);
            spread(Operator);
        }
    }

    /// For each node of A, how many of the nodes that it needs have no partner yet; constants do not count.
    std::vector<std::ptrdiff_t> countMissing() const {
        std::vector<std::ptrdiff_t> missing(m_a.graph.nodes.size());
        for (std::size_t a = 0; a < missing.size(); ++a)
            missing[a] = std::ranges::count_if(
                m_a.topology.predecessors[a], [&](std::size_t each) { return m_a.graph.nodes[each].op != "Constant"; });
        return missing;
    }

    const Side m_a;
    const Side m_b;
    NodePartners m_partners;
    std::vector<bool> m_isTaken;
    ValuePartners m_values;
    Progress& m_progress;
    std::vector<std::ptrdiff_t> m_missing = countMissing();
    std::array<Index, LikenessCount> m_indices;
    std::array<std::deque<std::size_t>, LikenessCount> m_ready;
    std::deque<Pair> m_producers;
};

}  // namespace

TensorsByName initializersOf(const Graph& graph) {
    TensorsByName tensors;
    for (const Initializer& initializer : graph.initializers)
        tensors[initializer.name] = &initializer.tensor;
    return tensors;
}

NodePartners matchNodes(const Graph& a, const Graph& b, Progress& progress) {
    return Matcher(a, b, progress).run();
}

ValuePartners matchValues(const Graph& a, const Graph& b, const NodePartners& partners) {
    ValuePartners values = pairNames(inputNames(a), inputNames(b));
    for (std::size_t position = 0; position < partners.size(); ++position) {
        if (partners[position])
            pairOutputs(a.nodes[position], b.nodes[*partners[position]], values);
    }
    return values;
}

}  // namespace ember
