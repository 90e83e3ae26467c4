#include "core/graph/value_pairing.h"

#include "core/graph/topology.h"

#include <algorithm>
#include <ranges>

namespace ember {
namespace {

bool isAmong(const GraphNode* node, std::initializer_list<std::string_view> ops) {
    return node != nullptr && std::ranges::count(ops, node->op) > 0;
}

/// The producer and the readers of each value.
class Wiring {
public:
    explicit Wiring(const Graph& graph) : counting(valuesThatCount(graph)) {
        for (const GraphNode& node : graph.nodes) {
            for (const std::string& output : node.outputs)
                m_producers.emplace(output, &node);
            for (const std::string_view input : valuesNeededBy(node))
                m_readers[input].push_back(&node);
        }
    }

    const GraphNode* producerOf(std::string_view value) const {
        const auto found = m_producers.find(value);
        return found != m_producers.end() ? found->second : nullptr;
    }

    std::span<const GraphNode* const> readersOf(std::string_view value) const {
        const auto found = m_readers.find(value);
        return found != m_readers.end() ? std::span(found->second) : std::span<const GraphNode* const>();
    }

    /// What the first reader of one of these kinds makes of the value; empty where there is none.
    std::string after(std::string_view value, std::initializer_list<std::string_view> ops) const {
        for (const GraphNode* reader : readersOf(value)) {
            if (isAmong(reader, ops) && reader->inputs.front() == value && !reader->outputs.empty())
                return reader->outputs.front();
        }
        return {};
    }

    /// The value once it has been quantised and widened again; empty where it is not.
    std::string requantised(std::string_view value) const {
        return after(after(value, {"QuantizeLinear"}), {"DequantizeLinear"});
    }

