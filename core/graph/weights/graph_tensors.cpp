#include "core/graph/weights/graph_tensors.h"

#include "core/formats/onnx/source.h"

namespace ember::onnx {
namespace {

void collect(const Graph& graph, std::vector<GraphTensor>& found) {
    for (const auto& [name, tensor] : graph.initializers)
        found.push_back({name, tensor, &graph});
    for (const GraphNode& node : graph.nodes) {
        if (std::optional<Tensor> tensor = tensorOfConstant(node))
            found.push_back({node.outputs.front(), std::move(*tensor), &graph, &node});
    }
    for (const GraphNode& node : graph.nodes) {
        for (const GraphPtr& body : node.subgraphs())
            collect(*body, found);
    }
    for (const Function& function : graph.functions)
        collect(*function.body, found);
}

Graph changed(const Graph& before, const std::string& label, const GraphChange& change) {
    const auto descend = [&change](GraphPtr& body, const std::string& name) {
        body = std::make_shared<const Graph>(changed(*body, name, change));
    };
    Graph graph = before;
    for (GraphNode& node : graph.nodes) {
        for (Attribute& attribute : node.attributes) {
            if (auto* one = std::get_if<GraphPtr>(&attribute.content)) {
                descend(*one, attribute.name);
            } else if (auto* several = std::get_if<std::vector<GraphPtr>>(&attribute.content)) {
                for (GraphPtr& each : *several)
                    descend(each, attribute.name);
            }
        }
    }
    for (Function& function : graph.functions)
        descend(function.body, function.body->name);
    change(graph, before, label);
    return graph;
}

}  // namespace

std::optional<Tensor> tensorOfConstant(const GraphNode& node) {
    if (node.op != "Constant" || (!node.domain.empty() && node.domain != "ai.onnx") || node.attributes.size() != 1 ||
        node.outputs.size() != 1 || node.outputs.front().empty())
        return std::nullopt;
    const Attribute::Content& content = node.attributes.front().content;
    if (const auto* tensor = std::get_if<Tensor>(&content))
        return *tensor;
    if (const auto* list = std::get_if<std::vector<float>>(&content))
        return Tensor(DType::F32, {list->size()}, Bytes::copyOf(std::as_bytes(std::span(*list))));
    if (const auto* single = std::get_if<float>(&content))
        return Tensor(DType::F32, {}, Bytes::copyOf(std::as_bytes(std::span(single, 1))));
    return std::nullopt;
}

std::vector<GraphTensor> tensorsIn(const Graph& main) {
    std::vector<GraphTensor> found;
    collect(main, found);
    return found;
}

std::vector<GraphTensor> weightsOf(const Model& model) {
    const Source& source = sourceOf(model);
    std::vector<GraphTensor> found = tensorsIn(*model.graph);
    std::erase_if(found, [&](const GraphTensor& each) {
        if (each.constant != nullptr)
            return !source.weightNodes.contains(each.constant->original.data());
        return each.graph != model.graph.get() && each.graph->original.empty();  // a body that we have built
    });
    return found;
}

Graph withEachGraphChanged(const Graph& main, const GraphChange& change) {
    return changed(main, {}, change);
}

Graph withWeightsRenamed(const Model& model, const Renames& renames) {
    // The graphs are changed one by one, so names go by way of ones that no value has.
    std::map<const Graph*, Renames> outward;
    Renames back;
    for (const GraphTensor& weight : weightsOf(model)) {
        if (const auto found = renames.find(weight.name); found != renames.end()) {
            const std::string interim = '\0' + found->second;
            outward[weight.graph][weight.name] = interim;
            back[interim] = found->second;
        }
    }
    const Graph halfway =
        withEachGraphChanged(*model.graph, [&](Graph& graph, const Graph& before, const std::string&) {
            if (const auto own = outward.find(&before); own != outward.end())
                graph = withValuesRenamed(std::move(graph), own->second);
        });
    return withEachGraphChanged(halfway, [&](Graph& graph, const Graph&, const std::string&) {
        graph = withValuesRenamed(std::move(graph), back);
    });
}

}  // namespace ember::onnx
