#include "core/runtime/dense/layers.h"

#include "core/runtime/dense/windows.h"
#include "core/runtime/kernels/simd.h"

#include <algorithm>

namespace ember::runtime::dense {
namespace {

Index paddedSize(Index size, const WindowAxis& axis) {
    return axis.padBegin + size + axis.padEnd;
}

bool suitsWindowLines(const Window& window, Index channels) {
    return channels >= WindowLine::fewestChannels && window[0].kernel <= WindowLine::mostLines &&
           window[0].dilation == 1 && window[1].dilation == 1;
}

WindowLine windowLine(const Call& call, const Window& window, Index line, const SourceLines& source, float* target) {
    const Dims& in = call.dims(0);
    const Dims& out = call.outputDims();
    const Index top = line % out[2] * window[0].stride - window[0].padBegin;
    WindowLine made{.begin = std::max<Index>(-top, 0),
                    .end = std::min(window[0].kernel, in[2] - top),
                    .sourceWidth = in[3],
                    .channels = in[1],
                    .kernelWidth = window[1].kernel,
                    .stride = window[1].stride,
                    .padding = window[1].padBegin,
                    .width = out[3]};
    made.target = target;
    for (Index row = made.begin; row < made.end; ++row)
        made.lines[row] = source(line / out[2] * in[2] + top + row);
    return made;
}

SourceLines linesOf(const Array& images) {
    return
        [first = images.floats(), size = images.dims[3] * images.dims[1]](Index line) { return first + line * size; };
}

/// Calls `work` for each line of the result, with the position of its first element.
void forEachLine(Call& call, const std::function<void(Index line, Index position)>& work) {
    const Dims& out = call.outputDims();
    const Index lines = out[0] * out[2];
    const Index band = dividedUp(1 << 13, out[3] * out[1]);
    shareOut(call, dividedUp(lines, band), [&](Index item, Index /*worker*/) {
        for (Index line = item * band; line < std::min(lines, (item + 1) * band); ++line)
            work(line, line * out[3] * out[1]);
    });
}

}  // namespace

ChannelsLast::ChannelsLast(Call& call, const Dims& dims)
    : m_copy(sharedPrimitive(call, "channels last " + formatDims(dims), [&] { return onednn::channelsLast(dims); })) {}

Array ChannelsLast::arranged(Call& call, Array floats) const {
    return m_copy->arrange(Role::Destination, std::move(floats), call.memory());
}

Array ChannelsLast::addendOf(Call& call) const {
    return call.fusion().sums ? arranged(call, call.takeFloats(Fusion::addend)) : Array();
}

std::unique_ptr<Convolution> Convolution::make(Call& call, const onednn::ConvolutionShape& shape, const Array& bias) {
    if (shape.transposed || shape.source.size() != 4)
        return nullptr;
    const WindowAxis& across = shape.window[1];
    const bool isDepthwise = shape.weights[0] == shape.source[1] && shape.destination[1] == shape.source[1] &&
                             suitsWindowLines(shape.window, shape.source[1]) && across.stride <= 2 &&
                             (across.kernel == 3 || across.kernel == 5 || across.kernel == 7);
    return shape.weights.size() == 4 || isDepthwise ? std::make_unique<Convolution>(call, shape, bias) : nullptr;
}

Convolution::Convolution(Call& call, const onednn::ConvolutionShape& shape, const Array& bias)
    : m_window(shape.window), m_isDepthwise(shape.weights.size() != 4), m_source(call, shape.source),
      m_result(call, shape.destination), m_bias(bias) {
    const Index filters = shape.destination[1];
    const Index depth = volumeOf(call.dims(1), 1);
    const std::string method = "channels last";
    if (!call.packed(1, method).isTensor()) {
        const Array weights = m_isDepthwise ? call.transposed(foldedFilters(call), {2, 3, 1, 0})
                                            : call.transposed(foldedFilters(call), {0, 2, 3, 1});
        call.keepPacked(1, method,
                        m_isDepthwise ? call.copied(weights, Memory::Use::Lasting)
                                      : packed(call, {weights.floats(), 1, depth}, depth, filters));
    }
    m_weights = call.packed(1, method);
    if (m_isDepthwise && !bias.isTensor())
        m_bias = call.zeros(DType::F32, {filters});
    if (!m_isDepthwise && m_window[0].kernel * m_window[1].kernel * m_window[0].stride * m_window[1].stride > 1)
        findWindows(call);
}

void Convolution::findWindows(Call& call) {
    const Dims& in = call.dims(0);
    const Dims& out = call.outputDims();
    const WindowAxis& down = m_window[0];
    const WindowAxis& across = m_window[1];
    const Index line = paddedSize(in[3], across) * in[1];
    m_starts = call.make(DType::I64, {out[0] * out[2] * out[3]}, Memory::Use::Lasting);
    Index* start = m_starts.integers();
    for (Index row = 0; row < out[0] * out[2]; ++row) {
        const Index top = row / out[2] * paddedSize(in[2], down) + row % out[2] * down.stride;
        for (Index x = 0; x < out[3]; ++x)
            *start++ = top * line + x * across.stride * in[1];
    }
    // Without dilation, a line of the window is one run.
    for (Index y = 0; y < down.kernel; ++y) {
        for (Index x = 0; x < (across.dilation == 1 ? 1 : across.kernel); ++x)
            m_runs.push_back(y * down.dilation * line + x * across.dilation * in[1]);
    }
}

Array Convolution::padded(Call& call) const {
    const Dims& in = call.dims(0);
    const Index channels = in[1];
    const Index height = paddedSize(in[2], m_window[0]);
    const Index width = paddedSize(in[3], m_window[1]);
    Array source = call.floats(0);
    // A picture's few planes are interleaved on the way.
    const bool hasPlanes = !source.blocking && channels > 1 && channels <= 4;
    if (!hasPlanes)
        source = m_source.arranged(call, std::move(source));
    if (m_isDepthwise || (!hasPlanes && height == in[2] && width == in[3]))
        return source;
    Array result = call.make(DType::F32, {in[0], height, width, channels});
    call.parallel(in[0] * height, width * channels, [&](Index begin, Index end) {
        for (Index line = begin; line < end; ++line) {
            const Index y = line % height - m_window[0].padBegin;
            float* target = result.floats() + line * width * channels;
            float* const last = target + width * channels;
            if (y >= 0 && y < in[2]) {
                const float* image = source.floats() + line / height * volumeOf(in, 1);
                target = std::fill_n(target, m_window[1].padBegin * channels, 0.0F);
                for (Index channel = 0; hasPlanes && channel < channels; ++channel) {
                    const float* plane = image + (channel * in[2] + y) * in[3];
                    for (Index x = 0; x < in[3]; ++x)
                        target[x * channels + channel] = plane[x];
                }
                if (!hasPlanes)
                    std::copy_n(image + y * in[3] * channels, in[3] * channels, target);
                target += in[3] * channels;
            }
            std::fill(target, last, 0.0F);
        }
    });
    return result;
}

Multiplication Convolution::product(const Call& call, const float* source) const {
    const Dims& out = call.outputDims();
    return {.rows = out[0] * out[2] * out[3],
            .depth = volumeOf(call.dims(1), 1),
            .columns = out[1],
            .left = {source, call.dims(0)[1], m_starts.integers(), m_runs},
            .panels = m_weights.floats(),
            .targetStride = out[1],
            .tail = {m_bias.floats(), nullptr, call.fusion().activation}};
}

void Convolution::filterLine(const Call& call, Index line, const SourceLines& source, const float* addend,
                             float* target) const {
    const std::optional<Eltwise>& activation = call.fusion().activation;
    const std::optional<Bounds> bounds = addend == nullptr ? boundsOf(activation) : std::nullopt;
    const WindowLine window = windowLine(call, m_window, line, source, target);
    convolveDepthwise(window, {m_weights.floats(), m_bias.floats(), bounds.value_or(Bounds())});
    if (addend != nullptr)
        simd::combine(Binary::Add, target, 1, addend, 1, target, window.width * window.channels);
    if (activation && !bounds)
        activate(*activation, target, window.width * window.channels);
}

void Convolution::run(Call& call) const {
    const Array source = padded(call);
    const Array addend = m_result.addendOf(call);
    // A depthwise line is written before the addend's is read.
    Array result = addend.owner.use_count() == 1 && !m_isDepthwise ? addend : m_result.made(call);
    if (m_isDepthwise) {
        const SourceLines lines = linesOf(source);
        forEachLine(call, [&](Index line, Index position) {
            filterLine(call, line, lines, addend.isTensor() ? addend.floats() + position : nullptr,
                       result.floats() + position);
        });
    } else {
        Multiplication whole = product(call, source.floats());
        whole.target = result.floats();
        whole.tail.addend = addend.floats();
        multiply(call, whole);
    }
    call.setImplementation(m_isDepthwise ? "built-in depthwise" : "built-in packed product");
    call.give(std::move(result));
}

bool tryMaxPool(Call& call, const Window& window) {
    const Array& source = call.stored(0);
    if (call.wants(1) || !onednn::hasChannelsLast(source) || !suitsWindowLines(window, source.dims[1]))
        return false;
    for (std::size_t axis = 0; axis < window.size(); ++axis) {
        const WindowAxis& along = window[axis];
        if (along.padBegin >= along.kernel || along.padBegin < 0 ||
            (call.outputDims()[axis + 2] - 1) * along.stride - along.padBegin >= source.dims[axis + 2])
            return false;
    }
    const Array result = call.prepared<ChannelsLast>([&] { return ChannelsLast(call, call.outputDims()); }).made(call);
    const SourceLines lines = linesOf(source);
    forEachLine(call, [&](Index line, Index position) {
        poolLargest(windowLine(call, window, line, lines, result.floats() + position));
    });
    call.setImplementation("built-in channels last");
    call.give(result);
    return true;
}

void runProduct(Call& call, const Array& source, const Array& panels, const Array& bias) {
    const Index depth = source.dims.back();
    const Index rows = source.count() / depth;
    const Index columns = call.expected().count() / rows;
    const Array addend = call.fusion().sums ? call.as(Fusion::addend, DType::F32) : Array();
    const Array result = call.make(DType::F32, call.outputDims());
    multiply(call, {.rows = rows,
                    .depth = depth,
                    .columns = columns,
                    .left = {source.floats(), depth},
                    .panels = panels.floats(),
                    .target = result.floats(),
                    .targetStride = columns,
                    .tail = {bias.floats(), addend.floats(), call.fusion().activation}});
    call.setImplementation("built-in packed product");
    call.give(result);
}

}  // namespace ember::runtime::dense
