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
inline constexpr std::int64_t newestOpset = 29;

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

/// Its rules ask the node for the opset where versions differ. That is always the default domain's opset.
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

inline constexpr std::string_view microsoftDomain = "com.microsoft";
inline constexpr std::string_view mlDomain = "ai.onnx.ml";

/// In ONNX's default domain. Null for a name that no opset has.
const Operator* findOperator(std::string_view name);
/// In the node's domain, to which onnxruntime's additions count. Null for an unknown one.
const Operator* findOperator(const GraphNode& node);
/// Null too where that opset of the default domain does not have it yet.
const Operator* findOperator(const GraphNode& node, std::int64_t opset);
bool isDefaultDomain(std::string_view domain);
/// "Conv", "com.microsoft.Attention"
std::string qualifiedOp(const GraphNode& node);
/// Also places the fused operators of other domains that onnxruntime's optimiser writes.
OpFamily familyOf(const GraphNode& node);

}  // namespace ember
