#include "core/frontends/sketch/residual_stream.h"

#include <algorithm>

namespace ember::sketch {
namespace {

constexpr std::string_view residualDoc = "A stage of the residual stream.";

}  // namespace

GraphBuilder::Built finishWithResiduals(GraphBuilder& builder, std::string name, const Wires& residuals) {
    // Values get their names only at the end, so a passing node reads each of them.
    for (const Wire& residual : residuals)
        builder.output(builder.claimLike("residual"), builder.apply("Identity", {residual}));
    GraphBuilder::Built built = builder.finish(std::move(name));
    Graph& graph = built.graph;
    const std::size_t nodes = graph.nodes.size() - residuals.size();
    const std::size_t outputs = graph.outputs.size() - residuals.size();
    for (std::size_t index = 0; index < residuals.size(); ++index) {
        const std::string& value = graph.nodes[nodes + index].inputs.front();
        if (std::ranges::count(graph.values, value, &Value::name) == 0)
            graph.values.push_back({value, graph.outputs[outputs + index].type, std::string(residualDoc)});
    }
    graph.nodes.resize(nodes);
    built.lines.resize(nodes);
    graph.outputs.resize(outputs);
    return built;
}

std::vector<std::string> residualStreamOf(const Graph& graph) {
    std::vector<std::string> names;
    for (const Value& value : graph.values) {
        if (value.doc == residualDoc)
            names.push_back(value.name);
    }
    return names;
}

}  // namespace ember::sketch
