#include "core/graph/weights/graph_tensors.h"

#include "core/graph/operators.h"
#include "core/tensor/views.h"

namespace ember {
namespace {

Graph changed(const Graph& before, const std::string& label, const GraphChange& change) {
    Graph graph = before;
    for (GraphNode& node : graph.nodes)
        node.changeSubgraphs([&](const Graph& body, const std::string& name) { return changed(body, name, change); });
    for (Function& function : graph.functions)
        function.body = std::make_shared<const Graph>(changed(*function.body, function.body->name, change));
    change(graph, before, label);
    return graph;
}

}  // namespace

std::optional<Tensor> tensorOfConstant(const GraphNode& node) {
    if (node.op != "Constant" || !isDefaultDomain(node.domain) || node.attributes.size() != 1 ||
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
    forEachGraph(main, [&](const Graph& graph) {
        for (const auto& [name, tensor, id] : graph.initializers)
            found.push_back({name, tensor, id, &graph});
        for (const GraphNode& node : graph.nodes) {
            if (std::optional<Tensor> tensor = tensorOfConstant(node))
                found.push_back({node.outputs.front(), std::move(*tensor), node.tensorId, &graph, &node});
        }
    });
    return found;
}

std::vector<GraphTensor> weightsOf(const Graph& main) {
    std::vector<GraphTensor> found = tensorsIn(main);
    std::erase_if(found, [&](const GraphTensor& each) {
        return each.id == TensorId::None && (each.constant != nullptr || each.graph != &main);
    });
    return found;
}

Tensor inOnnxType(const Tensor& tensor) {
    const bool isForeign = tensor.hasValues() && elementTypeNamed(tensor.typeName()) == ElementType::Unknown;
    return isForeign ? cast(tensor, tensor.dtype()) : tensor;
}

void forEachGraph(const Graph& main, const std::function<void(const Graph&)>& visit) {
    visit(main);
    for (const GraphNode& node : main.nodes) {
        for (const GraphPtr& body : node.subgraphs())
            forEachGraph(*body, visit);
    }
    for (const Function& function : main.functions)
        forEachGraph(*function.body, visit);
}

Graph withEachGraphChanged(const Graph& main, const GraphChange& change) {
    return changed(main, {}, change);
}

Graph withWeightsRenamed(const Graph& main, const Renames& renames) {
    // The graphs are changed one by one, so names go by way of ones that no value has.
    std::map<const Graph*, Renames> outward;
    Renames back;
    for (const GraphTensor& weight : weightsOf(main)) {
        if (const auto found = renames.find(weight.name); found != renames.end()) {
            const std::string interim = '\0' + found->second;
            outward[weight.graph][weight.name] = interim;
            back[interim] = found->second;
        }
    }
    const Graph halfway = withEachGraphChanged(main, [&](Graph& graph, const Graph& before, const std::string&) {
        if (const auto own = outward.find(&before); own != outward.end())
            graph = withValuesRenamed(std::move(graph), own->second);
    });
    return withEachGraphChanged(halfway, [&](Graph& graph, const Graph&, const std::string&) {
        graph = withValuesRenamed(std::move(graph), back);
    });
}

}  // namespace ember
