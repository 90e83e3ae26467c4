// F.interpolate. Where ONNX's Resize would read other places than PyTorch does, the graph spells PyTorch's rule out.
#include "core/frontends/torchscript/operators.h"
#include "core/tensor/views.h"

#include <algorithm>
#include <cmath>

namespace ember::torchscript {
namespace {

struct ResizedAxis {
    Wire from;
    Wire to;
    std::optional<double> factor;  ///< Where one is given, PyTorch goes by it and not by the ratio of the sizes.

    bool hasWholeFactor() const { return factor && *factor == std::floor(*factor); }
};

/// Just above 1 or 2, a factor keeps or doubles some sizes, and PyTorch has shortcuts for those.
bool mayActAsWhole(double factor) {
    return (factor > 1 && factor < 1.5) || (factor > 2 && factor < 2.5);
}

/// floor(size × factor). An open size stays open where integers can compute that.
ResizedAxis scaledAxis(ScriptGraph& graph, const Wire& size, const Wire& given) {
    constexpr double finest = 256;
    constexpr double largest = 1 << 20;
    const double factor = given.isKnown() ? given.number() : 0;
    if (!(factor > 0 && factor < largest))
        refuse("a scale factor is computed or out of range");
    const auto times = [&](double number) {
        return binary(graph, "Mul", size, integerLiteral(static_cast<std::int64_t>(number)));
    };
    if (factor == std::floor(factor))
        return {size, times(factor), factor};
    if (factor * finest == std::floor(factor * finest) && !mayActAsWhole(factor))
        return {size, binary(graph, "Div", times(factor * finest), integerLiteral(finest)), factor};
    const std::int64_t fixed = graph.fixed(size.asSize());
    const double length = std::min(static_cast<double>(fixed) * factor, 0x1p62);
    return {integerLiteral(fixed), integerLiteral(static_cast<std::int64_t>(length)), factor};
}

/// `factors` is the position of that argument.
std::vector<ResizedAxis> resizedAxes(Call& c, const Wire& x, std::size_t factors) {
    if (c.has(1) == c.has(factors))
        refuse("either a size or scale factors are needed");
    const Wires given = c.wires(c.has(1) ? 1 : factors);
    if (given.size() + 2 != x.shape().size())
        refuse("the sizes or the factors do not fit the rank of the input");
    std::vector<ResizedAxis> axes;
    for (const Wire& each : given) {
        const Wire size = c.graph.sizeOf(x, std::ssize(axes) + 2);
        axes.push_back(c.has(1) ? ResizedAxis{size, c.graph.cast(each, DType::I64)} : scaledAxis(c.graph, size, each));
    }
    return axes;
}

Wire resizedTo(ScriptGraph& graph, const Wire& x, const std::vector<ResizedAxis>& axes, AttributeList attributes) {
    Wires sizes = graph.sizesOf(x, 0, 2);
    for (const ResizedAxis& axis : axes)
        sizes.push_back(axis.to);
    return graph.apply("Resize", {x, {}, {}, graph.list(sizes)}, std::move(attributes));
}

/// Whether each value is simply repeated. PyTorch multiplies by the factor's reciprocal, which falls short of some
/// whole numbers where it was rounded down.
bool repeats(const ResizedAxis& axis) {
    const std::int64_t ratio = exactQuotient(axis.to.asSize(), axis.from.asSize()).value_or(0).number().value_or(0);
    if (ratio < 1 || (axis.factor && !axis.hasWholeFactor()))
        return false;
    const auto factor = static_cast<double>(ratio);
    return static_cast<float>(1 / factor) * factor >= 1;
}

/// min(floor(place × step), size − 1), in f32.
Wire nearestSources(ScriptGraph& graph, const ResizedAxis& axis, bool isExact) {
    const auto real = [&](const Wire& number) { return graph.cast(number, DType::F32); };
    const Wire step =
        axis.factor ? real(realLiteral(1 / *axis.factor)) : graph.combine("Div", {real(axis.from), real(axis.to)});
    Wire places = real(graph.apply("Range", {integerLiteral(0), axis.to, integerLiteral(1)}));
    if (isExact)
        places = graph.combine("Add", {places, real(realLiteral(0.5))});
    return graph.combine("Min", {graph.cast(graph.combine("Mul", {places, step}), DType::I64),
                                 binary(graph, "Sub", axis.from, integerLiteral(1))});
}

/// PyTorch's CPU kernel for small pictures ignores the factor of an axis that is kept or doubled.
void takeShortcuts(ScriptGraph& graph, std::vector<ResizedAxis>& axes) {
    constexpr std::int64_t mostRowsAndColumns = 128;
    const auto length = [&](const Wire& size) { return graph.fixed(size.asSize()); };
    for (ResizedAxis& axis : axes) {
        if (axis.factor && mayActAsWhole(*axis.factor) &&
            length(axis.to) == length(axis.from) * static_cast<std::int64_t>(*axis.factor) &&
            length(axes[0].to) <= mostRowsAndColumns - length(axes[1].to))
            axis.factor.reset();
    }
}

Datum nearest(Call& c, std::int64_t rank, bool isExact) {
    Wire x = ofRank(c[0], rank, rank);
    std::vector<ResizedAxis> axes = resizedAxes(c, x, 2);
    if (axes.size() == 2 && !isExact)
        takeShortcuts(c.graph, axes);
    if (x.isFloat() && std::ranges::all_of(axes, repeats))
        return resizedTo(c.graph, x, axes,
                         {{"mode", std::string("nearest")},
                          {"coordinate_transformation_mode", std::string("asymmetric")},
                          {"nearest_mode", std::string("floor")}});
    for (std::int64_t axis = 2; axis < rank; ++axis)
        x = c.graph.gather(x, axis, nearestSources(c.graph, axes[axis - 2], isExact));
    return x;
}

/// The f32 nearest to the factor from which a runtime gets PyTorch's size, in whichever precision it multiplies.
float scaleFor(const ResizedAxis& axis, bool copiesKeptAxes) {
    auto scale = static_cast<float>(axis.factor.value());
    if (!axis.from.isKnown() || !axis.to.isKnown())
        return scale;
    const double from = axis.from.number();
    const double to = axis.to.number();
    if (from == to && copiesKeptAxes)
        return 1;
    if (from * scale < to)
        scale = std::nextafter(scale, INFINITY);
    for (int step = 0; step < 2 && static_cast<float>(from) * scale >= to + 1; ++step)
        scale = std::nextafter(scale, 0.0F);
    return scale;
}

Datum blended(Call& c, std::int64_t rank, const std::string& mode, bool antialiases) {
    const Wire x = ofRank(floats(c[0]), rank, rank);
    const std::vector<ResizedAxis> axes = resizedAxes(c, x, 3);
    const bool alignsCorners = c.flag(2);
    AttributeList attributes{
        {"mode", mode},
        {"coordinate_transformation_mode", std::string(alignsCorners ? "align_corners" : "half_pixel")}};
    if (antialiases && alignsCorners)
        refuse("antialias with align_corners is not supported");
    if (antialiases)
        attributes.insert(
            attributes.end(),
            {{"antialias", std::int64_t{1}}, {"exclude_outside", std::int64_t{1}}, {"cubic_coeff_a", -0.5F}});
    if (alignsCorners || c.has(1) || std::ranges::all_of(axes, &ResizedAxis::hasWholeFactor))
        return resizedTo(c.graph, x, axes, std::move(attributes));
    std::vector<double> scales{1, 1};
    const bool copiesKeptAxes = mode != "cubic" || antialiases;
    const auto isKept = [](const ResizedAxis& axis) {
        return axis.factor == 1 || (axis.from.isKnown() && axis.to.isKnown() && axis.from.number() == axis.to.number());
    };
    // ONNX's runtimes would copy it, where PyTorch samples it anew.
    if (!copiesKeptAxes && std::ranges::all_of(axes, isKept))
        refuse("a bicubic scale factor other than 1 leaves the size as it is");
    for (const ResizedAxis& axis : axes)
        scales.push_back(scaleFor(axis, copiesKeptAxes));
    return c.graph.apply("Resize", {x, {}, tensorLiteral(tensorOf(DType::F32, {scales.size()}, scales))},
                         std::move(attributes));
}

}  // namespace

void addResizing(Operators& table) {
    constexpr std::string_view names[][3] = {
        {"upsample_nearest1d", "_upsample_nearest_exact1d", "upsample_linear1d"},
        {"upsample_nearest2d", "_upsample_nearest_exact2d", "upsample_bilinear2d"},
        {"upsample_nearest3d", "_upsample_nearest_exact3d", "upsample_trilinear3d"}};
    constexpr std::string_view picking = "input output_size scale_factors";
    constexpr std::string_view blending = "input output_size align_corners scale_factors";
    for (const std::int64_t rank : {3, 4, 5}) {
        table.add(names[rank - 3][0], picking, [rank](Call& c) { return nearest(c, rank, false); });
        table.add(names[rank - 3][1], picking, [rank](Call& c) { return nearest(c, rank, true); });
        table.add(names[rank - 3][2], blending, [rank](Call& c) { return blended(c, rank, "linear", false); });
    }
    table.add("upsample_bicubic2d", blending, [](Call& c) { return blended(c, 4, "cubic", false); });
    table.add("_upsample_bilinear2d_aa", blending, [](Call& c) { return blended(c, 4, "linear", true); });
    table.add("_upsample_bicubic2d_aa", blending, [](Call& c) { return blended(c, 4, "cubic", true); });
}

}  // namespace ember::torchscript
