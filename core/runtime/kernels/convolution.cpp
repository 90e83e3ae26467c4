#include "core/runtime/kernels/convolution.h"

#include "core/runtime/kernels/convolution_1d.h"
#include "core/runtime/kernels/winograd.h"

#include <algorithm>
#include <cmath>

namespace ember::runtime {
namespace {

Index groupsOf(Call& call) {
    return call.attributes().integer("group", 1);
}

Window windowFor(Call& call, const Dims& weights, bool transposed = false) {
    return (transposed ? transposedWindowOf : windowOf)(call.node(), ember::dimsOf(shapeOf(call.dims(0))),
                                                        spatialDims(weights));
}

/// [groups, rows of a group, the rest]
Array byGroup(const Array& weights, Index groups) {
    return weights.withDims({groups, weights.dims[0] / groups, volumeOf(weights.dims, 1)});
}

/// Lays the windows of each sample side by side, which makes the convolution a product.
Array convolved(Call& call, const Array& source, const Array& weights) {
    const Dims& dims = call.outputDims();
    const Index groups = groupsOf(call);
    const Taps taps(call, windowFor(call, weights.dims), spatialDims(source.dims), spatialDims(dims));
    std::vector<Array> samples;
    for (Index sample = 0; sample < dims[0]; ++sample) {
        const Array planes = call.sliced(source, 0, sample, 1).withDims({source.dims[1], volumeOf(source.dims, 2)});
        const Array columns =
            call.taken(planes, 1, taps.positions).withDims({groups, volumeOf(weights.dims, 1), taps.windowCount});
        samples.push_back(multiplied(call, byGroup(weights, groups), columns));
    }
    return call.concatenated(samples, 0).withDims(dims);
}

/// Adds up [planes, kernel, windows] into planes of the output's shape.
Array overlaid(Call& call, const Array& columns, const Taps& taps) {
    const Array values = call.converted(columns, DType::F64);
    Array result = call.zeros(DType::F64, call.outputDims());
    const Index length = std::ssize(taps.positions);
    const Index area = volumeOf(result.dims, 2);
    require(values.count() == volumeOf(result.dims, 0, 2) * length, "the number of blocks does not fit the image");
    call.parallel(volumeOf(result.dims, 0, 2), length, [&](Index begin, Index end) {
        for (Index plane = begin; plane < end; ++plane) {
            for (Index tap = 0; tap < length; ++tap) {
                if (taps.positions[tap] >= 0)
                    result.doubles()[plane * area + taps.positions[tap]] += values.doubles()[plane * length + tap];
            }
        }
    });
    return result;
}

Array spreadOut(Call& call, const Array& source, const Array& weights) {
    const Index groups = groupsOf(call);
    const Taps taps(call, windowFor(call, weights.dims, true), spatialDims(call.outputDims()),
                    spatialDims(source.dims));
    const Array grouped = source.withDims({source.dims[0], groups, source.dims[1] / groups, taps.windowCount});
    return overlaid(call, multiplied(call, call.moved(byGroup(weights, groups), 2, 1), grouped), taps);
}

Array withBias(Call& call, const Array& result, const Array& bias) {
    return bias.isTensor()
               ? combined(call, Binary::Add, result, bias.withDims(channelDims(result.dims[1], result.rank())))
               : result;
}

onednn::ConvolutionShape shapeFor(Call& call, bool transposed) {
    const Index groups = groupsOf(call);
    onednn::ConvolutionShape shape{call.dims(0),      call.dims(1),
                                   call.outputDims(), windowFor(call, call.dims(1), transposed),
                                   transposed,        call.has(2) || !call.fusion().shift.empty()};
    shape.weights[0] /= groups;
    if (transposed)
        std::swap(shape.weights[0], shape.weights[1]);
    if (groups > 1)
        shape.weights.insert(shape.weights.begin(), groups);
    return shape;
}

/// Negative pads, and windows that lie wholly in the padding, are left to the general path.
bool suitsPrimitive(const onednn::ConvolutionShape& shape) {
    return volumeOf(shape.source) > 0 && shape.window.size() <= 3 &&
           std::ranges::all_of(shape.window, [](const WindowAxis& axis) {
               return std::min(axis.padBegin, axis.padEnd) >= 0 && std::max(axis.padBegin, axis.padEnd) < axis.reach();
           });
}

struct Convolution : Layer {
    std::unique_ptr<Winograd> winograd;
    std::unique_ptr<dense::Convolution> direct;

