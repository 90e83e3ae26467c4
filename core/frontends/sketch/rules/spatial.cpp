#include "core/frontends/sketch/operators.h"
#include "core/frontends/sketch/rules/families.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>

namespace ember::sketch {
namespace {

constexpr int poolsStepByKernel = 18;
constexpr int sameIsAsymmetric = 21;
constexpr int poolsPadByThemselves = 22;

/// Before and after one axis. Burn's "same" ignores dilation, and up to 0.20 keeps the size even under a stride.
std::pair<std::int64_t, std::int64_t> samePadding(const Call& call, const Wire& x, std::int64_t axis,
                                                  std::int64_t kernel, std::int64_t stride) {
    const std::int64_t size = stride == 1 ? 1 : call.fixedSize(x, axis);
    const std::int64_t wanted = call.since(sameIsAsymmetric) ? (size + stride - 1) / stride : size;
    const std::int64_t total = std::max<std::int64_t>((wanted - 1) * stride + kernel - size, 0);
    return {call.since(sameIsAsymmetric) ? total / 2 : (total + 1) / 2, (total + 1) / 2};
}

/// In ONNX's order, which is also Burn's: all beginnings, then all ends.
Integers paddingOf(const Call& call, const Wire& x, const Integers& kernel, const Integers& strides) {
    const std::size_t axes = kernel.size();
    Integers pads(2 * axes);
    if (call.item("padding").as<Word>() != nullptr) {
        const bool isSame = call.choice("padding", {"valid", "same"}) == "same";
        for (std::size_t axis = 0; axis < axes && isSame; ++axis)
            std::tie(pads[axis], pads[axes + axis]) = samePadding(call, x, axis + 2, kernel[axis], strides[axis]);
        return pads;
    }
    const List* list = call.item("padding").as<List>();
    const Integers given =
        call.integers("padding", list != nullptr && list->items->size() == 2 * axes ? 2 * axes : axes, 0);
    for (std::size_t index = 0; index < pads.size(); ++index)
        pads[index] = given[index % given.size()];
    return pads;
}

void requireRoom(const Call& call, const Wire& x, const layers::Sliding& window) {
    const std::size_t axes = window.kernel.size();
    for (std::size_t axis = 0; axis < axes; ++axis) {
        const std::int64_t needed = window.reach(axis) - window.pads[axis] - window.pads[axes + axis];
        if (x.dim(axis + 2).number().value_or(needed) < needed)
            call.refuse("x", fmt::format("a size of at least {} on axis {}", needed, axis + 2),
                        "Make the input larger, or pad more.");
    }
}

enum class Convolution { Plain, Transposed, Deformable };

Item convolve(Call& call, Convolution kind) {
    SketchGraph& graph = call.graph();
    const bool isModule = call.module().node != nullptr;
    const Wire weight = isModule ? graph.read(call.module() / "weight") : call.floats("weight");
    Shape shape;
    for (std::int64_t axis = 0; axis < weight.rank(); ++axis)
        shape.push_back(weight.dim(axis).number() ? *weight.dim(axis).number() : call.fixedSize(weight, axis));
    if (shape.size() < 3 ||
        std::ranges::any_of(shape, [](std::uint64_t size) { return size == 0 || size > INT32_MAX; }))
        fail(ErrorCode::InvalidArgument, call.subject() + " has a weight of " + formatShape(shape));
    const Integers kernel(shape.begin() + 2, shape.end());
    const Wire x = call.floats("x", std::ssize(shape));
    const std::int64_t groups = call.integer("groups", 1);
    const auto perGroup = static_cast<std::int64_t>(shape[1]);
    const std::int64_t channels =
        kind == Convolution::Transposed ? static_cast<std::int64_t>(shape[0]) : perGroup * groups;
    if (shape[0] % groups != 0)
        call.refuse("groups", fmt::format("a number that divides {}", shape[0]));
    if (const std::int64_t given = x.dim(1).number().value_or(channels); given != channels)
        call.refuse("x", fmt::format("{} channel{}", channels, channels == 1 ? "" : "s"),
                    kind != Convolution::Transposed && given > 0 && given % perGroup == 0 &&
                            shape[0] % (given / perGroup) == 0
                        ? fmt::format("With groups={} it would fit.", given / perGroup)
                        : "");

    const Integers strides = call.integers("stride", kernel.size(), 1);
    const Integers dilations = call.integers("dilation", kernel.size(), 1);
    if (kind == Convolution::Transposed)
        call.integers("padding", kernel.size(), 0);
    const layers::Sliding window{kernel, strides, paddingOf(call, x, kernel, strides), dilations};
    const Wire bias = isModule           ? graph.readIfAny(call.module() / "bias")
                      : call.has("bias") ? call.floats("bias", 1)
                                         : Wire();
    if (kind == Convolution::Transposed)
        return layers::convolution(graph, x, weight, bias, window, groups,
                                   call.integers("padding_out", kernel.size(), 0));
    requireRoom(call, x, window);
    if (kind == Convolution::Plain)
        return layers::convolution(graph, x, weight, bias, window, groups);
    AttributeList settings = window.attributes();
    settings.insert(settings.end(), {{"group", groups}, {"offset_group", call.integer("offset_groups", 1)}});
    return graph.apply("DeformConv",
                       {x, weight, call.floats("offset", 4), bias, call.has("mask") ? call.floats("mask", 4) : Wire()},
                       settings);
}

auto pool(std::size_t axes, bool isMax) {
    return [axes, isMax](Call& call) -> Item {
        const Wire x = call.floats("x", axes + 2);
        const Integers kernel = call.integers("kernel", axes, 1);
        const Integers strides = call.has("stride")              ? call.integers("stride", axes, 1)
                                 : call.since(poolsStepByKernel) ? kernel
                                                                 : Integers(axes, 1);
        const Integers dilations = isMax ? call.integers("dilation", axes, 1) : Integers(axes, 1);
        const Integers pads = paddingOf(call, x, kernel, strides);
        const layers::Sliding window{kernel, strides, pads, dilations};
        requireRoom(call, x, window);
        // Before 0.22, Burn pads an asymmetric pool beforehand, so that the padding counts as values.
        const bool padsFirst =
            !call.since(poolsPadByThemselves) && !std::equal(pads.begin(), pads.begin() + axes, pads.begin() + axes);
        using enum layers::Pooling;
        const auto kind = isMax ? Max : call.flag("count_include_pad") || padsFirst ? AverageWithPadding : Average;
        SketchGraph& graph = call.graph();
        if (!padsFirst || !call.flag("ceil_mode"))
            return layers::pool(graph, x, kind, window, call.flag("ceil_mode"));
        Integers sides = pads;
        sides.insert(sides.begin() + axes, 2, 0);
        sides.insert(sides.begin(), 2, 0);
        const Wire padded = graph.apply("Pad", {x, graph.integers(sides), graph.scalar(isMax ? -HUGE_VAL : 0)});
        return layers::pool(graph, padded, kind, {kernel, strides, Integers(2 * axes), dilations}, true);
    };
}

/// Windows of unequal sizes are beyond ONNX's pools, so each axis is multiplied by a matrix of their weights.
Wire averageUnevenly(SketchGraph& graph, const Wire& x, bool isLastAxis, std::int64_t from, std::int64_t to) {
    const auto weightAt = [=](std::int64_t position) {
        const std::int64_t source = isLastAxis ? position / to : position % from;
        const std::int64_t target = isLastAxis ? position % to : position / from;
        const std::int64_t first = target * from / to;
        const std::int64_t end = ((target + 1) * from + to - 1) / to;
        return source >= first && source < end ? 1.0 / static_cast<double>(end - first) : 0.0;
    };
    const Shape shape{static_cast<std::uint64_t>(isLastAxis ? from : to),
                      static_cast<std::uint64_t>(isLastAxis ? to : from)};
    const Wire matrix = graph.constant(DType::F32, shape, weightAt);
    return graph.apply("MatMul", isLastAxis ? Wires{x, matrix} : Wires{matrix, x});
}

/// The same matrix where a size is open, computed by the graph.
Wire averageOpenAxis(SketchGraph& graph, const Wire& x, bool isLastAxis, const Item& from, const Item& to) {
    const Wire sources = graph.unsqueeze(graph.count(from), isLastAxis ? 1 : 0);
    const Wire targets = graph.unsqueeze(graph.count(to), isLastAxis ? 0 : 1);
    const auto sign = [&](const char* spelling, const Item& a, const Item& b) {
        return applySign(graph, spelling, a, b);
    };
    const Item scaled = sign("*", targets, from);
    const Item first = sign("/", scaled, to);
    const Item end = sign("/", sign("+", scaled, sign("-", sign("+", from, to), wholeNumber(1))), to);
    const Wire isInside =
        graph.apply("And", {*sign(">=", sources, first).as<Wire>(), *sign("<", sources, end).as<Wire>()});
    const Wire matrix = graph.apply(
        "Div", {graph.cast(isInside, DType::F32), graph.cast(*sign("-", end, first).as<Wire>(), DType::F32)});
    return graph.apply("MatMul", isLastAxis ? Wires{x, matrix} : Wires{matrix, x});
}

auto adaptivePool(std::size_t axes) {
    return [axes](Call& call) -> Item {
        SketchGraph& graph = call.graph();
        Wire x = call.floats("x", axes + 2);
        const Integers wanted = call.integers("size", axes, 1);
        const bool isGlobal = wanted == Integers(axes, 1);
        bool isEven = true;
        for (std::size_t axis = 0; axis < axes && !isGlobal; ++axis)
            isEven &= x.dim(axis + 2).number() && call.fixedSize(x, axis + 2) % wanted[axis] == 0;
        if (isEven)
            return layers::adaptiveAveragePool(graph, x, wanted);
        for (std::size_t axis = 0; axis < axes; ++axis) {
            const bool isLast = axis + 1 == axes;
            x = x.dim(axis + 2).number()
                    ? averageUnevenly(graph, x, isLast, call.fixedSize(x, axis + 2), wanted[axis])
                    : averageOpenAxis(graph, x, isLast, graph.size(x, axis + 2), wholeNumber(wanted[axis]));
        }
        return x;
    };
}

/// Burn reads at floor(place × (from / to)), in f64. ONNX's runtimes divide in f32, and at some places read the value
/// before.
Wire nearestAlong(SketchGraph& graph, const Wire& x, std::int64_t axis, const Item& size) {
    const Item own = graph.size(x, axis);
    const Number* from = own.as<Number>();
    const Number* to = size.as<Number>();
    const auto real = [&](const Wire& wire) { return graph.cast(wire, DType::F64); };
    Wire sources;
    if (from != nullptr && to != nullptr) {
        sources = graph.constant(DType::I64, {static_cast<std::uint64_t>(to->value)}, [&](std::int64_t place) {
            return std::floor(static_cast<double>(place) * (from->value / to->value));
        });
    } else {
        const Wire ratio = graph.apply("Div", {real(graph.sizeAsScalar(own)), real(graph.sizeAsScalar(size))});
        sources = graph.cast(graph.apply("Mul", {real(graph.count(size)), ratio}), DType::I64);
    }
    return graph.gather(x, axis, sources);
}

/// Reads the value under the centre of each place. Where that is on a border, it depends on a backend's rounding.
Wire centredAlong(const Call& call, const Wire& x, std::int64_t axis, const Wire& resized) {
    const std::int64_t from = call.fixedSize(x, axis);
    const std::int64_t to = call.fixedSize(resized, axis);
    const bool isExact = std::has_single_bit(static_cast<std::uint64_t>(to / std::gcd(from, to)));
    const Wire sources = call.graph().constant(DType::I64, {static_cast<std::uint64_t>(to)}, [&](std::int64_t place) {
        const std::int64_t source = (2 * place + 1) * from / (2 * to);
        if (!isExact && source * 2 * to == (2 * place + 1) * from)
            fail(ErrorCode::InvalidArgument,
                 fmt::format("backends round nearest_exact from {} to {} differently", from, to));
        return static_cast<double>(source);
    });
    return call.graph().gather(x, axis, sources);
}

/// Whether each value is simply repeated: for some larger factors, the ratio in f64 falls short of a whole number.
bool repeats(const SymbolicDim& from, const SymbolicDim& to) {
    constexpr std::int64_t largest = 48;
    for (std::int64_t factor = 1; factor <= largest; ++factor) {
        if (to.equals(from * factor))
            return true;
    }
    return false;
}

/// A factor such as 1.5 or 0.25 is exact in binary, so it also serves for an open size.
Item scaledSize(const Call& call, const Wire& x, std::int64_t axis, const Number& factor) {
    constexpr std::int64_t largestDivisor = 64;
    SketchGraph& graph = call.graph();
    const double scale = factor.isWhole ? factor.value : static_cast<float>(factor.value);
    for (std::int64_t divisor = 1; divisor <= largestDivisor && !x.dim(axis).number(); divisor *= 2) {
        const double multiple = scale * static_cast<double>(divisor);
        if (multiple != std::trunc(multiple))
            continue;
        const Item product = applySign(graph, "*", graph.size(x, axis), Number{multiple});
        return divisor == 1 ? product : applySign(graph, "/", product, wholeNumber(divisor));
    }
    return checkedNumber(std::floor(static_cast<double>(call.fixedSize(x, axis)) * scale), true);
}

Item interpolate(Call& call) {
    SketchGraph& graph = call.graph();
    const Wire x = call.floats();
    if (x.rank() != 3 && x.rank() != 4)
        call.refuse("x", "3 or 4 axes");
    if (call.has("size") == call.has("scale"))
        fail(ErrorCode::InvalidArgument, "interpolate needs either 'size' or 'scale'");
    std::vector<Item> sizes{graph.size(x, 0), graph.size(x, 1)};
    const char* given = call.has("size") ? "size" : "scale";
    const List* list = call.item(given).as<List>();
    if (list != nullptr && std::ssize(*list->items) != x.rank() - 2)
        call.refuse(given, fmt::format("a list of {}", x.rank() - 2));
    for (std::int64_t axis = 2; axis < x.rank(); ++axis) {
        const Item& entry = list != nullptr ? (*list->items)[axis - 2] : call.item(given);
        const Number* number = entry.as<Number>();
        if (number != nullptr ? number->value <= 0 || number->value > INT32_MAX : call.has("scale"))
            call.refuse(given, "numbers above zero");
        sizes.push_back(call.has("size") ? entry : scaledSize(call, x, axis, *number));
    }
    const std::string chosen = call.choice("mode", {"nearest", "linear", "cubic", "nearest_exact"});
    const std::string mode = chosen == "nearest_exact" ? "nearest" : chosen;
    const std::string coordinates = mode == "nearest"            ? "asymmetric"
                                    : call.flag("align_corners") ? "align_corners"
                                                                 : "half_pixel";
    Wire resized = graph.apply(
        "Resize", {x, {}, {}, graph.sizes(sizes)},
        {{"mode", mode}, {"coordinate_transformation_mode", coordinates}, {"nearest_mode", std::string("floor")}});
    const std::int64_t last = x.rank() - 1;
    if (mode != "nearest" || (repeats(x.dim(2), resized.dim(2)) && repeats(x.dim(last), resized.dim(last))))
        return resized;
    Wire picked = x;
    for (std::int64_t axis = 2; axis <= last; ++axis)
        picked =
            chosen == mode ? nearestAlong(graph, picked, axis, sizes[axis]) : centredAlong(call, picked, axis, resized);
    return picked;
}

/// A convolution of each channel with one-hot kernels lays its patches out.
Item unfold(Call& call) {
    SketchGraph& graph = call.graph();
    const Wire x = call.floats("x", 4);
    const Integers kernel = call.integers("kernel", 2, 1);
    const Integers strides = call.integers("stride", 2, 1);
    const Integers dilations = call.integers("dilation", 2, 1);
    const Integers pads = paddingOf(call, x, kernel, strides);
    requireRoom(call, x, {kernel, strides, pads, dilations});
    const std::int64_t channels = call.fixedSize(x, 1);
    const std::int64_t area = kernel[0] * kernel[1];
    const Integers sizes{channels, kernel[0], kernel[1], kernel[0], kernel[1]};
    const Wire ones = graph.constant(DType::F32, {sizes.begin(), sizes.end()},
                                     [area](std::int64_t at) { return at % area == at / area % area ? 1.0 : 0.0; });
    const Wire patches =
        graph.apply("Conv", {x, graph.reshape(ones, {-1, 1, kernel[0], kernel[1]})},
                    {{"strides", strides}, {"pads", pads}, {"dilations", dilations}, {"group", channels}});
    return graph.reshape(patches, {0, 0, -1});
}

Item fold(Call& call) {
    SketchGraph& graph = call.graph();
    const Wire x = call.floats("x", 3);
    const Integers kernel = call.integers("kernel", 2, 1);
    const Integers sides = call.integers("padding", 2, 0);
    const Wire size = graph.sizes(call.list("size"));
    return graph.apply("Col2Im", {x, size, graph.integers(kernel)},
                       {{"strides", call.integers("stride", 2, 1)},
                        {"pads", Integers{sides[0], sides[1], sides[0], sides[1]}},
                        {"dilations", call.integers("dilation", 2, 1)}});
}

}  // namespace

Rules convolutionModules() {
    Rules rules{{"DeformConv2d", "x, offset, mask=none, stride=1, padding=0, dilation=1, groups=1, offset_groups=1",
                 "A convolution whose samples are moved",
                 [](Call& call) { return convolve(call, Convolution::Deformable); }}};
    for (const char* name : {"Conv1d", "Conv2d", "Conv3d"})
        rules.push_back({name, "x, stride=1, padding=0, dilation=1, groups=1", "A convolution; padding may be same",
                         [](Call& call) { return convolve(call, Convolution::Plain); }});
    for (const char* name : {"ConvTranspose1d", "ConvTranspose2d", "ConvTranspose3d"})
        rules.push_back({name, "x, stride=1, padding=0, padding_out=0, dilation=1, groups=1",
                         "A transposed convolution",
                         [](Call& call) { return convolve(call, Convolution::Transposed); }});
    return rules;
}

Rules spatialFunctions() {
    constexpr auto largest = "x, kernel, stride=none, padding=0, dilation=1, ceil_mode=false";
    constexpr auto mean = "x, kernel, stride=none, padding=0, count_include_pad=true, ceil_mode=false";
    return {
        {"conv", "x, weight, bias=none, stride=1, padding=0, dilation=1, groups=1", "A convolution with any weight",
         [](Call& call) { return convolve(call, Convolution::Plain); }},
        {"conv_transpose", "x, weight, bias=none, stride=1, padding=0, padding_out=0, dilation=1, groups=1",
         "A transposed convolution with any weight",
         [](Call& call) { return convolve(call, Convolution::Transposed); }},
        {"deform_conv2d",
         "x, offset, weight, mask=none, bias=none, stride=1, padding=0, dilation=1, groups=1, offset_groups=1",
         "A deformable convolution with any weight",
         [](Call& call) { return convolve(call, Convolution::Deformable); }},
        {"max_pool1d", largest, "The largest value of each window", pool(1, true)},
        {"max_pool2d", largest, "The largest value of each window", pool(2, true)},
        {"avg_pool1d", mean, "The mean of each window", pool(1, false)},
        {"avg_pool2d", mean, "The mean of each window", pool(2, false)},
        {"adaptive_avg_pool1d", "x, size", "Averages down to a size", adaptivePool(1)},
        {"adaptive_avg_pool2d", "x, size", "Averages down to a size", adaptivePool(2)},
        {"interpolate", "x, size=none, scale=none, mode=nearest, align_corners=true",
         "Resizes; the mode is nearest, nearest_exact, linear or cubic", interpolate},
        {"unfold4d", "x, kernel, stride=1, padding=0, dilation=1", "Each patch as a column", unfold},
        {"fold4d", "x, size, kernel, stride=1, padding=0, dilation=1", "Adds such columns back into a picture", fold},
    };
}

}  // namespace ember::sketch
