#include "core/runtime/engine/runnable.h"

#include "core/base/error.h"
#include "core/base/text.h"
#include "core/base/transformed.h"
#include "core/graph/operators.h"
#include "core/graph/weights/bind_weights.h"
#include "core/model/missing_graph.h"
#include "core/model/tree.h"
#include "core/runtime/fusion/hybrids.h"
#include "core/runtime/kernels/transposed_product.h"
#include "core/tensor/views.h"

#include <fmt/format.h>

#include <algorithm>
#include <unordered_map>

namespace ember::runtime {
namespace {

/// Binding puts a Cast in front for each weight that was retyped. As lazy casts those leave the nodes in their places.
Graph withCurrentWeights(const Model& model) {
    refuseIfNotLowered(model);
    if (!model.graph)
        fail(ErrorCode::Unsupported, "this model has only weights, and no graph that could be run",
             "Give it a forward pass: a sketch, or an ONNX graph of the same model.", Option::Sketch | Option::Weights);
    Diagnostics notes;
    Graph graph = bindWeights(model, notes);
    const auto casts = std::span(graph.nodes).first(graph.nodes.size() - model.graph->nodes.size());
    for (const GraphNode& node : casts) {
        const Tensor stored = std::ranges::find(graph.initializers, node.inputs[0], &Initializer::name)->tensor;
        const DType dtype = describeArray(Attributes(node).elementType("to"), {}).dtype;
        graph.initializers.push_back({node.outputs[0], cast(stored, dtype)});
    }
    graph.nodes.erase(graph.nodes.begin(), graph.nodes.begin() + casts.size());
    return graph;
}

bool canBeExchanged(const ValueType& type) {
    using enum ValueType::Form;
    if (type.form == Sequence)
        return !type.inner.empty() && type.inner[0].form == Map;
    if (type.form == Map)
        return !type.inner.empty() && type.inner[0].form == Tensor;
    return (type.form == Tensor || type.form == Unknown) &&
           (type.element == ElementType::Unknown || attempt([&] { describeArray(type.element, {}); }).has_value());
}

void checkSupport(const Graph& graph) {
    std::vector<std::string> missing = transformed(missingOperators(graph), [&](const MissingOperator& each) {
        return fmt::format("{} (in {})", each.op, listSome(each.nodes));
    });
    if (!missing.empty())
        fail(ErrorCode::Unsupported,
             fmt::format("{} cannot be run: {}", counted(missing.size(), "operator"), join(missing, "; ")),
             fmt::format("Export the model with ONNX's standard operators up to opset {}, or cut the graph "
                         "before these nodes.",
                         newestOpset));
    for (const auto* values : {&graph.inputs, &graph.outputs}) {
        for (const Value& value : *values) {
            const ValueType& type = value.type;
            if (!canBeExchanged(type))
                fail(ErrorCode::Unsupported, fmt::format("'{}' is of the type {}", value.name, formatType(type)),
                     "A graph can be run only if its inputs and outputs are tensors of real numbers, bools or strings, "
                     "or maps.");
        }
    }
}

void bypassTransposes(Program& program) {
    std::unordered_map<ValueId, ValueId> sources;
    const auto isMatrix = [&](ValueId id) {
        const auto found = program.constants.find(id);
        return found != program.constants.end() && found->second.rank() == 2 && found->second.dtype() == DType::F32 &&
               std::ranges::count(program.inputs, id) == 0;
    };
    for (Step& step : program.steps) {
        if (step.kernel->op == "Transpose" && step.inputs.size() == 1 && step.outputs.size() == 1 &&
            step.outputs[0] != noValue && isMatrix(step.inputs[0]) &&
            Attributes(*step.node).integers("perm", {1, 0}) == Integers{1, 0}) {
            sources[step.outputs[0]] = step.inputs[0];
        } else if (step.kernel->op == "MatMul" && step.inputs.size() == 2 && sources.contains(step.inputs[1])) {
            step.inputs[1] = sources[step.inputs[1]];
            step.kernel = &transposedProduct;
        }
    }
}

}  // namespace

Graph runnableGraphOf(const Model& model) {
    Graph graph = withCurrentWeights(model);
    checkSupport(graph);
    return graph;
}

Program programOf(const GraphPtr& graph, const NodePtr& tree, const SessionOptions& options) {
    std::unordered_map<const ElementSource*, Tensor> encoded;
    for (const Child& entry : tensorsOf(tree)) {
        if (const Tensor& tensor = *entry.node->tensor; tensor.encoding() && tensor.hasValues())
            encoded.emplace(tensor.source().get(), tensor);
    }
    Program program = lower(graph);
    for (auto& [id, tensor] : program.constants) {
        const auto found = encoded.find(tensor.source().get());
        if (found != encoded.end() && found->second.shape() == tensor.shape() &&
            elementTypeOf(tensor) == ElementType::F32 &&
            elementTypeNamed(found->second.typeName()) == ElementType::Unknown)
            tensor = found->second;
    }
    if (options.fuse) {
        routeExperts(program);
        fuseDeltaRule(program);
        bypassTransposes(program);
    }
    return program;
}

void verifyTensorsOf(const Graph& graph) {
    for (const Initializer& weight : graph.initializers)
        weight.tensor.verifyUnchanged();
    for (const GraphNode& node : graph.nodes) {
        for (const Attribute& attribute : node.attributes) {
            if (const auto* tensor = std::get_if<Tensor>(&attribute.content))
                tensor->verifyUnchanged();
            else if (const auto* body = std::get_if<GraphPtr>(&attribute.content))
                verifyTensorsOf(**body);
        }
    }
    for (const Function& function : graph.functions)
        verifyTensorsOf(*function.body);
}

}  // namespace ember::runtime
