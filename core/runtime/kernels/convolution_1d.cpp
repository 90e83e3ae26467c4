// Tensors stay row-major, as the steps around these work along time. A block of positions is turned so that its
// channels come last, multiplied by one panel of filters after another, and turned back.
#include "core/runtime/kernels/convolution_1d.h"

#include "core/base/parallel.h"
#include "core/runtime/dense/tiles.h"
#include "core/runtime/kernels/convolution_1d_tiles.h"
#include "core/runtime/kernels/elementwise.h"
#include "core/runtime/kernels/toolkit.h"

#include <algorithm>
#include <numeric>

namespace ember::runtime {
namespace {

using dense::dividedUp;
using simd::tileLength;

/// Winograd's sums of larger values might overflow, and they would spread what is not finite over a tile.
constexpr float largestValue = 1e15F;

/// The sizes of a node. Channels and filters are those of one group.
struct Geometry {
    Geometry(Call& call, bool isTransposed)
        : transposed(isTransposed), groups(call.attributes().integer("group", 1)), channels(call.dims(0)[1] / groups),
          filters(call.outputDims()[1] / groups), length(call.dims(0)[2]), outputs(call.outputDims()[2]),
          window((transposed ? transposedWindowOf : windowOf)(call.node(), ember::dimsOf(shapeOf(call.dims(0))),
                                                              {call.dims(1)[2]})[0]) {}

    bool transposed;
    Index groups;
    Index channels;
    Index filters;
    Index length;
    Index outputs;
    WindowAxis window;
};

/// What a run reads and writes.
struct Operands {
    Operands(Call& call, Array values)
        : source(std::move(values)), addend(call.fusion().sums ? call.as(Fusion::addend, DType::F32) : Array()),
          result(call.make(DType::F32, call.outputDims())), activation(call.fusion().activation) {}

    /// Applies the tail to a run of the result.
    void finish(Index position, Index count) const {
        float* values = result.floats() + position;
        if (addend.isTensor())
            simd::combine(Binary::Add, values, 1, addend.floats() + position, 1, values, count);
        if (activation)
            dense::activate(*activation, values, count);
    }

    Array source;
    Array addend;
    Array result;
    std::optional<Eltwise> activation;
};

/// A convolution as products with packed filters. A transposed one of stride s counts as one of stride 1, with s
/// columns for each filter: one for each of the outputs that lie between two inputs.
class PanelConvolution {
public:
    PanelConvolution(Call& call, const Geometry& geometry, const Array& bias)
        : m_of(geometry), m_phases(m_of.transposed ? m_of.window.stride : 1), m_columns(m_of.filters * m_phases),
          m_taps(dividedUp(m_of.window.kernel, m_phases)), m_stride(m_of.window.stride / m_phases),
          m_dilation(m_of.window.dilation), m_padding(m_of.window.padBegin), m_positions(m_of.outputs),
          m_width(dense::panelWidth()), m_panels(dividedUp(m_columns, m_width)),
          m_paddedChannels(dividedUp(m_of.channels, simd::rowAlignment) * simd::rowAlignment),
          // The extra line keeps the rows of a tile out of each other's cache sets.
          m_pitch(m_paddedChannels + (m_paddedChannels % 128 == 0 ? simd::rowAlignment : 0)) {
        if (m_of.transposed) {
            m_padding = m_taps - 1 - m_of.window.padBegin / m_phases;
            m_skipped = m_of.window.padBegin % m_phases;
            m_positions = dividedUp(m_skipped + m_of.outputs, m_phases);
        }
        // Transformed weights take up to 2.5 times the room, and the transforms must be a small part of the work.
        const bool transforms = call.state().options.fuse && m_stride == 1 && m_dilation <= 16 && m_taps >= 2 &&
                                std::min(m_of.channels, m_columns) >= 16 && m_of.channels * m_columns <= 1 << 18;
        const std::string method = transforms ? "1-D Winograd" : "1-D panels";
        if (!call.packed(1, method).isTensor())
            call.keepPacked(1, method, packedFilters(call, transforms));
        m_weights = call.packed(1, method);
        m_points = m_weights.dims[1] == m_taps ? 0 : pointsOfTaps();
        m_bias = call.zeros(DType::F32, {m_of.groups, m_panels * m_width});
        for (Index column = 0; bias.isTensor() && column < m_of.groups * m_columns; ++column)
            m_bias.floats()[column / m_columns * m_panels * m_width + column % m_columns] =
                bias.floats()[column / m_phases];
    }

