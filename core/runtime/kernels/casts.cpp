#include "core/runtime/kernels/toolkit.h"

#include <algorithm>
#include <cmath>

namespace ember::runtime {
namespace {

int bitsOf(const Array& type) {
    return type.isPacked() ? static_cast<int>(ember::bitsOf(type.packed)) : 8 * static_cast<int>(type.elementSize());
}

/// The largest finite value of a type of at most a byte, and otherwise infinity.
double largestFloatOf(const Array& type) {
    switch (type.dtype) {
    case DType::F8E4M3: return 448;
    case DType::F8E4M3FNUZ: return 240;
    case DType::F8E5M2:
    case DType::F8E5M2FNUZ: return 57344;
    default: return INFINITY;
    }
}

/// The magnitudes are 0, 0.5, 1, 1.5, 2, 3, 4 and 6, and there is no NaN.
double nearestFourBitFloat(double x) {
    const double step = std::abs(x) < 2 ? 0.5 : std::abs(x) < 4 ? 1 : 2;
    return std::isnan(x) ? 0 : std::clamp(std::rint(x / step) * step, -6.0, 6.0);
}

Array toPowersOfTwo(Call& call) {
    const std::string mode = call.attributes().choice("round_mode", {"up", "down", "nearest"});
    const bool saturates = call.attributes().flag("saturate", true);
    const double threshold = mode == "up" ? std::nextafter(0.5, 1) : mode == "down" ? 1 : 0.75;
    return call.mapped(call.input(0), DType::F8E8M0, [&](double x) {
        int exponent = 0;
        const double fraction = std::frexp(std::abs(x), &exponent);
        if (std::isnormal(x))
            x = std::ldexp(fraction >= threshold ? 1 : 0.5, exponent);
        const double held = std::clamp(std::abs(x), 0x1p-127, 0x1p127);
        return saturates || held == x ? held : NAN;
    });
}

void cast(Call& call) {
    const Array& type = call.expected();
    if (type.elementType() == call.stored(0).elementType())
        return call.give(call.stored(0));
    if (type.dtype == DType::F8E8M0)
        return call.give(toPowersOfTwo(call));
    if (type.isFloat() && bitsOf(type) <= 8)
        return call.give(rounded(call, call.input(0), type, call.attributes().flag("saturate", true)));
    if (!type.isPacked())
        return call.give(call.converted(call.input(0), type.dtype));
    const Array whole = call.copied(call.as(0, DType::I64));
    const int spare = 64 - bitsOf(type);
    for (Index& x : std::span(whole.integers(), whole.count()))
        x = isSignedInteger(type.dtype) ? (x << spare) >> spare : x & ((1 << bitsOf(type)) - 1);
    call.give(whole);
}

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

Array roundedToWhole(Workspace& workspace, const Array& source) {
    return workspace.mapped(source, computeTypeOf(source.dtype), [](double x) { return std::rint(x); });
}

/// `zeroPoint` may be absent.
Array codesOf(Workspace& workspace, Array ratios, const Array& zeroPoint, const Array& type, bool saturates = true) {
    ratios = type.isFloat() ? workspace.converted(ratios, DType::F32) : roundedToWhole(workspace, ratios);
    return rounded(workspace, zeroPoint.isTensor() ? combined(workspace, Binary::Add, ratios, zeroPoint) : ratios, type,
                   saturates);
}

void quantise(Call& call) {
    const DType ofScale = call.stored(1).isFloat() && call.stored(1).elementSize() > 1 ? call.dtype(1) : DType::F32;
    const DType precision = describeArray(call.attributes().elementType("precision", elementTypeOf(ofScale)), {}).dtype;
    require(kindOf(precision) == Kind::Float, "its precision must be a type of floats");
    call.give(codesOf(call, combined(call, Binary::Divide, call.as(0, precision), spread(call, 1)),
                      call.has(2) ? spread(call, 2) : Array(), call.expected(),
                      call.attributes().flag("saturate", true)));
}

void dequantise(Call& call) {
    Array values = call.converted(call.input(0), DType::F32);
    if (call.has(2))
        values = combined(call, Binary::Subtract, values, spread(call, 2));
    call.give(combined(call, Binary::Multiply, values, spread(call, 1)));
}

void quantiseDynamically(Call& call) {
    const Array source = call.as(0, DType::F32);
    float low = 0;
    float high = 0;
    for (const float x : std::span(source.floats(), source.count())) {
        low = std::min(low, x);
        high = std::max(high, x);
    }
    const float step = high == low ? 1 : (high - low) / 255;
    const Array scale = call.scalar(step, DType::F32);
    const Array zeroPoint = call.scalar(std::rint(std::min(-low / step, 255.0F)));
    const Array codes = call.make(DType::U8, source.dims);
    call.parallel(source.count(), 2, [&, zero = static_cast<float>(*zeroPoint.doubles())](Index begin, Index end) {
        std::transform(source.floats() + begin, source.floats() + end, codes.elements<std::uint8_t>() + begin,
                       [=](float x) {
                           const float code = std::rint(x / step) + zero;
                           return code > 0 ? std::min(code, 255.0F) : 0;
                       });
    });
    call.give(0, codes);
    call.give(1, scale);
    call.give(2, zeroPoint);
}

void roundToBF16(Call& call) {
    const Array& source = call.input(0);
    call.give(source.dtype == DType::F32 ? call.converted(call.converted(source, DType::BF16), DType::F32) : source);
}

}  // namespace

const Kernel bf16Rounding{"rounding", roundToBF16, Trait::SizesItself};

Array rounded(Workspace& workspace, const Array& source, const Array& type, bool saturates) {
    const double span = std::ldexp(1.0, bitsOf(type));
    const double low = type.isFloat() ? -largestFloatOf(type) : isSignedInteger(type.dtype) ? -span / 2 : 0;
    const double high = type.isFloat() ? largestFloatOf(type) : std::floor(std::nextafter(low + span, 0));
    const bool isFloat = type.isFloat();
    return workspace.mapped(source, type.dtype, [&](double x) {
        if (!isFloat)
            return std::isnan(x) ? low : std::rint(std::clamp(x, low, high));
        return type.isPacked() ? nearestFourBitFloat(x) : saturates ? std::clamp(x, low, high) : x;
    });
}

Array centredCodes(Call& call, std::size_t codes, std::size_t zeroPoint, std::size_t fromEnd) {
    require(call.stored(codes).elementSize() == 1 && !call.stored(codes).isFloat(), "its codes must be 8-bit integers");
    Array values = call.converted(call.input(codes), DType::F32);
    if (!call.has(zeroPoint))
        return values;
    Array zeros = call.input(zeroPoint);
    if (zeros.rank() == 1)
        zeros.dims.resize(std::min(fromEnd, values.rank()), 1);
    return combined(call, Binary::Subtract, values, zeros).withDims(values.dims);
}

void giveRequantised(Call& call, const Array& sums, const Array& scaleOfA, const Array& scaleOfB) {
    const Array scales = combined(call, Binary::Multiply, call.converted(scaleOfA, DType::F32), scaleOfB);
    const Array factors = combined(call, Binary::Divide, scales, call.input(6));
    call.give(codesOf(call, combined(call, Binary::Multiply, call.converted(sums, DType::F32), factors), call.input(7),
                      call.expected()));
}

Kernels castKernels() {
    return {{"Cast", cast},
            {"CastLike", cast},
            {"QuantizeLinear", quantise},
            {"DequantizeLinear", dequantise},
            {"DynamicQuantizeLinear", quantiseDynamically}};
}

}  // namespace ember::runtime
