#include "core/diagram/outline.h"

#include "core/base/error.h"
#include "core/base/text.h"
#include "core/graph/weights/bind_weights.h"
#include "core/model/missing_graph.h"

#include <algorithm>
#include <unordered_set>

namespace ember::diagram {

std::vector<Index> Outline::childrenOf(Index item) const {
    std::vector<Index> children;
    for (Index child = item + 1; child < items[item].end; child = items[child].end)
        children.push_back(child);
    return children;
}

Index Outline::commonAncestor(Index one, Index other) const {
    while (!holds(one, other))
        one = items[one].parent;
    return one;
}

bool isParameter(const OutlineValue& value) {
    constexpr std::uint64_t mostInALiteral = 16;
    // Tensors of i64 are shapes, axes and positions.
    return value.constant && value.constant->dtype() != DType::I64 && value.constant->kind() != Kind::Bool &&
           value.constant->elementCount() > (!value.weight.empty() && value.constant->rank() > 0 ? 0 : mostInALiteral);
}

std::vector<Index> Outline::weightsOf(Index item) const {
    std::vector<Index> weights;
    std::unordered_set<Index> seen;
    for (Index inner = item; inner < items[item].end; ++inner) {
        for (const Index value : items[inner].reads) {
            if (value != noIndex && isParameter(values[value]) && seen.insert(value).second)
                weights.push_back(value);
        }
    }
    return weights;
}

Outline::Ports Outline::portsOf(Index item) const {
    Ports ports;
    std::unordered_set<Index> seen;
    const auto isOutside = [&](Index other) { return other != noIndex && !holds(item, other); };
    for (Index inner = item; inner < items[item].end; ++inner) {
        for (const Index value : items[inner].reads) {
            if (value != noIndex && isOutside(values[value].producer) && seen.insert(value).second)
                ports.inputs.push_back(value);
        }
        for (const Index value : items[inner].writes) {
            if (value != noIndex && std::ranges::any_of(values[value].readers, isOutside))
                ports.outputs.push_back(value);
        }
    }
    return ports;
}

Index Outline::itemAtPath(std::string_view path) const {
    if (path.empty())
        return noIndex;
    for (Index item = 1; item < items.size(); ++item) {
        if (items[item].path == path)
            return item;
    }
    Index holder = noIndex;
    for (const OutlineValue& value : values) {
        if (value.readers.empty())
            continue;
        if (value.weight == path || value.path == path)
            return value.readers.front();
        if (value.path.starts_with(path) && value.path[path.size()] == '.')
            holder = holder == noIndex ? value.readers.front() : commonAncestor(holder, value.readers.front());
    }
    return holder == 0 ? noIndex : holder;
}

std::vector<Index> Outline::search(std::string_view words) const {
    const std::string lowered = toLowerAscii(words);
    std::vector<std::string_view> wanted = split(lowered, ' ');
    std::erase(wanted, std::string_view());
    std::vector<Index> found;
    for (Index index = 1; index < items.size() && !wanted.empty(); ++index) {
        const Item& item = items[index];
        std::string text = item.label + ' ' + item.path;
        if (item.node)
            text += ' ' + item.node->op + ' ' + item.node->name;
        for (const Index value : item.writes)
            text.append(" ").append(value == noIndex ? "" : values[value].name);
        for (const Index value : item.reads) {
            if (value == noIndex)
                continue;
            text.append(" ").append(values[value].weight).append(" ").append(values[value].path);
            if (const std::optional<Quantization>& quantization = values[value].quantization)
                text += " DequantizeLinear " + quantization->dequantize->name;
        }
        text = toLowerAscii(text);
        if (std::ranges::all_of(wanted, [&](std::string_view word) { return text.find(word) != std::string::npos; }))
            found.push_back(index);
    }
    return found;
}

std::vector<bool> Outline::reach(Index item, Direction direction) const {
    std::vector<bool> reached(items.size());
    std::vector<Index> pending;
    const auto visit = [&](Index outer) {
        if (reached[outer])
            return;
        for (Index inner = outer; inner < items[outer].end; ++inner) {
            if (!reached[inner])
                pending.push_back(inner);
            reached[inner] = true;
        }
    };
    visit(item);
    while (!pending.empty()) {
        const Index current = pending.back();
        pending.pop_back();
        // The inputs and outputs of a subgraph lead on through the node that owns it.
        const Item::Kind door = direction == Direction::Upstream ? Item::Kind::Input : Item::Kind::Output;
        Index from = current;
        while (items[current].kind == door && from != 0 && !items[from].node)
            from = items[from].parent;
        if (from == 0)
            continue;
        for (const Index value : direction == Direction::Upstream ? items[from].reads : items[from].writes) {
            if (value == noIndex)
                continue;
            if (direction == Direction::Downstream)
                std::ranges::for_each(values[value].readers, visit);
            else if (values[value].producer != noIndex)
                visit(values[value].producer);
        }
    }
    return reached;
}

GraphPtr graphToDraw(const Model& model) {
    refuseIfNotLowered(model);
    if (!model.graph)
        fail({.code = ErrorCode::Unsupported,
              .file = model.origin.file,
              .cause = "the file holds weights but no graph",
              .remedy = "Give it a forward pass: a sketch, or an ONNX graph of the same model.",
              .option = Option::Sketch | Option::Weights});
    const auto bound = attempt([&] {
        Diagnostics adjustments;
        Graph graph = bindWeights(model, adjustments);
        return std::make_shared<const Graph>(std::move(graph));
    });
    return bound.value_or(model.graph);
}

}  // namespace ember::diagram
