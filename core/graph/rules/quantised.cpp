#include "core/graph/rules/quantised.h"

#include "core/base/transformed.h"

#include <algorithm>

namespace ember::rules {
namespace {

using Shapes = std::vector<std::optional<SymbolicShape>>;

/// What the rule of a standard operator makes of the node's attributes and of floats with these shapes.
std::vector<ValueInfo> outputsAs(const NodeView& node, std::string_view op, const Shapes& shapes) {
    const std::vector<ValueInfo> inputs =
        transformed(shapes, [](const auto& shape) { return tensorInfo(ElementType::F32, shape); });
    const std::vector<const ValueInfo*> given = transformed(inputs, [](const ValueInfo& input) { return &input; });
    constexpr std::int64_t opset = 13;
    NodeView view(node.node, opset, given);
    findOperator(op)->infer(view);
    return std::move(view.outputs);
}

void shapeAs(NodeView& node, std::string_view op, const std::vector<std::size_t>& inputs) {
    node.output().shape =
        outputsAs(node, op, transformed(inputs, [&](std::size_t input) { return node.input(input).shape; }))[0].shape;
}

/// Of an operator on images, which may have their channels last.
void imageShapeAs(NodeView& node, std::string_view op, bool hasChannelsLast, Shapes others = {}) {
    SymbolicShape shape = node.shapeOfAtLeast(0, 3);
    if (hasChannelsLast)
        std::rotate(shape.begin() + 1, shape.end() - 1, shape.end());
    others.insert(others.begin(), shape);
    shape = *outputsAs(node, op, others)[0].shape;
    if (hasChannelsLast)
        std::rotate(shape.begin() + 1, shape.begin() + 2, shape.end());
    node.setShape(std::move(shape));
}

void convolution(NodeView& node) {
    node.output().element = node.input(7).element;
    imageShapeAs(node, "Conv", node.flag("channels_last"), {node.input(3).shape});
}

double convolutionFlops(const NodeView& node) {
    return perOutput<2>(node) * node.count(node.shape(3), 1);
}

void averagePool(NodeView& node) {
    imageShapeAs(node, "AveragePool", node.flag("channels_last"));
}

void globalPool(NodeView& node) {
    imageShapeAs(node, "GlobalAveragePool", node.flag("channels_last"));
}

void maxPool(NodeView& node) {
    imageShapeAs(node, "MaxPool", true);
}

void binary(NodeView& node) {
    node.setShape(broadcast(node.shape(0), node.shape(3)));
}

void concatenate(NodeView& node) {
    node.output().element = node.input(1).element;
    if (node.inputCount() < 5 || node.inputCount() % 3 != 2)
        rejectNode("each of its parts needs codes, a scale and a zero point");
    std::vector<std::size_t> parts;
    for (std::size_t input = 2; input < node.inputCount(); input += 3)
        parts.push_back(input);
    shapeAs(node, "Concat", parts);
}

void reduceMean(NodeView& node) {
    shapeAs(node, "ReduceMean", {0});
}

void where(NodeView& node) {
    node.output().element = node.input(1).element;
    node.setShape(broadcast(node.shape(0), broadcast(node.shape(1), node.shape(4))));
}

void quantise(NodeView& node) {
    node.output() = tensorInfo(node.given(2) ? node.input(2).element : ElementType::U8, node.input(0).shape);
}

void dequantise(NodeView& node) {
    node.output() = tensorInfo(node.input(1).element, node.input(0).shape);
    node.requireFloats(1);
}

void gemm(NodeView& node) {
    node.output().element = node.given(8) ? node.input(8).element : ElementType::F32;
    shapeAs(node, "Gemm", node.given(6) ? std::vector<std::size_t>{0, 3, 6} : std::vector<std::size_t>{0, 3});
}

double gemmFlops(const NodeView& node) {
    const std::size_t inner = node.flag("transA") ? 0 : 1;
    return perOutput<2>(node) * node.count(node.shape(0), inner, inner + 1);
}

void matMulToFloats(NodeView& node) {
    node.output().element = node.input(2).element;
    node.requireFloats(2);
    shapeAs(node, "MatMul", {0, 1});
}

double matMulFlops(const NodeView& node) {
    return perOutput<2>(node) * node.count(node.shape(0), node.shape(0).size() - 1);
}

void matMulOfBlocks(NodeView& node) {
    node.requireFloats(0);
    const bool transposes = node.flag("transB", true);
    SymbolicShape shape = node.shapeOfAtLeast(0, 1);
    unify(shape.back(), node.integer(transposes ? "K" : "N"), "the inner axes of the product");
    shape.back() = node.integer(transposes ? "N" : "K");
    node.setShape(shape);
    if (node.given(5))
        unify(node.shape(5, 1)[0], shape.back(), "the length of the bias and the output's features");
}

void gatherBlocks(NodeView& node) {
    node.output().element = node.input(2).element;
    node.requireFloats(2);
    node.requireIndices(1);
    SymbolicShape shape = node.shapeOfAtLeast(0, 1);
    if (node.input(0).element == ElementType::Unknown)
        return;
    if (const std::int64_t bits = node.integer("bits", 4); node.input(0).element == ElementType::U8 && bits > 0)
        shape.back() = shape.back() * (8 / bits);
    const auto axis =
        shape.begin() + static_cast<std::ptrdiff_t>(resolveAxis(node.integer("gather_axis", 0), shape.size()));
    shape.insert(shape.erase(axis), node.shape(1).begin(), node.shape(1).end());
    node.setShape(std::move(shape));
}

void lstm(NodeView& node) {
    Shapes shapes{node.input(0).shape};
    for (const std::size_t weights : {1, 2}) {
        const SymbolicShape& shape = node.shape(weights, 3);
        shapes.push_back(SymbolicShape{shape[0], shape[2], shape[1]});
    }
    unify(node.shape(1)[0], node.shape(2)[0], "the directions of the two weights");
    unify(node.shape(1)[2], node.shape(2)[2], "the gates of the two weights");
    unify(node.shape(2)[1] * 4, node.shape(2)[2], "four times the hidden size and the gates");
    const std::vector<ValueInfo> outputs = outputsAs(node, "LSTM", shapes);
    for (std::size_t index = 0; index < 3; ++index)
        node.outputs[index].shape = outputs[index].shape;
}

double lstmFlops(const NodeView& node) {
    return 2 * node.count(node.shape(0), 0, 2) * (node.count(node.shape(1)) + node.count(node.shape(2)));
}

void attention(NodeView& node) {
    node.outputs[0].element = node.outputs[1].element = node.input(2).element;
    node.requireFloats(2);
    const SymbolicShape& input = node.shape(0, 3);
    const SymbolicShape& weights = node.shape(1, 2);
    unify(input[2], weights[0], "the features of the input and the weight");
    const SymbolicDim hidden = divideExactly(weights[1], 3, "a projection");
    const std::int64_t heads = node.integer("num_heads");
    node.setShape({input[0], input[1], hidden});
    const SymbolicDim length = node.given(8) ? node.shape(8, 5)[3] + input[1] : input[1];
    node.outputs[1].shape = SymbolicShape{2, input[0], heads, length, divideExactly(hidden, heads, "a hidden size")};
}

double attentionFlops(const NodeView& node) {
    return 6 * perOutput<1>(node) * node.count(node.shape(0), 2) +
           4 * perOutput<1>(node) * node.count(node.outputs[1].shape, 3, 4);
}

void embed(NodeView& node) {
    node.outputs[0].element = node.input(8).element;
    node.requireFloats(8);
    node.outputs[1].element = ElementType::I32;
    const SymbolicShape& ids = node.shape(0, 2);
    node.outputs[1].shape = SymbolicShape{ids[0]};
    node.setShape({ids[0], ids[1], node.shape(2, 2)[1]});
}

}  // namespace

void registerQuantised(Registry& all) {
    all.tableFor(OpFamily::Quantisation) = {
        {"DequantizeLinear", 1, "Turns codes into floats: (x − zero point) · scale.", dequantise, perOutput<2>,
         "axis:i"},
        {"QuantizeLinear", 1, "Turns floats into codes: x / scale + zero point, rounded.", quantise, perOutput<2>,
         "axis:i"},
    };
    all.tableFor(OpFamily::Matrix) = {
        {"DynamicQuantizeMatMul", 1, "Quantises its input by its range, and multiplies it by 8-bit weights.",
         matMulToFloats, matMulFlops},
        {"MatMulBnb4", 1, "A product with weights in the 4-bit floats of bitsandbytes.", matMulOfBlocks, matMulFlops,
         "K:i! N:i! block_size:i! quant_type:i! training_mode:i transB:i"},
        {"MatMulIntegerToFloat", 1, "A matrix product of 8-bit integers, scaled to floats.", matMulToFloats,
         matMulFlops},
        {"MatMulNBits", 1, "A product with weights of 2, 4 or 8 bits that have a scale for each block.", matMulOfBlocks,
         matMulFlops, "K:i! N:i! accuracy_level:i bits:i block_size:i! weight_prepacked:i"},
        {"QGemm", 1, "A linear layer with quantised input and weight.", gemm, gemmFlops, "alpha:f transA:i transB:i"},
    };
    all.tableFor(OpFamily::Convolution) = {
        {"QLinearConv", 1, "A quantised convolution whose channels may come last.", convolution, convolutionFlops,
         "auto_pad:s channels_last:i dilations:ints group:i kernel_shape:ints pads:ints strides:ints"},
    };
    all.tableFor(OpFamily::Pooling) = {
        {"NhwcMaxPool", 1, "The maximum of each window, in codes whose channels come last.", maxPool, perInput<1>,
         "auto_pad:s ceil_mode:i dilations:ints kernel_shape:ints! pads:ints strides:ints"},
        {"QLinearAveragePool", 1, "The mean of each window of a quantised tensor.", averagePool, perInput<1>,
         "auto_pad:s ceil_mode:i channels_last:i count_include_pad:i kernel_shape:ints! pads:ints strides:ints"},
        {"QLinearGlobalAveragePool", 1, "The mean of each whole channel of a quantised tensor.", globalPool,
         perInput<1>, "channels_last:i"},
    };
    all.tableFor(OpFamily::Arithmetic) = {
        {"QLinearAdd", 1, "Adds two quantised tensors, with broadcasting.", binary, perOutput<1>},
        {"QLinearMul", 1, "Multiplies two quantised tensors, with broadcasting.", binary, perOutput<1>},
    };
    all.tableFor(OpFamily::Activation) = {
        {"QLinearLeakyRelu", 1, "LeakyRelu of a quantised tensor.", likeInput, perOutput<1>, "alpha:f"},
        {"QLinearSigmoid", 1, "The logistic function of a quantised tensor.", likeInput, perOutput<1>},
        {"QLinearSoftmax", 1, "The softmax of a quantised tensor.", likeInput, perOutput<5>, "axis:i opset:i!"},
    };
    all.tableFor(OpFamily::Layout) = {
        {"QLinearConcat", 1, "Joins quantised tensors along an axis.", concatenate, nullptr, "axis:i!"},
    };
    all.tableFor(OpFamily::Logic) = {
        {"QLinearWhere", 1, "Picks from two quantised tensors by a condition.", where},
    };
    all.tableFor(OpFamily::Reduction) = {
        {"QLinearReduceMean", 1, "The mean of a quantised tensor along some axes.", reduceMean, perInput<1>,
         "axes:ints! keepdims:i!"},
    };
    all.tableFor(OpFamily::Indexing) = {
        {"GatherBlockQuantized", 1, "Takes entries of a table that has a scale for each block, as floats.",
         gatherBlocks, perOutput<2>, "bits:i block_size:i gather_axis:i quantize_axis:i"},
    };
    all.tableFor(OpFamily::Recurrent) = {
        {"DynamicQuantizeLSTM", 1, "An LSTM with 8-bit weights, which quantises its inputs and states as it goes.",
         lstm, lstmFlops,
         "activation_alpha:floats activation_beta:floats activations:strings clip:f direction:s hidden_size:i "
         "input_forget:i"},
    };
    all.tableFor(OpFamily::Attention) = {
        {"QAttention", 1, "Self-attention whose projection has quantised input and weight.", attention, attentionFlops,
         "do_rotary:i mask_filter_value:f num_heads:i! past_present_share_buffer:i scale:f unidirectional:i"},
    };
    all.tableFor(OpFamily::Normalisation) = {
        {"QEmbedLayerNormalization", 1, "Sums quantised embeddings of word, position and segment, and normalises that.",
         embed, perOutput<9>, "epsilon:f"},
    };
}

}  // namespace ember::rules
