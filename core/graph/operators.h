#pragma once

#include "core/model/graph.h"

namespace ember {

class NodeView;

/// Operators that do alike things, and share a colour.
enum class OpFamily {
    Convolution,
    Matrix,
    Attention,
    Recurrent,
    Normalisation,
    Activation,
    Pooling,
    Resampling,
    Arithmetic,
    Logic,
    Reduction,
    Layout,    ///< Reshape, Transpose, Concat, Shape, Cast: elements move or stay, and none is computed.
    Indexing,  ///< Gather, Slice, Scatter, TopK
    Quantisation,
    Generator,  ///< Constant, Range, the random ones
    ControlFlow,
    Other,  ///< Sequences, text, signals, losses, functions, and operators that we do not know.
};

std::string_view nameOf(OpFamily family);  ///< "convolution", "control flow"

/// The newest opset of the default domain that the registry describes.
inline constexpr std::int64_t newestOpset = 24;

/// One number stands for that opset and all later ones.
struct OpsetRange {
    OpsetRange(std::int64_t first, std::int64_t last = INT64_MAX) : first(first), last(last) {}

    std::int64_t first;
    std::int64_t last;

    bool contains(std::int64_t opset) const { return first <= opset && opset <= last; }
};

enum class AttributeKind { Integer, Real, Text, Integers, Reals, Texts, Tensor, Graph, Type };

struct AttributeSpec {
    std::string_view name;
    AttributeKind kind = AttributeKind::Integer;
    bool required = false;
};

/// An operator of ONNX's default domain. Its rules ask the node for the opset where versions differ.
struct Operator {
    std::string_view name;
    OpsetRange opsets;
    std::string_view description;  ///< One sentence.
    void (*infer)(NodeView&) = nullptr;
    /// Null for an operator that only moves data. A multiplication and an addition count as two.
    double (*flops)(const NodeView&) = nullptr;
    /// "name:kind" for each attribute, then "!" if it is required and "@first-last" if not all opsets have it.
    std::string_view signature;
    OpFamily family = OpFamily::Other;

    std::vector<AttributeSpec> attributes(std::int64_t opset) const;
};

/// Null for a name that no opset has, and for a node of another domain.
const Operator* findOperator(std::string_view name);
const Operator* findOperator(const GraphNode& node);
bool isDefaultDomain(std::string_view domain);
/// Also places the fused operators of other domains that onnxruntime's optimiser writes.
OpFamily familyOf(const GraphNode& node);

}  // namespace ember
