#include "core/analysis/health/graph_health.h"

#include "core/analysis/health/tensor_check.h"
#include "core/graph/inference.h"
#include "core/graph/topology.h"
#include "core/graph/weights/value_uses.h"

#include <fmt/format.h>

namespace ember {
namespace {

bool takesInfinity(Use use, const Tensor& tensor) {
    return use == Use::Bound || use == Use::Setting ||
           (tensor.elementCount() == 1 && (use == Use::Logits || use == Use::Other || use == Use::Condition));
}

void addErrors(const GraphNode& node, const CheckedTensor& checked, Diagnostics& findings, Progress& progress) {
    const Tensor& tensor = checked.tensor;
    if (tensor.hasValues() && tensor.kind() != Kind::Float)
        return;
    for (const Diagnostic& found : tensor.hasValues() ? checkValues(checked, statisticsOf(tensor, progress), progress)
                                                      : checkUndecoded(checked, progress)) {
        if (found.severity == Severity::Error)
            findings.push_back({.severity = Severity::Error,
                                .message = fmt::format("Node '{}': {}", labelOf(node), found.message),
                                .check = found.check});
    }
}

/// Tensors that other nodes than Constant hold: the fill of a ConstantOfShape, or the arguments of a function.
void checkAttributes(const Graph& graph, Diagnostics& findings, Progress& progress) {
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
    for (const Diagnostic& found : inferTypes(graph, {}, progress).findings) {
        health.findings.push_back({.severity = found.check == "unknown_operator" ? Severity::Note : found.severity,
                                   .message = describeFinding(found),
                                   .check = found.check});
    }
    progress.begin("Checking the graph's constants");
    const ValueUses uses(graph);
    for (const GraphTensor& weight : weightsOf(graph)) {
        if (takesInfinity(uses.of(weight), weight.tensor))
            health.mayBeInfinite.insert(weight.name);
    }
    for (const GraphTensor& each : tensorsIn(graph)) {
        if (each.constant != nullptr && each.id == TensorId::None)
            addErrors(*each.constant,
                      {each.name, each.tensor, uses.roleOf(each).value_or(TensorRole::Buffer),
                       takesInfinity(uses.of(each), each.tensor)},
                      health.findings, progress);
    }
    checkAttributes(graph, health.findings, progress);
    return health;
}

}  // namespace ember
