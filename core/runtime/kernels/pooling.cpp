#include "core/runtime/dense/layers.h"
#include "core/runtime/kernels/toolkit.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace ember::runtime {
namespace {

using onednn::Pooling;

Window windowFor(Call& call) {
    if (!call.node().op.starts_with("Global"))
        return windowOf(call.node(), ember::dimsOf(shapeOf(call.dims(0))));
    Window window;
    for (const Index size : spatialDims(call.dims(0)))
        window.push_back({.kernel = size});
    return window;
}

/// oneDNN has no `ceil_mode`, so that becomes padding unless pads are counted. Null for the rarer kinds of window.
onednn::PrimitivePtr poolingFor(Call& call, Pooling kind, const Array& source) {
    Window window = windowFor(call);
    for (std::size_t index = 0; index < window.size(); ++index) {
        WindowAxis& axis = window[index];
        const Index reached =
            (call.outputDims()[index + 2] - 1) * axis.stride + axis.reach() - axis.padBegin - source.dims[index + 2];
        if (axis.dilation > 1 || (kind == Pooling::AverageWithPads && reached > axis.padEnd) ||
            std::max({reached, axis.padBegin, axis.padEnd}) >= axis.kernel)
            return nullptr;
        axis.padEnd = std::max(axis.padEnd, reached);
    }
    return window.empty() || window.size() > 3 ? nullptr : onednn::pooling(kind, source, call.outputDims(), window);
}

bool tryPrimitive(Call& call, Pooling kind) {
    if (computeTypeOf(call.dtype()) != DType::F32 || call.wants(1) || call.stored(0).count() == 0)
        return false;
    const Array source = call.floats(0);
    auto* primitive = primitiveFor(call, [&] { return poolingFor(call, kind, source); });
    if (primitive == nullptr || (kind == Pooling::Max && !staysWithin(call, source))) {
        call.setImplementation({});
        return false;
    }
    call.give(primitive->run(call.memory(), {{Role::Source, source}}));
    return true;
}

/// The elements under one window.
struct Patch {
    Index output = 0;
    std::vector<double> values;
    Integers positions;  ///< In the whole input.
    Index pads = 0;
};

void pool(Call& call, const std::function<double(const Patch&)>& summarise) {
    const Array source = call.as(0, DType::F64);
    const Taps taps(call, windowFor(call), spatialDims(source.dims), spatialDims(call.outputDims()));
    const Index area = volumeOf(source.dims, 2);
    const Array result = call.make(DType::F64, call.outputDims());
    call.parallel(result.count(), 4 * taps.kernelSize, [&](Index begin, Index end) {
        for (Patch patch{begin}; patch.output < end; ++patch.output) {
            patch.values.clear();
            patch.positions.clear();
            patch.pads = 0;
            for (Index tap = 0; tap < taps.kernelSize; ++tap) {
                const Index position = taps.positions[tap * taps.windowCount + patch.output % taps.windowCount];
                patch.pads += position == Taps::padding ? 1 : 0;
                if (position < 0)
                    continue;
                patch.positions.push_back(patch.output / taps.windowCount * area + position);
                patch.values.push_back(source.doubles()[patch.positions.back()]);
            }
            result.doubles()[patch.output] = summarise(patch);
        }
    });
    call.give(result);
}

void maxPool(Call& call) {
    if (dense::tryMaxPool(call, windowFor(call)) || tryPrimitive(call, Pooling::Max))
        return;
    const Dims plane = spatialDims(call.dims(0));
    const Index area = volumeOf(plane);
    Dims strides = stridesOf(plane);
    for (std::size_t axis = 0; call.attributes().flag("storage_order") && axis < plane.size(); ++axis)
        strides[axis] = volumeOf(plane, 0, axis);
    const Array indices = call.make(DType::I64, call.outputDims());
    pool(call, [&](const Patch& patch) {
        std::size_t best = 0;
        for (std::size_t index = 1; index < patch.values.size(); ++index)
            best = patch.values[index] > patch.values[best] || std::isnan(patch.values[index]) ? index : best;
        const Index position = patch.values.empty() ? -1 : patch.positions[best];
        indices.integers()[patch.output] =
            position < 0 ? -1 : position / area * area + offsetAt(position % area, plane, strides);
        return position < 0 ? -INFINITY : patch.values[best];
    });
    call.give(1, indices);
}

void averagePool(Call& call) {
    const bool countsPads = call.attributes().flag("count_include_pad");
    if (tryPrimitive(call, countsPads ? Pooling::AverageWithPads : Pooling::Average))
        return;
    pool(call, [&](const Patch& patch) {
        const Index count = std::ssize(patch.values) + (countsPads ? patch.pads : 0);
        return std::reduce(patch.values.begin(), patch.values.end()) / static_cast<double>(std::max<Index>(count, 1));
    });
}

void normPool(Call& call) {
    const double order =
        call.opset() < 2 ? call.attributes().real("p", 2) : static_cast<double>(call.attributes().integer("p", 2));
    pool(call, [&](const Patch& patch) {
        double sum = 0;
        for (const double value : patch.values)
            sum += std::pow(std::abs(value), order);
        return std::pow(sum, 1 / order);
    });
}

/// The indices count in the output, which is how PyTorch and onnxruntime read them.
void unpool(Call& call) {
    const Array& values = call.input(0);
    const Integers positions = integersOf(call.input(1).withDims(values.dims));
    const Array result = call.zeros(values.dtype, call.outputDims());
    for (Index index = 0; index < std::ssize(positions); ++index)
        std::copy(values.addressOf(index), values.addressOf(index + 1),
                  result.addressOf(resolveIndex(positions[index], result.count())));
    call.give(result);
}

}  // namespace

Kernels poolingKernels() {
    return {{"AveragePool", averagePool}, {"GlobalAveragePool", averagePool},
            {"GlobalLpPool", normPool},   {"LpPool", normPool},
            {"MaxPool", maxPool},         {"MaxUnpool", unpool}};
}

}  // namespace ember::runtime
