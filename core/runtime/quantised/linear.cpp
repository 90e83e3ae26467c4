// Linear quantisation itself, and the operators that are a float operator between its two directions.
#include "core/runtime/microsoft/kernels.h"
#include "core/runtime/quantised/kernels.h"
#include "core/runtime/quantised/operands.h"

#include <cmath>
#include <numeric>

namespace ember::runtime {
namespace {

using namespace quantised;

/// A scale or a zero point in a shape that broadcasts to the data: one in all, one for each slice, or one a block.
Array spread(Call& call, std::size_t index) {
    const Array& given = call.input(index);
    if (given.count() == 1)
        return given.withDims({});
    const std::size_t axis = call.axis(1);
    const Index block = call.attributes().integer("block_size", 0);
    Dims dims = block > 0 ? call.dims(0) : Dims(call.dims(0).size(), 1);
    const Index length = call.dims(0)[axis];
    dims[axis] = block > 0 ? (length - 1) / block + 1 : length;
    if (block <= 0)
        return given.withDims(dims);
    Integers blocks(length);
    for (Index position = 0; position < length; ++position)
        blocks[position] = position / block;
    return call.taken(given.withDims(dims), axis, blocks);
}

/// Whether the codes have 8 bits, and share one scale of f32 and one zero point.
bool isPlain(Call& call, const Array& codes, const Array& values) {
    return (codes.elementType() == ElementType::U8 || codes.elementType() == ElementType::I8) &&
           values.elementType() == ElementType::F32 && call.dtype(1) == DType::F32 && call.stored(1).count() == 1 &&
           (!call.has(2) || (call.stored(2).count() == 1 && call.stored(2).elementType() == codes.elementType()));
}

void quantise(Call& call) {
    const DType ofScale = call.stored(1).isFloat() && call.stored(1).elementSize() > 1 ? call.dtype(1) : DType::F32;
    const DType precision = describeArray(call.attributes().elementType("precision", elementTypeOf(ofScale)), {}).dtype;
    require(kindOf(precision) == Kind::Float, "its precision must be a type of floats");
    const Array source = call.as(0, precision);
    const Array& type = call.expected();
    if (isPlain(call, type, source)) {
        const Array codes = call.makeOutput();
        const float scale = scaleAt(call, 1);
        const Coding coding = codingAt(call, 2, type.dtype);
        call.parallel(source.count(), 1, [&](Index begin, Index end) {
            codeKernels().quantise(source.floats() + begin, end - begin, scale, coding,
                                   codes.elements<std::uint8_t>() + begin);
        });
        return call.give(codes);
    }
    Array ratios = combined(call, Binary::Divide, source, spread(call, 1));
    ratios = type.isFloat() ? call.converted(ratios, DType::F32)
                            : call.mapped(ratios, computeTypeOf(ratios.dtype), [](double x) { return std::rint(x); });
    if (call.has(2))
        ratios = combined(call, Binary::Add, ratios, spread(call, 2));
    call.give(rounded(call, ratios, type, call.attributes().flag("saturate", true)));
}

void dequantise(Call& call) {
    const Array& codes = call.input(0);
    if (isPlain(call, codes, call.expected())) {
        const Array values = call.makeOutput();
        const float scale = scaleAt(call, 1);
        const Coding coding = codingAt(call, 2, codes.dtype);
        call.parallel(codes.count(), 1, [&](Index begin, Index end) {
            codeKernels().dequantise(codes.elements<std::uint8_t>() + begin, end - begin, scale, coding,
                                     values.floats() + begin);
        });
        return call.give(values);
    }
    Array values = call.converted(codes, DType::F32);
    if (call.has(2))
        values = combined(call, Binary::Subtract, values, spread(call, 2));
    call.give(combined(call, Binary::Multiply, values, spread(call, 1)));
}

void quantiseDynamically(Call& call) {
    const Array source = call.as(0, DType::F32);
    const RangeCodes range(call, source.floats(), source.count());
    call.give(0, range.codes.withDims(source.dims));
    call.give(1, call.scalar(range.scale, DType::F32));
    call.give(2, call.scalar(range.coding.zero, DType::U8));
}

void addCodes(Call& call) {
    const Array a = call.expanded(codesAt(call, 0), call.outputDims());
    const Array b = call.expanded(codesAt(call, 3), call.outputDims());
    const Array result = call.makeOutput();
    const float scale = scaleAt(call, 6);
    const std::array factors{scaleAt(call, 1) / scale, scaleAt(call, 4) / scale};
    const std::array codings{codingAt(call, 2, a.dtype), codingAt(call, 5, b.dtype), codingAt(call, 7, result.dtype)};
    call.parallel(result.count(), 1, [&](Index begin, Index end) {
        codeKernels().add({a.elements<std::uint8_t>() + begin, codings[0], factors[0]},
                          {b.elements<std::uint8_t>() + begin, codings[1], factors[1]}, end - begin, codings[2],
                          result.elements<std::uint8_t>() + begin);
    });
    call.give(result);
}

/// The input `first`, by the scale and the zero point that follow it.
ValueId valuesAt(Expansion& node, std::size_t first) {
    return node.add("DequantizeLinear", {node.input(first), node.input(first + 1), node.optional(first + 2)});
}

/// By the input `scale` and the zero point that follows it, without which the codes are of the first input's dtype.
void giveCodes(Expansion& node, ValueId values, std::size_t scale) {
    const ValueId zero = node.given(scale + 1) ? node.input(scale + 1) : node.scalarLike(0, node.input(0));
    node.results[0] = node.add("QuantizeLinear", {values, node.input(scale), zero});
}

void averagePool(Expansion& node) {
    std::vector<Attribute> window = node.node.attributes;
    std::erase_if(window, [](const Attribute& each) { return each.name == "channels_last"; });
    if (!node.flag("channels_last"))
        return giveCodes(node, node.add("AveragePool", {valuesAt(node, 0)}, window), 3);
    const std::size_t rank = node.integers("kernel_shape").size() + 2;
    const ValueId planes = node.add("Transpose", {valuesAt(node, 0)}, {{"perm", channelsFirstOrder(rank)}});
    const ValueId means = node.add("AveragePool", {planes}, window);
    giveCodes(node, node.add("Transpose", {means}, {{"perm", channelsLastOrder(rank)}}), 3);
}

void concatenate(Expansion& node) {
    std::vector<ValueId> parts;
    for (std::size_t first = 2; first < node.node.inputs.size(); first += 3)
        parts.push_back(valuesAt(node, first));
    node.results[0] =
        node.add("QuantizeLinear", {node.add("Concat", parts, node.node.attributes), node.input(0), node.input(1)});
}

void leakyRelu(Expansion& node) {
    giveCodes(node, node.add("LeakyRelu", {valuesAt(node, 0)}, node.node.attributes), 3);
}

void multiplyCodes(Expansion& node) {
    giveCodes(node, node.add("Mul", {valuesAt(node, 0), valuesAt(node, 3)}), 6);
}

void reduceMean(Expansion& node) {
    const std::vector<ValueId> inputs{valuesAt(node, 0), node.list(node.integers("axes"))};
    giveCodes(node, node.add("ReduceMean", inputs, {{"keepdims", node.integer("keepdims", 1)}}), 3);
}

void sigmoid(Expansion& node) {
    giveCodes(node, node.add("Sigmoid", {valuesAt(node, 0)}), 3);
}

void softmax(Expansion& node) {
    const std::vector<Attribute> axis{{"axis", node.integer("axis", -1)}};
    // onnxruntime rounds the number of codes in a probability of 1 down.
    const ValueId steps = node.add("Floor", {node.add("Reciprocal", {node.input(3)})});
    const ValueId factor = node.add("Mul", {steps, node.input(3)});
    const auto give = [&](ValueId shares) { giveCodes(node, node.add("Mul", {shares, factor}), 3); };
    if (node.integer("opset") >= 13)
        return give(node.add("Softmax", {valuesAt(node, 0)}, axis));
    const ValueId rows = node.add("Softmax", {node.add("Flatten", {valuesAt(node, 0)}, axis)});
    const ValueId shape = node.add("Shape", {node.input(0)});
    give(node.add("Reshape", {rows, shape}, {{"allowzero", std::int64_t{1}}}));
}

void where(Expansion& node) {
    giveCodes(node, node.add("Where", {node.input(0), valuesAt(node, 1), valuesAt(node, 4)}), 7);
}

void embed(Expansion& node) {
    std::vector inputs{node.input(0), node.optional(1)};
    // The tables, gamma and beta are the inputs 2 to 6. Their scales and their zero points follow in the same order.
    for (std::size_t index = 2; index <= 6; ++index)
        inputs.push_back(node.given(index) ? node.add("DequantizeLinear", {node.input(index), node.input(index + 6),
                                                                           node.optional(index + 11)})
                                           : noValue);
    inputs.insert(inputs.end(), {node.optional(7), noValue});
    embedAndNormalise(node, inputs);
}

}  // namespace

Integers channelsLastOrder(std::size_t rank) {
    Integers order(rank);
    std::iota(order.begin(), order.end(), 0);
    std::rotate(order.begin() + 1, order.begin() + 2, order.end());
    return order;
}

Integers channelsFirstOrder(std::size_t rank) {
    Integers order(rank);
    std::iota(order.begin(), order.end(), 0);
    std::rotate(order.begin() + 1, order.end() - 1, order.end());
    return order;
}

Kernels linearCodeKernels() {
    return {{"DequantizeLinear", dequantise},
            {"DynamicQuantizeLinear", quantiseDynamically},
            {"QuantizeLinear", quantise},
            {"com.microsoft.DequantizeLinear", dequantise},
            {.op = "com.microsoft.QEmbedLayerNormalization", .expand = embed},
            {"com.microsoft.QLinearAdd", addCodes},
            {.op = "com.microsoft.QLinearAveragePool", .expand = averagePool},
            {.op = "com.microsoft.QLinearConcat", .expand = concatenate},
            {.op = "com.microsoft.QLinearLeakyRelu", .expand = leakyRelu},
            {.op = "com.microsoft.QLinearMul", .expand = multiplyCodes},
            {.op = "com.microsoft.QLinearReduceMean", .expand = reduceMean},
            {.op = "com.microsoft.QLinearSigmoid", .expand = sigmoid},
            {.op = "com.microsoft.QLinearSoftmax", .expand = softmax},
            {.op = "com.microsoft.QLinearWhere", .expand = where},
            {"com.microsoft.QuantizeLinear", quantise}};
}

}  // namespace ember::runtime
