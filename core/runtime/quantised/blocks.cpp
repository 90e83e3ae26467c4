// Operators whose weights have a scale for each block of codes.
#include "core/runtime/engine/expansion.h"
#include "core/runtime/quantised/kernels.h"
#include "core/runtime/quantised/operands.h"
#include "core/runtime/stored/layout.h"
#include "core/runtime/stored/stored_matrix.h"

#include <fmt/format.h>

namespace ember::runtime {
namespace {

using quantised::derivedFrom;
using stored::ceilingOf;

/// Fields of less than a byte start at its lowest bit.
int fieldAt(const std::uint8_t* bytes, Index index, int bits) {
    return bytes[index * bits / 8] >> index * bits % 8 & ((1 << bits) - 1);
}

void requireCount(Call& call, std::size_t input, Index count, std::string_view what) {
    if (call.stored(input).count() != count)
        require(false,
                fmt::format("its {} must have {} elements, and have {}", what, count, call.stored(input).count()));
}

Index positiveAttribute(const Attributes& attributes, std::string_view name) {
    const Index value = attributes.integer(name);
    require(value > 0 && value <= INT32_MAX, fmt::format("'{}' is {}, which is out of range", name, value));
    return value;
}

/// The weights of a MatMulNBits: a row of blocks for each output.
class BlockMatrix {
public:
    explicit BlockMatrix(Call& call)
        : outputs(positiveAttribute(call.attributes(), "N")), inputs(positiveAttribute(call.attributes(), "K")),
          blockLength(positiveAttribute(call.attributes(), "block_size")), blocks(ceilingOf(inputs, blockLength)),
          bits(static_cast<int>(call.attributes().integer("bits", 4))), m_codes(call.input(1)),
          m_scales(call.converted(call.input(2), DType::F32)) {
        require(blockLength % 16 == 0, "'block_size' must be a multiple of 16");
        require(m_codes.elementType() == ElementType::U8, "its codes must be u8");
        requireCount(call, 1, outputs * (blocks * blockLength * bits / 8), "codes");
        requireCount(call, 2, outputs * blocks, "scales");
        if (!call.has(3))
            return;
        const bool arePacked = call.stored(3).elementType() == ElementType::U8;
        m_zeros = arePacked ? call.input(3) : call.converted(call.input(3), DType::F32);
        requireCount(call, 3, outputs * (arePacked ? ceilingOf(blocks * bits, 8) : blocks), "zero points");
    }

    const Index outputs;
    const Index inputs;
    const Index blockLength;
    const Index blocks;
    const int bits;

