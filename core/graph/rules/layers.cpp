#include "core/graph/decoding.h"
#include "core/graph/rules/cached_attention.h"
#include "core/graph/rules/families.h"

#include <fmt/format.h>

namespace ember::rules {
namespace {

void multiplyShapes(NodeView& node, std::size_t second) {
    SymbolicShape a = node.shapeOfAtLeast(0, 1);
    SymbolicShape b = node.shapeOfAtLeast(second, 1);
    unify(a.back(), b[b.size() == 1 ? 0 : b.size() - 2], "the inner axes of the product");
    const auto batchOf = [](const SymbolicShape& shape) {
        return SymbolicShape(shape.begin(), shape.end() - std::min<std::ptrdiff_t>(2, std::ssize(shape)));
    };
    SymbolicShape result = broadcast(batchOf(a), batchOf(b));
    if (a.size() > 1)
        result.push_back(a[a.size() - 2]);
    if (b.size() > 1)
        result.push_back(b.back());
    node.setShape(std::move(result));
}

void matMul(NodeView& node) {
    node.requireOneElementType();
    multiplyShapes(node, 1);
}

void integerMatMul(NodeView& node) {
    node.output().element = ElementType::I32;
    multiplyShapes(node, 1);
}

void quantisedMatMul(NodeView& node) {
    node.output().element = node.input(7).element;
    multiplyShapes(node, 3);
}

double matMulFlops(const NodeView& node) {
    return perOutput<2>(node) * node.count(node.shape(0), node.shape(0).size() - 1);
}

void gemm(NodeView& node) {
    node.requireOneElementType();
    const auto matrix = [&](std::size_t input, std::string_view transposed) {
        const SymbolicShape shape = node.input(input).shape ? node.shape(input, 2) : SymbolicShape(2);
        return node.flag(transposed) ? SymbolicShape{shape[1], shape[0]} : shape;
    };
    // From opset 29 on, A may have any number of axes.
    SymbolicShape shape = node.opset < 29 ? matrix(0, "transA") : node.shapeOfAtLeast(0, 1);
    if (node.opset >= 29 && shape.size() > 1 && node.flag("transA"))
        std::swap(shape.back(), shape[shape.size() - 2]);
    const SymbolicShape b = matrix(1, "transB");
    unify(shape.back(), b[0], "the inner axes of the product");
    shape.back() = b[1];
    if (node.given(2) && node.input(2).shape)
        broadcast(shape, node.shape(2));
    node.setShape(std::move(shape));
}

double gemmFlops(const NodeView& node) {
    const std::size_t inner = node.flag("transB") ? 1 : 0;
    return perOutput<1>(node) * (2 * node.count(node.shape(1), inner, inner + 1) + (node.given(2) ? 1 : 0));
}

/// The equation, and the size of each of its labels.
std::pair<EinsumTerms, SymbolicShape> einsumSizes(const NodeView& node) {
    std::vector<std::size_t> ranks(node.inputCount());
    for (std::size_t input = 0; input < ranks.size(); ++input)
        ranks[input] = node.shape(input).size();
    EinsumTerms terms = parseEinsum(node.text("equation"), ranks);
    SymbolicShape sizes(terms.labelCount, 1);
    for (std::size_t input = 0; input < ranks.size(); ++input) {
        for (std::size_t axis = 0; axis < ranks[input]; ++axis) {
            SymbolicDim& size = sizes[terms.inputs[input][axis]];
            size = broadcast({size}, {node.shape(input)[axis]})[0];
        }
    }
    return {std::move(terms), std::move(sizes)};
}

void einsum(NodeView& node) {
    node.requireOneElementType();
    const auto [terms, sizes] = einsumSizes(node);
    node.setShape({});
    for (const std::size_t label : terms.output)
        node.output().shape->push_back(sizes[label]);
}

double einsumFlops(const NodeView& node) {
    return static_cast<double>(node.inputCount()) * node.count(einsumSizes(node).second);
}

void determinant(NodeView& node) {
    const SymbolicShape& shape = node.shapeOfAtLeast(0, 2);
    unify(shape.back(), shape[shape.size() - 2], "the sides of the matrix");
    node.setShape({shape.begin(), shape.end() - 2});
}

double determinantFlops(const NodeView& node) {
    return perInput<2>(node) * node.count(node.shape(0), node.shape(0).size() - 1) / 3;
}

/// As [batch, heads, sequence, head size], also where the heads are packed into the last of three axes.
SymbolicShape splitHeads(const NodeView& node, std::size_t input, std::string_view headsAttribute) {
    if (node.shape(input).size() != 3)
        return node.shape(input, 4);
    const SymbolicShape& shape = node.shape(input);
    const std::int64_t heads = node.integer(headsAttribute);
    return {shape[0], heads, shape[1], divideExactly(shape[2], heads, "a hidden size")};
}

void attention(NodeView& node) {
    node.outputs[2].element = node.input(2).element;
    const SymbolicShape query = splitHeads(node, 0, "q_num_heads");
    const SymbolicShape key = splitHeads(node, 1, "kv_num_heads");
    const SymbolicShape value = splitHeads(node, 2, "kv_num_heads");
    unify(query[3], key[3], "the head sizes of query and key");
    divideExactly(query[1], key[1], "a number of query heads");
    const SymbolicDim own = unify(key[2], value[2], "the lengths of key and value");
    node.setShape(node.shape(0).size() == 3 ? SymbolicShape{query[0], query[2], query[1] * value[3]}
                                            : SymbolicShape{query[0], query[1], query[2], value[3]});
    const SymbolicDim length = node.given(4) ? own + node.shape(4, 4)[2] : own;
    node.outputs[1].shape = SymbolicShape{key[0], key[1], length, key[3]};
    node.outputs[2].shape = SymbolicShape{value[0], value[1], length, value[3]};
    node.outputs[3].shape = SymbolicShape{query[0], query[1], query[2], length};
}

double attentionFlops(const NodeView& node) {
    const double headSizes = node.count(node.outputs[1].shape, 3) + node.count(node.outputs[2].shape, 3);
    return node.count(node.outputs[3].shape) * (2 * headSizes + 5);
}

void attentionWithCache(NodeView& node) {
    node.choice("mode", {decoding::appends, decoding::shares, decoding::crosses});
    for (const std::size_t input : {0, 1, 2})
        node.shape(input, 3);
    attention(node);
    if (node.given(3))
        unify(node.shape(3, 2)[0], node.integer("q_num_heads"), "the heads of the bias and the queries");
}

template <int Gates>
void recurrent(NodeView& node) {
    node.requireOneElementType(0, 4);
    const SymbolicDim directions = node.choice("direction", {"forward", "reverse", "bidirectional"})[0] == 'b' ? 2 : 1;
    const SymbolicShape& input = node.shape(0, 3);
    const SymbolicShape weight = node.input(1).shape ? node.shape(1, 3) : SymbolicShape(3);
    const SymbolicDim hidden = node.has("hidden_size") ? SymbolicDim(node.integer("hidden_size")) : node.shape(2, 3)[2];
    unify(weight[0], directions, "the directions of the weight and the node");
    unify(weight[1], hidden * Gates, "the rows of the weight and the size of the gates");
    unify(weight[2], input[2], "the features of the weight and the input");
    const bool batchFirst = node.flag("layout");
    node.setShape(batchFirst ? SymbolicShape{input[0], input[1], directions, hidden}
                             : SymbolicShape{input[0], directions, input[1], hidden});
    node.outputs[1].shape = node.outputs[2].shape =
        batchFirst ? SymbolicShape{input[0], directions, hidden} : SymbolicShape{directions, input[1], hidden};
}

double recurrentFlops(const NodeView& node) {
    return 2 * node.count(node.shape(0), 0, 2) * (node.count(node.shape(1)) + node.count(node.shape(2)));
}

void perChannel(NodeView& node) {
    likeFloatInput(node);
    if (node.shape(0).size() > 1 && node.flag("spatial", true))
        unify(node.shape(0)[1], node.shape(1, 1)[0], "the channels of the input and the scale");
}

void batchNorm(NodeView& node) {
    for (std::size_t output = 1; output < node.outputs.size(); ++output)
        node.outputs[output] = tensorInfo(node.input(3).element, node.input(3).shape);
    perChannel(node);
}

void groupNorm(NodeView& node) {
    likeFloatInput(node);
    divideExactly(node.shapeOfAtLeast(0, 2)[1], node.integer("num_groups"), "a channel count");
}

void layerNorm(NodeView& node) {
    node.outputs[1].element = node.outputs[2].element = node.elementType("stash_type", ElementType::F32);
    likeFloatInput(node);
    SymbolicShape reduced = node.shape(0);
    std::fill(reduced.begin() + node.axis(-1, reduced.size()), reduced.end(), 1);
    node.outputs[1].shape = node.outputs[2].shape = reduced;
    broadcast(node.shape(0), node.shape(1));
}

void rmsNorm(NodeView& node) {
    layerNorm(node);
    node.output().element = node.input(1).element;
}

void lpNorm(NodeView& node) {
    likeFloatInput(node);
    if (const std::int64_t order = node.integer("p", 2); order != 1 && order != 2)
        rejectNode(fmt::format("'p' must be 1 or 2, and is {}", order));
    node.axis(-1, node.shape(0).size());
}

void loss(NodeView& node) {
    node.outputs[1].shape = node.input(0).shape;
    node.setShape(node.choice("reduction", {"mean", "sum", "none"}) == "none" ? node.shape(1) : SymbolicShape());
}

}  // namespace

const Operator& cachedAttention() {
    static const Operator described{
        decoding::attention,
        1,
        "Attention over the keys and values that a cache holds.",
        attentionWithCache,
        attentionFlops,
        "kv_num_heads:i! layer:i mode:s q_num_heads:i! scale:f sinks:floats slot:i softcap:f window:i",
        OpFamily::Attention};
    return described;
}

void registerLayers(Registry& all) {
    all.tableFor(OpFamily::Matrix) = {
        {"Det", 11, "The determinant of each square matrix.", determinant, determinantFlops},
        {"Einsum", 12, "Multiplies and sums over axes as an index equation says.", einsum, einsumFlops, "equation:s!"},
        {"Gemm", 1, "A linear layer: alpha · A · B + beta · C, with optional transposes.", gemm, gemmFlops,
         "alpha:f beta:f broadcast:i@-6 transA:i transB:i"},
        {"MatMul", 1, "The matrix product over the last two axes.", matMul, matMulFlops},
        {"MatMulInteger", 10, "A matrix product of 8-bit integers, summed in 32 bits.", integerMatMul, matMulFlops},
        {"QLinearMatMul", 10, "A matrix product with quantised inputs and output.", quantisedMatMul, matMulFlops},
    };
    all.tableFor(OpFamily::Attention) = {
        {"Attention", 23, "Scaled dot-product attention, with masks, grouped heads and a cache.", attention,
         attentionFlops,
         "is_causal:i kv_num_heads:i left_window_size:i@25- q_num_heads:i qk_matmul_output_mode:i "
         "right_window_size:i@25- scale:f softcap:f softmax_precision:i"},
        {"RotaryEmbedding", 23, "Rotates pairs of features by angles that encode their position.", likeFloatInput,
         perOutput<3>, "interleaved:i num_heads:i rotary_embedding_dim:i"},
    };
    all.tableFor(OpFamily::Recurrent) = {
        {"GRU", 1, "A recurrent layer with an update gate and a reset gate.", recurrent<3>, recurrentFlops,
         "activation_alpha:floats activation_beta:floats activations:strings clip:f direction:s hidden_size:i "
         "layout:i@14- linear_before_reset:i@3- output_sequence:i@-6"},
        {"LSTM", 1, "A recurrent layer with a cell state and three gates.", recurrent<4>, recurrentFlops,
         "activation_alpha:floats activation_beta:floats activations:strings clip:f direction:s hidden_size:i "
         "input_forget:i layout:i@14- output_sequence:i@-6"},
        {"RNN", 1, "A plain recurrent layer.", recurrent<1>, recurrentFlops,
         "activation_alpha:floats activation_beta:floats activations:strings clip:f direction:s hidden_size:i "
         "layout:i@14- output_sequence:i@-6"},
    };
    all.tableFor(OpFamily::Normalisation) = {
        {"BatchNormalization", 1, "Normalises each channel by its running mean and variance.", batchNorm, perOutput<2>,
         "epsilon:f is_test:i@-6 momentum:f spatial:i@-8 training_mode:i@14-"},
        {"GroupNormalization", 18, "Normalises groups of channels within each sample.", groupNorm, perOutput<7>,
         "epsilon:f num_groups:i! stash_type:i@21-"},
        {"InstanceNormalization", 1, "Normalises each channel within each sample.", perChannel, perOutput<7>,
         "epsilon:f"},
        {"LRN", 1, "Damps each element by the energy of the neighbouring channels.", likeFloatInput, perOutput<7>,
         "alpha:f beta:f bias:f size:i!"},
        {"LayerNormalization", 17, "Normalises over the last axes, then scales and shifts.", layerNorm, perOutput<7>,
         "axis:i epsilon:f stash_type:i"},
        {"LpNormalization", 1, "Scales vectors along an axis to unit length.", lpNorm, perOutput<3>, "axis:i p:i"},
        {"MeanVarianceNormalization", 9, "Gives zero mean and unit variance over some axes.", likeFloatInput,
         perOutput<5>, "axes:ints epsilon:f@29-"},
        {"RMSNormalization", 23, "Divides by the root mean square of the last axes, then scales.", rmsNorm,
         perOutput<4>, "axis:i epsilon:f stash_type:i"},
    };
    all.tableFor(OpFamily::Other) = {
        {"NegativeLogLikelihoodLoss", 12, "The loss of log-probabilities against class labels.", loss, nullptr,
         "ignore_index:i reduction:s"},
        {"SoftmaxCrossEntropyLoss", 12, "The loss of raw scores against class labels.", loss, perInput<5>,
         "ignore_index:i reduction:s"},
    };
}

}  // namespace ember::rules
