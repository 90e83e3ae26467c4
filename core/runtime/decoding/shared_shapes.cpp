#include "core/runtime/decoding/shared_shapes.h"

#include "core/base/error.h"
#include "core/base/transformed.h"
#include "core/graph/inference.h"

#include <algorithm>
#include <unordered_map>

namespace ember::runtime {
namespace {

using Infos = std::unordered_map<std::string_view, ValueInfo>;

Infos infosOf(const Graph& graph, const std::vector<ValueInfo>& inputs) {
    Infos infos;
    for (const Initializer& weight : graph.initializers)
        infos[weight.name] = infoOf(weight.tensor);
    for (std::size_t index = 0; index < inputs.size(); ++index)
        infos[graph.inputs[index].name] = inputs[index];
    const auto infoNamed = [&](const std::string& name) -> const ValueInfo* {
        return name.empty() ? nullptr : &infos[name];
    };
    for (const GraphNode& node : graph.nodes) {
        std::vector<ValueInfo> outputs =
            attempt([&] {
                return inferNode(node, graph.opsetOf("").value_or(1), transformed(node.inputs, infoNamed));
            }).value_or(std::vector<ValueInfo>());
        for (std::size_t index = 0; index < outputs.size(); ++index)
            infos[node.outputs[index]] = std::move(outputs[index]);
    }
    return infos;
}

/// Equal for values that are equal whatever the symbols stand for; empty where that cannot be told.
std::string spellingOf(const ValueInfo& info) {
    if (info.element != ElementType::I64 || !info.integers || !info.shape ||
        std::ranges::any_of(*info.integers, &SymbolicDim::isNameless))
        return {};
    std::string spelling = formatShape(*info.shape);
    for (const SymbolicDim& element : *info.integers)
        spelling += ";" + element.text();
    return spelling;
}

}  // namespace

Plan withShapesShared(Plan folded, const Graph& graph, const std::vector<std::string>& names,
                      const std::vector<ValueInfo>& inputs) {
    Infos infos = infosOf(graph, inputs);
    std::unordered_map<std::string, ValueId> firsts;
    std::unordered_map<ValueId, ValueId> twins;
    for (Step& step : folded.steps) {
        for (ValueId& id : step.inputs)
            id = twins.contains(id) ? twins[id] : id;
        for (const ValueId id : step.outputs) {
            const std::string spelling = id < names.size() && !names[id].empty() ? spellingOf(infos[names[id]]) : "";
            if (!spelling.empty())
                twins[id] = firsts.try_emplace(spelling, id).first->second;
        }
    }
    dropUnneededSteps(folded);
    return folded;
}

}  // namespace ember::runtime
