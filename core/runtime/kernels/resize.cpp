#include "core/runtime/kernels/toolkit.h"
#include "core/tensor/interpolation.h"

#include <algorithm>
#include <cmath>

namespace ember::runtime {
namespace {

struct ResizedAxis {
    Index from = 0;
    Index to = 0;
    double scale = 1;
    double start = 0;  ///< Of the region that `tf_crop_and_resize` reads.
    double end = 1;

    bool operator==(const ResizedAxis&) const = default;
};

std::vector<ResizedAxis> axesOf(Call& call) {
    const Attributes attributes = call.attributes();
    std::vector<ResizedAxis> axes(call.dims(0).size());
    const std::vector<std::size_t> listed =
        attributes.has("axes") ? resolveAxes(attributes.integers("axes"), axes.size()) : orderWithLast({}, axes.size());
    for (std::size_t axis = 0; axis < axes.size(); ++axis)
        axes[axis] = {call.dims(0)[axis], call.outputDims()[axis]};
    require(call.stored(0).count() > 0, "there is nothing to interpolate between");

    std::vector<double> scales;
    if (attributes.has("height_scale")) {
        scales = {1, 1, attributes.real("height_scale", 1), attributes.real("width_scale", 1)};
    } else if (const std::vector<float> given = attributes.reals("scales"); !given.empty()) {
        scales.assign(given.begin(), given.end());
    } else if (!call.has(3) || call.stored(3).count() == 0) {
        scales = call.reals(call.opset() < 11 || call.node().op == "Upsample" ? 1 : 2);
    } else {
        scales = call.reals(3, std::ssize(listed), 1);
        for (std::size_t index = 0; index < listed.size(); ++index)
            scales[index] /= static_cast<double>(axes[listed[index]].from);
        if (const std::string policy = attributes.text("keep_aspect_ratio_policy", "stretch"); policy != "stretch")
            scales.assign(scales.size(), policy == "not_larger" ? std::ranges::min(scales) : std::ranges::max(scales));
    }
    const bool crops = attributes.text("coordinate_transformation_mode") == "tf_crop_and_resize" && call.has(1);
    const std::vector<double> region = crops ? call.reals(1, 2 * std::ssize(listed), 0) : std::vector<double>();
    for (std::size_t index = 0; index < listed.size(); ++index) {
        ResizedAxis& axis = axes[listed[index]];
        axis.scale = scales.at(index);
        axis.start = crops ? region[index] : 0;
        axis.end = crops ? region[listed.size() + index] : 1;
    }
    return axes;
}

/// A node's way to interpolate.
class Method {
public:
    explicit Method(Call& call)
        : m_attributes(call.node()), m_isOld(call.opset() < 11 || call.node().op == "Upsample"),
          m_mode(m_attributes.text("mode", "nearest")),
          m_mapping(m_isOld ? "asymmetric" : m_attributes.text("coordinate_transformation_mode", "half_pixel")),
          m_rounding(m_isOld ? "floor" : m_attributes.text("nearest_mode", "round_prefer_floor")),
          m_antialiases(m_attributes.flag("antialias")) {}

    bool isNearest() const { return m_mode == "nearest"; }

    /// Whether oneDNN, which only knows half pixels, computes the same.
    bool suitsPrimitive(const ResizedAxis& axis) const {
        if (std::abs(axis.scale * static_cast<double>(axis.from) - static_cast<double>(axis.to)) > 1e-9)
            return false;
        if (isNearest())
            return m_mapping == "asymmetric" && m_rounding == "floor" && axis.to % axis.from == 0;
        return m_mode == "linear" && !m_antialiases &&
               (m_mapping == "half_pixel" || (m_mapping == "pytorch_half_pixel" && axis.to > 1));
    }

    /// Where an index of the output lies in the input; nothing where that is outside a crop.
    template <typename Real>
    std::optional<Real> sourceOf(const ResizedAxis& axis, Index index) const {
        const auto x = static_cast<Real>(index);
        const auto scale = static_cast<Real>(axis.scale);
        const auto size = static_cast<Real>(axis.from);
        const auto count = static_cast<Real>(axis.to);
        const Real half = 0.5;
        if (m_mapping == "asymmetric")
            return x / scale;
        if (m_mapping == "tf_half_pixel_for_nn")
            return (x + half) / scale;
        if (m_mapping == "half_pixel_symmetric")
            return size / 2 * (1 - count / (scale * size)) + (x + half) / scale - half;
        if (m_mapping == "align_corners")
            return axis.to == 1 ? 0 : x * (size - 1) / (count - 1);
        if (m_mapping != "tf_crop_and_resize")
            return m_mapping == "pytorch_half_pixel" && axis.to == 1 ? 0 : (x + half) / scale - half;
        const auto start = static_cast<Real>(axis.start);
        const Real span = static_cast<Real>(axis.end) - start;
        const Real place =
            start * (size - 1) + (axis.to == 1 ? span * (size - 1) / 2 : x * span * (size - 1) / (count - 1));
        return place >= 0 && place <= size - 1 ? std::optional(place) : std::nullopt;
    }

