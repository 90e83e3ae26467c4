#include "core/graph/rules/recent.h"

#include <fmt/format.h>

#include <bit>

namespace ember::rules {
namespace {

using enum ElementType;

void requireShape(const NodeView& node, std::size_t input, const SymbolicShape& shape, std::string_view what) {
    for (std::size_t axis = 0; node.given(input) && node.input(input).shape && axis < shape.size(); ++axis)
        unify(node.shape(input, shape.size())[axis], shape[axis], what);
}

void castBits(NodeView& node) {
    const ElementType from = node.input(0).element;
    node.output() = tensorInfo(node.elementType("to"), node.input(0).shape);
    if (from != Unknown && (bitsOf(from) == 0 || bitsOf(from) != bitsOf(node.output().element)))
        rejectNode(fmt::format("{} and {} differ in width", nameOf(from), nameOf(node.output().element)));
}

void gate(NodeView& node) {
    likeFloatInput(node);
    node.requireOneElementType();
    node.input(1);
    requireShape(node, 1, node.shape(0), "the axes of the gate and the values");
}

void multiplyByGroups(NodeView& node) {
    node.requireIndices(2);
    const SymbolicShape& weights = node.shape(1, 3);
    const bool isTransposed = node.flag("transB");
    const SymbolicDim& width = weights[isTransposed ? 1 : 2];
    unify(node.shape(0, 2)[1], weights[isTransposed ? 2 : 1], "the inner axes of the product");
    requireShape(node, 3, {weights[0], width}, "the axes of the bias and the weights");
    node.setShape({unify(node.shape(0)[0], node.shape(2, 2)[0], "the numbers of rows"), node.shape(2)[1], width});
}

void convolveCausally(NodeView& node) {
    node.requireOneElementType();
    node.setShape(node.shape(0, 3));
    const SymbolicShape& input = node.shape(0);
    const std::int64_t dilation = node.integer("dilation", 1);
    if (dilation < 1 || node.shape(1, 3)[2].is(0))
        rejectNode("its kernel and its dilation must be at least 1");
    requireShape(node, 1, {input[1], 1, node.shape(1)[2]}, "the axes of the weight and the channels");
    requireShape(node, 2, {input[1]}, "the bias and the channels");
    node.outputs[1].shape = SymbolicShape{input[0], input[1], (node.shape(1)[2] - 1) * dilation};
    requireShape(node, 3, *node.outputs[1].shape, "the axes of the past state and the new one");
}

void attendLinearly(NodeView& node) {
    const LinearHeads heads(node);
    if (node.given(3))
        node.outputs[1].element = node.outputs[2].element = node.input(3).element;
    const SymbolicShape& query = node.shape(0, 3);
    const SymbolicDim depth = divideExactly(query[2], heads.queries, "the width of the queries");
    const SymbolicDim width = divideExactly(node.shape(2, 3)[2], heads.states, "the width of the values");
    requireShape(node, 1, {query[0], query[1], depth * heads.keys}, "the axes of the keys and the queries");
    for (const std::size_t input : {2, 4, 5})
        requireShape(node, input, {query[0], query[1], {}}, "the batches and the sequences");
    node.setShape({query[0], query[1], width * heads.outputs});
    node.outputs[1].shape = SymbolicShape{query[0], heads.states, depth, width};
    node.outputs[2].shape = SymbolicShape{query[0], query[1], heads.states, depth, width};
    requireShape(node, 3, *node.outputs[1].shape, "the axes of the past state and the new one");
}

void dequantiseBlocks(NodeView& node) {
    const Integers shape = node.integers("shape");
    node.output() = tensorInfo(node.elementType("output_dtype", F32), SymbolicShape(shape.begin(), shape.end()));
}

void pack(NodeView& node) {
    const ElementType word = node.output().element = node.elementType("output_type", U8);
    if (word != U8 && word != U32)
        rejectNode("its words must be u8 or u32");
    SymbolicShape shape = node.shapeOfAtLeast(0, 1);
    SymbolicDim& length = shape[node.axis(-1, shape.size())];
    length = CodeGroups(node).wordsFor(length, bitsOf(word));
    node.setShape(std::move(shape));
}

void unpack(NodeView& node) {
    node.output().element = U8;
    SymbolicShape shape = node.shapeOfAtLeast(0, 1);
    SymbolicDim& length = shape[node.axis(-1, shape.size())];
    const SymbolicDim count = node.scalar(1);
    if (const ElementType word = node.input(0).element; word == U8 || word == U32)
        unify(length, CodeGroups(node).wordsFor(count, bitsOf(word)), "the words that it has and that it needs");
    else if (word != Unknown)
        rejectNode("its words must be u8 or u32");
    length = count;
    node.setShape(std::move(shape));
}

double groupedFlops(const NodeView& node) {
    return perOutput<2>(node) * node.count(node.shape(0), 1);
}

double causalFlops(const NodeView& node) {
    return perOutput<2>(node) * node.count(node.shape(1), 2);
}

double linearAttentionFlops(const NodeView& node) {
    return 7 * node.count(node.outputs[2].shape);
}

}  // namespace

CodeGroups::CodeGroups(const Attributes& node) {
    if (node.has("bits")) {
        bits = node.integer("bits");
        if (bits < 1 || bits > 8 || node.has("radix") || node.has("group_size"))
            rejectNode("'bits' must be from 1 to 8, and stand without 'radix' and 'group_size'");
        radix = std::int64_t{1} << bits;
        return;
    }
    radix = node.integer("radix");
    length = node.integer("group_size");
    if (radix < 2 || radix > 256 || length < 1)
        rejectNode("'radix' must be from 2 to 256, and 'group_size' at least 1");
    std::int64_t numbers = 1;
    for (std::int64_t digit = 0; digit < length; ++digit, numbers *= radix) {
        if (numbers > INT64_MAX / radix)
            rejectNode("a group of codes does not fit in 63 bits");
    }
    bits = std::bit_width(static_cast<std::uint64_t>(numbers - 1));
}

SymbolicDim CodeGroups::wordsFor(const SymbolicDim& codes, std::int64_t wordBits) const {
    return divideRoundingUp(divideRoundingUp(codes, length) * bits, wordBits);
}

LinearHeads::LinearHeads(const Attributes& node)
    : queries(node.integer("q_num_heads")), keys(node.integer("kv_num_heads")), states(node.integer("v_num_heads", 0)) {
    if (queries < 1 || keys < 1 || states < 0 || queries % keys != 0 || states % keys != 0 ||
        (states > 0 && queries != keys))
        rejectNode("its numbers of heads do not fit each other");
    outputs = states > 0 ? states : queries;
    states = states > 0 ? states : keys;
}

void registerRecent(Registry& all) {
    all.tableFor(OpFamily::Arithmetic) = {
        {"Expm1", 29, "Raises e to each element, and subtracts 1.", likeFloatInput, perOutput<1>},
        {"Log1p", 29, "The natural logarithm of 1 plus each element.", likeFloatInput, perOutput<1>},
    };
    all.tableFor(OpFamily::Activation) = {
        {"GeGLU", 29, "The GELU of a gate, times the values.", gate, perOutput<6>, "approximate:s"},
        {"SwiGLU", 28, "The Swish of a gate, times the values.", gate, perOutput<5>, "alpha:f"},
    };
    all.tableFor(OpFamily::Reduction) = {
        {"CumProd", 26, "The running product along an axis.", likeInput, perInput<1>, "exclusive:i reverse:i"},
        {"LogCumSumExp", 29, "The logarithm of the running sum of exponentials.", likeFloatInput, perInput<4>,
         "axis:i"},
    };
    all.tableFor(OpFamily::Matrix) = {
        {"GroupedMatMul", 29, "Multiplies each row by the matrices of the experts that it has chosen.",
         multiplyByGroups, groupedFlops, "transB:i"},
    };
    all.tableFor(OpFamily::Convolution) = {
        {"CausalConvWithState", 27, "Convolves each channel with its past, and carries that past on.", convolveCausally,
         causalFlops, "activation:s dilation:i@29-"},
    };
    all.tableFor(OpFamily::Attention) = {
        {"LinearAttention", 27, "Attention with a state of fixed size, such as the gated delta rule.", attendLinearly,
         linearAttentionFlops, "chunk_size:i kv_num_heads:i! q_num_heads:i! scale:f update_rule:s v_num_heads:i@29-"},
    };
    all.tableFor(OpFamily::Layout) = {
        {"BitCast", 26, "Reads the bits of each element as another type.", castBits, nullptr, "to:i!"},
    };
    all.tableFor(OpFamily::Quantisation) = {
        {"DequantizePacked", 29, "Turns blocks of one of GGML's types into floats.", dequantiseBlocks, perOutput<2>,
         "format:s! output_dtype:i shape:ints!"},
        {"Pack", 29, "Packs small codes into words.", pack, nullptr,
         "axis:i bits:i group_size:i output_type:i radix:i"},
        {"Unpack", 29, "Takes small codes out of words.", unpack, nullptr, "axis:i bits:i group_size:i radix:i"},
    };
}

}  // namespace ember::rules
