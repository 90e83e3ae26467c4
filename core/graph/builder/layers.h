#pragma once

#include "core/graph/builder/graph_builder.h"

/// The usual layers as ONNX nodes, spelled as the runtime's fusion and the code generator know them. A bias may be
/// left out.
namespace ember::layers {

/// The weight is [in, out], or with `isOutByIn` as PyTorch keeps it.
Wire linear(GraphBuilder& graph, const Wire& x, const Wire& weight, const Wire& bias, bool isOutByIn);

Wire silu(GraphBuilder& graph, const Wire& x);
Wire gelu(GraphBuilder& graph, const Wire& x, bool usesTanh);

/// Over the last `axes` axes.
Wire layerNorm(GraphBuilder& graph, const Wire& x, const Wire& gain, const Wire& bias, double epsilon,
               std::int64_t axes = 1);
/// Divides by the root mean square along some axes; the gain is the caller's to apply.
Wire rmsNorm(GraphBuilder& graph, const Wire& x, const Integers& axes, double epsilon);

/// [batch, position, feature] as [batch, position, head, feature of the head]. Where `x` has fewer heads, each serves
/// several in a row.
Wire splitHeads(GraphBuilder& graph, const Wire& x, std::int64_t heads, std::int64_t headWidth);
/// [batch, head, position, feature of the head] as [batch, position, feature].
Wire mergeHeads(GraphBuilder& graph, const Wire& x, std::int64_t width);
/// What to add to attention's scores so that only those count where the mask equals `keeps`.
Wire maskAsBias(GraphBuilder& graph, const Wire& mask, bool keeps, DType dtype);
/// What to add to them so that no query sees a later key.
Wire causalBias(GraphBuilder& graph, const Wire& queries, const Wire& keys);

/// How a kernel moves over the axes after batch and channels.
struct Sliding {
    Integers kernel;
    Integers strides;
    Integers pads;  ///< All beginnings, then all ends.
    Integers dilations;

    std::int64_t reach(std::size_t axis) const { return (kernel[axis] - 1) * dilations[axis] + 1; }
    AttributeList attributes() const;
};

/// With an `outputPadding`, it is a transposed one.
Wire convolution(GraphBuilder& graph, const Wire& x, const Wire& weight, const Wire& bias, const Sliding& window,
                 std::int64_t groups, const Integers& outputPadding = {});

enum class Pooling { Max, Average, AverageWithPadding };
Wire pool(GraphBuilder& graph, const Wire& x, Pooling kind, const Sliding& window, bool roundsUp);
/// Averages down to `sizes`. Unless all are 1, each has to divide an axis of a fixed size.
Wire adaptiveAveragePool(GraphBuilder& graph, const Wire& x, const Integers& sizes);

}  // namespace ember::layers
