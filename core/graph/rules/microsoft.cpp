#include "core/graph/rules/microsoft.h"

#include "core/graph/inference.h"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>
#include <utility>

namespace ember::rules {
namespace {

const Operator& standard(std::string_view name) {
    return *findOperator(name);
}

SymbolicDim headsOf(const GraphNode& node, std::string_view attribute = "num_heads") {
    const std::int64_t heads = Attributes(node).integer(attribute);
    if (heads <= 0)
        rejectNode(fmt::format("'{}' must be positive, and is {}", attribute, heads));
    return heads;
}

void withBias(NodeView& node) {
    node.requireOneElementType();
    likeFloatInput(node);
    if (node.given(1))
        unify(node.shapeOfAtLeast(0, 1).back(), node.shape(1, 1)[0], "the features of the input and the bias");
}

SymbolicShape fusedOperand(const NodeView& node, std::size_t input) {
    SymbolicShape shape;
    for (const std::size_t axis : fusedOperandOrder(node.node, input == 0 ? "A" : "B", node.shape(input).size()))
        shape.push_back(node.shape(input)[axis]);
    return shape;
}

void fusedMatMul(NodeView& node) {
    const ValueInfo a = tensorInfo(node.input(0).element, fusedOperand(node, 0));
    const ValueInfo b = tensorInfo(node.input(1).element, fusedOperand(node, 1));
    const ValueInfo* const operands[] = {&a, &b};
    node.output() = inferNode({.op = "MatMul", .outputs = {"product"}}, node.opset, operands)[0];
}

double fusedMatMulFlops(const NodeView& node) {
    const SymbolicShape a = fusedOperand(node, 0);
    return perOutput<2>(node) * node.count(a, a.size() - 1);
}

void fusedConvolution(NodeView& node) {
    standard("Conv").infer(node);
    if (node.given(3) && node.output().shape)
        broadcast(*node.output().shape, node.shape(3));
}

void skipNorm(NodeView& node) {
    node.requireOneElementType();
    node.outputs[1].element = node.outputs[2].element = ElementType::F32;
    likeFloatInput(node);
    SymbolicShape reduced = node.shapeOfAtLeast(0, 1);
    node.outputs[3].shape = reduced;
    const SymbolicDim width = std::exchange(reduced.back(), 1);
    node.outputs[1].shape = node.outputs[2].shape = reduced;
    unify(width, node.shape(2, 1)[0], "the features of the input and the scale");
    broadcast(node.shape(0), node.shape(1));
}

void embeddingNorm(NodeView& node) {
    node.outputs[0].element = node.outputs[2].element = node.input(2).element;
    node.outputs[1].element = ElementType::I32;
    node.requireIndices(0);
    const SymbolicShape ids = node.input(0).shape ? node.shape(0, 2) : SymbolicShape(2);
    node.outputs[1].shape = SymbolicShape{ids[0]};
    node.outputs[0].shape = node.outputs[2].shape = SymbolicShape{ids[0], ids[1], node.shape(2, 2)[1]};
    unify(node.shape(2)[1], node.shape(3, 2)[1], "the widths of the embeddings");
}

void projectedAttention(NodeView& node) {
    node.requireOneElementType(0, 3);
    const SymbolicShape input = node.input(0).shape ? node.shape(0, 3) : SymbolicShape(3);
    const SymbolicShape& weight = node.shape(1, 2);
    unify(input[2], weight[0], "the features of the input and the weight");
    const SymbolicShape widths = projectedWidths(node.node, weight[1]);
    const SymbolicDim heads = headsOf(node.node);
    node.setShape({input[0], input[1], widths[2]});
    const SymbolicDim length = node.given(4) ? node.shape(4, 5)[3] + input[1] : input[1];
    node.outputs[1].shape = SymbolicShape{2, input[0], heads, length, widths[1] / heads};
}

/// Of the scores and their product with the values, where the output `present` has the keys' length at `axis`.
double attendingFlops(const NodeView& node, std::size_t axis) {
    return perOutput<4>(node) * node.count(node.outputs[1].shape, axis, axis + 1);
}

double projectedAttentionFlops(const NodeView& node) {
    return 2 * node.count(node.shape(0), 0, 2) * node.count(node.shape(1)) + attendingFlops(node, 3);
}

void multiHeadAttention(NodeView& node) {
    node.requireOneElementType(0, 4);
    const SymbolicDim heads = headsOf(node.node);
    const SymbolicShape& query = node.shape(0, node.given(1) ? 3 : 5);
    const SymbolicDim depth = node.given(1) ? divideExactly(query[2], heads, "a hidden size") : query[4];
    SymbolicDim width = depth;
    SymbolicDim length = query[1];
    if (node.given(2)) {
        const bool hasHeads = node.shape(1).size() == 4;
        const SymbolicShape& value = node.shape(2, hasHeads ? 4 : 3);
        width = hasHeads ? value[3] : divideExactly(value[2], heads, "a hidden size");
        length = node.shape(1, value.size())[hasHeads ? 2 : 1];
    } else if (node.given(1)) {
        length = node.shape(1, 5)[1];
    }
    node.setShape({query[0], query[1], heads * width});
    length = node.given(6) ? node.shape(6, 4)[2] + length : length;
    node.outputs[1].shape = SymbolicShape{query[0], heads, length, depth};
    node.outputs[2].shape = SymbolicShape{query[0], heads, length, width};
    node.outputs[3].shape = SymbolicShape{query[0], heads, query[1], length};
}

void groupQueryAttention(NodeView& node) {
    node.requireOneElementType(0, 3);
    const SymbolicDim heads = headsOf(node.node);
    const SymbolicDim groups = headsOf(node.node, "kv_num_heads");
    divideExactly(heads, groups, "a number of query heads");
    const SymbolicShape& query = node.shape(0, 3);
    const SymbolicDim size = divideExactly(query[2], node.given(1) ? heads : heads + groups * 2, "a hidden size");
    node.setShape({query[0], query[1], heads * size});
    const SymbolicDim past = node.given(3) ? node.shape(3, 4)[2] : 0;
    const SymbolicDim total = node.scalar(6);
    // A cache that slides keeps its length. Any other is either as long as all tokens, or a longer buffer.
    const SymbolicDim length = !node.flag("sliding_window_cache") ? greater(total, past)
                               : past.is(0)                       ? node.integer("local_window_size")
                                                                  : past;
    for (const std::size_t index : {1, 2}) {
        node.outputs[index].shape = SymbolicShape{query[0], groups, length, size};
        if (node.given(index + 2))
            node.outputs[index].element = node.input(index + 2).element;
    }
    if (node.integer("kv_cache_bit_width", 0) == 4)
        node.outputs[1].shape->back() = node.outputs[2].shape->back() = size / 2;
    node.outputs[3].shape = SymbolicShape{query[0], heads, query[1], total};
}

double cachedAttentionFlops(const NodeView& node) {
    return attendingFlops(node, 2);
}

void rotaryEmbedding(NodeView& node) {
    likeFloatInput(node);
    node.requireIndices(1);
    node.shapeOfAtLeast(0, 3);
    unify(node.shape(2, 2)[1], node.shape(3, 2)[1], "the widths of the two tables");
}

}  // namespace

std::vector<std::size_t> fusedOperandOrder(const GraphNode& node, std::string_view name, std::size_t rank) {
    std::vector<std::size_t> order(rank);
    std::iota(order.begin(), order.end(), 0);
    if (Attributes(node).flag(fmt::format("transBatch{}", name))) {
        if (rank < 3)
            rejectNode(fmt::format("'transBatch{}' needs at least 3 axes", name));
        std::rotate(order.begin(), order.begin() + 1, order.end() - 1);
    }
    if (Attributes(node).flag(fmt::format("trans{}", name)) && rank > 1)
        std::swap(order[rank - 2], order[rank - 1]);
    return order;
}

SymbolicShape projectedWidths(const GraphNode& node, const SymbolicDim& width) {
    const Integers stated = Attributes(node).integers("qkv_hidden_sizes");
    if (!stated.empty() && (stated.size() != 3 || stated[0] != stated[1] || std::ranges::min(stated) <= 0 ||
                            std::ranges::max(stated) > INT32_MAX))
        rejectNode("'qkv_hidden_sizes' must be three sizes, of which the first two are equal");
    const SymbolicShape widths = stated.empty() ? SymbolicShape(3, divideExactly(width, 3, "a projection"))
                                                : SymbolicShape(stated.begin(), stated.end());
    if (!stated.empty())
        unify(widths[0] + widths[1] + widths[2], width, "the sum of 'qkv_hidden_sizes' and the columns of the weight");
    for (const SymbolicDim& each : widths)
        divideExactly(each, headsOf(node), "a hidden size");
    return widths;
}

void registerMicrosoft(Registry& all) {
    all.tableFor(OpFamily::Activation) = {
        {"BiasGelu", 1, "Adds a bias, then applies GELU.", withBias, perOutput<9>},
        {"FastGelu", 1, "Adds an optional bias, then applies GELU's tanh form.", withBias, perOutput<9>},
        {"Gelu", 1, "Weights each element by the normal distribution's integral up to it.", likeFloatInput,
         perOutput<8>},
        {"QuickGelu", 1, "x · sigmoid(alpha · x).", likeFloatInput, perOutput<5>, "alpha:f"},
    };
    all.tableFor(OpFamily::Matrix) = {
        {"FusedGemm", 1, "A linear layer with its activation.", standard("Gemm").infer, standard("Gemm").flops,
         "activation:s activation_alpha:f activation_beta:f activation_gamma:f alpha:f beta:f transA:i transB:i"},
        {"FusedMatMul", 1, "A scaled matrix product, with optional transposes.", fusedMatMul, fusedMatMulFlops,
         "alpha:f transA:i transB:i transBatchA:i transBatchB:i"},
        {"TransposeMatMul", 1, "A scaled matrix product, with optional transposes.", fusedMatMul, fusedMatMulFlops,
         "alpha:f transA:i transB:i"},
    };
    all.tableFor(OpFamily::Convolution) = {
        {"FusedConv", 1, "A convolution with an optional residual sum and its activation.", fusedConvolution,
         standard("Conv").flops,
         "activation:s activation_params:floats auto_pad:s dilations:ints group:i kernel_shape:ints pads:ints "
         "strides:ints"},
    };
    all.tableFor(OpFamily::Normalisation) = {
        {"EmbedLayerNormalization", 1, "Sums the embeddings of words, positions and segments, and normalises them.",
         embeddingNorm, perOutput<9>, "epsilon:f mask_index_type:i"},
        {"SkipLayerNormalization", 1, "Adds a residual and a bias, then applies a layer norm.", skipNorm, perOutput<8>,
         "epsilon:f"},
        {"SkipSimplifiedLayerNormalization", 1, "Adds a residual and a bias, then applies an RMS norm.", skipNorm,
         perOutput<5>, "epsilon:f"},
    };
    all.tableFor(OpFamily::Attention) = {
        {"Attention", 1, "Projects to queries, keys and values, and attends with several heads.", projectedAttention,
         projectedAttentionFlops,
         "do_rotary:i mask_filter_value:f num_heads:i! past_present_share_buffer:i qkv_hidden_sizes:ints "
         "rotary_embedding_dim:i scale:f unidirectional:i"},
        {"GroupQueryAttention", 1, "Attention whose heads share keys and values, with rotation and a cache.",
         groupQueryAttention, cachedAttentionFlops,
         "causal:i do_rotary:i k_norm_epsilon:f k_quant_type:s kv_cache_bit_width:i kv_num_heads:i! "
         "local_window_size:i num_heads:i! q_norm_epsilon:f qk_norm_epsilon:f qk_output:i rotary_interleaved:i scale:f "
         "sliding_window_cache:i smooth_softmax:i softcap:f v_quant_type:s"},
        {"MultiHeadAttention", 1, "Attention with several heads, with masks and a cache.", multiHeadAttention,
         cachedAttentionFlops, "mask_filter_value:f num_heads:i! scale:f unidirectional:i"},
        {"RotaryEmbedding", 1, "Rotates pairs of features by angles that encode their position.", rotaryEmbedding,
         perOutput<3>, "interleaved:i is_packed_batching:i num_heads:i rotary_embedding_dim:i scale:f"},
    };
}

void registerAdditions(Registry& all) {
    Operator layerNorm = standard("LayerNormalization");
    Operator simplified = standard("RMSNormalization");
    layerNorm.opsets = simplified.opsets = 1;
    simplified.name = "SimplifiedLayerNormalization";
    all.tableFor(OpFamily::Normalisation) = {layerNorm, simplified};
}

}  // namespace ember::rules
