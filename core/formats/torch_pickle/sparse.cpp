#include "core/formats/torch_pickle/rebuild.h"

#include "core/tensor/convert.h"
#include "core/tensor/stored_tensors.h"

#include <fmt/format.h>

#include <algorithm>
#include <mutex>

namespace ember::pytorch {
namespace {

constexpr std::uint64_t mostDenseElements = 1 << 28;

/// For each stored block of values, its place among all blocks and its number, in the order of the places.
using Places = std::vector<std::pair<std::uint64_t, std::uint64_t>>;

std::vector<std::uint64_t> indicesOf(const Tensor& tensor) {
    Scratch scratch;
    std::vector<std::uint64_t> indices(tensor.elementCount());
    convertElements(tensor.dtype(), tensor.read(0, indices.size(), scratch), DType::I64,
                    reinterpret_cast<std::byte*>(indices.data()));
    tensor.verifyUnchanged();
    return indices;
}

std::uint64_t below(std::uint64_t end, std::uint64_t index) {
    if (index >= end)
        failDamaged("an index of a sparse tensor lies outside it");
    return index;
}

class SparseSource final : public ElementSource {
public:
    SparseSource(Shape sparseAxes, std::vector<Tensor> parts, bool byColumns, std::uint64_t block)
        : m_axes(std::move(sparseAxes)), m_parts(std::move(parts)), m_byColumns(byColumns), m_block(block) {}

    ByteSpan read(std::uint64_t first, std::uint64_t count, Scratch& scratch) const override {
        const Tensor& values = m_parts.back();
        const std::size_t size = sizeOf(values.dtype());
        const std::span<std::byte> room = scratch.take(count * size);
        std::ranges::fill(room, std::byte{});
        const Places& all = places();
        const auto start = std::ranges::lower_bound(all, first / m_block, {}, &Places::value_type::first);
        for (auto place = start; place != all.end() && place->first * m_block < first + count; ++place) {
            const std::uint64_t begin = std::max(first, place->first * m_block);
            const std::uint64_t length = std::min(first + count, (place->first + 1) * m_block) - begin;
            const ByteSpan stored = values.read(place->second * m_block + begin % m_block, length, scratch.inner());
            const std::span<std::byte> target = room.subspan((begin - first) * size, stored.size());
            if (place != start && std::prev(place)->first == place->first)
                addTo(target, stored);
            else
                std::ranges::copy(stored, target.begin());
        }
        return room;
    }

    void verifyUnchanged() const override {
        for (const Tensor& part : m_parts)
            part.verifyUnchanged();
    }

private:
    /// Values at one place add up, until the tensor is coalesced.
    void addTo(std::span<std::byte> target, ByteSpan more) const {
        const DType dtype = m_parts.back().dtype();
        std::vector<double> sums(more.size() / sizeOf(dtype));
        std::vector<double> terms(sums.size());
        convertElements(dtype, target, DType::F64, reinterpret_cast<std::byte*>(sums.data()));
        convertElements(dtype, more, DType::F64, reinterpret_cast<std::byte*>(terms.data()));
        std::ranges::transform(sums, terms, sums.begin(), std::plus());
        convertElements(DType::F64, std::as_bytes(std::span(sums)), dtype, target.data());
    }

    const Places& places() const {
        const std::lock_guard lock(m_mutex);
        if (!m_places) {
            Places found = m_parts.size() == 2 ? fromCoordinates() : fromCompressed();
            std::ranges::sort(found);
            m_places = std::move(found);
        }
        return *m_places;
    }

    Places fromCoordinates() const {
        const std::vector<std::uint64_t> indices = indicesOf(m_parts[0]);
        Places found(m_parts.back().shape().front());
        for (std::uint64_t number = 0; number < found.size(); ++number) {
            std::uint64_t place = 0;
            for (std::size_t axis = 0; axis < m_axes.size(); ++axis)
                place = place * m_axes[axis] + below(m_axes[axis], indices[axis * found.size() + number]);
            found[number] = {place, number};
        }
        return found;
    }

    Places fromCompressed() const {
        const std::vector<std::uint64_t> starts = indicesOf(m_parts[0]);
        const std::vector<std::uint64_t> others = indicesOf(m_parts[1]);
        Places found;
        for (std::uint64_t line = 0; line + 1 < starts.size(); ++line) {
            while (found.size() < starts[line + 1]) {
                const std::uint64_t other = others[below(others.size(), found.size())];
                const std::uint64_t row = below(m_axes[0], m_byColumns ? other : line);
                found.emplace_back(row * m_axes[1] + below(m_axes[1], m_byColumns ? line : other), found.size());
            }
        }
        return found;
    }

    Shape m_axes;
    std::vector<Tensor> m_parts;
    bool m_byColumns;
    std::uint64_t m_block;  ///< Elements along the dense axes.
    mutable std::mutex m_mutex;
    mutable std::optional<Places> m_places;
};

/// A view may repeat a few stored elements without end, and indices are held in memory.
bool isStoredInFull(const Tensor& part) {
    return part.hasValues() && part.source()->storage().size() >= part.byteSize();
}

/// Nothing for a layout that is not decoded.
std::optional<std::size_t> sparseAxesOf(std::string_view layout, const std::vector<Tensor>& parts) {
    const Shape& values = parts.back().shape();
    if (values.empty() || !parts.back().hasValues() || !std::all_of(parts.begin(), parts.end() - 1, isStoredInFull))
        return std::nullopt;
    const Shape& indices = parts.front().shape();
    if (layout == "sparse_coo" && parts.size() == 2 && indices.size() == 2 && indices[0] > 0 && indices[1] == values[0])
        return indices[0];
    if ((layout == "sparse_csr" || layout == "sparse_csc") && parts.size() == 3 && indices.size() == 1 &&
        parts[1].shape() == Shape{values[0]})
        return 2;
    return std::nullopt;
}

}  // namespace

Tensor sparseTensor(std::string layout, const Shape& shape, std::vector<Tensor> parts) {
    const Tensor values = parts.back();
    const Bytes stored = values.hasValues() ? values.source()->storage() : values.encoding()->stored;
    const auto axes = sparseAxesOf(layout, parts);
    if (!axes || elementCount(shape) > mostDenseElements)
        return undecodedTensor(std::move(layout), "sparse, and of a size or a kind whose values are not available",
                               shape, stored);
    const Shape dense(values.shape().begin() + 1, values.shape().end());
    if (*axes > shape.size() || !std::ranges::equal(std::span(shape).subspan(*axes), dense))
        failDamaged("the parts of a sparse tensor do not fit its shape");
    auto encoding = std::make_shared<Encoding>();
    encoding->description = fmt::format("sparse, with {} stored {} values", values.elementCount(), values.typeName());
    encoding->stored = stored;
    encoding->name = std::move(layout);
    auto source = std::make_shared<SparseSource>(Shape(shape.begin(), shape.end() - std::ssize(dense)),
                                                 std::move(parts), encoding->name == "sparse_csc", elementCount(dense));
    return {values.dtype(), shape, std::move(source), std::move(encoding)};
}

}  // namespace ember::pytorch