    std::string implementation() const { return m_points > 0 ? "built-in Winograd 1-D" : "built-in 1-D"; }

    /// False where the source has values that would spoil their neighbours.
    bool run(Call& call, const Operands& operands) const {
        // A row of a product is a position, or a tile. Tiles come in sets that cover a stretch.
        const Index set = m_points > 0 ? m_dilation : 1;
        const Index span = m_points > 0 ? tileLength : 1;
        const Index sets = dividedUp(m_positions, set * span);
        // A block fits in the second-level cache, unless too few rows would share each pass over the weights.
        const Index rowBytes = std::max(m_points, m_stride) * m_pitch * static_cast<Index>(sizeof(float));
        const Index most = std::clamp<Index>((192 << 10) / rowBytes, 48, 288);
        const Index rows = dividedUp(sets, dividedUp(sets * set, most)) * set;
        const Index blocks = dividedUp(sets * set, rows);
        const Index units = operands.result.dims[0] * m_of.groups * blocks;
        const Index threads = threadCount();
        const Index shares = units >= 8 * threads ? 1 : std::min(m_panels, threads / std::gcd(units, threads));
        std::atomic<bool> isTame = true;
        const Index cost = rows * m_weights.count() / (m_of.groups * shares) / 16;
        call.parallel(units * shares, cost, [&](Index begin, Index end) {
            for (Index item = begin; item < end && isTame; ++item) {
                const Index unit = item / shares;
                const Index first = unit % blocks * rows;
                const Block block{unit / blocks, first * span, std::min(rows, sets * set - first),
                                  item % shares * m_panels / shares, (item % shares + 1) * m_panels / shares};
                if (!(m_points > 0 ? runTiles(call, operands, block) : runPositions(call, operands, block)))
                    isTame = false;
            }
        });
        return isTame;
    }

private:
    struct Block {
        Index plane;  ///< Counts the groups of all samples.
        Index position;
        Index rows;
        Index firstPanel;
        Index endPanel;
    };

    // More than five taps are cut into segments of four. A segment reads the tile after that of the one before, so all
    // share one transform of the source.
    Index segments() const { return dividedUp(m_taps - 1, tileLength); }
    Index tapsOf(Index segment) const { return segment + 1 < segments() ? tileLength : m_taps - segment * tileLength; }
    Index pointsOfTaps() const { return std::max(tapsOf(0), tapsOf(segments() - 1)) + tileLength - 1; }
    /// The last point is the last tap alone, which a short last segment lacks.
    Index segmentsAt(Index point) const {
        const bool isLacked = point + 1 == pointsOfTaps() && tapsOf(segments() - 1) < tapsOf(0);
        return segments() - (isLacked ? 1 : 0);
    }

    /// [groups · columns, channels, taps]
    Array filtersOf(Call& call) const {
        if (!m_of.transposed)
            return foldedFilters(call);
        Integers order;
        for (Index phase = 0; phase < m_phases; ++phase) {
            for (Index tap = phase + (m_taps - 1) * m_phases; tap >= 0; tap -= m_phases)
                order.push_back(tap < m_of.window.kernel ? tap : -1);
        }
        const Array split = call.taken(call.converted(call.input(1), DType::F32), 2, order);
        return call.moved(split.withDims({m_of.groups, m_of.channels, m_columns, m_taps}), 2, 1);
    }

