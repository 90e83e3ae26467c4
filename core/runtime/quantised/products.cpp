// The operators that multiply matrices of 8-bit codes.
#include "core/runtime/kernels/recurrent.h"
#include "core/runtime/microsoft/kernels.h"
#include "core/runtime/quantised/integer_product.h"
#include "core/runtime/quantised/kernels.h"
#include "core/runtime/quantised/operands.h"

namespace ember::runtime {
namespace {

using namespace quantised;
using Matrices = std::vector<CodeMatrix>;

/// The inputs that have the right side of a product.
struct RightSide {
    std::size_t codes;
    std::size_t zeros;
    bool isTransposed = false;
};

/// The left side of a product and what follows that. All but the codes broadcast to the result.
struct Operands {
    Array codes;
    Array zeros;
    Array scales;  ///< Absent for a result of integers.
    Array offsets;
    Array shifts;
    int zeroOfResult = 0;
};

/// A vector counts as a row on the left, and as a column on the right.
Dims matrixDims(Dims dims, bool isLeft) {
    if (dims.size() == 1)
        dims.insert(isLeft ? dims.begin() : dims.end(), 1);
    return dims;
}

Dims matrixDims(Call& call, RightSide right) {
    Dims dims = matrixDims(call.dims(right.codes), false);
    if (right.isTransposed)
        std::swap(dims[0], dims[1]);
    return dims;
}

/// Scales or zero points of the left side, where a list has one for each row.
Array ofRows(const Array& values) {
    require(values.rank() < 2 || values.dims.back() == 1, "the left side takes at most one scale and zero point a row");
    return values.rank() == 1 ? values.withDims({values.count(), 1}) : values;
}

Array ofColumns(const Array& values) {
    require(values.rank() < 2 || values.dims[values.rank() - 2] == 1,
            "the right side takes at most one scale and zero point a column");
    return values.count() == 1 ? values.withDims({}) : values;
}

Array floatsAt(Call& call, std::size_t index) {
    return call.has(index) ? call.converted(call.input(index), DType::F32) : Array();
}

Array scalesOf(Call& call, const Array& ofLeft, std::size_t ofRight) {
    require(ofLeft.isTensor() && call.has(ofRight), "it lacks a scale");
    return combined(call, Binary::Multiply, ofLeft.count() == 1 ? ofLeft.withDims({}) : ofRows(ofLeft),
                    ofColumns(floatsAt(call, ofRight)));
}

/// One for each index of the batch. `arrange` lines the zero points up with the columns.
std::shared_ptr<const Matrices> matricesOf(Call& call, RightSide right, Array (*arrange)(const Array&) = ofColumns) {
    return derivedFrom<Matrices>(call, right.codes, {right.zeros}, [&] {
        const Array& codes = codesAt(call, right.codes);
        Dims dims = matrixDims(call, right);
        const Index columns = dims.back();
        const Index depth = std::exchange(dims[dims.size() - 2], 1);
        const Array zeros = call.expanded(arrange(zerosAt(call, right.zeros, codes.dtype)), dims);
        auto matrices = std::make_shared<Matrices>();
        for (Index item = 0; item < volumeOf(dims, 0, dims.size() - 2); ++item)
            matrices->emplace_back(call, WeightCodes{codes.elements<std::uint8_t>() + item * depth * columns,
                                                     codes.dtype == DType::I8, depth, columns, right.isTransposed,
                                                     zeros.elements<std::int32_t>() + item * columns});
        return matrices;
    });
}

/// Reads the first `count` values of a row of an array that broadcasts to `dims`.
template <typename T>
void readRow(const Array& values, const Dims& dims, Index row, Index count, T* target) {
    if (!values.isTensor())
        return;
    const Dims strides = broadcastStrides(values.dims, dims);
    const T* first = values.elements<T>() + offsetAt(row * dims.back(), dims, strides);
    if (strides.back() == 0)
        std::fill_n(target, count, *first);
    else
        std::copy_n(first, count, target);
}

/// With the axes that vectors lack.
Array productOf(Call& call, const Operands& left, RightSide right) {
    const std::shared_ptr<const Matrices> matrices = matricesOf(call, right);
    const Dims ofLeft = matrixDims(left.codes.dims, true);
    const Dims ofRight = matrixDims(call, right);
    const Dims batchOfLeft(ofLeft.begin(), ofLeft.end() - 2);
    const Dims batchOfRight(ofRight.begin(), ofRight.end() - 2);
    const Dims batch = broadcastDims(batchOfLeft, batchOfRight);
    const Index rows = ofLeft[ofLeft.size() - 2];
    const Index depth = ofLeft.back();
    Epilogue epilogue(ofRight.back());
    epilogue.zero = left.zeroOfResult;
    Dims dims = batch;
    dims.insert(dims.end(), {rows, epilogue.columns});

    const Array zeros = left.zeros.count() == 1 ? left.zeros.withDims({}) : ofRows(left.zeros);
    const bool variesByRow =
        std::ranges::any_of(std::array{&zeros, &left.scales, &left.offsets},
                            [](const Array* each) { return each->rank() > 1 && each->count() != each->dims.back(); });
    const Index allRows = volumeOf(batch) * rows;
    const Index together = variesByRow ? 1 : matrices->size() > 1 ? rows : allRows;
    Array result = call.make(call.expected().isFloat() ? DType::F32 : call.expected().dtype, dims);
    for (Index row = 0; row < allRows; row += together) {
        Coding coding{left.codes.dtype == DType::I8};
        readRow(zeros, dims, row, 1, &coding.zero);
        readRow(left.scales, dims, row, epilogue.columns, epilogue.scales.data());
        readRow(left.offsets, dims, row, epilogue.columns, epilogue.offsets.data());
        readRow(left.shifts, dims, row, epilogue.columns, epilogue.shifts.data());
        const Index first = offsetAt(row / rows, batch, broadcastStrides(batchOfLeft, batch)) * rows + row % rows;
        multiply(call, rowsAt(left.codes.elements<std::uint8_t>() + first * depth, together, depth, coding),
                 (*matrices)[offsetAt(row / rows, batch, broadcastStrides(batchOfRight, batch))],
                 epilogue.into(result.dtype, result.data).at(row, 0));
    }
    call.setImplementation(codeKernels().name);
    return result;
}

void giveProduct(Call& call, const Operands& left, RightSide right) {
    call.give(productOf(call, left, right));
}

Operands leftSideOf(Call& call, std::size_t zeroPoint) {
    return {codesAt(call, 0), zerosAt(call, zeroPoint, call.dtype())};
}

/// Makes the result codes, by the input `scale` and the one after it.
void requantise(Call& call, Operands& left, std::size_t scale) {
    left.scales = combined(call, Binary::Divide, left.scales, call.scalar(scaleAt(call, scale), DType::F32));
    left.zeroOfResult = codingAt(call, scale + 1, call.expected().dtype).zero;
}

void quantisedMatMul(Call& call) {
    Operands left = leftSideOf(call, 2);
    left.scales = scalesOf(call, floatsAt(call, 1), 4);
    requantise(call, left, 6);
    giveProduct(call, left, {3, 5});
}

void quantisedGemm(Call& call) {
    const Attributes attributes = call.attributes();
    Operands left = leftSideOf(call, 2);
    if (attributes.flag("transA"))
        left.codes = call.moved(left.codes, 0, 1);
    left.scales = scalesOf(call, call.scalar(attributes.real("alpha", 1) * scaleAt(call, 1), DType::F32), 4);
    if (call.has(6))
        left.offsets = call.converted(call.input(6), DType::I32);
    require(call.has(7) == call.has(8), "its result needs both a scale and a zero point, or neither");
    if (call.has(7))
        requantise(call, left, 7);
    giveProduct(call, left, {3, 5, attributes.flag("transB")});
}

Array biasAt(Call& call, std::size_t index) {
    require(!call.has(index) || call.dims(index).size() <= 1, "its bias must be a list");
    return floatsAt(call, index);
}

void matMulToFloats(Call& call) {
    Operands left = leftSideOf(call, 4);
    left.scales = scalesOf(call, floatsAt(call, 2), 3);
    left.shifts = biasAt(call, 6);
    giveProduct(call, left, {1, 5});
}

void dynamicMatMul(Call& call) {
    const Array source = call.as(0, DType::F32);
    const RangeCodes range(call, source.floats(), source.count());
    giveProduct(call,
                {.codes = range.codes.withDims(source.dims),
                 .zeros = call.scalar(range.coding.zero, DType::I32),
                 .scales = scalesOf(call, call.scalar(range.scale, DType::F32), 2),
                 .shifts = biasAt(call, 4)},
                {1, 3});
}

void attend(Call& call) {
    Operands left = leftSideOf(call, 6);
    left.scales = scalesOf(call, call.scalar(scaleAt(call, 3), DType::F32), 4);
    left.shifts = biasAt(call, 2);
    attendProjected(call, productOf(call, left, {1, 7}), 5, 8);
}

std::string lackOfAttention(const GraphNode& node) {
    for (const char* name : {"do_rotary", "past_present_share_buffer"}) {
        if (Attributes(node).flag(name))
            return std::string("the attribute '") + name + "'";
    }
    return {};
}

/// One for each direction, or a row for each, as [directions, 1, 1 or columns].
Array ofDirections(const Array& values) {
    require(values.rank() == 1 || values.rank() == 2, "its scales and zero points must have one or two axes");
    return values.withDims({values.dims[0], 1, volumeOf(values.dims, 1)});
}

/// Each product quantises the rows that it gets by their own range.
LstmProducts::Product gateProduct(Call& call, std::size_t weights, std::size_t scale) {
    const Dims& dims = call.dims(weights);
    const Array scales =
        call.expanded(ofDirections(call.converted(call.input(scale), DType::F32)), {dims[0], 1, dims[2]});
    return [&call, scales, matrices = matricesOf(call, {weights, scale + 1}, ofDirections)](
               Index direction, const float* rows, Index count, float* target) {
        const CodeMatrix& matrix = (*matrices)[direction];
        const RangeCodes range(call, rows, count * matrix.depth);
        Epilogue epilogue(matrix.columns);
        for (Index column = 0; column < matrix.columns; ++column)
            epilogue.scales[column] = range.scale * scales.floats()[direction * matrix.columns + column];
        multiply(call, rowsAt(range.codes.elements<std::uint8_t>(), count, matrix.depth, range.coding), matrix,
                 epilogue.into(DType::F32, reinterpret_cast<std::byte*>(target)));
    };
}

void dynamicLstm(Call& call) {
    runLstm(call, {call.dims(2)[0], call.dims(2)[1], gateProduct(call, 1, 8), gateProduct(call, 2, 10)});
    call.setImplementation(codeKernels().name);
}

}  // namespace

Kernels codeProductKernels() {
    return {{"MatMulInteger", [](Call& call) { giveProduct(call, leftSideOf(call, 2), {1, 3}); }},
            {"QLinearMatMul", quantisedMatMul},
            {"com.microsoft.DynamicQuantizeLSTM", dynamicLstm},
            {"com.microsoft.DynamicQuantizeMatMul", dynamicMatMul},
            {"com.microsoft.MatMulIntegerToFloat", matMulToFloats},
            {.op = "com.microsoft.QAttention", .run = attend, .lacks = lackOfAttention},
            {"com.microsoft.QGemm", quantisedGemm}};
}

}  // namespace ember::runtime
