#include "core/runtime/kernels/toolkit.h"
#include "core/tensor/interpolation.h"

#include <algorithm>
#include <array>
#include <cmath>

namespace ember::runtime {
namespace {

/// Positions in a plane, with their weights.
using Samples = std::vector<std::pair<Index, double>>;

/// Keeps a coordinate from a file within what an index can hold. NaN goes to one end.
double tamed(double coordinate) {
    return std::fmin(std::fmax(coordinate, -1e15), 1e15);
}

struct GridMethod {
    int reach = 1;  ///< 0 for the nearest sample, 1 for a line, 2 for a cubic.
    std::string padding;
    bool alignsCorners = false;

    /// Gives -1 where the padding is zeros.
    Index inside(Index index, Index size) const {
        if (index >= 0 && index < size)
            return index;
        if (padding != "reflection")
            return padding == "border" ? std::clamp<Index>(index, 0, size - 1) : -1;
        const Index period = alignsCorners ? std::max<Index>(2 * size - 2, 1) : 2 * size;
        index = (index % period + period) % period;
        return index < size ? index : period - index - (alignsCorners ? 0 : 1);
    }

    /// Takes the samples one axis further.
    void extend(const Samples& outer, double coordinate, Index size, Samples& samples) const {
        const auto extent = static_cast<double>(size);
        double x = tamed(alignsCorners ? (coordinate + 1) / 2 * (extent - 1) : ((coordinate + 1) * extent - 1) / 2);
        x = reach == 0 ? std::nearbyint(static_cast<float>(x)) : x;
        const auto low = static_cast<Index>(std::floor(x));
        samples.clear();
        for (Index near = low - (reach == 2 ? 1 : 0); near <= low + reach; ++near) {
            const double distance = x - static_cast<double>(near);
            const Index index = inside(near, size);
            for (std::size_t each = 0; index >= 0 && each < outer.size(); ++each)
                samples.emplace_back(outer[each].first * size + index,
                                     outer[each].second *
                                         (reach == 2 ? cubicWeight(distance) : linearWeight(distance)));
        }
    }
};

void gridSample(Call& call) {
    const std::string mode = call.attributes().text("mode");
    const GridMethod method{mode == "nearest"         ? 0
                            : mode.ends_with("cubic") ? 2
                                                      : 1,
                            call.attributes().text("padding_mode"), call.attributes().flag("align_corners")};
    const Array source = call.as(0, DType::F64);
    const Array grid = call.as(1, DType::F64);
    const Dims plane = spatialDims(source.dims);
    const Index rank = std::ssize(plane);
    require(grid.dims.back() == rank && source.count() > 0,
            "the grid needs a coordinate for each spatial axis of the input");
    const Array result = call.make(DType::F64, call.outputDims());
    const Index channels = source.dims[1];
    const Index area = volumeOf(plane);
    const Index points = volumeOf(result.dims, 2);
    call.parallel(source.dims[0] * points, 16 * channels, [&](Index begin, Index end) {
        Samples samples;
        Samples outer;
        for (Index point = begin; point < end; ++point) {
            samples.assign(1, {0, 1});
            for (Index axis = 0; axis < rank; ++axis) {
                outer.swap(samples);
                method.extend(outer, grid.doubles()[(point + 1) * rank - 1 - axis], plane[axis], samples);
            }
            for (Index channel = point / points * channels; channel < (point / points + 1) * channels; ++channel) {
                double sum = 0;
                for (const auto& [position, weight] : samples)
                    sum += weight * source.doubles()[channel * area + position];
                result.doubles()[channel * points + point % points] = sum;
            }
        }
    });
    call.give(result);
}

void affineGrid(Call& call) {
    const Dims& dims = call.outputDims();
    const Index rank = dims.back();
    const bool alignsCorners = call.attributes().flag("align_corners");
    const Array points = call.make(DType::F64, {volumeOf(dims, 1, rank + 1), rank + 1});
    for (Index point = 0; point < points.dims[0]; ++point) {
        double* row = points.doubles() + point * (rank + 1);
        for (Index axis = rank, rest = point; axis > 0; rest /= dims[axis--]) {
            const auto x = static_cast<double>(rest % dims[axis]);
            const auto size = static_cast<double>(dims[axis]);
            *row++ = alignsCorners ? 2 * x / std::max(size - 1, 1.0) - 1 : (2 * x + 1) / size - 1;
        }
        *row = 1;
    }
    call.give(multiplied(call, points, call.input(0), true));
}

/// One cell of one region, in every channel.
struct Cell {
    Index region = 0;
    std::array<Index, 2> index{};  ///< Row and column.
};

/// `samplesOf` says what a cell reads. Those are summed, or the largest is taken.
void poolRegions(Call& call, const Integers& images, bool takesLargest,
                 const std::function<Samples(const Cell&)>& samplesOf) {
    const Array source = call.as(0, DType::F64);
    const Array result = call.make(DType::F64, call.outputDims());
    require(std::ssize(images) == result.dims[0] && source.count() > 0, "each region needs an image");
    const Index channels = source.dims[1];
    const Index cells = volumeOf(result.dims, 2);
    call.parallel(result.dims[0] * cells, 32 * channels, [&](Index begin, Index end) {
        for (Index item = begin; item < end; ++item) {
            const Index region = item / cells;
            const Samples samples = samplesOf({region, {item % cells / result.dims[3], item % result.dims[3]}});
            for (Index channel = 0; channel < channels; ++channel) {
                const double* plane =
                    source.doubles() +
                    (resolveIndex(images[region], source.dims[0]) * channels + channel) * volumeOf(source.dims, 2);
                double value = takesLargest && !samples.empty() ? -INFINITY : 0;
                for (const auto& [position, weight] : samples)
                    value = takesLargest ? std::max(weight * plane[position], value) : value + weight * plane[position];
                result.doubles()[(region * channels + channel) * cells + item % cells] = value;
            }
        }
    });
    call.give(result);
}

Samples crossed(const std::array<Samples, 2>& axes, Index width) {
    Samples samples;
    for (const auto& [row, ofRow] : axes[0]) {
        for (const auto& [column, ofColumn] : axes[1])
            samples.emplace_back(row * width + column, ofRow * ofColumn);
    }
    return samples;
}

void alignRegions(Call& call) {
    const Attributes attributes = call.attributes();
    const Dims& dims = call.outputDims();
    const std::vector<double> boxes = call.reals(1, 4 * dims[0], 0);
    const double scale = attributes.real("spatial_scale", 1);
    const bool shifts =
        attributes.text("coordinate_transformation_mode", call.opset() < 16 ? "" : "half_pixel") == "half_pixel";
    const bool takesLargest = attributes.text("mode") == "max";
    const Index ratio = attributes.integer("sampling_ratio", 0);
    poolRegions(call, call.integers(2), takesLargest, [&](const Cell& cell) {
        std::array<Samples, 2> axes;
        for (std::size_t axis = 0; axis < 2; ++axis) {
            const double* box = &boxes[4 * cell.region + 1 - axis];
            const Index size = call.dims(0)[2 + axis];
            const double span = (box[2] - box[0]) * scale;
            const double step = (shifts ? span : std::max(span, 1.0)) / static_cast<double>(dims[2 + axis]);
            const double count = ratio > 0 ? static_cast<double>(ratio) : std::ceil(static_cast<float>(step));
            require(count <= 4096, "a region needs too many samples");
            for (Index sample = 0; static_cast<double>(sample) < count; ++sample) {
                const double x =
                    box[0] * scale - (shifts ? 0.5 : 0) +
                    step * (static_cast<double>(cell.index[axis]) + (static_cast<double>(sample) + 0.5) / count);
                const double share = !(x >= -1 && x <= static_cast<double>(size)) ? 0 : takesLargest ? 1 : 1 / count;
                const double held = std::clamp(tamed(x), 0.0, static_cast<double>(size - 1));
                const auto low = static_cast<Index>(held);
                axes[axis].emplace_back(low, share * (1 - (held - std::floor(held))));
                axes[axis].emplace_back(std::min(low + 1, size - 1), share * (held - std::floor(held)));
            }
        }
        return crossed(axes, call.dims(0)[3]);
    });
}

void maxPoolRegions(Call& call) {
    const Dims& dims = call.outputDims();
    const std::vector<double> boxes = call.reals(1, 5 * dims[0], 0);
    const double scale = call.attributes().real("spatial_scale", 1);
    Integers images(dims[0]);
    for (Index region = 0; region < dims[0]; ++region)
        images[region] = static_cast<Index>(tamed(boxes[5 * region]));
    poolRegions(call, images, true, [&](const Cell& cell) {
        std::array<Samples, 2> axes;
        for (std::size_t axis = 0; axis < 2; ++axis) {
            const double* box = &boxes[5 * cell.region + 2 - axis];
            const double start = std::round(box[0] * scale);
            const float step = static_cast<float>(std::max(std::round(box[2] * scale) - start + 1, 1.0)) /
                               static_cast<float>(dims[2 + axis]);
            const auto edge = [&](double offset) {
                return std::clamp<Index>(static_cast<Index>(tamed(start + offset)), 0, call.dims(0)[2 + axis]);
            };
            const auto place = static_cast<float>(cell.index[axis]);
            for (Index index = edge(std::floor(place * step)); index < edge(std::ceil((place + 1) * step)); ++index)
                axes[axis].emplace_back(index, 1);
        }
        return crossed(axes, call.dims(0)[3]);
    });
}

}  // namespace

Kernels samplingKernels() {
    return {{"AffineGrid", affineGrid},
            {"GridSample", gridSample},
            {"MaxRoiPool", maxPoolRegions},
            {"RoiAlign", alignRegions}};
}

}  // namespace ember::runtime