    /// [groups · panels, taps or the segments of all points, channels · width]
    Array packedFilters(Call& call, bool transforms) const {
        const Array filters = filtersOf(call);
        transforms = transforms && staysWithin(call, filters, largestValue);
        const Index points = transforms ? pointsOfTaps() : 0;
        const Index size = m_of.channels * m_width;
        const Index layers = transforms ? (points - 1) * segments() + segmentsAt(points - 1) : m_taps;
        Array packed = call.make(DType::F32, {m_of.groups * m_panels, layers, size}, Memory::Use::Lasting);
        call.parallel(packed.dims[0], layers * size, [&](Index begin, Index end) {
            const Array room = call.make(DType::F32, {transforms ? m_taps : 0, size});
            for (Index panel = begin; panel < end; ++panel) {
                const Index column = panel % m_panels * m_width;
                const float* first =
                    filters.floats() + (panel / m_panels * m_columns + column) * m_of.channels * m_taps;
                float* target = packed.floats() + panel * layers * size;
                for (Index tap = 0; tap < m_taps; ++tap)
                    dense::pack({first + tap, m_taps, m_of.channels * m_taps}, m_of.channels,
                                std::min(m_width, m_columns - column),
                                (transforms ? room.floats() : target) + tap * size);
                for (Index point = 0; point < points; ++point) {
                    for (Index segment = 0; segment < segmentsAt(point); ++segment, target += size)
                        simd::transformTaps(points, point, room.floats() + segment * tileLength * size, tapsOf(segment),
                                            size, target);
                }
            }
        });
        return packed;
    }

    /// Writes `count` positions of the padded source as rows of channels.
    void stage(const Operands& operands, Index plane, Index position, Index count, float* rows) const {
        const Index first = position - m_padding;
        const Index begin = std::clamp<Index>(-first, 0, count);
        const Index end = std::clamp(m_of.length - first, begin, count);
        std::fill(rows, rows + begin * m_pitch, 0.0F);
        std::fill(rows + end * m_pitch, rows + count * m_pitch, 0.0F);
        for (Index row = begin; m_pitch > m_of.channels && row < end; ++row)
            std::fill(rows + row * m_pitch + m_of.channels, rows + (row + 1) * m_pitch, 0.0F);
        if (begin < end)
            simd::transpose(operands.source.floats() + plane * m_of.channels * m_of.length + first + begin, m_of.length,
                            m_of.channels, end - begin, rows + begin * m_pitch, m_pitch);
    }

    /// Writes rows of a panel's width to the result.
    void emit(const Operands& operands, const Block& block, Index panel, Index count, const float* rows) const {
        const Index column = panel * m_width;
        const Index columns = std::min(m_width, m_columns - column);
        const Index plane = block.plane * m_of.filters * m_of.outputs;
        count = std::min(count, m_positions - block.position);
        if (!m_of.transposed) {
            const Index corner = plane + column * m_of.outputs + block.position;
            simd::transpose(rows, m_width, count, columns, operands.result.floats() + corner, m_of.outputs);
            for (Index index = 0; index < columns; ++index)
                operands.finish(corner + index * m_of.outputs, count);
            return;
        }
        for (Index index = 0; index < columns; ++index) {
            float* target = operands.result.floats() + plane + (column + index) / m_phases * m_of.outputs;
            const Index first = block.position * m_phases + (column + index) % m_phases - m_skipped;
            const Index end = std::min(count, dividedUp(m_of.outputs - first, m_phases));
            for (Index row = first < 0 ? 1 : 0; row < end; ++row)
                target[first + row * m_phases] = rows[row * m_width + index];
        }
    }

    Index panelNumber(const Block& block, Index panel) const { return block.plane % m_of.groups * m_panels + panel; }
    const float* weightsOf(const Block& block, Index panel) const {
        return m_weights.floats() + panelNumber(block, panel) * m_weights.dims[1] * m_weights.dims[2];
    }
    const float* biasOf(const Block& block, Index panel) const {
        return m_bias.floats() + panelNumber(block, panel) * m_width;
    }

    Integers runsOf(Index count, Index distance) const {
        Integers runs(count);
        for (Index run = 0; run < count; ++run)
            runs[run] = run * distance * m_pitch;
        return runs;
    }

    static bool isTame(const Array& staged) {
        return simd::largestMagnitude({staged.floats(), static_cast<std::size_t>(staged.count())}) <= largestValue;
    }

