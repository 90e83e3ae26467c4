#include "core/formats/distributed/sharded_tensor.h"

#include "core/base/error_place.h"
#include "core/base/limits.h"

#include <algorithm>
#include <mutex>

namespace ember::distributed {
namespace {

constexpr std::uint32_t noChunk = UINT32_MAX;

/// The edges of all chunks cut a tensor into cells, each of which lies in one chunk.
class Grid {
public:
    Grid(const Shape& shape, const std::vector<Chunk>& chunks) : m_cuts(shape.size()) {
        const Limit cellCount{"cells between the shards of one tensor", 64 * (chunks.size() + 1)};
        std::uint64_t cells = 1;
        for (std::size_t axis = 0; axis < shape.size(); ++axis) {
            Shape& cuts = m_cuts[axis] = {0, shape[axis]};
            for (const Chunk& chunk : chunks)
                cuts.insert(cuts.end(), {chunk.offsets[axis], chunk.offsets[axis] + chunk.sizes[axis]});
            std::ranges::sort(cuts);
            cuts.erase(std::unique(cuts.begin(), cuts.end()), cuts.end());
            cellCount.check(cells *= cuts.size() - 1);
        }
        m_owners.assign(cells, noChunk);
        for (std::uint32_t index = 0; index < chunks.size(); ++index)
            claim(chunks[index], index, 0, 0);
    }

    bool isCovered() const { return std::ranges::count(m_owners, noChunk) == 0; }
    std::uint32_t ownerOf(const Shape& index) const {
        std::uint64_t cell = 0;
        for (std::size_t axis = 0; axis < index.size(); ++axis)
            cell = cell * (m_cuts[axis].size() - 1) + stepAt(axis, index[axis]);
        return m_owners[cell];
    }

private:
    std::uint64_t stepAt(std::size_t axis, std::uint64_t index) const {
        return std::ranges::upper_bound(m_cuts[axis], index) - m_cuts[axis].begin() - 1;
    }

    void claim(const Chunk& chunk, std::uint32_t owner, std::size_t axis, std::uint64_t cell) {
        if (axis == m_cuts.size()) {
            if (std::exchange(m_owners[cell], owner) != noChunk)
                failDamaged("two of its shards overlap");
            return;
        }
        const std::uint64_t end = stepAt(axis, chunk.offsets[axis] + chunk.sizes[axis]);
        for (std::uint64_t step = stepAt(axis, chunk.offsets[axis]); step < end; ++step)
            claim(chunk, owner, axis + 1, cell * (m_cuts[axis].size() - 1) + step);
    }

    std::vector<Shape> m_cuts;
    std::vector<std::uint32_t> m_owners;
};

class ShardedSource final : public ElementSource {
public:
    ShardedSource(DType dtype, Shape shape, std::vector<Chunk> chunks, Grid grid, ChunkReader reader)
        : m_dtype(dtype), m_shape(std::move(shape)), m_chunks(std::move(chunks)), m_grid(std::move(grid)),
          m_reader(std::move(reader)), m_tensors(m_chunks.size()) {}

    ByteSpan read(std::uint64_t first, std::uint64_t count, Scratch& scratch) const override {
        const std::size_t size = sizeOf(m_dtype);
        std::span<std::byte> room;
        for (std::uint64_t done = 0; done < count;) {
            const Shape index = indexAt(m_shape, first + done);
            const std::uint32_t owner = m_grid.ownerOf(index);
            const Chunk& chunk = m_chunks[owner];
            // Elements follow each other in both, up to and along the last axis that the chunk does not span.
            std::uint64_t position = 0;
            std::uint64_t stretch = 1;
            for (std::size_t axis = 0; axis < index.size(); ++axis) {
                position = position * chunk.sizes[axis] + index[axis] - chunk.offsets[axis];
                stretch = chunk.sizes[axis] * (chunk.sizes[axis] == m_shape[axis] ? stretch : 1);
            }
            const std::uint64_t length = std::min(count - done, stretch - position % stretch);
            const ByteSpan run = tensorOf(owner).read(position, length, scratch.inner());
            if (length == count)
                return run;
            room = done == 0 ? scratch.take(count * size) : room;
            std::ranges::copy(run, room.subspan(done * size).begin());
            done += length;
        }
        return room;
    }

    void verifyUnchanged() const override {
        for (std::uint32_t index = 0; index < m_chunks.size(); ++index) {
            if (PartialRead::isActive() && !isOpen(index))
                m_chunks[index].stored.verifyUnchanged();
            else
                tensorOf(index).verifyUnchanged();
        }
    }

private:
    bool isOpen(std::uint32_t index) const {
        const std::lock_guard lock(m_mutex);
        return m_tensors[index].has_value();
    }

    const Tensor& tensorOf(std::uint32_t index) const {
        const std::lock_guard lock(m_mutex);
        std::optional<Tensor>& tensor = m_tensors[index];
        if (tensor)
            return *tensor;
        const Chunk& chunk = m_chunks[index];
        return tensor.emplace(atPlace(chunk.place, [&] {
            Result<Tensor> found = attempt([&] { return m_reader(chunk); });
            if (!found)
                chunk.stored.verifyUnchanged();
            if (found && (found->dtype() != m_dtype || found->shape() != chunk.sizes))
                failDamaged("the shard does not have the type and the shape that .metadata states");
            return orThrow(std::move(found));
        }));
    }

    DType m_dtype;
    Shape m_shape;
    std::vector<Chunk> m_chunks;
    Grid m_grid;
    ChunkReader m_reader;
    mutable std::mutex m_mutex;
    mutable std::vector<std::optional<Tensor>> m_tensors;
};

}  // namespace

std::optional<Tensor> joinChunks(DType dtype, const Shape& shape, std::vector<Chunk> chunks, ChunkReader reader) {
    if (elementCount(shape) == 0)
        return Tensor(dtype, shape, Bytes());
    std::erase_if(chunks, [](const Chunk& chunk) { return elementCount(chunk.sizes) == 0; });
    for (const Chunk& chunk : chunks) {
        bool fits = chunk.offsets.size() == shape.size() && chunk.sizes.size() == shape.size();
        for (std::size_t axis = 0; fits && axis < shape.size(); ++axis)
            fits = chunk.offsets[axis] <= shape[axis] && chunk.sizes[axis] <= shape[axis] - chunk.offsets[axis];
        if (!fits)
            failDamaged("one of its shards reaches outside it");
    }
    Grid grid(shape, chunks);
    if (!grid.isCovered())
        return std::nullopt;
    return Tensor(dtype, shape,
                  std::make_shared<ShardedSource>(dtype, shape, std::move(chunks), std::move(grid), std::move(reader)));
}

}  // namespace ember::distributed
