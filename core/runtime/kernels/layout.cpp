#include "core/runtime/kernels/elementwise.h"
#include "core/runtime/kernels/toolkit.h"

#include <algorithm>
#include <numeric>

namespace ember::runtime {
namespace {

void identity(Call& call) {
    call.give(call.step().types.empty() ? call.value(0) : call.stored(0));
}

void reshape(Call& call) {
    call.give(call.input(0));
}

void shape(Call& call) {
    const Dims& dims = call.dims(0);
    const Attributes attributes = call.attributes();
    const SliceRange range =
        sliceRange(std::ssize(dims), attributes.integer("start", 0), attributes.integer("end", INT64_MAX), 1);
    call.give(call.fromIntegers(std::span(dims).subspan(range.first, range.count), {range.count}));
}

void size(Call& call) {
    call.give(call.fromIntegers(Integers{call.stored(0).count()}, {}));
}

void transpose(Call& call) {
    const Array& source = call.input(0);
    const std::vector<std::size_t> order = permutationOf(call.node(), source.rank());
    // Does it only swap two runs of axes at the end?
    std::size_t kept = 0;
    while (kept < order.size() && order[kept] == kept)
        ++kept;
    const std::size_t cut = kept < order.size() ? order[kept] : kept;
    std::vector<std::size_t> swapped = orderWithLast({}, order.size());
    std::rotate(swapped.begin() + kept, swapped.begin() + cut, swapped.end());
    const Index rows = volumeOf(source.dims, kept, cut);
    const Index columns = volumeOf(source.dims, cut);
    if (swapped != order || source.dtype != DType::F32 || !source.isAligned() || std::min(rows, columns) < 4)
        return call.give(call.transposed(source, order));
    constexpr Index band = 16;
    const Index bands = (rows + band - 1) / band;
    const Array result = call.makeOutput();
    call.parallel(volumeOf(source.dims, 0, kept) * bands, band * columns, [&](Index begin, Index end) {
        for (Index item = begin; item < end; ++item) {
            const Index matrix = item / bands * rows * columns;
            const Index row = item % bands * band;
            simd::transpose(source.floats() + matrix + row * columns, columns, std::min(band, rows - row), columns,
                            result.floats() + matrix + row, rows);
        }
    });
    call.give(result);
}

/// Joins feature maps by their channels, if all can keep their layout.
bool tryChannelsLast(Call& call) {
    std::vector<Array> pixels;
    for (std::size_t index = 0; index < call.inputCount(); ++index) {
        Array part = call.stored(index);
        if (!onednn::hasChannelsLast(part) || call.axis(1) != 1)
            return false;
        part.blocking = nullptr;
        pixels.push_back(part.withDims({part.dims[0] * volumeOf(part.dims, 2), part.dims[1]}));
    }
    const Array joined = call.concatenated(pixels, 1);
    Array result = call.prepared<onednn::PrimitivePtr>([&] { return onednn::channelsLast(call.outputDims()); })
                       ->makeResult(call.memory());
    result.data = joined.data;
    result.owner = joined.owner;
    call.give(result);
    return true;
}

void concat(Call& call) {
    if (tryChannelsLast(call))
        return;
    std::vector<Array> parts(call.inputCount());
    for (std::size_t index = 0; index < parts.size(); ++index)
        parts[index] = call.input(index);
    call.give(call.concatenated(parts, call.axis(1)));
}

void split(Call& call) {
    const std::size_t axis = call.axis(0);
    Index first = 0;
    for (std::size_t index = 0; index < call.outputCount(); ++index) {
        const Index length = call.outputDims(index)[axis];
        if (call.wants(index))
            call.give(index, call.sliced(call.input(0), axis, first, length));
        first += length;
    }
}

void expand(Call& call) {
    call.give(call.expanded(call.input(0), call.outputDims()));
}

void tile(Call& call) {
    const Dims& source = call.dims(0);
    const Dims sourceStrides = stridesOf(source);
    Dims dims;
    Dims strides;
    for (std::size_t axis = 0; axis < source.size(); ++axis) {
        dims.insert(dims.end(), {call.outputDims()[axis] / source[axis], source[axis]});
        strides.insert(strides.end(), {0, sourceStrides[axis]});
    }
    call.give(call.gathered(call.input(0), dims, strides));
}

/// The axes of a list, or the first `count` where it is empty.
std::vector<std::size_t> axesOrFirst(Integers listed, std::size_t count, std::size_t rank) {
    if (listed.empty()) {
        listed.resize(count);
        std::iota(listed.begin(), listed.end(), 0);
    }
    return resolveAxes(listed, rank);
}

/// A part without gaps shares the source's elements, unless it would keep much more than itself in memory.
Array sharedOrGathered(Call& call, const Array& source, const Dims& dims, const Dims& strides, Index offset) {
    const Dims dense = stridesOf(dims);
    bool shares = 2 * volumeOf(dims) >= source.count();
    for (std::size_t axis = 0; axis < dims.size(); ++axis)
        shares &= dims[axis] == 1 || strides[axis] == dense[axis];
    if (!shares)
        return call.gathered(source, dims, strides, offset);
    Array part = source;
    part.dims = dims;
    part.data = source.addressOf(offset);
    return part;
}

void slice(Call& call) {
    const Array& source = call.input(0);
    const Integers starts = call.integersFrom("starts", 1);
    const Integers ends = call.integersFrom("ends", 2);
    const Integers steps = call.has(4) ? call.integers(4) : Integers(starts.size(), 1);
    const auto axes = axesOrFirst(call.integersFrom("axes", 3), starts.size(), source.rank());
    Dims strides = stridesOf(source.dims);
    Dims dims = source.dims;
    Index offset = 0;
    for (std::size_t index = 0; index < axes.size(); ++index) {
        const SliceRange range = sliceRange(dims[axes[index]], starts.at(index), ends.at(index), steps.at(index));
        offset += range.first * strides[axes[index]];
        strides[axes[index]] *= range.step;
        dims[axes[index]] = range.count;
    }
    call.give(sharedOrGathered(call, source, dims, strides, offset));
}

/// Gives an axis a new length, with `before` new entries in front. Negative pads cut first.
Array padded(Call& call, const Array& source, std::size_t axis, Index before, Index length, std::string_view mode,
             const std::byte* fill) {
    const Index size = source.dims[axis];
    if (before == 0 && length == size)
        return source;
    if (mode == "constant" && fill != nullptr && before >= 0 && length >= before + size) {
        const Array value = call.makeLike(source, {});
        std::copy_n(fill, value.elementSize(), value.data);
        const auto border = [&](Index count) {
            Dims dims = source.dims;
            dims[axis] = count;
            return call.gathered(value, dims, Dims(dims.size(), 0));
        };
        return call.concatenated({border(before), source, border(length - before - size)}, axis);
    }
    const Index first = std::max<Index>(-before, 0);
    const Index kept = std::min(size, length - before) - first;
    require(kept > 0 || mode == "constant", "there is nothing to pad with");
    Integers indices(length);
    for (Index position = 0; position < length; ++position) {
        Index index = position - before - first;
        if (mode == "constant") {
            indices[position] = index >= 0 && index < kept ? first + index : -1;
            continue;
        }
        const Index period = mode == "wrap" ? kept : std::max<Index>(2 * kept - 2, 1);
        index = mode == "edge" ? std::clamp<Index>(index, 0, kept - 1) : (index % period + period) % period;
        indices[position] = first + (index < kept ? index : period - index);
    }
    return call.taken(source, axis, indices, fill);
}

void pad(Call& call) {
    Array result = call.input(0);
    const std::string mode = call.attributes().text("mode", "constant");
    const Integers pads = call.integersFrom(call.opset() < 2 ? "paddings" : "pads", 1);
    const auto axes = axesOrFirst(call.has(3) ? call.integers(3) : Integers(), pads.size() / 2, result.rank());
    const Array fill = call.has(2) && call.stored(2).count() > 0
                           ? call.as(2, result.dtype)
                           : call.scalar(call.attributes().real("value", 0), result.dtype);
    for (std::size_t index = axes.size(); index-- > 0;)
        result = padded(call, result, axes[index], pads[index], call.outputDims()[axes[index]], mode, fill.data);
    call.give(result);
}

void cropOrPad(Call& call) {
    Array result = call.input(0);
    for (std::size_t axis = 0; axis < result.rank(); ++axis) {
        const Index length = call.outputDims()[axis];
        result = padded(call, result, axis, (length - result.dims[axis]) / 2, length, "constant", nullptr);
    }
    call.give(result);
}

void depthToSpace(Call& call) {
    const Dims& in = call.dims(0);
    const Index block = call.attributes().integer("blocksize");
    const Index depth = call.outputDims()[1];
    if (call.attributes().text("mode") == "CRD")
        return call.give(
            call.transposed(call.input(0).withDims({in[0], depth, block, block, in[2], in[3]}), {0, 1, 4, 2, 5, 3}));
    call.give(call.transposed(call.input(0).withDims({in[0], block, block, depth, in[2], in[3]}), {0, 3, 4, 1, 5, 2}));
}

void spaceToDepth(Call& call) {
    const Dims& out = call.outputDims();
    const Index block = call.attributes().integer("blocksize");
    const Array blocks = call.input(0).withDims({out[0], call.dims(0)[1], out[2], block, out[3], block});
    call.give(call.attributes().text("mode") == "CRD" ? call.transposed(blocks, {0, 1, 3, 5, 2, 4})
                                                      : call.transposed(blocks, {0, 3, 5, 1, 2, 4}));
}

void triangle(Call& call) {
    const Array result = call.copied(call.input(0));
    const Index height = result.dims[result.rank() - 2];
    const Index width = result.dims.back();
    const bool upper = call.attributes().flag("upper", true);
    const Index diagonal = std::clamp(call.integer(1, 0), -height - 1, width);
    for (Index row = 0; row < result.count() / width; ++row) {
        const Index edge = std::clamp<Index>(row % height + diagonal + (upper ? 0 : 1), 0, width);
        std::fill(result.addressOf(row * width + (upper ? 0 : edge)),
                  result.addressOf(row * width + (upper ? edge : width)), std::byte{0});
    }
    call.give(result);
}

}  // namespace

Kernels layoutKernels() {
    return {{"CenterCropPad", cropOrPad},
            {"Concat", concat},
            {"DepthToSpace", depthToSpace},
            {"Expand", expand},
            {"Flatten", reshape, Trait::View},
            {"Identity", identity, Trait::View},
            {"Pad", pad},
            {"Reshape", reshape, Trait::View},
            {"Shape", shape},
            {"Size", size},
            {"Slice", slice},
            {"SpaceToDepth", spaceToDepth},
            {"Split", split},
            {"Squeeze", reshape, Trait::View},
            {"Tile", tile},
            {"Transpose", transpose},
            {"Trilu", triangle},
            {"Unsqueeze", reshape, Trait::View}};
}

}  // namespace ember::runtime
