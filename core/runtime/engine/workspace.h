#pragma once

#include "core/runtime/engine/array.h"
#include "core/runtime/engine/memory.h"

#include <algorithm>
#include <array>
#include <functional>

namespace ember::runtime {

/// A stretch of a row-major walk along which each operand moves by a constant step.
struct Stretch {
    Index position = 0;
    Index length = 0;
    std::array<Index, 3> offset{};
    std::array<Index, 3> step{};
};

/// The memory and the threads of a run, and the moves of data that kernels are built from. All of these take and give
/// row-major arrays, at any alignment.
class Workspace {
public:
    Workspace(Memory& memory, Progress& progress) : m_memory(memory), m_progress(progress) {}

    Memory& memory() const { return m_memory; }
    Progress& progress() const { return m_progress; }

    Array make(DType dtype, Dims dims, Memory::Use use = Memory::Use::Passing);
    /// With the element type of `like`.
    Array makeLike(const Array& like, Dims dims);
    Array zeros(DType dtype, Dims dims);
    Array fromReals(std::span<const double> values, Dims dims, DType dtype = DType::F64);
    Array fromIntegers(std::span<const std::int64_t> values, Dims dims);
    Array scalar(double value, DType dtype = DType::F64) { return fromReals({&value, 1}, {}, dtype); }

    /// Shares out the items below `count` in ranges, and can be cancelled between them. `cost` is about the number of
    /// arithmetic operations in one item.
    void parallel(Index count, Index cost, const std::function<void(Index begin, Index end)>& work);
    /// Walks `dims` on all threads, following up to three operands that have the given strides.
    void walk(const Dims& dims, const std::vector<Dims>& strides, const std::function<void(const Stretch&)>& work);

    /// Aligned, and the array itself where that is so already.
    Array converted(const Array& source, DType dtype);
    /// Passes each element through `change` as a double.
    template <typename Change>
    Array mapped(const Array& source, DType dtype, Change change) {
        return mappedBlocks(source, dtype, [&](auto block) { std::ranges::transform(block, block.begin(), change); });
    }
    Array copied(const Array& source, Memory::Use use = Memory::Use::Passing);
    /// The elements at `offset` plus each index times its stride.
    Array gathered(const Array& source, Dims dims, const Dims& strides, Index offset = 0);
    Array transposed(const Array& source, const std::vector<std::size_t>& order);
    /// Brings one axis to the position `to`.
    Array moved(const Array& source, std::size_t from, std::size_t to);
    Array expanded(const Array& source, const Dims& dims);
    Array sliced(const Array& source, std::size_t axis, Index first, Index count);
    /// The entries at `indices` along an axis. A negative index gives the element at `fill`, or zero.
    Array taken(const Array& source, std::size_t axis, const Integers& indices, const std::byte* fill = nullptr);
    Array concatenated(const std::vector<Array>& parts, std::size_t axis);
    /// Joins arrays of one shape along a new axis.
    Array stacked(std::vector<Array> parts, std::size_t axis);

private:
    Array mappedBlocks(const Array& source, DType dtype, const std::function<void(std::span<double>)>& change);

    Memory& m_memory;
    Progress& m_progress;
};

/// The strides that read an array of shape `from` as one of shape `to`. Fails where it does not broadcast to that.
Dims broadcastStrides(const Dims& from, const Dims& to);
Dims broadcastDims(const Dims& a, const Dims& b);
/// The offset, by `strides`, of the element at a row-major position in `dims`.
Index offsetAt(Index position, const Dims& dims, const Dims& strides);

}  // namespace ember::runtime