    std::string method() const { return primitive ? primitive->implementation() : "general"; }
};

/// In the layout that the primitive takes, if there is one.
Array arrangedWeights(Call& call, const Convolution& layer, bool transposed) {
    Array weights = foldedFilters(call);
    if (!layer.primitive)
        return weights;
    const Dims& dims = call.dims(1);
    if (transposed)
        weights =
            call.moved(weights.withDims({groupsOf(call), dims[0] / groupsOf(call), dims[1], volumeOf(dims, 2)}), 2, 1);
    return layer.primitive->arrange(Role::Weights, weights, call.memory());
}

bool usesBF16(const Call& call) {
    return call.state().options.arithmetic == Arithmetic::BF16 && call.dtype() == DType::F32;
}

bool suitsOwnKernels(const Call& call, const onednn::ConvolutionShape& shape) {
    return suitsPrimitive(shape) && !usesBF16(call) && call.isConstant(1) && call.isConstant(2);
}

Convolution prepare(Call& call, bool transposed) {
    const onednn::ConvolutionShape shape = shapeFor(call, transposed);
    const bool bf16 = usesBF16(call);
    const onednn::Tail tail{call.fusion().sums, call.fusion().activation};
    Convolution made;
    if (computeTypeOf(call.dtype()) != DType::F32)
        return made;
    if (call.isConstant(2))
        made.bias = foldedBias(call, shape.destination[1]);
    if (suitsOwnKernels(call, shape)) {
        made.winograd = call.state().options.fuse ? Winograd::make(call, shape, made.bias) : nullptr;
        made.direct = made.winograd ? nullptr : dense::Convolution::make(call, shape, made.bias);
    }
    if (made.winograd || made.direct)
        return made;
    made.primitive = suitsPrimitive(shape) ? onednn::convolution(shape, tail, bf16) : nullptr;
    if (made.primitive && made.primitive->isReference())
        made.primitive = nullptr;
    if (!call.isConstant(1))
        return made;
    const Array packed = call.packed(1, made.method());
    if (packed.isTensor() && made.primitive && !made.primitive->takes(packed)) {
        // The same kernel usually takes the layout that it chose for an earlier shape, if it is asked to.
        const onednn::PrimitivePtr other = onednn::convolution(shape, tail, bf16, packed);
        made.primitive = other && other->implementation() == made.method() ? other : made.primitive;
    }
    if (made.primitive ? !made.primitive->takes(packed) : !packed.isTensor())
        call.keepPacked(1, made.method(), arrangedWeights(call, made, transposed));
    made.weights = call.packed(1, made.method());
    if (made.primitive)
        made.weights = made.primitive->arrange(Role::Weights, made.weights, call.memory());
    return made;
}

template <bool Transposed>
void convolution(Call& call) {
    if (tryConvolution1d(call, Transposed))
        return;
    auto& layer = call.prepared<Convolution>([&] { return prepare(call, Transposed); });
    if (layer.winograd)
        return layer.winograd->run(call);
    if (layer.direct)
        return layer.direct->run(call);
    const bool isSingle = computeTypeOf(call.dtype()) == DType::F32;
    if (isSingle && !call.isConstant(1))
        layer.weights = arrangedWeights(call, layer, Transposed);
    if (isSingle && !call.isConstant(2))
        layer.bias = foldedBias(call, call.outputDims()[1]);
    if (layer.primitive)
        return runLayer(call, layer, call.floats(0));
    const Array weights = isSingle ? layer.weights : call.input(1);
    const Array result = Transposed ? spreadOut(call, call.input(0), weights) : convolved(call, call.input(0), weights);
    giveWithTail(call, withBias(call, result, isSingle ? layer.bias : call.value(2)));
}

/// Interpolates linearly along each axis, with zeros around the plane.
double interpolated(const double* plane, std::span<const Index> dims, const double* point) {
    if (dims.empty())
        return *plane;
    if (!(*point > -1 && *point < static_cast<double>(dims[0])))
        return 0;
    const Index stride = volumeOf({dims.begin() + 1, dims.end()});
    const double low = std::floor(*point);
    double sum = 0;
    for (const double near : {low, low + 1}) {
        if (near >= 0 && near < static_cast<double>(dims[0]))
            sum += (1 - std::abs(*point - near)) *
                   interpolated(plane + static_cast<Index>(near) * stride, dims.subspan(1), point + 1);
    }
    return sum;
}

void deformedConvolution(Call& call) {
    const Dims& dims = call.outputDims();
    const Dims plane = spatialDims(call.dims(0));
    const Window window = windowFor(call, call.dims(1));
    const Index channels = call.dims(0)[1];
    const Index taps = volumeOf(call.dims(1), 2);
    const Index windows = volumeOf(dims, 2);
    const Index rank = std::ssize(plane);
    const Index offsetGroups = call.attributes().integer("offset_group", 1);
    require(offsetGroups > 0 && channels % offsetGroups == 0, "'offset_group' does not divide the channels");
    const Array source = call.as(0, DType::F64);
    const Array offsets = call.as(2, DType::F64).withDims({dims[0], offsetGroups, taps, rank, windows});
    const std::vector<double> mask = call.reals(4, dims[0] * offsetGroups * taps * windows, 1);
    const Array columns = call.make(DType::F64, {dims[0], groupsOf(call), volumeOf(call.dims(1), 1), windows});
    call.parallel(dims[0] * channels * taps, 32 * windows, [&](Index begin, Index end) {
        std::vector<double> point(rank);
        for (Index item = begin * windows; item < end * windows; ++item) {
            const Index planeIndex = item / windows / taps;
            const Index row = planeIndex / (channels / offsetGroups) * taps + item / windows % taps;
            Index tap = item / windows % taps;
            Index place = item % windows;
            for (Index axis = rank; axis-- > 0; tap /= window[axis].kernel, place /= dims[axis + 2]) {
                const WindowAxis& along = window[axis];
                point[axis] = static_cast<double>(place % dims[axis + 2] * along.stride - along.padBegin +
                                                  tap % along.kernel * along.dilation) +
                              offsets.doubles()[(row * rank + axis) * windows + item % windows];
            }
            columns.doubles()[item] =
                mask[row * windows + item % windows] *
                interpolated(source.doubles() + planeIndex * volumeOf(plane), plane, point.data());
        }
    });
    call.give(withBias(call, multiplied(call, byGroup(call.input(1), groupsOf(call)), columns).withDims(dims),
                       call.value(3)));
}

void columnsToImage(Call& call) {
    const Window window = windowOf(call.node(), ember::dimsOf(shapeOf(call.outputDims())), call.integers(2));
    Dims windows;
    for (const WindowAxis& axis : window)
        windows.push_back(*axis.output.number());
    call.give(overlaid(call, call.input(0), Taps(call, window, spatialDims(call.outputDims()), windows)));
}

}  // namespace

std::unique_ptr<dense::Convolution> directConvolution(Call& call) {
    const onednn::ConvolutionShape shape = shapeFor(call, false);
    return suitsOwnKernels(call, shape) ? dense::Convolution::make(call, shape, foldedBias(call, shape.destination[1]))
                                        : nullptr;
}

Dims spatialDims(const Dims& dims) {
    return {dims.begin() + std::min<Index>(2, std::ssize(dims)), dims.end()};
}

Dims channelDims(Index channels, std::size_t rank) {
    Dims dims(std::max<std::size_t>(rank, 2), 1);
    dims[1] = channels;
    return dims;
}

Taps::Taps(Workspace& workspace, const Window& window, const Dims& plane, const Dims& windows) : positions{0} {
    for (std::size_t axis = 0; axis < window.size(); ++axis) {
        const WindowAxis& along = window[axis];
        const std::uint64_t count = elementCount(shapeOf({std::ssize(positions), along.kernel, windows[axis]}));
        if (count > 1 << 20)
            workspace.memory().checkRoomFor(count * sizeof(Index));
        Integers longer;
        longer.reserve(count);
        for (Index tap = 0; tap < kernelSize * along.kernel; ++tap) {
            workspace.progress().checkCancelled();
            for (Index place = 0; place < windowCount * windows[axis]; ++place) {
                const Index outer = positions[tap / along.kernel * windowCount + place / windows[axis]];
                const Index index =
                    place % windows[axis] * along.stride - along.padBegin + tap % along.kernel * along.dilation;
                const bool isBeyond = outer == beyondPadding || index >= plane[axis] + along.padEnd;
                const bool isInside = outer >= 0 && index >= 0 && index < plane[axis];
                longer.push_back(isInside ? outer * plane[axis] + index : isBeyond ? beyondPadding : padding);
            }
        }
        positions = std::move(longer);
        kernelSize *= along.kernel;
        windowCount *= windows[axis];
    }
}

Kernels convolutionKernels() {
    return {{"Col2Im", columnsToImage},
            {"Conv", convolution<false>},
            {"ConvTranspose", convolution<true>},
            {"DeformConv", deformedConvolution}};
}

}  // namespace ember::runtime
