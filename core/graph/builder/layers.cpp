#include "core/graph/builder/layers.h"

#include "core/base/error.h"

#include <fmt/format.h>

#include <algorithm>

#include <limits>

namespace ember::layers {
namespace {

constexpr double never = -std::numeric_limits<double>::infinity();

}  // namespace

Wire linear(GraphBuilder& graph, const Wire& x, const Wire& weight, const Wire& bias, bool isOutByIn) {
    if (x.rank() == 2)
        return graph.apply("Gemm", {x, weight, bias},
                           isOutByIn ? AttributeList{{"transB", std::int64_t{1}}} : AttributeList());
    const Wire product = graph.apply("MatMul", {x, isOutByIn ? graph.permute(weight, {1, 0}) : weight});
    return bias.isGiven() ? graph.apply("Add", {product, bias}) : product;
}

Wire silu(GraphBuilder& graph, const Wire& x) {
    return graph.apply("Mul", {x, graph.apply("Sigmoid", {x})});
}

Wire gelu(GraphBuilder& graph, const Wire& x, bool usesTanh) {
    const std::string form = usesTanh ? "tanh" : "none";
    return graph.apply("Gelu", {x},
                       usesTanh || graph.isVerbose() ? AttributeList{{"approximate", form}} : AttributeList());
}

Wire layerNorm(GraphBuilder& graph, const Wire& x, const Wire& gain, const Wire& bias, double epsilon,
               std::int64_t axes) {
    AttributeList attributes = axes != 1 || graph.isVerbose() ? AttributeList{{"axis", -axes}} : AttributeList();
    attributes.push_back({"epsilon", static_cast<float>(epsilon)});
    return graph.apply("LayerNormalization", {x, gain, bias}, std::move(attributes));
}

Wire rmsNorm(GraphBuilder& graph, const Wire& x, const Integers& axes, double epsilon) {
    const Wire power = graph.reduce("ReduceMean", graph.apply("Mul", {x, x}), axes);
    return graph.apply("Div", {x, graph.apply("Sqrt", {graph.apply("Add", {power, realLiteral(epsilon, x.dtype())})})});
}

Wire splitHeads(GraphBuilder& graph, const Wire& x, std::int64_t heads, std::int64_t headWidth) {
    const std::int64_t own = (x.dim(-1) / headWidth).number().value_or(heads);
    Wire split = graph.reshape(x, {0, 0, own, headWidth});
    if (own == heads || own == 0)
        return split;
    return graph.reshape(graph.apply("Tile", {split, listLiteral({1, 1, 1, heads / own})}), {0, 0, heads, headWidth});
}

Wire mergeHeads(GraphBuilder& graph, const Wire& x, std::int64_t width) {
    return graph.reshape(graph.transpose(x, 1, 2), {0, 0, width});
}

Wire maskAsBias(GraphBuilder& graph, const Wire& mask, bool keeps, DType dtype) {
    return graph.apply("Where", {graph.cast(mask, DType::Bool), realLiteral(keeps ? 0 : never, dtype),
                                 realLiteral(keeps ? never : 0, dtype)});
}

Wire causalBias(GraphBuilder& graph, const Wire& queries, const Wire& keys) {
    const Wires sizes{graph.sizeOf(queries, -2), graph.sizeOf(keys, -2)};
    return graph.apply("Trilu", {graph.expand(realLiteral(never, queries.dtype()), sizes), integerLiteral(1)});
}

AttributeList Sliding::attributes() const {
    return {{"kernel_shape", kernel}, {"strides", strides}, {"pads", pads}, {"dilations", dilations}};
}

Wire convolution(GraphBuilder& graph, const Wire& x, const Wire& weight, const Wire& bias, const Sliding& window,
                 std::int64_t groups, const Integers& outputPadding) {
    AttributeList attributes = window.attributes();
    attributes.push_back({"group", groups});
    if (!outputPadding.empty())
        attributes.push_back({"output_padding", outputPadding});
    return graph.apply(outputPadding.empty() ? "Conv" : "ConvTranspose", {x, weight, bias}, std::move(attributes));
}

Wire pool(GraphBuilder& graph, const Wire& x, Pooling kind, const Sliding& window, bool roundsUp) {
    AttributeList attributes{{"kernel_shape", window.kernel}, {"strides", window.strides}, {"pads", window.pads}};
    if (graph.isVerbose())
        attributes.push_back({"dilations", window.dilations});
    attributes.push_back({"ceil_mode", std::int64_t{roundsUp}});
    if (kind != Pooling::Max)
        attributes.push_back({"count_include_pad", std::int64_t{kind == Pooling::AverageWithPadding}});
    if (!graph.isVerbose() && (kind == Pooling::Max || window.dilations != Integers(window.kernel.size(), 1)))
        attributes.push_back({"dilations", window.dilations});
    return graph.apply(kind == Pooling::Max ? "MaxPool" : "AveragePool", {x}, std::move(attributes));
}

Wire adaptiveAveragePool(GraphBuilder& graph, const Wire& x, const Integers& sizes) {
    if (std::ranges::count(sizes, 1) == std::ssize(sizes))
        return graph.apply("GlobalAveragePool", {x});
    Integers kernel;
    for (const std::int64_t wanted : sizes) {
        const SymbolicDim& size = x.dim(std::ssize(kernel) + 2);
        if (!size.number() || wanted < 1 || *size.number() % wanted != 0)
            fail(ErrorCode::InvalidArgument,
                 fmt::format("{} does not divide into {} equal windows", size.text(), wanted));
        kernel.push_back(*size.number() / wanted);
    }
    return graph.apply("AveragePool", {x}, {{"kernel_shape", kernel}, {"strides", kernel}});
}

}  // namespace ember::layers
