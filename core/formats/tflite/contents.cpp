#include "core/formats/tflite/contents.h"

#include "core/base/error_place.h"
#include "core/base/limits.h"
#include "core/base/text.h"
#include "core/base/transformed.h"

#include <fmt/format.h>

#include <algorithm>

namespace ember::tflite {
namespace {

/// In the order of their numbers.
constexpr std::string_view builtInOperators =
    "ADD AVERAGE_POOL_2D CONCATENATION CONV_2D DEPTHWISE_CONV_2D DEPTH_TO_SPACE DEQUANTIZE EMBEDDING_LOOKUP FLOOR "
    "FULLY_CONNECTED HASHTABLE_LOOKUP L2_NORMALIZATION L2_POOL_2D LOCAL_RESPONSE_NORMALIZATION LOGISTIC "
    "LSH_PROJECTION LSTM MAX_POOL_2D MUL RELU RELU_N1_TO_1 RELU6 RESHAPE RESIZE_BILINEAR RNN SOFTMAX SPACE_TO_DEPTH "
    "SVDF TANH CONCAT_EMBEDDINGS SKIP_GRAM CALL CUSTOM EMBEDDING_LOOKUP_SPARSE PAD UNIDIRECTIONAL_SEQUENCE_RNN GATHER "
    "BATCH_TO_SPACE_ND SPACE_TO_BATCH_ND TRANSPOSE MEAN SUB DIV SQUEEZE UNIDIRECTIONAL_SEQUENCE_LSTM STRIDED_SLICE "
    "BIDIRECTIONAL_SEQUENCE_RNN EXP TOPK_V2 SPLIT LOG_SOFTMAX DELEGATE BIDIRECTIONAL_SEQUENCE_LSTM CAST PRELU MAXIMUM "
    "ARG_MAX MINIMUM LESS NEG PADV2 GREATER GREATER_EQUAL LESS_EQUAL SELECT SLICE SIN TRANSPOSE_CONV SPARSE_TO_DENSE "
    "TILE EXPAND_DIMS EQUAL NOT_EQUAL LOG SUM SQRT RSQRT SHAPE POW ARG_MIN FAKE_QUANT REDUCE_PROD REDUCE_MAX PACK "
    "LOGICAL_OR ONE_HOT LOGICAL_AND LOGICAL_NOT UNPACK REDUCE_MIN FLOOR_DIV REDUCE_ANY SQUARE ZEROS_LIKE FILL "
    "FLOOR_MOD RANGE RESIZE_NEAREST_NEIGHBOR LEAKY_RELU SQUARED_DIFFERENCE MIRROR_PAD ABS SPLIT_V UNIQUE CEIL "
    "REVERSE_V2 ADD_N GATHER_ND COS WHERE RANK ELU REVERSE_SEQUENCE MATRIX_DIAG QUANTIZE MATRIX_SET_DIAG ROUND "
    "HARD_SWISH IF WHILE NON_MAX_SUPPRESSION_V4 NON_MAX_SUPPRESSION_V5 SCATTER_ND SELECT_V2 DENSIFY SEGMENT_SUM "
    "BATCH_MATMUL PLACEHOLDER_FOR_GREATER_OP_CODES CUMSUM CALL_ONCE BROADCAST_TO RFFT2D CONV_3D IMAG REAL COMPLEX_ABS "
    "HASHTABLE HASHTABLE_FIND HASHTABLE_IMPORT HASHTABLE_SIZE REDUCE_ALL CONV_3D_TRANSPOSE VAR_HANDLE READ_VARIABLE "
    "ASSIGN_VARIABLE BROADCAST_ARGS RANDOM_STANDARD_NORMAL BUCKETIZE RANDOM_UNIFORM MULTINOMIAL GELU "
    "DYNAMIC_UPDATE_SLICE RELU_0_TO_1 UNSORTED_SEGMENT_PROD UNSORTED_SEGMENT_MAX UNSORTED_SEGMENT_SUM ATAN2 "
    "UNSORTED_SEGMENT_MIN SIGN BITCAST BITWISE_XOR RIGHT_SHIFT STABLEHLO_LOGISTIC STABLEHLO_ADD STABLEHLO_DIVIDE "
    "STABLEHLO_MULTIPLY STABLEHLO_MAXIMUM STABLEHLO_RESHAPE STABLEHLO_CLAMP STABLEHLO_CONCATENATE "
    "STABLEHLO_BROADCAST_IN_DIM STABLEHLO_CONVOLUTION STABLEHLO_SLICE STABLEHLO_CUSTOM_CALL STABLEHLO_REDUCE "
    "STABLEHLO_ABS STABLEHLO_AND STABLEHLO_COSINE STABLEHLO_EXPONENTIAL STABLEHLO_FLOOR STABLEHLO_LOG "
    "STABLEHLO_MINIMUM STABLEHLO_NEGATE STABLEHLO_OR STABLEHLO_POWER STABLEHLO_REMAINDER STABLEHLO_RSQRT "
    "STABLEHLO_SELECT STABLEHLO_SUBTRACT STABLEHLO_TANH STABLEHLO_SCATTER STABLEHLO_COMPARE STABLEHLO_CONVERT "
    "STABLEHLO_DYNAMIC_SLICE STABLEHLO_DYNAMIC_UPDATE_SLICE STABLEHLO_PAD STABLEHLO_IOTA STABLEHLO_DOT_GENERAL "
    "STABLEHLO_REDUCE_WINDOW STABLEHLO_SORT STABLEHLO_WHILE STABLEHLO_GATHER STABLEHLO_TRANSPOSE DILATE "
    "STABLEHLO_RNG_BIT_GENERATOR REDUCE_WINDOW STABLEHLO_COMPOSITE STABLEHLO_SHIFT_LEFT STABLEHLO_CBRT STABLEHLO_CASE";

// The numbers of the fields of each table.
enum : unsigned { ModelOperatorCodes = 1, ModelSubgraphs = 2, ModelBuffers = 4 };
enum : unsigned { BufferData, BufferOffset, BufferSize };
enum : unsigned { CodeOfOneByte = 0, CodeCustom = 1, CodeBuiltIn = 3 };
enum : unsigned { GraphTensors, GraphInputs, GraphOutputs, GraphOperators, GraphName };
enum : unsigned { OperatorCode, OperatorInputs, OperatorOutputs, OperatorOptions = 4, OperatorLaterOptions = 12 };
enum : unsigned { TensorShape, TensorType, TensorBuffer, TensorName, TensorQuantisation };
enum : unsigned { TensorSparsity = 6, TensorSignature, TensorHasRank, TensorExternalBuffer = 10 };
enum : unsigned { Scales = 2, ZeroPoints, DetailsType, QuantisedAxis = 6 };

constexpr std::size_t longestName = 256;

ElementType elementTypeNumbered(std::size_t number) {
    using enum ElementType;
    constexpr ElementType types[] = {F32, F16,     I32,     U8,  I64, String, Bool, I16, C64, I8,     F64,   C128,
                                     U64, Unknown, Unknown, U32, U16, I4,     BF16, I2,  U4,  F8E4M3, F8E5M2};
    return number < std::size(types) ? types[number] : Unknown;
}

std::string firstNameIn(const std::string& names) {
    std::size_t end = std::min({names.find(';'), names.size(), longestName});
    while (end > 0 && end < names.size() && continuesCharacter(names[end]))
        --end;
    return names.substr(0, end);
}

class DequantisedSource final : public ElementSource {
public:
    /// `run` elements in a row share a scale.
    DequantisedSource(Tensor codes, const FileTensor& tensor, std::uint64_t run)
        : m_codes(std::move(codes)), m_scales(tensor.scales), m_zeroPoints(tensor.zeroPoints), m_run(run) {}