    /// In f32, so that ties fall as they do in other runtimes. Gives -1 outside a crop.
    Index nearest(const ResizedAxis& axis, Index index) const {
        const std::optional<float> x = sourceOf<float>(axis, index);
        if (!x)
            return -1;
        const float whole = m_rounding == "ceil" || (m_isOld && axis.scale < 1) ? std::ceil(*x)
                            : m_rounding == "floor"                             ? std::floor(*x)
                            : m_rounding == "round_prefer_ceil"                 ? std::floor(*x + 0.5F)
                                                                                : std::ceil(*x - 0.5F);
        return std::clamp<Index>(static_cast<Index>(whole), 0, axis.from - 1);
    }

    /// The indices that are read, with their weights. Empty outside a crop.
    std::vector<std::pair<Index, double>> taps(const ResizedAxis& axis, Index index) const {
        std::vector<std::pair<Index, double>> taps;
        const std::optional<double> x = sourceOf<double>(axis, index);
        if (!x)
            return taps;
        const double squeeze = m_antialiases ? std::min(axis.scale, 1.0) : 1;
        const double reach = (m_mode == "cubic" ? 2 : 1) / squeeze;
        const double slope = m_attributes.real("cubic_coeff_a", -0.75F);
        const bool excludesOutside = m_attributes.flag("exclude_outside");
        double total = 0;
        for (auto near = static_cast<Index>(std::ceil(*x - reach)); static_cast<double>(near) < *x + reach; ++near) {
            const double distance = (static_cast<double>(near) - *x) * squeeze;
            const double weight = m_mode == "cubic" ? cubicWeight(distance, slope) : linearWeight(distance);
            if (weight == 0 || (excludesOutside && (near < 0 || near >= axis.from)))
                continue;
            taps.emplace_back(std::clamp<Index>(near, 0, axis.from - 1), weight);
            total += weight;
        }
        for (auto& tap : taps)
            tap.second /= total;
        return taps;
    }

private:
    Attributes m_attributes;
    bool m_isOld;
    std::string m_mode;
    std::string m_mapping;
    std::string m_rounding;
    bool m_antialiases;
};

Array interpolatedAlong(Call& call, const Array& source, std::size_t axis, const ResizedAxis& resized,
                        const Method& method, double outside) {
    Dims dims = source.dims;
    dims[axis] = resized.to;
    Array result = call.zeros(DType::F64, dims);
    std::vector<std::vector<std::pair<Index, double>>> taps(resized.to);
    for (Index index = 0; index < resized.to; ++index)
        taps[index] = method.taps(resized, index);
    const Index inner = volumeOf(dims, axis + 1);
    call.parallel(result.count() / inner, 4 * inner, [&](Index begin, Index end) {
        for (Index row = begin; row < end; ++row) {
            double* target = result.doubles() + row * inner;
            if (taps[row % resized.to].empty())
                std::fill_n(target, inner, outside);
            for (const auto& [index, weight] : taps[row % resized.to]) {
                const double* line = source.doubles() + (row / resized.to * resized.from + index) * inner;
                for (Index each = 0; each < inner; ++each)
                    target[each] += weight * line[each];
            }
        }
    });
    return result;
}

bool isUntouched(const ResizedAxis& axis) {
    return axis == ResizedAxis{axis.from, axis.from};
}

void resize(Call& call) {
    const std::vector<ResizedAxis> axes = axesOf(call);
    const Method method(call);
    call.setImplementation({});
    if (call.dtype() == DType::F32 && axes.size() >= 3 && axes.size() <= 5 && isUntouched(axes[0]) &&
        isUntouched(axes[1]) && std::all_of(axes.begin() + 2, axes.end(), [&](const ResizedAxis& axis) {
            return method.suitsPrimitive(axis);
        })) {
        const Array source = call.floats(0);
        if (auto* primitive =
                primitiveFor(call, [&] { return onednn::resampling(!method.isNearest(), source, call.outputDims()); }))
            return call.give(primitive->run(call.memory(), {{Role::Source, source}}));
    }
    const double outside = call.attributes().real("extrapolation_value", 0);
    const Array fill = call.scalar(outside, call.dtype());
    Array result = method.isNearest() ? call.input(0) : call.as(0, DType::F64);
    for (std::size_t axis = axes.size(); axis-- > 0;) {
        if (isUntouched(axes[axis]))
            continue;
        Integers indices(method.isNearest() ? axes[axis].to : 0);
        for (Index index = 0; index < std::ssize(indices); ++index)
            indices[index] = method.nearest(axes[axis], index);
        result = method.isNearest() ? call.taken(result, axis, indices, fill.data)
                                    : interpolatedAlong(call, result, axis, axes[axis], method, outside);
    }
    call.give(method.isNearest() || call.expected().isFloat() ? result : rounded(call, result, call.expected()));
}

}  // namespace

Kernels resizeKernels() {
    return {{"Resize", resize}, {"Upsample", resize}};
}

}  // namespace ember::runtime
