#include "core/frontends/sketch/rules/families.h"

#include <fmt/format.h>

namespace ember::sketch {
namespace {

const Shape& matrixOf(const Part& module) {
    const Shape& shape = (module / "weight").tensor().shape();
    if (shape.size() != 2)
        fail(ErrorCode::InvalidArgument, fmt::format("the weight of '{}' is no matrix", module.path));
    return shape;
}

/// Burn's column layout saves the weight as [out, in], which only a bias gives away.
bool seemsColumnar(const Part& module) {
    const Shape& weight = matrixOf(module);
    return weight[0] != weight[1] && (module / "bias").exists() &&
           (module / "bias").tensor().shape() == Shape{weight[0]};
}

Wire product(SketchGraph& graph, const Part& module, const Wire& x, bool isColumnar) {
    const SketchGraph::Within within(graph, module.path);
    const Wire weight = graph.read(module / "weight");
    return layers::linear(graph, x, weight, graph.readIfAny(module / "bias"), isColumnar);
}

Item linearModule(Call& call) {
    const bool isColumnar =
        call.has("layout") ? call.choice("layout", {"row", "col"}) == "col" : seemsColumnar(call.module());
    return product(call.graph(), call.module(), call.floats("x", {}, matrixOf(call.module())[isColumnar ? 1 : 0]),
                   isColumnar);
}

Item embedding(Call& call) {
    const Wire indices = call.tensor();
    if (indices.dtype() != DType::I64)
        call.refuse("x", "integers", "Declare the input as i64.");
    return call.graph().apply("Gather", {call.graph().read(call.module() / "weight"), indices});
}

Item prelu(Call& call) {
    SketchGraph& graph = call.graph();
    const Wire x = call.floats();
    Wire alpha = graph.read(call.module() / "alpha");
    if (!alpha.dim(0).is(1) && x.dim(1).differsFrom(alpha.dim(0)))
        call.refuse("x", alpha.dim(0).text() + " channels");
    if (!alpha.dim(0).is(1) && x.rank() > 2) {
        Integers shape(x.rank() - 1, 1);
        shape.front() = -1;
        alpha = graph.reshape(alpha, shape);
    }
    return graph.apply("PRelu", {x, alpha});
}

Item swiGlu(Call& call) {
    SketchGraph& graph = call.graph();
    const Wire x = call.floats("x", {}, widthsOf(call.module() / "linear_inner").first);
    const Wire gate = layers::silu(graph, linear(graph, call.module() / "linear_inner", x));
    return graph.apply("Mul", {gate, linear(graph, call.module() / "linear_outer", x)});
}

}  // namespace

std::pair<std::uint64_t, std::uint64_t> widthsOf(const Part& module) {
    const Shape& weight = matrixOf(module);
    return seemsColumnar(module) ? std::pair(weight[1], weight[0]) : std::pair(weight[0], weight[1]);
}

Wire linear(SketchGraph& graph, const Part& module, const Wire& x) {
    return product(graph, module, x, seemsColumnar(module));
}

Rules denseModules() {
    return {
        {"Linear", "x, layout=none", "x times the weight, plus the bias; the layout is row or col", linearModule},
        {"Embedding", "x", "The rows that integers pick", embedding},
        {"PRelu", "x", "Scales negative values by a learnt slope", prelu},
        {"SwiGlu", "x", "silu(linear_inner(x)) * linear_outer(x)", swiGlu},
    };
}

}  // namespace ember::sketch