    const std::uint8_t* codesOf(Index output) const {
        return m_codes.elements<std::uint8_t>() + output * (blocks * blockLength * bits / 8);
    }
    float scaleOf(Index output, Index block) const { return m_scales.floats()[output * blocks + block]; }
    float zeroOf(Index output, Index block) const {
        if (!m_zeros.isTensor())
            return static_cast<float>(1 << (bits - 1));
        if (m_zeros.isFloat())
            return m_zeros.floats()[output * blocks + block];
        const std::uint8_t* row = m_zeros.elements<std::uint8_t>() + output * ceilingOf(blocks * bits, 8);
        return static_cast<float>(fieldAt(row, block, bits));
    }

private:
    Array m_codes;
    Array m_scales;
    Array m_zeros;
};

template <int Bits>
void unpack(const std::uint8_t* bytes, stored::CodeBlock& block) {
#pragma GCC unroll 32
    for (Index index = 0; index < stored::blockLength; ++index)
        block.codes[index] = static_cast<std::uint8_t>(fieldAt(bytes, index, Bits));
}

stored::PackedPtr packedBlocks(Call& call) {
    const BlockMatrix matrix(call);
    const stored::BlockSource source{
        matrix.outputs, matrix.inputs, matrix.bits, call.has(3), [&](Index output, Index first) {
            stored::CodeBlock block{.scale = matrix.scaleOf(output, first / matrix.blockLength),
                                    .zero = matrix.zeroOf(output, first / matrix.blockLength)};
            const std::uint8_t* bytes = matrix.codesOf(output) + first * matrix.bits / 8;
            (matrix.bits == 2 ? unpack<2> : matrix.bits == 4 ? unpack<4> : unpack<8>)(bytes, block);
            return block;
        }};
    call.memory().checkRoomFor(stored::bytesToPack(source));
    return stored::pack(source, call.progress());
}

/// Codes without elements stand for a matrix of zeros.
bool isOmitted(Call& call) {
    return call.stored(1).count() == 0;
}

void multiplyBlocks(Call& call) {
    const Index outputs = call.outputDims().back();
    const Array bias = call.has(5) ? call.as(5, DType::F32) : Array();
    if (isOmitted(call))
        return call.give(call.expanded(call.has(5) ? bias : call.zeros(DType::F32, {}), call.outputDims()));
    const stored::PackedPtr matrix =
        derivedFrom<stored::PackedMatrix>(call, 1, {2, 3}, [&] { return packedBlocks(call); });
    const Array source = call.as(0, DType::F32);
    const Array result = call.make(DType::F32, call.outputDims());
    const stored::Product product{matrix.get(), result.floats(), bias.floats()};
    constexpr Index eightBitLevel = 4;
    const bool rounds = call.attributes().integer("accuracy_level", 0) == eightBitLevel;
    stored::multiply(source.floats(), result.count() / outputs, {&product, 1},
                     rounds ? stored::Precision::Rounded : stored::Precision::Exact);
    call.setImplementation(stored::implementationOf(*matrix));
    call.give(result);
}

/// The weights of a MatMulNBits as floats.
void decodeBlocks(Call& call) {
    if (isOmitted(call))
        return call.give(call.zeros(DType::F32, call.outputDims()));
    const BlockMatrix matrix(call);
    Integers blockOf = call.has(4) ? call.integers(4) : Integers();
    for (Index input = 0; input < matrix.inputs && !call.has(4); ++input)
        blockOf.push_back(input / matrix.blockLength);
    require(std::ssize(blockOf) >= matrix.inputs, "'g_idx' must name a block for each input");
    blockOf.resize(matrix.inputs);
    require(std::ranges::min(blockOf) >= 0 && std::ranges::max(blockOf) < matrix.blocks,
            "'g_idx' names a block that there is not");
    const Array weights = call.make(DType::F32, call.outputDims());
    call.parallel(matrix.outputs, 8 * matrix.inputs, [&](Index begin, Index end) {
        for (Index output = begin; output < end; ++output) {
            for (Index input = 0; input < matrix.inputs; ++input) {
                const auto code = static_cast<float>(fieldAt(matrix.codesOf(output), input, matrix.bits));
                weights.floats()[output * matrix.inputs + input] =
                    (code - matrix.zeroOf(output, blockOf[input])) * matrix.scaleOf(output, blockOf[input]);
            }
        }
    });
    call.give(weights);
}

/// The same for a MatMulBnb4, whose codes run on from row to row and start in the high half of a byte.
void decodeLevels(Call& call) {
    constexpr float ofFp4[] = {0, 1 / 192.0F, 2 / 3.0F, 1, 1 / 3.0F, 0.5F, 1 / 6.0F, 0.25F};
    constexpr float ofNf4[] = {-1.0F,        -0.69619280F, -0.52507305F, -0.39491749F, -0.28444138F, -0.18477343F,
                               -0.09105004F, 0.0F,         0.07958030F,  0.16093020F,  0.24611230F,  0.33791524F,
                               0.44070983F,  0.56261700F,  0.72295684F,  1.0F};
    const bool isNf4 = call.attributes().integer("quant_type") == 1;
    const Index blockLength = positiveAttribute(call.attributes(), "block_size");
    const Index count = call.expected().count();
    require(call.stored(1).elementType() == ElementType::U8, "its codes must be u8");
    requireCount(call, 1, ceilingOf(count, 2), "codes");
    requireCount(call, 2, ceilingOf(count, blockLength), "magnitudes");
    const std::uint8_t* codes = call.input(1).elements<std::uint8_t>();
    const Array magnitudes = call.converted(call.input(2), DType::F32);
    const Array weights = call.make(DType::F32, call.outputDims());
    call.parallel(count, 8, [&](Index begin, Index end) {
        for (Index index = begin; index < end; ++index) {
            const int code = fieldAt(codes, index ^ 1, 4);
            const float level = isNf4 ? ofNf4[code] : code < 8 ? ofFp4[code] : -ofFp4[code - 8];
            weights.floats()[index] = level * magnitudes.floats()[index / blockLength];
        }
    });
    call.give(weights);
}

std::vector<Array> typesOfDecoded(const Step& step, const std::vector<Array>& inputs) {
    const Attributes attributes(*step.node);
    require(inputs[2].isTensor() && inputs[2].isFloat(), "its scales must be floats");
    return {describeArray(inputs[2].elementType(),
                          {positiveAttribute(attributes, "N"), positiveAttribute(attributes, "K")})};
}

const Kernel blockDecoding{"decoding of blocks", decodeBlocks, Trait::Ordinary, typesOfDecoded};
const Kernel levelDecoding{"decoding of levels", decodeLevels, Trait::Ordinary, typesOfDecoded};

/// Weights that the kernels for blocks cannot hold become floats when they are loaded.
void expandOddBlocks(Expansion& node) {
    if (!node.given(4) && node.integer("block_size") % stored::blockLength == 0 &&
        node.integer("K") % stored::blockLength == 0)
        return;
    const std::vector inputs{noValue, node.input(1), node.input(2), node.optional(3), node.optional(4)};
    const ValueId weights = node.add("Transpose", node.addKernel(blockDecoding, inputs, {true}));
    const ValueId product = node.add("MatMul", {node.input(0), weights});
    node.results[0] = node.given(5) ? node.add("Add", {product, node.input(5)}) : product;
}

void expandLevels(Expansion& node) {
    const ValueId weights = node.addKernel(levelDecoding, {noValue, node.input(1), node.input(2)}, {true})[0];
    node.results[0] =
        node.add("MatMul", {node.input(0), node.flag("transB", true) ? node.add("Transpose", {weights}) : weights});
}

/// The first `count` fields along the last axis, as f32.
Array unpacked(Workspace& workspace, const Array& bytes, int bits, Index count) {
    require(bytes.rank() > 0 && bytes.dims.back() == ceilingOf(count * bits, 8),
            "its packed zero points do not fit its scales");
    Dims dims = bytes.dims;
    dims.back() = count;
    Array fields = workspace.make(DType::F32, dims);
    for (Index index = 0; index < fields.count(); index += count) {
        const std::uint8_t* row = bytes.elements<std::uint8_t>() + index / count * bytes.dims.back();
        for (Index field = 0; field < count; ++field)
            fields.floats()[index + field] = static_cast<float>(fieldAt(row, field, bits));
    }
    return fields;
}

void gatherBlocks(Call& call) {
    const Attributes attributes = call.attributes();
    const Array& data = call.input(0);
    const Array& scales = call.input(2);
    const std::size_t gathered = resolveAxis(attributes.integer("gather_axis", 0), data.rank());
    const std::size_t blocked = resolveAxis(attributes.integer("quantize_axis", 1), data.rank());
    const bool isBytes = data.elementType() == ElementType::U8;
    const int bits = isBytes ? static_cast<int>(attributes.integer("bits", 4)) : 8;
    require(bits == 8 || (blocked == data.rank() - 1 && gathered != blocked),
            "packed codes must have their blocks along the last axis, and be gathered along another");
    Dims dims = data.dims;
    dims.back() *= 8 / bits;
    const Index given = attributes.integer("block_size", 128);
    const Index blockLength = given > 0 ? given : std::max<Index>(dims[blocked], 1);
    Dims ofScales = dims;
    ofScales[blocked] = dims[blocked] == 0 ? 0 : (dims[blocked] - 1) / blockLength + 1;
    require(scales.rank() == data.rank() && scales.dims[blocked] == ofScales[blocked],
            "its scales do not fit its blocks");
    broadcastStrides(scales.dims, ofScales);

    // An index that is out of range gives zeros.
    Integers indices = call.integers(1);
    for (Index& index : indices)
        index = index >= dims[gathered] ? -1 : index < 0 ? index + dims[gathered] : index;
    Integers ofGathered = indices;
    for (Index& index : ofGathered)
        index = index < 0 ? -1 : scales.dims[gathered] == 1 ? 0 : gathered == blocked ? index / blockLength : index;
    Integers ofBlocked(gathered == blocked ? 0 : dims[blocked]);
    for (Index place = 0; place < std::ssize(ofBlocked); ++place)
        ofBlocked[place] = place / blockLength;
    const auto spread = [&](const Array& values) {
        return gathered == blocked ? values : call.taken(values, blocked, ofBlocked);
    };
    const auto floatsOf = [&](const Array& codes, Index count) {
        return bits < 8 ? unpacked(call, codes, bits, count) : call.converted(codes, DType::F32);
    };

    Array zeros = call.scalar(isBytes ? 1 << (bits - 1) : 0, DType::F32);
    if (call.has(3)) {
        const Array& all = call.input(3);
        require(all.elementType() == data.elementType() && all.rank() == scales.rank() &&
                    std::equal(all.dims.begin(), all.dims.end() - (bits < 8 ? 1 : 0), scales.dims.begin()),
                "its zero points must have the dtype of its codes and the shape of its scales");
        zeros = spread(floatsOf(call.taken(all, gathered, ofGathered), scales.dims.back()));
    }
    const Array centred =
        combined(call, Binary::Subtract, floatsOf(call.taken(data, gathered, indices), dims.back()), zeros);
    call.give(combined(call, Binary::Multiply, centred, spread(call.taken(scales, gathered, ofGathered))));
}

std::string lackOfBlocks(const GraphNode& node) {
    const Attributes attributes(node);
    const Index bits = attributes.integer("bits", 4);
    if (bits != 2 && bits != 4 && bits != 8)
        return fmt::format("{} bits", bits);
    return attributes.flag("weight_prepacked") ? "weights that are prepacked for CUDA" : "";
}

std::string lackOfLevels(const GraphNode& node) {
    const Index type = Attributes(node).integer("quant_type");
    return type != 0 && type != 1 ? fmt::format("the quant_type {}", type) : "";
}

}  // namespace

Kernels blockKernels() {
    return {{.op = "com.microsoft.GatherBlockQuantized", .run = gatherBlocks, .lacks = lackOfBlocks},
            {.op = "com.microsoft.MatMulBnb4", .lacks = lackOfLevels, .expand = expandLevels},
            {.op = "com.microsoft.MatMulNBits",
             .run = multiplyBlocks,
             .preparesForTypes = false,
             .lacks = lackOfBlocks,
             .expand = expandOddBlocks}};
}

}  // namespace ember::runtime
