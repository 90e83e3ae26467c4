#pragma once

#include "core/graph/attributes.h"

namespace ember {
struct Legend;
}

namespace ember::runtime {

namespace onednn {
struct Blocking;
}

using Index = std::int64_t;
using Dims = Integers;

/// The product of the axes from `first` up to `end`.
Index volumeOf(const Dims& dims, std::size_t first = 0, std::size_t end = SIZE_MAX);
Dims stridesOf(const Dims& dims);
Dims dimsOf(const Shape& shape);
Shape shapeOf(const Dims& dims);
std::string formatDims(const Dims& dims);

/// A value while the graph runs. Copies share their elements. Without `data` it only describes a type.
struct Array {
    enum class Form { Absent, Tensor, Sequence };

    Form form = Form::Absent;
    DType dtype = DType::F32;
    ElementType packed = ElementType::Unknown;  ///< Set for a type of less than a byte, held widened, and for strings.
    Dims dims;
    std::byte* data = nullptr;  ///< Row-major unless there is a blocking. Weights in a mapped file may be unaligned.
    std::shared_ptr<const void> owner;
    std::shared_ptr<const onednn::Blocking> blocking;  ///< A layout of oneDNN's choosing.
    std::shared_ptr<const std::vector<Array>> items;   ///< Of a sequence.
    std::shared_ptr<const Legend> legend;              ///< What the codes of strings stand for; the keys of maps.

    bool isTensor() const { return form == Form::Tensor; }
    bool isFloat() const { return kindOf(dtype) == Kind::Float; }
    std::size_t rank() const { return dims.size(); }
    Index count() const { return volumeOf(dims); }
    Index elementSize() const { return static_cast<Index>(sizeOf(dtype)); }
    Index byteSize() const { return count() * elementSize(); }
    bool isPacked() const { return packed != ElementType::Unknown; }
    ElementType elementType() const { return isPacked() ? packed : elementTypeOf(dtype); }
    bool isAligned() const { return reinterpret_cast<std::uintptr_t>(data) % sizeOf(dtype) == 0; }

    template <typename T>
    T* elements() const {
        return reinterpret_cast<T*>(data);
    }
    float* floats() const { return elements<float>(); }
    double* doubles() const { return elements<double>(); }
    Index* integers() const { return elements<Index>(); }
    std::byte* addressOf(Index position) const { return data + position * elementSize(); }
    /// Without the elements.
    Array type() const { return {.form = form, .dtype = dtype, .packed = packed, .dims = dims}; }
    /// The same row-major elements in another shape.
    Array withDims(Dims other) const;
};

/// Strings are i64 codes. Fails with Unsupported for complex numbers and unknown types.
Array describeArray(ElementType element, Dims dims);
Array sequenceOf(std::vector<Array> items);
/// Uses the tensor's bytes in place where they are plain.
Array arrayOf(const Tensor& tensor, Progress& progress);
/// Shares the elements of a row-major array.
Tensor tensorOf(const Array& array);

/// Fails with InvalidArgument unless the condition holds.
void require(bool condition, std::string_view cause);

// Runs of elements, at any alignment. Floats become integers by truncation, and integers wrap around.
void loadReals(const Array& array, Index first, std::span<double> values);
void storeReals(const Array& array, Index first, std::span<const double> values);
void loadIntegers(const Array& array, Index first, std::span<std::int64_t> values);
void storeIntegers(const Array& array, Index first, std::span<const std::int64_t> values);
std::vector<double> realsOf(const Array& array);
Integers integersOf(const Array& array);

}  // namespace ember::runtime
