#pragma once

#include "core/base/bytes.h"
#include "core/tensor/dtype.h"
#include "core/tensor/shape.h"

namespace ember {

class Output;
class Progress;
struct Encoding;

/// Reusable room for elements that have to be computed. One per thread.
class Scratch {
public:
    /// Valid until the next call; aligned for any element type.
    std::span<std::byte> take(std::size_t size);
    /// Room for the source that this scratch's user reads from in turn.
    Scratch& inner();

private:
    std::vector<std::byte> m_room;
    std::unique_ptr<Scratch> m_inner;
};

/// Produces a tensor's elements in row-major order, for any number of threads at once.
class ElementSource {
public:
    virtual ~ElementSource() = default;
    /// `count` elements from position `first`, either in place or computed into `scratch`. They may be unaligned.
    virtual ByteSpan read(std::uint64_t first, std::uint64_t count, Scratch& scratch) const = 0;
    /// Passes the question on to every file that the elements come from.
    virtual void verifyUnchanged() const = 0;
    /// The stored bytes behind the elements, if they are not computed. Tensors that overlap here share storage.
    virtual Bytes storage() const { return {}; }
};

/// A lazy, immutable tensor. Copies share their source, and nothing is read until someone asks for elements.
class Tensor {
public:
    /// Elements per read that keep a chunk in cache and the bookkeeping negligible.
    static constexpr std::uint64_t chunkLength = 1 << 16;

    /// An f32 vector of length zero.
    Tensor();
    /// Over row-major, little-endian bytes. Fails with Corrupt unless their number fits the shape.
    Tensor(DType dtype, Shape shape, Bytes bytes);
    /// With no `source` the tensor has a shape and no values.
    Tensor(DType dtype, Shape shape, std::shared_ptr<const ElementSource> source,
           std::shared_ptr<const Encoding> encoding = nullptr);

    /// The type of the elements that `read` gives. A quantised tensor gives dequantised floats.
    DType dtype() const { return m_dtype; }
    Kind kind() const { return kindOf(m_dtype); }
    /// The dtype's name, or the encoding's: "f32", "q4_k".
    std::string_view typeName() const;
    const Shape& shape() const { return m_shape; }
    std::size_t rank() const { return m_shape.size(); }
    std::uint64_t elementCount() const { return m_elementCount; }
    /// The size of what `read` gives for the whole tensor.
    std::uint64_t byteSize() const { return m_elementCount * sizeOf(m_dtype); }
    /// The size in the file, which is smaller for an encoded tensor.
    std::uint64_t storedSize() const;
    const std::shared_ptr<const Encoding>& encoding() const { return m_encoding; }
    const std::shared_ptr<const ElementSource>& source() const { return m_source; }
    bool hasValues() const { return m_source != nullptr; }

    /// Fails with Unsupported when there are no values. Call `verifyUnchanged` after the last read, before
    /// trusting the outcome.
    ByteSpan read(std::uint64_t first, std::uint64_t count, Scratch& scratch) const;
    /// Fills `values` with converted elements from position `first`.
    void readValues(std::uint64_t first, std::span<double> values, Scratch& scratch) const;
    void readValues(std::uint64_t first, std::span<float> values, Scratch& scratch) const;
    /// The exact text of one element.
    std::string elementText(std::uint64_t position) const;
    /// Streams all elements, advances `progress` by their bytes, and verifies the source.
    void writeTo(Output& output, Progress& progress) const;
    /// All elements as one run of bytes: in place if they lie so, else computed into a spill.
    Bytes contiguous(Progress& progress) const;
    void verifyUnchanged() const;

private:
    DType m_dtype;
    Shape m_shape;
    std::uint64_t m_elementCount;
    std::shared_ptr<const ElementSource> m_source;
    std::shared_ptr<const Encoding> m_encoding;
};

/// How a tensor is stored when that is not a plain dtype: quantised, or in a form that we cannot decode.
/// A format derives from it to keep what its own writer needs.
struct Encoding {
    virtual ~Encoding() = default;

    std::string name;         ///< Shown in place of the dtype, in lower case.
    std::string description;  ///< A phrase on the scheme, or on why there are no values.
    Bytes stored;
    std::shared_ptr<const Tensor> codes;  ///< The stored integers of a quantised tensor, in its shape; may be null.
};

}  // namespace ember
