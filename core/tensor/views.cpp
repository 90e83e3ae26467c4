#include "core/tensor/views.h"

#include "core/base/error.h"
#include "core/base/progress.h"
#include "core/tensor/last_cast.h"

#include <fmt/format.h>

#include <algorithm>
#include <mutex>

namespace ember {
namespace {

class CastSource final : public ElementSource {
public:
    CastSource(Tensor original, DType to, std::shared_ptr<CastWitness> witness)
        : m_original(std::move(original)), m_to(to), m_witness(std::move(witness)) {}

    ByteSpan read(std::uint64_t first, std::uint64_t count, Scratch& scratch) const override {
        const std::span<std::byte> room = scratch.take(count * sizeOf(m_to));
        const CastDamage damage =
            convertElements(m_original.dtype(), m_original.read(first, count, scratch.inner()), m_to, room.data());
        if (m_witness && damage.overflow)
            m_witness->overflow = true;
        if (m_witness && damage.underflow)
            m_witness->underflow = true;
        return room;
    }
    void verifyUnchanged() const override { m_original.verifyUnchanged(); }
    const Tensor& original() const { return m_original; }

private:
    Tensor m_original;
    DType m_to;
    std::shared_ptr<CastWitness> m_witness;
};

Bytes storageOfPart(const Tensor& base, std::uint64_t first, std::uint64_t count) {
    const Bytes all = base.source()->storage();
    const std::size_t size = sizeOf(base.dtype());
    return all.size() == base.byteSize() ? all.slice(first * size, count * size) : all;
}

/// Rows of equal length, to be copied from a strided source into consecutive places.
struct Rows {
    const std::byte* source;
    std::uint64_t count;
    std::uint64_t length;
    std::uint64_t rowStride;
    std::uint64_t elementStride;
};

template <std::size_t Size>
void copyRows(const Rows& rows, std::byte* target) {
    // In tiles, so that a transposition uses each cache line that it loads more than once.
    const std::uint64_t tile = rows.elementStride == 1 ? rows.length : 32;
    for (std::uint64_t start = 0; start < rows.length; start += tile) {
        const std::uint64_t end = std::min(start + tile, rows.length);
        for (std::uint64_t row = 0; row < rows.count; ++row) {
            const std::byte* from = rows.source + row * rows.rowStride * Size;
            std::byte* to = target + row * rows.length * Size;
            if (rows.elementStride == 1)
                std::memcpy(to, from, rows.length * Size);
            else
                for (std::uint64_t column = start; column < end; ++column)
                    std::memcpy(to + column * Size, from + column * rows.elementStride * Size, Size);
        }
    }
}

class StridedSource final : public ElementSource {
public:
    /// The base is needed from element `offset` for `reach` elements.
    StridedSource(Tensor base, Shape shape, Shape strides, std::uint64_t offset, std::uint64_t reach)
        : m_base(std::move(base)), m_shape(std::move(shape)), m_strides(std::move(strides)), m_offset(offset),
          m_reach(reach) {
        while (m_shape.size() < 2) {
            m_shape.insert(m_shape.begin(), 1);
            m_strides.insert(m_strides.begin(), 0);
        }
    }

    ByteSpan read(std::uint64_t first, std::uint64_t count, Scratch& scratch) const override {
        const std::size_t size = sizeOf(m_base.dtype());
        const auto copy = size == 1 ? copyRows<1> : size == 2 ? copyRows<2> : size == 4 ? copyRows<4> : copyRows<8>;
        const std::span<std::byte> room = scratch.take(count * size);
        const std::size_t last = m_shape.size() - 1;
        const std::byte* base = baseBytes().data();
        Shape index = indexAt(m_shape, first);
        for (std::uint64_t done = 0; done < count;) {
            std::uint64_t position = m_offset;
            for (std::size_t axis = 0; axis <= last; ++axis)
                position += index[axis] * m_strides[axis];
            const std::uint64_t length = std::min(m_shape[last] - index[last], count - done);
            const std::uint64_t rows =
                length == m_shape[last] ? std::min((count - done) / length, m_shape[last - 1] - index[last - 1]) : 1;
            copy({base + position * size, rows, length, m_strides[last - 1], m_strides[last]}, &room[done * size]);
            done += rows * length;

            index[last] = 0;
            index[last - 1] += rows;
            for (std::size_t axis = last - 1; axis > 0 && index[axis] == m_shape[axis]; --axis) {
                index[axis] = 0;
                ++index[axis - 1];
            }
        }
        return room;
    }
    void verifyUnchanged() const override { m_base.verifyUnchanged(); }
    Bytes storage() const override { return storageOfPart(m_base, m_offset, m_reach); }

private:
    /// Striding needs random access, so a computed base is spilled on first use.
    const Bytes& baseBytes() const {
        const std::lock_guard lock(m_mutex);
        if (m_bytes.empty()) {
            Progress unwatched;
            m_bytes = m_base.contiguous(unwatched);
        }
        return m_bytes;
    }

