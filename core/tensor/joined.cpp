#include "core/tensor/joined.h"

#include "core/base/error.h"
#include "core/tensor/views.h"

#include <fmt/format.h>

#include <algorithm>

namespace ember {
namespace {

/// Seen as rows that start at the joined axis, each row of the whole is a row of every part in turn.
class JoinedSource final : public ElementSource {
public:
    JoinedSource(std::vector<Tensor> parts, std::uint64_t rows) : m_parts(std::move(parts)), m_rows(rows) {
        for (const Tensor& part : m_parts)
            m_width += part.elementCount() / m_rows;
    }

    ByteSpan read(std::uint64_t first, std::uint64_t count, Scratch& scratch) const override {
        const std::size_t size = sizeOf(m_parts.front().dtype());
        const std::span<std::byte> room = scratch.take(count * size);
        std::uint64_t start = 0;
        for (const Tensor& part : m_parts) {
            const std::uint64_t width = part.elementCount() / m_rows;
            const auto placeInPart = [&](std::uint64_t position) {
                return position / m_width * width + std::clamp(position % m_width, start, start + width) - start;
            };
            const std::uint64_t begin = placeInPart(first);
            const std::uint64_t end = placeInPart(first + count);
            const ByteSpan elements = part.read(begin, end - begin, scratch.inner());
            for (std::uint64_t place = begin; place < end;) {
                const std::uint64_t length = std::min(width - place % width, end - place);
                const std::uint64_t position = place / width * m_width + start + place % width;
                std::memcpy(&room[(position - first) * size], &elements[(place - begin) * size], length * size);
                place += length;
            }
            start += width;
        }
        return room;
    }

    void verifyUnchanged() const override {
        for (const Tensor& part : m_parts)
            part.verifyUnchanged();
    }

private:
    std::vector<Tensor> m_parts;
    std::uint64_t m_rows;
    std::uint64_t m_width = 0;
};

}  // namespace

Tensor concatenated(const std::vector<Tensor>& parts, std::size_t axis) {
    const Tensor& first = parts.at(0);
    Shape shape = first.shape();
    std::uint64_t length = 0;
    std::vector<Tensor> plain;
    for (const Tensor& part : parts) {
        if (axis < shape.size() && axis < part.rank())
            length += shape[axis] = part.shape()[axis];
        if (axis >= shape.size() || part.shape() != shape || part.dtype() != first.dtype())
            fail(ErrorCode::InvalidArgument,
                 fmt::format("{} {} and {} {} cannot be joined along axis {}", nameOf(first.dtype()),
                             formatShape(first.shape()), nameOf(part.dtype()), formatShape(part.shape()), axis),
                 "They must have one dtype, and agree in every other axis.");
        plain.push_back(cast(part, part.dtype()));
    }
    shape[axis] = length;
    if (elementCount(shape) == 0)
        return {first.dtype(), shape, Bytes()};
    const std::uint64_t rows = elementCount({shape.begin(), shape.begin() + axis});
    return {first.dtype(), shape, std::make_shared<JoinedSource>(std::move(plain), rows)};
}

Tensor filledTensor(DType dtype, const Shape& shape, double value) {
    return strided(tensorOf(dtype, {1}, {value}), shape, Shape(shape.size(), 0), 0);
}

}  // namespace ember
