#include "core/analysis/health/graph_health.h"

#include "core/analysis/health/tensor_check.h"
#include "core/graph/weights/value_uses.h"
#include "core/graph/inference.h"
#include "core/graph/topology.h"

#include <fmt/core.h>

namespace ember {
namespace {

using onnx::Use;

bool takesInfinity(Use use, const Tensor& tensor) {
    return use == Use::Bound || use == Use::Setting ||
           (tensor.elementCount() == 1 && (use == Use::Logits || use == Use::Other || use == Use::Condition));
}

void addErrors(const GraphNode& node, const CheckedTensor& checked, std::vector<Finding>& findings,
               Progress& progress) {
    const Tensor& tensor = checked.tensor;
    if (tensor.hasValues() && tensor.kind() != Kind::Float)
        return;
    for (const Finding& found : tensor.hasValues() ? checkValues(checked, statisticsOf(tensor, progress), progress)
                                                   : checkUndecoded(checked, progress)) {
        if (found.severity == Severity::Error)
            findings.push_back({.severity = Severity::Error,
                                .check = found.check,
                                .message = fmt::format("Node '{}': {}", labelOf(node), found.message)});
    }
}

/// Tensors that other nodes than Constant hold: the fill of a ConstantOfShape, or the arguments of a function.
void checkAttributes(const Graph& graph, std::vector<Finding>& findings, Progress& progress) {
    for (const GraphNode& node : graph.nodes) {
        for (const Attribute& attribute : node.attributes) {
            if (const auto* tensor = std::get_if<Tensor>(&attribute.content);
                tensor != nullptr && node.op != "Constant")
                addErrors(node, {{}, *tensor, TensorRole::Setting, tensor->elementCount() == 1}, findings, progress);
        }
        for (const GraphPtr& body : node.subgraphs())
            checkAttributes(*body, findings, progress);
    }
    for (const Function& function : graph.functions)
        checkAttributes(*function.body, findings, progress);
}

}  // namespace

GraphHealth checkGraph(const Model& model, Progress& progress) {
    const Graph& graph = *model.graph;
    GraphHealth health;
    for (const GraphFinding& found : inferTypes(graph, {}, progress).findings) {
        const Severity lesser = found.check == "unknown_operator" ? Severity::Note : Severity::Warning;
        health.findings.push_back(
            {.severity = found.isError ? Severity::Error : lesser, .check = found.check, .message = found.text()});
    }
    progress.begin("Checking the graph's constants");
    const onnx::ValueUses uses(graph);
    std::set<const GraphNode*> listed;
    for (const onnx::GraphTensor& weight : onnx::weightsOf(model)) {
        listed.insert(weight.constant);
        if (takesInfinity(uses.of(weight), weight.tensor))
            health.mayBeInfinite.insert(weight.name);
    }
    for (const onnx::GraphTensor& each : onnx::tensorsIn(graph)) {
        if (each.constant != nullptr && !listed.contains(each.constant))
            addErrors(*each.constant,
                      {each.name, each.tensor, uses.roleOf(each).value_or(TensorRole::Buffer),
                       takesInfinity(uses.of(each), each.tensor)},
                      health.findings, progress);
    }
    checkAttributes(graph, health.findings, progress);
    return health;
}

}  // namespace ember