    ByteSpan read(std::uint64_t first, std::uint64_t count, Scratch& scratch) const override {
        const std::span<std::byte> room = scratch.take(count * sizeof(float));
        const std::span values(reinterpret_cast<float*>(room.data()), count);
        m_codes.readValues(first, values, scratch.inner());
        const std::uint64_t scales = m_scales.size() / sizeof(float);
        const std::uint64_t zeroPoints = m_zeroPoints.size() / sizeof(std::int64_t);
        for (std::uint64_t done = 0; done < count;) {
            const std::uint64_t slice = (first + done) / m_run;
            const auto scale = load<float>(m_scales.data() + slice % scales * sizeof(float));
            const auto zero = static_cast<float>(
                zeroPoints == 0 ? 0
                                : load<std::int64_t>(m_zeroPoints.data() + slice % zeroPoints * sizeof(std::int64_t)));
            for (const std::uint64_t end = std::min(count, (slice + 1) * m_run - first); done < end; ++done)
                values[done] = (values[done] - zero) * scale;
        }
        return room;
    }
    void verifyUnchanged() const override { m_codes.verifyUnchanged(); }

private:
    Tensor m_codes;
    Bytes m_scales;
    Bytes m_zeroPoints;
    std::uint64_t m_run;
};

Tensor dequantised(const Tensor& codes, const Bytes& stored, const FileTensor& tensor, std::int64_t axis) {
    const std::uint64_t scales = tensor.scales.size() / sizeof(float);
    const std::uint64_t zeroPoints = tensor.zeroPoints.size() / sizeof(std::int64_t);
    // Old converters give a bias the axis of its filter.
    axis = codes.rank() == 1 ? 0 : axis;
    if ((zeroPoints > 1 && zeroPoints != scales) ||
        (scales > 1 && codes.shape()[checkedIndex(axis, codes.rank(), "axis")] != scales))
        failDamaged("its scales and zero points do not fit its shape");
    const std::string type = nameOf(tensor.element);
    auto encoding = std::make_shared<Encoding>();
    encoding->name = (type.starts_with('u') ? "quint" : "qint") + type.substr(1);
    encoding->description =
        scales > 1 ? fmt::format("a scale and a zero point for each index of axis {}", axis)
                   : fmt::format("the scale {} and the zero point {}", formatExact(load<float>(tensor.scales.data())),
                                 zeroPoints == 0 ? 0 : load<std::int64_t>(tensor.zeroPoints.data()));
    encoding->stored = stored;
    encoding->codes = std::make_shared<const Tensor>(codes);
    const std::uint64_t run = scales > 1 ? rowMajorStrides(codes.shape())[axis] : codes.elementCount();
    return {DType::F32, codes.shape(),
            std::make_shared<DequantisedSource>(codes, tensor, std::max<std::uint64_t>(run, 1)), std::move(encoding)};
}

Tensor constantIn(const FlatTable& table, const FileTensor& tensor, const Bytes& stored) {
    if (std::ranges::any_of(tensor.shape, [](std::int64_t size) { return size < 0; }))
        failDamaged("an axis of a constant has a negative size");
    const Shape shape(tensor.shape.begin(), tensor.shape.end());
    const FlatTable quantisation = table.table(TensorQuantisation);
    const std::optional<DType> dtype = dtypeOf(tensor.element);
    const std::optional<Packed> packing = packingOf(tensor.element);
    const std::string_view obstacle =
        table.integer(TensorExternalBuffer) != 0  ? "its values are in another file"
        : table.table(TensorSparsity).isPresent() ? "the values of sparse tensors are not available"
        : quantisation.flag(DetailsType)          ? "the values of this kind of quantisation are not available"
        : !dtype && !packing                      ? "values of this type are not available"
                                                  : "";
    if (!obstacle.empty())
        return undecodedTensor(tensor.element == ElementType::Unknown ? "resource" : nameOf(tensor.element),
                               std::string(obstacle), shape, stored);
    const Tensor plain = packing ? packedTensor(*packing, shape, stored) : Tensor(*dtype, shape, stored);
    return tensor.isQuantised() ? dequantised(plain, stored, tensor, quantisation.integer(QuantisedAxis)) : plain;
}

FileTensor readTensor(const FlatTable& table, const std::vector<Bytes>& buffers) {
    FileTensor tensor{.name = firstNameIn(table.text(TensorName)),
                      .element = elementTypeNumbered(table.byte(TensorType)),
                      .shape = table.integers(TensorShape)};
    return atPlace(fmt::format("tensor '{}'", tensor.name), [&] {
        limits::rank.check(tensor.shape.size());
        tensor.hasRank = !tensor.shape.empty() || table.flag(TensorHasRank);
        const FlatTable quantisation = table.table(TensorQuantisation);
        const Bytes scales = quantisation.elements(Scales, sizeof(float));
        if (isInteger(tensor.element) && !scales.empty() &&
            (scales.size() > sizeof(float) || load<float>(scales.data()) != 0)) {
            tensor.scales = scales;
            tensor.zeroPoints = quantisation.elements(ZeroPoints, sizeof(std::int64_t));
        }
        const std::int64_t buffer = table.integer(TensorBuffer);
        const Bytes stored = buffer == 0 ? Bytes() : buffers[checkedIndex(buffer, buffers.size(), "buffer")];
        if (!stored.empty() || table.integer(TensorExternalBuffer) != 0)
            tensor.constant = constantIn(table, tensor, stored);
        else if (Integers signature = table.integers(TensorSignature); signature.size() == tensor.shape.size())
            tensor.shape = std::move(signature);
        return std::move(tensor);
    });
}

FileOperator operatorWithCode(const FlatTable& code) {
    static const std::vector<std::string_view> names = split(builtInOperators, ' ');
    const std::int64_t number = std::max<std::int64_t>(code.byte(CodeOfOneByte), code.integer(CodeBuiltIn));
    if (number >= std::ssize(names))
        return {fmt::format("BUILTIN_{}", number)};
    const bool isCustom = names[number] == "CUSTOM";
    const std::string custom = isCustom ? firstNameIn(code.text(CodeCustom)) : "";
    return {custom.empty() ? std::string(names[number]) : custom, isCustom};
}

Integers tensorIndices(const FlatTable& table, unsigned field, const Subgraph& graph, bool mayBeLeftOut = false) {
    Integers indices = table.integers(field);
    for (const std::int64_t index : indices) {
        if (index != -1 || !mayBeLeftOut)
            checkedIndex(index, graph.tensors.size(), "tensor");
    }
    return indices;
}

}  // namespace

std::string Names::claimLike(const std::string& wanted) {
    std::string name = wanted;
    while (name.empty() || !m_taken.insert(name).second)
        name = fmt::format("{}_{}", wanted.empty() ? "tensor" : wanted, ++m_attempts[wanted]);
    return name;
}

std::size_t checkedIndex(std::int64_t index, std::size_t count, std::string_view what) {
    if (index < 0 || std::cmp_greater_equal(index, count))
        failDamaged(fmt::format("it refers to the {} {}, and there are {}", what, index, count));
    return index;
}

std::vector<Bytes> readBuffers(const FlatTable& model, const Bytes& file) {
    return transformed(model.tables(ModelBuffers), [&](const FlatTable& buffer) {
        // An offset of 1 is the converter's placeholder.
        return buffer.size(BufferOffset) > 1
                   ? file.slice(buffer.size(BufferOffset), buffer.size(BufferSize), "a buffer")
                   : buffer.elements(BufferData, 1);
    });
}

std::vector<Subgraph> readSubgraphs(const FlatTable& model, const std::vector<Bytes>& buffers, Progress& progress) {
    const std::vector<FileOperator> codes = transformed(model.tables(ModelOperatorCodes), operatorWithCode);
    std::uint64_t tensors = 0;
    std::uint64_t operators = 0;
    return transformed(model.tables(ModelSubgraphs), [&](const FlatTable& table) {
        Subgraph graph{firstNameIn(table.text(GraphName))};
        for (const FlatTable& tensor : table.tables(GraphTensors)) {
            progress.checkCancelled();
            limits::tensors.check(++tensors);
            graph.tensors.push_back(readTensor(tensor, buffers));
        }
        graph.inputs = tensorIndices(table, GraphInputs, graph);
        graph.outputs = tensorIndices(table, GraphOutputs, graph);
        for (const FlatTable& each : table.tables(GraphOperators)) {
            limits::graphNodes.check(++operators);
            FileOperator& added =
                graph.operators.emplace_back(codes[checkedIndex(each.integer(OperatorCode), codes.size(), "operator")]);
            added.inputs = tensorIndices(each, OperatorInputs, graph, true);
            added.outputs = tensorIndices(each, OperatorOutputs, graph);
            added.options = each.table(OperatorOptions);
            if (!added.options.isPresent())
                added.options = each.table(OperatorLaterOptions);
        }
        return graph;
    });
}

}  // namespace ember::tflite
