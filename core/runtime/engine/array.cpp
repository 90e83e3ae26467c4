#include "core/runtime/engine/array.h"

#include "core/base/error.h"
#include "core/tensor/convert.h"
#include "core/tensor/legend.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

namespace ember::runtime {
namespace {

/// The dtype that holds a type of less than a byte, or the codes of strings.
std::optional<DType> widenedTypeOf(ElementType type) {
    switch (type) {
    case ElementType::I4:
    case ElementType::I2: return DType::I8;
    case ElementType::U4:
    case ElementType::U2: return DType::U8;
    case ElementType::F4E2M1:
    case ElementType::F6E2M3:
    case ElementType::F6E3M2: return DType::F32;
    case ElementType::String: return DType::I64;
    default: return std::nullopt;
    }
}

[[noreturn]] void refuseType(std::string_view name) {
    fail(ErrorCode::Unsupported, fmt::format("tensors of type {} cannot be computed with", name),
         "Only real numbers, bools and strings can.");
}

class ArraySource final : public ByteSource {
public:
    explicit ArraySource(Array array) : m_array(std::move(array)) {}
    ByteSpan all() const override { return {m_array.data, static_cast<std::size_t>(m_array.byteSize())}; }

private:
    Array m_array;
};

template <typename Stored, typename Wide>
void widen(const std::byte* source, std::span<Wide> values) {
    for (std::size_t index = 0; index < values.size(); ++index)
        // NOLINTNEXTLINE(bugprone-signed-char-misuse): an i8 is a number
        values[index] = static_cast<Wide>(load<Stored>(source + index * sizeof(Stored)));
}

template <typename Stored, typename Wide>
void narrow(std::span<const Wide> values, std::byte* target) {
    for (std::size_t index = 0; index < values.size(); ++index)
        store(target + index * sizeof(Stored), static_cast<Stored>(values[index]));
}

template <typename Wide>
void widenIntegers(DType dtype, const std::byte* source, std::span<Wide> values) {
    switch (dtype) {
    case DType::I64: return widen<std::int64_t>(source, values);
    case DType::I32: return widen<std::int32_t>(source, values);
    case DType::I16: return widen<std::int16_t>(source, values);
    case DType::I8: return widen<std::int8_t>(source, values);
    case DType::U64: return widen<std::uint64_t>(source, values);
    case DType::U32: return widen<std::uint32_t>(source, values);
    case DType::U16: return widen<std::uint16_t>(source, values);
    default: return widen<std::uint8_t>(source, values);
    }
}

/// Values that only a u64 holds keep their bits.
std::int64_t truncated(double value) {
    if (value >= 0x1p63 && value < 0x1p64)
        return static_cast<std::int64_t>(static_cast<std::uint64_t>(value));
    return std::abs(value) < 0x1p63 ? static_cast<std::int64_t>(value) : INT64_MIN;
}

}  // namespace

Index volumeOf(const Dims& dims, std::size_t first, std::size_t end) {
    Index volume = 1;
    for (std::size_t axis = first; axis < std::min(end, dims.size()); ++axis)
        volume *= dims[axis];
    return volume;
}

Dims stridesOf(const Dims& dims) {
    Dims strides(dims.size(), 1);
    for (std::size_t axis = dims.size(); axis > 1; --axis)
        strides[axis - 2] = strides[axis - 1] * dims[axis - 1];
    return strides;
}

Dims dimsOf(const Shape& shape) {
    return {shape.begin(), shape.end()};
}

Shape shapeOf(const Dims& dims) {
    return {dims.begin(), dims.end()};
}

std::string formatDims(const Dims& dims) {
    return formatShape(shapeOf(dims));
}

Array Array::withDims(Dims other) const {
    if (volumeOf(other) != count())
        fail(ErrorCode::InvalidArgument,
             fmt::format("a tensor of shape {} does not fit the shape {}", formatDims(dims), formatDims(other)));
    Array result = *this;
    result.dims = std::move(other);
    return result;
}

Array describeArray(ElementType element, Dims dims) {
    elementCount(shapeOf(dims));
    const std::optional<DType> widened = widenedTypeOf(element);
    const std::optional<DType> dtype = widened ? widened : dtypeOf(element);
    if (!dtype)
        refuseType(nameOf(element));
    return {.form = Array::Form::Tensor,
            .dtype = *dtype,
            .packed = widened ? element : ElementType::Unknown,
            .dims = std::move(dims)};
}

Array sequenceOf(std::vector<Array> items) {
    return {.form = Array::Form::Sequence, .items = std::make_shared<const std::vector<Array>>(std::move(items))};
}

Array arrayOf(const Tensor& given, Progress& progress) {
    const Tensor tensor = withStringsRead(given);
    if (!tensor.hasValues())
        refuseType(tensor.typeName());
    // A quantised tensor is read as the floats that it stands for.
    const ElementType stored = holdsStrings(tensor) ? ElementType::String : elementTypeOf(tensor);
    Array array = describeArray(widenedTypeOf(stored) ? stored : elementTypeOf(tensor.dtype()), dimsOf(tensor.shape()));
    const auto bytes = std::make_shared<const Bytes>(tensor.contiguous(progress));
    array.data = const_cast<std::byte*>(bytes->data());
    array.owner = bytes;
    array.legend = legendOf(tensor);
    return array;
}

Tensor tensorOf(const Array& array) {
    const Tensor plain(array.dtype, shapeOf(array.dims), Bytes(std::make_shared<ArraySource>(array)));
    return withLegend(plain, array.packed == ElementType::String && !array.legend ? legendFor({}) : array.legend);
}

void require(bool condition, std::string_view cause) {
    if (!condition)
        fail(ErrorCode::InvalidArgument, std::string(cause));
}

void loadReals(const Array& array, Index first, std::span<double> values) {
    const std::byte* source = array.addressOf(first);
    if (array.dtype == DType::F32)
        widen<float>(source, values);
    else if (kindOf(array.dtype) != Kind::Float)
        widenIntegers(array.dtype, source, values);
    else
        convertElements(array.dtype, {source, values.size() * sizeOf(array.dtype)}, DType::F64,
                        std::as_writable_bytes(values).data());
}

void storeReals(const Array& array, Index first, std::span<const double> values) {
    if (array.dtype == DType::F32) {
        narrow<float>(values, array.addressOf(first));
    } else if (array.dtype == DType::Bool) {
        narrow<bool>(values, array.addressOf(first));
    } else if (kindOf(array.dtype) == Kind::Float) {
        convertElements(DType::F64, std::as_bytes(values), array.dtype, array.addressOf(first));
    } else {
        Integers whole(values.size());
        std::ranges::transform(values, whole.begin(), truncated);
        storeIntegers(array, first, whole);
    }
}

void loadIntegers(const Array& array, Index first, std::span<std::int64_t> values) {
    if (kindOf(array.dtype) != Kind::Float)
        return widenIntegers(array.dtype, array.addressOf(first), values);
    std::vector<double> reals(values.size());
    loadReals(array, first, reals);
    std::ranges::transform(reals, values.begin(), truncated);
}

void storeIntegers(const Array& array, Index first, std::span<const std::int64_t> values) {
    std::byte* target = array.addressOf(first);
    if (array.dtype == DType::Bool)
        narrow<bool>(values, target);
    else if (kindOf(array.dtype) == Kind::Float)
        convertElements(DType::I64, std::as_bytes(values), array.dtype, target);
    else if (array.elementSize() == 8)
        narrow<std::uint64_t>(values, target);
    else if (array.elementSize() == 4)
        narrow<std::uint32_t>(values, target);
    else if (array.elementSize() == 2)
        narrow<std::uint16_t>(values, target);
    else
        narrow<std::uint8_t>(values, target);
}

std::vector<double> realsOf(const Array& array) {
    std::vector<double> values(array.count());
    loadReals(array, 0, values);
    return values;
}

Integers integersOf(const Array& array) {
    Integers values(array.count());
    loadIntegers(array, 0, values);
    return values;
}

}  // namespace ember::runtime
