// Convolutions and pooling of 8-bit codes. They work with the channels last.
#include "core/runtime/quantised/integer_product.h"
#include "core/runtime/quantised/kernels.h"
#include "core/runtime/quantised/operands.h"
#include "core/runtime/quantised/windows.h"
#include "core/runtime/quantised/winograd.h"

#include <cmath>
#include <cstring>

namespace ember::runtime {
namespace {

using namespace quantised;

/// Over images that have their channels last. `kernel` is as for `windowOf`.
Window windowOver(Call& call, Dims images, const Integers& kernel = {}) {
    std::rotate(images.begin() + 1, images.end() - 1, images.end());
    return windowOf(call.node(), ember::dimsOf(shapeOf(images)), kernel);
}

/// Each window as a row, with `width` channels from `firstChannel` on.
CodeRows rowsOf(const Windows& windows, Index firstChannel, Index width, Coding coding) {
    struct Piece {
        Index from;
        Index length;
    };
    std::vector<Piece> pieces;
    for (const Index tap : windows.taps) {
        if (!pieces.empty() && pieces.back().from + pieces.back().length == firstChannel + tap)
            pieces.back().length += width;
        else
            pieces.push_back({firstChannel + tap, width});
    }
    return {volumeOf(windows.dims), coding,
            [&windows, pieces](Index first, Index count, std::uint8_t* rows, Index stride) {
                windows.forEach(first, count, [&](Index index, const std::uint8_t* window) {
                    std::uint8_t* next = rows + index * stride;
                    for (const Piece piece : pieces) {
                        for (Index done = 0; done < piece.length; done += blockDepth)
                            std::memcpy(next + done, window + piece.from + done, blockDepth);
                        next += piece.length;
                    }
                });
            }};
}

/// A matrix for each group, or the taps of a convolution that has a group for each channel.
struct Filters {
    std::vector<CodeMatrix> groups;
    std::vector<std::int32_t> depthwise;  ///< Less their zero points, as [taps, channels + panelColumns].
};

std::shared_ptr<Filters> filtersOf(Call& call, std::size_t weights, std::size_t zeroPoint) {
    const Array& given = codesAt(call, weights);
    const Array codes = call.moved(given, 1, given.rank() - 1);
    const Index count = codes.dims[0];
    const Index depth = volumeOf(codes.dims, 1);
    const Index groups = call.attributes().integer("group", 1);
    const Array zeros = perChannel(call, zerosAt(call, zeroPoint, codes.dtype), count);
    auto filters = std::make_shared<Filters>();
    if (groups == count && codes.dims.back() == 1) {
        const Integers values = integersOf(codes);
        filters->depthwise.resize(depth * (count + panelColumns));
        for (Index index = 0; index < count * depth; ++index)
            filters->depthwise[index % depth * (count + panelColumns) + index / depth] =
                static_cast<std::int32_t>(values[index]) - zeros.elements<std::int32_t>()[index / depth];
        return filters;
    }
    for (Index first = 0; first < count; first += count / groups)
        filters->groups.emplace_back(call, WeightCodes{codes.elements<std::uint8_t>() + first * depth,
                                                       codes.dtype == DType::I8, depth, count / groups, true,
                                                       zeros.elements<std::int32_t>() + first});
    return filters;
}

void convolveDepthwise(Call& call, const Windows& windows, Coding coding, const std::vector<std::int32_t>& weights,
                       Epilogue& epilogue, const Array& result) {
    const Index stride = windows.channels + panelColumns;
    for (Index first = 0; first < std::ssize(weights); first += stride) {
        for (Index channel = 0; channel < windows.channels; ++channel)
            epilogue.offsets[channel] = static_cast<std::int32_t>(
                Index{epilogue.offsets[channel]} - Index{coding.unsignedZero()} * weights[first + channel]);
    }
    const Target target = epilogue.into(result.dtype, result.data);
    const CodeKernels& kernels = codeKernels();
    call.parallel(volumeOf(windows.dims), std::ssize(weights) / 4, [&](Index begin, Index end) {
        alignas(lineBytes) std::int32_t sums[mostColumns];
        windows.forEach(begin, end - begin, [&](Index index, const std::uint8_t* window) {
            for (Index first = 0; first < windows.channels; first += mostColumns) {
                const Index count = std::min(mostColumns, windows.channels - first);
                kernels.sumTaps(window + first, windows.taps, coding, &weights[first], stride, count, sums);
                kernels.finish(sums, 1, count, target.at(begin + index, first));
            }
        });
    });
}

/// Gives a result with its channels last. The input `weights` has its zero point in the input `zeroPoint`.
Array convolved(Call& call, const Array& images, Coding coding, std::size_t weights, std::size_t zeroPoint,
                Epilogue& epilogue) {
    const Window window = windowOver(call, images.dims, spatialDims(call.dims(weights)));
    Dims dims{images.dims[0]};
    for (const WindowAxis& axis : window)
        dims.push_back(*axis.output.number());
    dims.push_back(epilogue.columns);
    Array result = call.make(call.expected().dtype, dims);
    const Target target = epilogue.into(result.dtype, result.data);
    const Index width = call.dims(weights)[1];
    if (call.isConstant(weights) && width == images.dims.back() && WinogradFilters::suit(window, width)) {
        const auto filters = derivedFrom<WinogradFilters>(call, weights, {zeroPoint}, [&] {
            const Array& codes = codesAt(call, weights);
            const Array zeros = perChannel(call, zerosAt(call, zeroPoint, codes.dtype), epilogue.columns);
            return std::make_shared<WinogradFilters>(call, codes, zeros.elements<std::int32_t>());
        });
        filters->convolve(call, images, coding, window, target);
        call.setImplementation(codeKernels().name + " winograd");
        return result;
    }
    const auto filters =
        derivedFrom<Filters>(call, weights, {zeroPoint}, [&] { return filtersOf(call, weights, zeroPoint); });
    const Windows windows(call, images, window, coding.zero);
    if (filters->groups.empty())
        convolveDepthwise(call, windows, coding, filters->depthwise, epilogue, result);
    for (Index group = 0; const CodeMatrix& matrix : filters->groups) {
        multiply(call, rowsOf(windows, group * width, width, coding), matrix, target.at(0, group * matrix.columns));
        ++group;
    }
    call.setImplementation(codeKernels().name);
    return result;
}

void convolve(Call& call, std::size_t weights, std::size_t zeroPoint, Epilogue epilogue) {
    const Array& source = codesAt(call, 0);
    const std::size_t last = source.rank() - 1;
    const bool hasChannelsLast = call.attributes().flag("channels_last");
    const Array result = convolved(call, hasChannelsLast ? source : call.moved(source, 1, last),
                                   codingAt(call, 2, source.dtype), weights, zeroPoint, epilogue);
    call.give(hasChannelsLast ? result : call.moved(result, last, 1));
}

void integerConvolution(Call& call) {
    convolve(call, 1, 3, Epilogue(call.dims(1)[0]));
}

void quantisedConvolution(Call& call) {
    Epilogue epilogue(call.dims(3)[0]);
    const Array scales = perChannel(call, call.as(4, DType::F32), epilogue.columns);
    const std::vector<double> bias = call.reals(8, epilogue.columns, 0);
    require(!call.has(8) || call.dtype(8) == DType::I32, "its bias must be i32");
    const float ofSource = scaleAt(call, 1);
    const float ofResult = scaleAt(call, 6);
    for (Index channel = 0; channel < epilogue.columns; ++channel) {
        epilogue.scales[channel] = ofSource * scales.floats()[channel] / ofResult;
        // Quantisers give a faint channel a bias that leaves its sums no room in 32 bits.
        if (std::abs(bias[channel]) <= largestOffset)
            epilogue.offsets[channel] = static_cast<std::int32_t>(bias[channel]);
        else
            epilogue.shifts[channel] = static_cast<float>(bias[channel]) * epilogue.scales[channel];
    }
    epilogue.zero = codingAt(call, 7, call.expected().dtype).zero;
    convolve(call, 3, 5, std::move(epilogue));
}

void maxPool(Call& call) {
    const Array& source = codesAt(call, 0);
    const Coding coding{source.dtype == DType::I8};
    const Windows windows(call, source, windowOver(call, source.dims), -coding.flip());
    const Array result = call.makeOutput();
    const CodeKernels& kernels = codeKernels();
    call.parallel(volumeOf(windows.dims), windows.channels * std::ssize(windows.taps) / 16,
                  [&](Index begin, Index end) {
                      windows.forEach(begin, end - begin, [&](Index index, const std::uint8_t* window) {
                          kernels.largestTap(window, windows.taps, coding, windows.channels,
                                             result.elements<std::uint8_t>() + (begin + index) * windows.channels);
                      });
                  });
    call.give(result);
}

void globalAveragePool(Call& call) {
    const Array& given = codesAt(call, 0);
    const Array source = call.attributes().flag("channels_last") ? given : call.moved(given, 1, given.rank() - 1);
    const Coding coding = codingAt(call, 2, source.dtype);
    const Index channels = source.dims.back();
    const Index area = volumeOf(source.dims, 1, source.rank() - 1);
    const float factor = scaleAt(call, 1) / (scaleAt(call, 3) * static_cast<float>(area));
    std::vector<float> means;
    for (Index sample = 0; sample < source.dims[0]; ++sample) {
        Integers sums(channels, -area * coding.unsignedZero());
        for (Index place = 0; place < area; ++place) {
            const std::uint8_t* codes = source.elements<std::uint8_t>() + (sample * area + place) * channels;
            for (Index channel = 0; channel < channels; ++channel)
                sums[channel] += codes[channel] ^ coding.flip();
        }
        for (const Index sum : sums)
            means.push_back(static_cast<float>(sum) * factor);
    }
    const Array result = call.makeOutput();
    codeKernels().quantise(means.data(), result.count(), 1, codingAt(call, 4, result.dtype),
                           result.elements<std::uint8_t>());
    call.give(result);
}

}  // namespace

Kernels codeConvolutionKernels() {
    return {{"ConvInteger", integerConvolution},
            {"QLinearConv", quantisedConvolution},
            {"com.microsoft.NhwcMaxPool", maxPool},
            {"com.microsoft.QLinearConv", quantisedConvolution},
            {"com.microsoft.QLinearGlobalAveragePool", globalAveragePool}};
}

}  // namespace ember::runtime
