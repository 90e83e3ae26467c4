#include "core/runtime/kernels/winograd.h"

#include "core/base/parallel.h"
#include "core/runtime/dense/tiles.h"
#include "core/runtime/kernels/simd.h"

#include <algorithm>
#include <cmath>

namespace ember::runtime {
namespace {

using dense::dividedUp;

/// The width of every panel divides this.
constexpr Index widestPanel = 32;

/// Transformed weights take 4 or 1.8 times the room, and enough tiles have to share each pass over them.
Index tileSideFor(const Dims& result, Index channels) {
    constexpr Index fewestTiles = 48;
    for (const auto& [side, mostFilters] : {std::pair<Index, Index>(4, 128 * 128), {2, 256 * 256}}) {
        if (channels * result[1] <= mostFilters &&
            result[0] * dividedUp(result[2], side) * dividedUp(result[3], side) >= fewestTiles)
            return side;
    }
    return 0;
}

Array transformedFilters(Call& call, Index side) {
    const Array weights = foldedFilters(call);
    constexpr Index taps = 9;
    const Index filters = weights.dims[0];
    const Index channels = weights.dims[1];
    const Index size = channels * widestPanel;
    Array result = call.make(DType::F32, {(side + 2) * (side + 2), filters * channels}, Memory::Use::Lasting);
    call.parallel(filters / widestPanel, taps * size, [&](Index begin, Index end) {
        const Array panels = call.make(DType::F32, {taps, size});
        for (Index part = begin; part < end; ++part) {
            for (Index tap = 0; tap < taps; ++tap)
                dense::pack({weights.floats() + part * size * taps + tap, taps, channels * taps}, channels, widestPanel,
                            panels.floats() + tap * size);
            simd::transformFilters(side, panels.floats(), size, result.floats() + part * size, filters * channels);
        }
    });
    return result;
}

}  // namespace

std::unique_ptr<Winograd> Winograd::make(Call& call, const onednn::ConvolutionShape& shape, const Array& bias) {
    const auto isDense = [](const WindowAxis& axis) {
        return axis.kernel == 3 && axis.stride == 1 && axis.dilation == 1;
    };
    const auto fillsVectors = [](Index channels) { return channels > 0 && channels % widestPanel == 0; };
    if (shape.transposed || shape.source.size() != 4 || shape.weights.size() != 4 ||
        !std::ranges::all_of(shape.window, isDense) || !fillsVectors(shape.source[1]) ||
        !fillsVectors(shape.destination[1]) || !dense::boundsOf(call.fusion().activation))
        return nullptr;
    // Once the weights are transformed, their size of tile serves every shape.
    const std::string method = "Winograd";
    if (!call.packed(1, method).isTensor()) {
        const Index side = tileSideFor(shape.destination, shape.source[1]);
        if (side == 0)
            return nullptr;
        call.keepPacked(1, method, transformedFilters(call, side));
    }
    return std::make_unique<Winograd>(call, shape, call.packed(1, method), bias);
}

Winograd::Winograd(Call& call, const onednn::ConvolutionShape& shape, Array weights, const Array& bias)
    : m_side(std::lround(std::sqrt(weights.dims[0])) - 2), m_window(shape.window), m_source(call, shape.source),
      m_result(call, shape.destination), m_weights(std::move(weights)),
      m_bias(bias.isTensor() ? bias : call.zeros(DType::F32, {shape.destination[1]})) {}

void Winograd::run(Call& call) const {
    const Dims& in = call.dims(0);
    const Dims& out = call.outputDims();
    const Array source = m_source.arranged(call, call.floats(0));
    const Array addend = m_result.addendOf(call);
    const Array result = m_result.made(call);
    const auto [low, high] = *dense::boundsOf(call.fusion().activation);
    const Index across = dividedUp(out[3], m_side);
    const Index perImage = across * dividedUp(out[2], m_side);
    const Index tiles = out[0] * perImage;
    const Index points = m_weights.dims[0];
    // A block's tiles and small weights share the second-level cache. Large weights stream past more tiles.
    const Index most = dense::tileRows * (m_weights.byteSize() < 1 << 20 ? 2 : 8);
    const Index block = std::min(most, dividedUp(dividedUp(tiles, threadCount()), dense::tileRows) * dense::tileRows);
    // The extra line keeps the points of a tile out of each other's cache sets.
    const Index strideIn = block * in[1] + simd::rowAlignment;
    const Index strideOut = block * out[1] + simd::rowAlignment;
    call.parallel(dividedUp(tiles, block), points * block * in[1] * out[1], [&](Index begin, Index end) {
        const Array transformed = call.make(DType::F32, {points, strideIn});
        const Array products = call.make(DType::F32, {points, strideOut});
        const auto tileIn = [&](const Dims& dims, Index tile, Index top, Index left) {
            return simd::Tile{m_side,
                              tile / perImage * volumeOf(dims, 1),
                              dims[2],
                              dims[3],
                              dims[1],
                              tile % perImage / across * m_side - top,
                              tile % across * m_side - left};
        };
        for (Index first = begin * block; first < std::min(tiles, end * block); first += block) {
            const Index count = std::min(block, tiles - first);
            for (Index index = 0; index < count; ++index)
                simd::transformSource(tileIn(in, first + index, m_window[0].padBegin, m_window[1].padBegin),
                                      source.floats(), transformed.floats() + index * in[1], strideIn);
            for (Index point = 0; point < points; ++point)
                dense::multiply({.rows = count,
                                 .depth = in[1],
                                 .columns = out[1],
                                 .left = {transformed.floats() + point * strideIn, in[1]},
                                 .panels = m_weights.floats() + point * m_weights.dims[1],
                                 .target = products.floats() + point * strideOut,
                                 .targetStride = out[1]});
            for (Index index = 0; index < count; ++index)
                simd::transformResult(tileIn(out, first + index, 0, 0), products.floats() + index * out[1], strideOut,
                                      {m_bias.floats(), addend.floats(), low, high}, result.floats());
        }
    });
    call.setImplementation(m_side == 4 ? "built-in Winograd 4×4" : "built-in Winograd 2×2");
    call.state().mayHideNan = true;
    call.give(result);
}

}  // namespace ember::runtime
