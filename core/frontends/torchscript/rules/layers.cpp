#include "core/frontends/torchscript/operators.h"

namespace ember::torchscript {
namespace {

Attribute epsilonOf(double value) {
    return {"epsilon", static_cast<float>(value)};
}

/// The parameter, or where the layer has none, a tensor of this value.
Wire parameter(ScriptGraph& graph, const Datum& given, double value, DType dtype, const Integers& shape) {
    if (!given.isNone())
        return ofRank(given.wire(), std::ssize(shape), std::ssize(shape));
    return graph.apply("Expand", {realLiteral(value, dtype), listLiteral(shape)});
}

std::int64_t channelsOf(ScriptGraph& graph, const Wire& x, const Datum& perChannel) {
    const SymbolicDim channels = ofRank(x, 2, INT64_MAX).dim(1);
    if (perChannel.isNone())
        return graph.fixed(channels);
    const std::int64_t count = graph.fixed(ofRank(perChannel.wire(), 1, 1).dim(0));
    graph.require(channels, count);
    return count;
}

/// The same for each channel of a call's input, whose number may be open.
Wire parameterLike(const Call& c, std::size_t index, double value) {
    return c.has(index) ? c[index] : c.graph.expand(realLiteral(value, c[0].dtype()), {c.graph.sizeOf(c[0], 1)});
}

/// Both take input, weight, bias, mean, variance, whether to use the input's own statistics, momentum and epsilon.
Datum channelNorm(Call& c, bool isInstance) {
    const std::vector<Datum>& given = c.arguments;
    const Wire x = floats(c[0], {given[1], given[2], given[3], given[4]});
    if (c.flag(5) && (!isInstance || c.has(3)))
        refuse("the layer is in training mode; call eval() before tracing");
    const Integers channels{channelsOf(c.graph, x, given[c.has(1) ? 1 : 3])};
    const Wire scale = parameter(c.graph, given[1], 1, x.dtype(), channels);
    const Wire shift = parameter(c.graph, given[2], 0, x.dtype(), channels);
    if (c.flag(5))
        return c.graph.apply("InstanceNormalization", {ofRank(x, 3, 5), scale, shift}, {epsilonOf(c.real(7))});
    return c.graph.apply("BatchNormalization", {x, scale, shift, c[3], c[4]}, {epsilonOf(c.real(7))});
}

Datum groupNorm(Call& c) {
    const Wire x = floats(c[0], {c.arguments[2], c.arguments[3]});
    const Integers channels{channelsOf(c.graph, x, c.arguments[2])};
    const Integers groups{c.integer(1)};
    // Spelled out, since GroupNormalization changed its meaning between opsets.
    const Wire grouped =
        c.graph.view(x, {c.graph.sizeOf(x, 0), integerLiteral(groups[0]),
                         integerLiteral(groups[0] > 0 ? channels[0] / groups[0] : 0), integerLiteral(-1)});
    const Wire normal = c.graph.apply(
        "InstanceNormalization",
        {grouped, parameter(c.graph, {}, 1, x.dtype(), groups), parameter(c.graph, {}, 0, x.dtype(), groups)},
        {epsilonOf(c.real(4, 1e-5))});
    Wire result = c.graph.view(normal, c.graph.sizesOf(x));
    for (const std::size_t index : {2, 3}) {
        if (!c.has(index))
            continue;
        Wire perChannel = c[index];
        while (perChannel.rank() < x.rank() - 1)
            perChannel = c.graph.unsqueeze(perChannel, -1);
        result = c.graph.combine(index == 2 ? "Mul" : "Add", {result, perChannel});
    }
    return result;
}

/// The last axes of `x`, which have to be of this shape.
Integers trailingAxes(ScriptGraph& graph, const Wire& x, const Integers& shape) {
    if (shape.empty())
        refuse("there is no axis to normalise");
    Integers axes;
    for (std::int64_t axis = x.axis(-std::ssize(shape)); axis < x.rank(); ++axis) {
        graph.require(x.dim(axis), shape[axes.size()]);
        axes.push_back(axis);
    }
    return axes;
}

Datum rmsNorm(Call& c) {
    const Wire x = floats(c[0], {c.arguments[2]});
    if (!c.has(3) && sizeOf(x.dtype()) < 4)
        refuse("half precision needs an epsilon");
    const Wire wide = c.graph.cast(x, x.dtype() == DType::F64 ? DType::F64 : DType::F32);
    const Integers axes = trailingAxes(c.graph, x, c.integers(1));
    const double epsilon = c.real(3, x.dtype() == DType::F64 ? 0x1p-52 : 0x1p-23);
    const Wire normal = c.graph.cast(layers::rmsNorm(c.graph, wide, axes, epsilon), x.dtype());
    return c.has(2) ? c.graph.combine("Mul", {normal, c[2]}) : normal;
}

/// A rule of core ATen, which also gives statistics for the backward pass, in terms of the one that it stands for.
/// `order` has the position of each of that one's arguments, or -1 for False.
Operators::Rule asInCore(Operators::Rule rule, Integers order) {
    return [rule = std::move(rule), order = std::move(order)](Call& c) {
        Call plain{c.graph, {}};
        for (const std::int64_t position : order)
            plain.arguments.push_back(position < 0 ? Datum(boolLiteral(false)) : c.arguments[position]);
        return Datum(Datum::Type::List, std::vector<Datum>{rule(plain), {}, {}});
    };
}

Datum batchNorm(Call& c) {
    return channelNorm(c, false);
}

/// By the batch's own statistics, which is how core ATen spells an instance norm.
Datum statelessBatchNorm(Call& c) {
    if (c.arguments[3].isNone() || !c[3].isNumber)
        return asInCore(batchNorm, {0, 1, 2, 3, 4, 5, 6, 7})(c);
    if (!ofRank(c[0], 3, 5).dim(0).is(1))
        refuse("the layer is in training mode; call eval() before tracing");
    const Wire normal =
        c.graph.apply("InstanceNormalization", {floats(c[0]), parameterLike(c, 1, 1), parameterLike(c, 2, 0)},
                      {epsilonOf(c.real(5))});
    return {Datum::Type::List, std::vector<Datum>{normal, {}, {}}};
}

Datum normOfLayer(Call& c) {
    return layerNorm(c.graph, c[0], c.integers(1), c.arguments[2], c.arguments[3], c.real(4, 1e-5));
}

Wire withoutDropout(Call& c) {
    if (c.flag(2, true) && c.real(1) != 0)
        refuse("the layer is in training mode; call eval() before tracing");
    return c[0];
}

Datum einsum(Call& c) {
    std::string equation = c.text(0);
    std::erase(equation, ' ');
    return c.graph.apply("Einsum", c.wires(1), {{"equation", equation}});
}

Datum addProduct(Call& c) {
    const auto times = [&c](const Wire& x, double factor) {
        return factor == 1 ? x : binary(c.graph, "Mul", x, realLiteral(factor));
    };
    const Wire product = times(matmul(c.graph, floats(c[1], {c.arguments[0]}), c[2]), c.real(4, 1));
    return c.real(3, 1) == 0 ? product : c.graph.combine("Add", {product, times(c[0], c.real(3, 1))});
}

}  // namespace

Wire matmul(ScriptGraph& graph, const Wire& a, const Wire& b) {
    if (a.dtype() != b.dtype() || (!a.isFloat() && sizeOf(a.dtype()) < 4))
        refuse("the factors have to be of one numeric dtype");
    const SymbolicDim& inner = a.dim(-1);
    const SymbolicDim& other = b.dim(b.rank() > 1 ? -2 : -1);
    graph.require(inner, other);
    graph.require(other, inner);
    return graph.apply("MatMul", {a, b});
}

Wire linear(ScriptGraph& graph, const Wire& x, const Wire& weight, const Datum& bias) {
    floats(x, {ofRank(weight, 2, 2), bias});
    graph.require(x.dim(-1), weight.dim(1));
    graph.require(weight.dim(1), x.dim(-1));
    return layers::linear(graph, x, weight, bias.wireIfAny(), true);
}

Wire layerNorm(ScriptGraph& graph, const Wire& x, const Integers& shape, const Datum& weight, const Datum& bias,
               double epsilon) {
    trailingAxes(graph, floats(x, {weight, bias}), shape);
    return layers::layerNorm(graph, x, parameter(graph, weight, 1, x.dtype(), shape), bias.wireIfAny(), epsilon,
                             std::ssize(shape));
}

void addLayers(Operators& table) {
    table.add("linear", "input weight bias", [](Call& c) { return linear(c.graph, c[0], c[1], c.arguments[2]); });
    table.add("matmul", "self other", [](Call& c) { return matmul(c.graph, c[0], c[1]); });
    table.add("mv dot", "self vec", [](Call& c) { return matmul(c.graph, c[0], ofRank(c[1], 1, 1)); });
    table.add("mm", "self mat2", [](Call& c) { return matmul(c.graph, ofRank(c[0], 2, 2), ofRank(c[1], 2, 2)); });
    table.add("bmm", "self mat2", [](Call& c) { return matmul(c.graph, ofRank(c[0], 3, 3), ofRank(c[1], 3, 3)); });
    table.add("addmm baddbmm", "self mat1 mat2 * beta alpha", addProduct);
    constexpr auto normParameters = "input weight bias running_mean running_var training momentum eps cudnn_enabled";
    table.add("batch_norm", normParameters, batchNorm);
    table.add("_native_batch_norm_legit native_batch_norm", normParameters, statelessBatchNorm);
    table.add("_native_batch_norm_legit_no_training", "input weight bias running_mean running_var momentum eps",
              asInCore(batchNorm, {0, 1, 2, 3, 4, -1, 5, 6}));
    table.add("native_layer_norm", "input normalized_shape weight bias eps", asInCore(normOfLayer, {0, 1, 2, 3, 4}));
    table.add("native_group_norm", "input weight bias N C HxW group eps", asInCore(groupNorm, {0, 6, 1, 2, 7}));
    table.add("einsum", "equation tensors * path", einsum, Aliasing::Scattered);
    table.add("instance_norm", normParameters, [](Call& c) { return channelNorm(c, true); });
    table.add("group_norm", "input num_groups weight bias eps cudnn_enabled", groupNorm);
    table.add("layer_norm", "input normalized_shape weight bias eps cudnn_enable", normOfLayer);
    table.add("rms_norm", "input normalized_shape weight eps", rmsNorm);
    table.add("dropout feature_dropout alpha_dropout feature_alpha_dropout", "input p train", withoutDropout,
              Aliasing::Reshape);
    table.add("native_dropout", "input p train",
              [](Call& c) { return Datum(Datum::Type::List, std::vector<Datum>{withoutDropout(c), {}}); });
}

}  // namespace ember::torchscript