    bool runPositions(Call& call, const Operands& operands, const Block& block) const {
        // Taps that lie far apart are staged each by itself.
        const Index stretch = (block.rows - 1) * m_stride + 1;
        const Index distance = std::min(m_dilation, stretch);
        const Array staged = call.make(DType::F32, {stretch + (m_taps - 1) * distance, m_pitch});
        for (Index tap = 0; tap < (distance < m_dilation ? m_taps : 1); ++tap)
            stage(operands, block.plane, block.position * m_stride + tap * m_dilation,
                  distance < m_dilation ? stretch : staged.dims[0], staged.floats() + tap * distance * m_pitch);
        // Where the stride does not divide a transposed kernel, zeros fill it up.
        if (m_taps * m_phases != m_of.window.kernel && !isTame(staged))
            return false;
        const Integers runs = runsOf(m_taps, distance);
        const Array sums = call.make(DType::F32, {block.rows, m_width});
        for (Index panel = block.firstPanel; panel < block.endPanel; ++panel) {
            dense::multiply({.rows = block.rows,
                             .depth = m_taps * m_of.channels,
                             .columns = m_width,
                             .left = {.data = staged.floats(), .stride = m_stride * m_pitch, .runs = runs},
                             .panels = weightsOf(block, panel),
                             .target = sums.floats(),
                             .targetStride = m_width,
                             .tail = {biasOf(block, panel)}});
            emit(operands, block, panel, block.rows, sums.floats());
        }
        return true;
    }

    bool runTiles(Call& call, const Operands& operands, const Block& block) const {
        const Index tiles = block.rows + (segments() - 1) * m_dilation;
        const simd::Tiling in{m_points, m_dilation, tiles, m_paddedChannels, m_pitch, (tiles | 1) * m_pitch};
        const simd::Tiling out{m_points, m_dilation, block.rows, m_width, m_width, (block.rows | 1) * m_width};
        const Array staged =
            call.make(DType::F32, {tiles * tileLength + (m_points - tileLength) * m_dilation, m_pitch});
        stage(operands, block.plane, block.position, staged.dims[0], staged.floats());
        if (!isTame(staged))
            return false;
        const Array points = call.make(DType::F32, {m_points, in.pointStride});
        simd::transformRows(in, staged.floats(), points.floats());
        const Integers runs = runsOf(segments(), m_dilation);
        const Array products = call.make(DType::F32, {m_points + tileLength, out.pointStride});
        float* sums = products.floats() + m_points * out.pointStride;
        for (Index panel = block.firstPanel; panel < block.endPanel; ++panel) {
            for (Index point = 0; point < m_points; ++point)
                dense::multiply({.rows = block.rows,
                                 .depth = segmentsAt(point) * m_of.channels,
                                 .columns = m_width,
                                 .left = {.data = points.floats() + point * in.pointStride,
                                          .stride = m_pitch,
                                          .runs = std::span(runs).first(segmentsAt(point))},
                                 .panels = weightsOf(block, panel) + point * segments() * m_weights.dims[2],
                                 .target = products.floats() + point * out.pointStride,
                                 .targetStride = m_width,
                                 .tail = {point == simd::pointOfBias ? biasOf(block, panel) : nullptr}});
            simd::transformProducts(out, products.floats(), sums);
            emit(operands, block, panel, block.rows * tileLength, sums);
        }
        return true;
    }

