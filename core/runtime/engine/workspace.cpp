#include "core/runtime/engine/workspace.h"

#include "core/base/error.h"
#include "core/base/parallel.h"
#include "core/graph/geometry.h"
#include "core/runtime/engine/strings.h"
#include "core/tensor/convert.h"

#include <fmt/format.h>

#include <numeric>

namespace ember::runtime {
namespace {

/// Less work than this is done sooner than another thread can be woken.
constexpr Index costOfRange = 1 << 15;
constexpr Index conversionBlock = 1024;

template <std::size_t Size>
void copyStrided(const std::byte* source, Index step, std::byte* target, Index length) {
    for (Index index = 0; index < length; ++index)
        std::memcpy(target + index * Size, source + index * step * static_cast<Index>(Size), Size);
}

void copyElements(Index size, const std::byte* source, Index step, std::byte* target, Index length) {
    if (step == 1)
        std::memcpy(target, source, length * size);
    else if (size == 1)
        copyStrided<1>(source, step, target, length);
    else if (size == 2)
        copyStrided<2>(source, step, target, length);
    else if (size == 4)
        copyStrided<4>(source, step, target, length);
    else
        copyStrided<8>(source, step, target, length);
}

void convertRange(const Array& source, const Array& target, Index begin, Index end) {
    const bool isWhole = kindOf(source.dtype) != Kind::Float;
    const bool isWidening = source.elementSize() == 2 && target.dtype == DType::F32;
    const bool isNarrowing = source.dtype == DType::F32 && target.elementSize() == 2;
    if (!isWhole && kindOf(target.dtype) == Kind::Float && (isWidening || isNarrowing)) {
        convertElements(source.dtype, {source.addressOf(begin), source.addressOf(end)}, target.dtype,
                        target.addressOf(begin));
        return;
    }
    std::array<double, conversionBlock> reals;
    std::array<std::int64_t, conversionBlock> integers;
    for (; begin < end; begin += conversionBlock) {
        const std::size_t length = std::min(conversionBlock, end - begin);
        if (isWhole && kindOf(target.dtype) != Kind::Float) {
            loadIntegers(source, begin, {integers.data(), length});
            storeIntegers(target, begin, {integers.data(), length});
        } else {
            loadReals(source, begin, {reals.data(), length});
            storeReals(target, begin, {reals.data(), length});
        }
    }
}

/// Drops axes of size 1, and joins neighbours that all operands cross with one stride.
void mergeAxes(Dims& dims, std::vector<Dims>& strides) {
    std::size_t kept = 0;
    for (std::size_t axis = 0; axis < dims.size(); ++axis) {
        if (dims[axis] == 1)
            continue;
        const bool joins = kept > 0 && std::ranges::all_of(strides, [&](const Dims& each) {
                               return each[kept - 1] == each[axis] * dims[axis];
                           });
        const std::size_t place = joins ? kept - 1 : kept++;
        dims[place] = joins ? dims[place] * dims[axis] : dims[axis];
        for (Dims& each : strides)
            each[place] = each[axis];
    }
    dims.resize(std::max<std::size_t>(kept, 1), 1);
    for (Dims& each : strides)
        each.resize(dims.size(), 0);
}

}  // namespace

Dims broadcastStrides(const Dims& from, const Dims& to) {
    Dims strides(to.size(), 0);
    Index stride = 1;
    for (std::size_t back = 1; back <= from.size(); ++back) {
        const Index size = from[from.size() - back];
        if (size == 1)
            continue;
        if (back > to.size() || to[to.size() - back] != size)
            fail(ErrorCode::InvalidArgument,
                 fmt::format("the shape {} does not broadcast to {}", formatDims(from), formatDims(to)));
        strides[to.size() - back] = stride;
        stride *= size;
    }
    return strides;
}

Dims broadcastDims(const Dims& a, const Dims& b) {
    return a == b ? a : dimsOf(broadcastShapes(shapeOf(a), shapeOf(b)));
}

Index offsetAt(Index position, const Dims& dims, const Dims& strides) {
    Index offset = 0;
    for (std::size_t axis = dims.size(); axis-- > 0 && position > 0; position /= dims[axis])
        offset += position % dims[axis] * strides[axis];
    return offset;
}

Array Workspace::make(DType dtype, Dims dims, Memory::Use use) {
    const auto buffer = m_memory.take(elementCount(shapeOf(dims)) * sizeOf(dtype), use);
    return {
        .form = Array::Form::Tensor, .dtype = dtype, .dims = std::move(dims), .data = buffer.get(), .owner = buffer};
}

Array Workspace::makeLike(const Array& like, Dims dims) {
    Array array = make(like.dtype, std::move(dims));
    array.packed = like.packed;
    array.legend = like.legend;
    return array;
}

Array Workspace::zeros(DType dtype, Dims dims) {
    Array array = make(dtype, std::move(dims));
    std::memset(array.data, 0, array.byteSize());
    return array;
}

Array Workspace::fromReals(std::span<const double> values, Dims dims, DType dtype) {
    const Array array = make(dtype, {std::ssize(values)});
    storeReals(array, 0, values);
    return array.withDims(std::move(dims));
}

Array Workspace::fromIntegers(std::span<const std::int64_t> values, Dims dims) {
    const Array array = make(DType::I64, {std::ssize(values)});
    storeIntegers(array, 0, values);
    return array.withDims(std::move(dims));
}

void Workspace::parallel(Index count, Index cost, const std::function<void(Index, Index)>& work) {
    const Index grain = std::max<Index>(1, costOfRange / std::max<Index>(cost, 1));
    parallelFor((count + grain - 1) / grain, [&](std::size_t range, unsigned /*worker*/) {
        m_progress.checkCancelled();
        const Index begin = static_cast<Index>(range) * grain;
        work(begin, std::min(count, begin + grain));
    });
}

void Workspace::walk(const Dims& dims, const std::vector<Dims>& strides,
                     const std::function<void(const Stretch&)>& work) {
    if (volumeOf(dims) == 0)
        return;
    Dims sizes = dims;
    std::vector<Dims> steps = strides;
    mergeAxes(sizes, steps);
    const Index rowLength = volumeOf(dims) == 1 ? 1 : sizes.back();
    parallel(volumeOf(dims), 1, [&](Index begin, Index end) {
        for (Stretch stretch{.position = begin}; stretch.position < end; stretch.position += stretch.length) {
            stretch.length = std::min(end - stretch.position, rowLength - stretch.position % rowLength);
            for (std::size_t operand = 0; operand < steps.size(); ++operand) {
                stretch.offset[operand] = offsetAt(stretch.position, sizes, steps[operand]);
                stretch.step[operand] = steps[operand].back();
            }
            work(stretch);
        }
    });
}

Array Workspace::converted(const Array& source, DType dtype) {
    if (source.dtype == dtype)
        return source.isAligned() ? source : copied(source);
    Array target = make(dtype, source.dims);
    parallel(source.count(), 1, [&](Index begin, Index end) { convertRange(source, target, begin, end); });
    return target;
}

Array Workspace::mappedBlocks(const Array& source, DType dtype, const std::function<void(std::span<double>)>& change) {
    Array target = make(dtype, source.dims);
    parallel(source.count(), 8, [&](Index begin, Index end) {
        std::array<double, conversionBlock> room;
        for (; begin < end; begin += conversionBlock) {
            const std::span<double> block = std::span(room).first(std::min(conversionBlock, end - begin));
            loadReals(source, begin, block);
            change(block);
            storeReals(target, begin, block);
        }
    });
    return target;
}

Array Workspace::copied(const Array& source, Memory::Use use) {
    Array target = make(source.dtype, source.dims, use);
    target.packed = source.packed;
    target.legend = source.legend;
    parallel(source.count(), 1, [&](Index begin, Index end) {
        std::copy(source.addressOf(begin), source.addressOf(end), target.addressOf(begin));
    });
    return target;
}

Array Workspace::gathered(const Array& source, Dims dims, const Dims& strides, Index offset) {
    Array target = makeLike(source, std::move(dims));
    const Index size = source.elementSize();
    walk(target.dims, {strides}, [&](const Stretch& stretch) {
        copyElements(size, source.data + (offset + stretch.offset[0]) * size, stretch.step[0],
                     target.data + stretch.position * size, stretch.length);
    });
    return target;
}

Array Workspace::transposed(const Array& source, const std::vector<std::size_t>& order) {
    const Dims sourceStrides = stridesOf(source.dims);
    Dims dims;
    Dims strides;
    std::vector<std::size_t> longAxes;
    for (const std::size_t axis : order) {
        dims.push_back(source.dims.at(axis));
        strides.push_back(sourceStrides[axis]);
        if (dims.back() != 1)
            longAxes.push_back(axis);
    }
    return std::ranges::is_sorted(longAxes) && source.isAligned() ? source.withDims(dims)
                                                                  : gathered(source, dims, strides);
}

Array Workspace::moved(const Array& source, std::size_t from, std::size_t to) {
    require(std::max(from, to) < source.rank(), "a tensor has too few axes");
    std::vector<std::size_t> order(source.rank());
    std::iota(order.begin(), order.end(), 0);
    order.erase(order.begin() + from);
    order.insert(order.begin() + to, from);
    return transposed(source, order);
}

Array Workspace::expanded(const Array& source, const Dims& dims) {
    const Dims strides = broadcastStrides(source.dims, dims);
    return source.count() == volumeOf(dims) ? source.withDims(dims) : gathered(source, dims, strides);
}

Array Workspace::sliced(const Array& source, std::size_t axis, Index first, Index count) {
    require(axis < source.rank() && first >= 0 && count >= 0 && count <= source.dims[axis] - first,
            "a part reaches past the end of its tensor");
    if (count == source.dims[axis])
        return source;
    Dims dims = source.dims;
    dims[axis] = count;
    const Dims strides = stridesOf(source.dims);
    return gathered(source, dims, strides, first * strides[axis]);
}

Array Workspace::taken(const Array& source, std::size_t axis, const Integers& indices, const std::byte* fill) {
    Dims dims = source.dims;
    dims[axis] = std::ssize(indices);
    Array target = makeLike(source, dims);
    const Index inner = volumeOf(dims, axis + 1);
    const Index size = source.elementSize();
    constexpr std::array<std::byte, 8> zero{};
    parallel(volumeOf(dims, 0, axis + 1), inner, [&](Index begin, Index end) {
        for (Index row = begin, outer = begin / dims[axis], place = begin % dims[axis]; row < end;) {
            const Index index = indices[place];
            // Neighbours are copied together.
            Index count = 1;
            while (index >= 0 && count < std::min(end - row, dims[axis] - place) &&
                   indices[place + count] == index + count)
                ++count;
            std::byte* into = target.data + row * inner * size;
            if (index < 0)
                copyElements(size, fill != nullptr ? fill : zero.data(), 0, into, inner);
            else
                copyElements(size, source.data + (outer * source.dims[axis] + index) * inner * size,
                             count * inner == 1 ? 0 : 1, into, count * inner);
            row += count;
            if (place += count; place == dims[axis]) {
                place = 0;
                ++outer;
            }
        }
    });
    return target;
}

Array Workspace::concatenated(const std::vector<Array>& parts, std::size_t axis) {
    require(!parts.empty() && axis < parts[0].rank(), "there is nothing to join along that axis");
    if (std::ranges::any_of(parts, [&](const Array& part) { return part.legend != parts[0].legend; })) {
        std::vector<Array> recoded = parts;
        const std::shared_ptr<const Legend> legend = shareLegend(recoded);
        for (Array& part : recoded) {
            require(isOfStrings(part), "strings can be joined only with strings");
            part.legend = legend;
        }
        return concatenated(recoded, axis);
    }
    Dims dims = parts[0].dims;
    dims[axis] = 0;
    for (const Array& part : parts) {
        bool fits = part.isTensor() && part.dtype == parts[0].dtype && part.rank() == dims.size();
        for (std::size_t each = 0; fits && each < dims.size(); ++each)
            fits = each == axis || part.dims[each] == dims[each];
        if (!fits && part.count() > 0)
            fail(ErrorCode::InvalidArgument,
                 fmt::format("tensors of {} {} and {} {} cannot be joined", nameOf(parts[0].elementType()),
                             formatDims(parts[0].dims), nameOf(part.elementType()), formatDims(part.dims)));
        dims[axis] += fits ? part.dims[axis] : 0;
    }
    Array target = makeLike(parts[0], dims);
    const Index rows = target.count() == 0 ? 0 : volumeOf(dims, 0, axis);
    parallel(rows, volumeOf(dims, axis), [&](Index begin, Index end) {
        std::byte* into = target.addressOf(begin * volumeOf(dims, axis));
        for (Index row = begin; row < end; ++row) {
            for (const Array& part : parts) {
                const Index length = part.byteSize() / rows;
                into = std::copy_n(part.data + row * length, length, into);
            }
        }
    });
    return target;
}

Array Workspace::stacked(std::vector<Array> parts, std::size_t axis) {
    for (Array& part : parts) {
        require(axis <= part.rank(), "a tensor has too few axes");
        part.dims.insert(part.dims.begin() + axis, 1);
    }
    return concatenated(parts, axis);
}

}  // namespace ember::runtime