    const std::set<std::string> counting;

private:
    std::unordered_map<std::string_view, const GraphNode*> m_producers;
    std::unordered_map<std::string_view, std::vector<const GraphNode*>> m_readers;
};

/// A value of one graph, and one of the other.
using Pair = std::pair<std::string, std::string>;

/// Where `merged` has lost a node that `whole` has around the value of this name, the pairs that take its place.
std::vector<Pair> pairsAroundMerge(const std::string& name, const Wiring& whole, const Wiring& merged) {
    const GraphNode* own = whole.producerOf(name);
    const GraphNode* other = merged.producerOf(name);
    // The range of the codes does an activation's work, and the layer before it has taken its name.
    if (const std::string clamped = merged.requantised(name);
        isAmong(own, {"Relu", "Clip"}) && own->op != other->op && !clamped.empty() && whole.requantised(name).empty()) {
        const GraphNode* layer = whole.producerOf(own->inputs.at(0));
        if (layer != nullptr && layer->op == other->op)
            return {{own->inputs[0], name}, {name, clamped}};
        return {{name, clamped}};
    }
    // The layer has taken in the norm after it, and kept its own name.
    if (const std::string normed = whole.after(name, {"BatchNormalization"});
        !normed.empty() && own->op == other->op && whole.readersOf(name).size() == 1 &&
        merged.producerOf(normed) == nullptr && merged.after(name, {"BatchNormalization"}).empty() &&
        merged.after(merged.requantised(name), {"BatchNormalization"}).empty())
        return {{normed, name}};
    if (const std::string widened = merged.after(name, {"DequantizeLinear"});
        !widened.empty() && whole.after(name, {"DequantizeLinear"}).empty())
        return {{name, widened}};
    return {};
}

/// Exporters number their values, so two exports may give one name to values that have nothing in common.
bool playsTheSamePart(const std::string& name, const Wiring& ours, const Wiring& theirs) {
    const auto isPlumbing = [](const GraphNode* node) {
        return isAmong(node, {"Cast", "Identity", "QuantizeLinear", "DequantizeLinear", "DynamicQuantizeLinear"});
    };
    const GraphNode* own = ours.producerOf(name);
    const GraphNode* other = theirs.producerOf(name);
    if (own->op == other->op || isPlumbing(own) || isPlumbing(other) || own->inputs == other->inputs)
        return true;
    std::set<std::string_view> readers;
    for (const GraphNode* reader : ours.readersOf(name))
        readers.insert(reader->op);
    return std::ranges::any_of(ours.readersOf(name), isPlumbing) ||
           std::ranges::any_of(theirs.readersOf(name), [&](const GraphNode* reader) {
               return isPlumbing(reader) || readers.contains(reader->op);
           });
}

}  // namespace

std::set<std::string> valuesThatCount(const Graph& graph) {
    std::set<std::string> values;
    std::set<std::string_view> varying;
    const std::vector<Value> inputs = graph.requiredInputs();
    for (const Value& input : inputs)
        varying.insert(input.name);
    for (const std::size_t position : Topology(graph).order) {
        const GraphNode& node = graph.nodes[position];
        std::vector<std::string_view> read = valuesNeededBy(node);
        if (node.op == "CastLike" && !read.empty())
            read.resize(1);
        if (isAmong(&node, {"Shape", "Size"}) ||
            std::ranges::none_of(read, [&](std::string_view value) { return varying.contains(value); }))
            continue;
        varying.insert(node.outputs.begin(), node.outputs.end());
        values.insert(node.outputs.begin(), node.outputs.end());
    }
    for (const Value& output : graph.outputs)
        values.insert(output.name);
    values.erase("");
    return values;
}

std::set<std::string> valuesBeforeSoftmax(const Graph& graph) {
    std::set<std::string> values;
    const Topology topology(graph);
    for (const std::size_t position : topology.order | std::views::reverse) {
        const GraphNode& node = graph.nodes[position];
        const bool passesOn =
            isAmong(&node, {"Add", "Cast", "Clip", "Expand", "Identity", "Max", "Min", "Reshape", "Slice", "Squeeze",
                            "Tile", "Transpose", "Trilu", "Unsqueeze", "Where"}) &&
            !node.outputs.empty() && values.contains(node.outputs.front());
        if (passesOn || isAmong(&node, {"Softmax", "Attention"}))
            values.insert(node.inputs.begin(), node.inputs.end());
    }
    for (const Value& output : graph.outputs)
        values.erase(output.name);
    return values;
}

std::map<std::string, ValueTwin> twinsOf(const Graph& ours, const Graph& theirs) {
    const Wiring own(ours);
    const Wiring other(theirs);
    std::map<std::string, ValueTwin> twins;
    std::set<std::string> theirOutputs;
    for (const Value& output : theirs.outputs)
        theirOutputs.insert(output.name);
    // Whatever has happened inside, the outputs are what a caller gets.
    for (const Value& output : ours.outputs) {
        if (theirOutputs.erase(output.name) > 0)
            twins.emplace(output.name, ValueTwin{output.name});
    }
    for (const std::string& name : own.counting) {
        if (own.producerOf(name) == nullptr || other.producerOf(name) == nullptr)
            continue;
        std::vector<Pair> pairs = pairsAroundMerge(name, own, other);
        for (const auto& [second, first] : pairs.empty() ? pairsAroundMerge(name, other, own) : std::vector<Pair>())
            pairs.emplace_back(first, second);
        if (pairs.empty() &&
            (theirOutputs.contains(name) || own.readersOf(name).empty() || playsTheSamePart(name, own, other)))
            pairs.emplace_back(name, name);
        for (const auto& [first, second] : pairs)
            twins.emplace(first, ValueTwin{second});
    }
    for (std::size_t index = 0; index < std::min(ours.outputs.size(), theirs.outputs.size()); ++index) {
        if (theirOutputs.contains(theirs.outputs[index].name))
            twins.emplace(ours.outputs[index].name, ValueTwin{theirs.outputs[index].name, true});
    }
    return twins;
}

}  // namespace ember