    Geometry m_of;
    Index m_phases;
    Index m_columns;
    Index m_taps;
    Index m_stride;
    Index m_dilation;
    Index m_padding;
    Index m_positions;
    Index m_skipped = 0;  ///< The phases of the first position that are cut off.
    Index m_width;
    Index m_panels;
    Index m_paddedChannels;
    Index m_pitch;
    Index m_points = 0;  ///< Zero without Winograd's method.
    Array m_weights;
    Array m_bias;
};

/// Adds the taps of one filter to its outputs from `begin` up to `end`, whatever the strides and the edges.
void addTaps(const Geometry& of, const simd::Filter& filter, Index weightStride, Index begin, Index end,
             float* target) {
    const WindowAxis& window = of.window;
    std::fill(target + begin, target + end, filter.bias);
    for (Index tap = 0; begin < end && tap < window.kernel; ++tap) {
        // An index on the coarse side meets `index · stride + shift` on the fine side.
        const Index shift = tap * window.dilation - window.padBegin;
        const auto firstAt = [&](Index fine) { return dividedUp(std::max<Index>(fine - shift, 0), window.stride); };
        const Index first = of.transposed ? firstAt(begin) : std::max(begin, firstAt(0));
        const Index last = of.transposed ? std::min(of.length, firstAt(end)) : std::min(end, firstAt(of.length));
        for (Index channel = 0; channel < of.channels; ++channel) {
            const float weight = filter.weights[channel * weightStride + tap];
            const float* samples = filter.source + channel * of.length;
            for (Index coarse = first, fine = first * window.stride + shift; coarse < last;
                 ++coarse, fine += window.stride)
                target[of.transposed ? fine : coarse] += weight * samples[of.transposed ? coarse : fine];
        }
    }
}

/// For too few filters in a group to fill a panel, as in a depthwise layer: each slides along its rows.
void slideFilters(Call& call, const Geometry& of, const Array& weights, const Array& bias, const Operands& operands) {
    constexpr Index piece = 2048;
    const WindowAxis& window = of.window;
    const Index pieces = dividedUp(of.outputs, piece);
    const Index cost = std::min(piece, of.outputs) * of.channels * window.kernel / 4;
    call.parallel(volumeOf(operands.result.dims, 0, 2) * pieces, cost, [&](Index firstItem, Index endItem) {
        for (Index item = firstItem; item < endItem; ++item) {
            const Index row = item / pieces;
            const Index number = row % (of.groups * of.filters);
            const Index own = of.transposed ? number / of.filters * of.filters * of.channels + number % of.filters
                                            : number * of.channels;
            simd::Filter filter{operands.source.floats() + row / of.filters * of.channels * of.length,
                                of.channels,
                                of.length,
                                weights.floats() + own * window.kernel,
                                window.kernel,
                                window.dilation,
                                bias.isTensor() ? bias.floats()[number] : 0};
            const Index weightStride = (of.transposed ? of.filters : 1) * window.kernel;
            float* target = operands.result.floats() + row * of.outputs;
            const Index begin = item % pieces * piece;
            const Index end = std::min(of.outputs, begin + piece);
            const Index inside = std::max(begin, window.padBegin);
            const Index beyond = std::min(end, of.length + window.padBegin - window.reach() + 1);
            if (of.transposed || window.stride > 1 || beyond - inside < simd::rowAlignment) {
                addTaps(of, filter, weightStride, begin, end, target);
            } else {
                addTaps(of, filter, weightStride, begin, inside, target);
                addTaps(of, filter, weightStride, beyond, end, target);
                filter.source += inside - window.padBegin;
                simd::slide(filter, beyond - inside, target + inside);
            }
            operands.finish(row * of.outputs + begin, end - begin);
        }
    });
}

struct Convolution1d {
    Geometry geometry;
    Array bias;
    Array weights;  ///< Only for sliding.
    std::optional<PanelConvolution> panels;
};

Convolution1d prepare(Call& call, bool transposed) {
    Convolution1d made{Geometry(call, transposed), foldedBias(call, call.outputDims()[1])};
    const Geometry& of = made.geometry;
    const WindowAxis& window = of.window;
    if (window.padBegin < 0)
        return made;
    // With a stride, sliding has no vectors.
    const bool isThin = of.filters < 4;
    if (isThin && (window.stride == 1 && !transposed ? true : of.channels * window.kernel <= 4 * window.stride)) {
        const std::string method = "1-D filters";
        if (!call.packed(1, method).isTensor())
            call.keepPacked(1, method, foldedFilters(call));
        made.weights = call.packed(1, method);
    } else if ((!isThin || of.groups == 1) && window.stride <= 2 * window.kernel &&
               (!transposed || window.dilation == 1)) {
        made.panels.emplace(call, of, made.bias);
    }
    return made;
}

}  // namespace

bool tryConvolution1d(Call& call, bool transposed) {
    if (call.dims(0).size() != 3 || computeTypeOf(call.dtype()) != DType::F32 || !call.isConstant(1) ||
        !call.isConstant(2) || call.stored(0).count() == 0 || call.stored(1).count() == 0 ||
        call.state().options.arithmetic == Arithmetic::BF16 || (transposed && call.step().fusion))
        return false;
    // The other paths keep what they have prepared in the same place.
    const auto& layer = call.prepared<Convolution1d>([&] { return prepare(call, transposed); });
    if (!layer.panels && !layer.weights.isTensor())
        return false;
    const Operands operands(call, call.as(0, DType::F32));
    if (!layer.panels)
        slideFilters(call, layer.geometry, layer.weights, layer.bias, operands);
    else if (!layer.panels->run(call, operands))
        return false;
    call.setImplementation(layer.panels ? layer.panels->implementation() : "built-in 1-D");
    call.give(operands.result);
    return true;
}

}  // namespace ember::runtime