    Tensor m_base;
    Shape m_shape;
    Shape m_strides;
    std::uint64_t m_offset;
    std::uint64_t m_reach;
    mutable std::mutex m_mutex;
    mutable Bytes m_bytes;
};

/// Consecutive elements of another tensor.
class RangeSource final : public ElementSource {
public:
    RangeSource(Tensor base, std::uint64_t offset, std::uint64_t count)
        : m_base(std::move(base)), m_offset(offset), m_count(count) {}

    ByteSpan read(std::uint64_t first, std::uint64_t count, Scratch& scratch) const override {
        return m_base.read(m_offset + first, count, scratch);
    }
    void verifyUnchanged() const override { m_base.verifyUnchanged(); }
    Bytes storage() const override { return storageOfPart(m_base, m_offset, m_count); }

private:
    Tensor m_base;
    std::uint64_t m_offset;
    std::uint64_t m_count;
};

void requireValues(const Tensor& tensor) {
    Scratch scratch;
    tensor.read(0, 0, scratch);
}

bool isRowMajor(const Shape& shape, const Shape& strides) {
    const Shape expected = rowMajorStrides(shape);
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
        if (shape[axis] != 1 && strides[axis] != expected[axis])
            return false;
    }
    return true;
}

}  // namespace

Tensor cast(const Tensor& tensor, DType to, std::shared_ptr<CastWitness> witness) {
    requireValues(tensor);
    if (tensor.dtype() == to)
        return {to, tensor.shape(), tensor.source()};
    return {to, tensor.shape(), std::make_shared<CastSource>(tensor, to, std::move(witness))};
}

Tensor beforeCasts(const Tensor& tensor) {
    const auto* source = dynamic_cast<const CastSource*>(tensor.source().get());
    return source != nullptr ? beforeCasts(source->original()) : tensor;
}

Tensor beforeLastCast(const Tensor& tensor) {
    const auto* source = dynamic_cast<const CastSource*>(tensor.source().get());
    return source != nullptr ? source->original() : tensor;
}

Tensor reshaped(const Tensor& tensor, Shape shape) {
    requireValues(tensor);
    if (elementCount(shape) != tensor.elementCount())
        fail(ErrorCode::InvalidArgument, fmt::format("shape {} holds {} elements, but the tensor has {}",
                                                     formatShape(shape), elementCount(shape), tensor.elementCount()));
    return {tensor.dtype(), std::move(shape), tensor.source()};
}

Tensor strided(const Tensor& base, Shape shape, Shape strides, std::uint64_t offset) {
    requireValues(base);
    const std::uint64_t count = elementCount(shape);
    if (count == 0)
        return {base.dtype(), std::move(shape), Bytes()};

    std::uint64_t reach = 1;
    bool invalid = strides.size() != shape.size();
    for (std::size_t axis = 0; axis < shape.size() && !invalid; ++axis) {
        std::uint64_t step = 0;
        invalid = __builtin_mul_overflow(shape[axis] - 1, strides[axis], &step) ||
                  __builtin_add_overflow(reach, step, &reach);
    }
    if (invalid || offset > base.elementCount() || reach > base.elementCount() - offset)
        failDamaged(
            fmt::format("a view of shape {} with strides {} at offset {} does not fit its storage of {} elements",
                        formatShape(shape), formatIndex(strides), offset, base.elementCount()));

    if (!isRowMajor(shape, strides))
        return {base.dtype(), shape, std::make_shared<StridedSource>(base, shape, std::move(strides), offset, reach)};
    if (count == base.elementCount())
        return reshaped(base, std::move(shape));
    return {base.dtype(), std::move(shape), std::make_shared<RangeSource>(base, offset, count)};
}

Tensor permuted(const Tensor& tensor, const std::vector<std::size_t>& axes) {
    const Shape before = rowMajorStrides(tensor.shape());
    Shape shape;
    Shape strides;
    for (const std::size_t axis : axes) {
        if (axis < tensor.rank() && std::ranges::count(axes, axis) == 1) {
            shape.push_back(tensor.shape()[axis]);
            strides.push_back(before[axis]);
        }
    }
    if (shape.size() != tensor.rank() || axes.size() != tensor.rank())
        fail(ErrorCode::InvalidArgument, fmt::format("{} is not an order of the tensor's {} axes",
                                                     formatIndex({axes.begin(), axes.end()}), tensor.rank()));
    return strided(tensor, std::move(shape), std::move(strides), 0);
}

Tensor sliced(const Tensor& tensor, std::size_t axis, std::uint64_t start, std::uint64_t length) {
    if (axis >= tensor.rank() || start > tensor.shape()[axis] || length > tensor.shape()[axis] - start)
        fail(ErrorCode::InvalidArgument, fmt::format("{} entries from {} along axis {} lie outside shape {}", length,
                                                     start, axis, formatShape(tensor.shape())));
    const Shape strides = rowMajorStrides(tensor.shape());
    Shape shape = tensor.shape();
    shape[axis] = length;
    return strided(tensor, std::move(shape), strides, start * strides[axis]);
}

Tensor tensorOf(DType dtype, Shape shape, const std::vector<double>& values) {
    std::vector<std::byte> bytes(values.size() * sizeOf(dtype));
    convertElements(DType::F64, std::as_bytes(std::span(values)), dtype, bytes.data());
    return {dtype, std::move(shape), Bytes::owning(std::move(bytes))};
}

}  // namespace ember
