#include "core/frontends/torchscript/operators.h"

#include "core/base/limits.h"

#include <fmt/core.h>

#include <algorithm>

namespace ember::torchscript {
namespace {

/// How a kernel moves over the axes after batch and channels.
struct Window {
    Ints kernel;
    Ints strides;
    Ints dilations;
    Ints pads;  ///< All beginnings, then all ends.
    bool roundsUp = false;

    std::int64_t reach(std::size_t axis) const { return (kernel[axis] - 1) * dilations[axis] + 1; }
    std::int64_t padding(std::size_t axis) const { return pads[axis] + pads[axis + kernel.size()]; }

    void check() const {
        for (const Ints* values : {&kernel, &strides, &dilations}) {
            if (std::ranges::any_of(*values, [](std::int64_t value) { return value < 1 || value > INT32_MAX; }))
                refuse("a kernel size, a stride or a dilation is out of range");
        }
    }

    Builder::Attributes attributes() const {
        check();
        return {{"kernel_shape", kernel}, {"strides", strides}, {"pads", pads}, {"dilations", dilations}};
    }

    Sizes outputOf(const Wire& x, const Size& channels) const {
        Sizes shape{x.shape[0], channels};
        for (std::size_t axis = 0; axis < kernel.size(); ++axis) {
            const Size& size = x.shape[axis + 2];
            const std::int64_t stride = strides[axis];
            const Size room = size + (padding(axis) - reach(axis));
            if (!size.isFixed()) {
                shape.push_back(stride == 1 ? size + (padding(axis) - reach(axis) + 1) : derivedFrom(size));
                continue;
            }
            if (room.factor < 0)
                refuse("the kernel is larger than the input");
            limits::elements.check(room.factor);
            std::int64_t steps = (room.factor + (roundsUp ? stride - 1 : 0)) / stride;
            if (roundsUp && steps * stride - pads[axis] >= size.factor)
                --steps;
            shape.emplace_back(steps + 1);
        }
        return shape;
    }
};

Ints onBothSides(Ints pads) {
    const Ints copy = pads;
    pads.insert(pads.end(), copy.begin(), copy.end());
    return pads;
}

Wire batchOf(const Wire& x, std::size_t axes) {
    const auto rank = static_cast<std::int64_t>(axes + 2);
    return ofRank(floats(x), rank, rank);
}

/// Where the forms of convolution keep what follows input, weight, bias, stride and padding.
struct ConvolutionForm {
    std::size_t dilation;
    std::size_t groups;
    std::optional<std::size_t> outputPadding;  ///< Only if it is transposed.
};

Datum convolve(Call& c, const ConvolutionForm& form) {
    const Wire weight = ofRank(c[1], 3, 5);
    const std::size_t axes = weight.shape.size() - 2;
    const Wire x = floats(batchOf(c[0], axes), {weight, c.arguments[2]});
    const bool hasMode = c.arguments[4].type == Datum::Type::Text;
    Window window{{},
                  c.perAxis(3, axes, {1}),
                  c.perAxis(form.dilation, axes, {1}),
                  onBothSides(hasMode ? Ints(axes) : c.perAxis(4, axes, {0}))};
    for (std::size_t axis = 0; axis < axes; ++axis)
        window.kernel.push_back(c.graph.fixed(weight.shape[axis + 2]));
    window.check();
    for (std::size_t axis = 0; axis < axes && hasMode && c.text(4) == "same"; ++axis) {
        window.pads[axis] = (window.reach(axis) - 1) / 2;
        window.pads[axis + axes] = window.reach(axis) / 2;
    }
    Builder::Attributes attributes = window.attributes();
    const std::int64_t groups = c.integer(form.groups, 1);
    attributes.push_back({"group", groups});
    const Wires inputs{x, weight, c.optional(2)};
    if (!form.outputPadding) {
        c.graph.require(x.shape[1], weight.shape[1] * groups);
        return c.graph.emit("Conv", inputs, x.dtype, window.outputOf(x, weight.shape[0]), std::move(attributes));
    }
    c.graph.require(x.shape[1], weight.shape[0]);
    const Ints extra = c.perAxis(*form.outputPadding, axes, {0});
    attributes.push_back({"output_padding", extra});
    Sizes shape{x.shape[0], weight.shape[1] * groups};
    for (std::size_t axis = 0; axis < axes; ++axis)
        shape.push_back(x.shape[axis + 2] * window.strides[axis] +
                        (window.reach(axis) + extra[axis] - window.strides[axis] - window.padding(axis)));
    return c.graph.emit("ConvTranspose", inputs, x.dtype, std::move(shape), std::move(attributes));
}

Datum pool(Call& c, std::size_t axes, bool isMax) {
    const Wire x = batchOf(c[0], axes);
    const Ints kernel = c.perAxis(1, axes);
    const Window window{kernel, c.perAxis(2, axes, kernel), isMax ? c.perAxis(4, axes, {1}) : Ints(axes, 1),
                        onBothSides(c.perAxis(3, axes, {0})), c.flag(isMax ? 5 : 4)};
    Builder::Attributes attributes = window.attributes();
    attributes.push_back({"ceil_mode", std::int64_t{window.roundsUp}});
    if (!isMax) {
        const bool countsPadding = c.flag(5, true) && std::ranges::max(window.pads) > 0;
        if (c.has(6) || (countsPadding && window.roundsUp))
            refuse("divisor_override, and ceil_mode with padding that counts, are not supported");
        attributes.push_back({"count_include_pad", std::int64_t{countsPadding}});
    }
    return c.graph.emit(isMax ? "MaxPool" : "AveragePool", {x}, x.dtype, window.outputOf(x, x.shape[1]),
                        std::move(attributes));
}

Datum adaptiveAverage(Call& c, std::size_t axes) {
    const Wire x = batchOf(c[0], axes);
    const Ints target = c.perAxis(1, axes);
    Sizes shape{x.shape[0], x.shape[1]};
    shape.insert(shape.end(), target.begin(), target.end());
    if (target == Ints(axes, 1))
        return c.graph.emit("GlobalAveragePool", {x}, x.dtype, std::move(shape));
    Ints kernel;
    for (std::size_t axis = 0; axis < axes; ++axis) {
        const std::int64_t size = c.graph.fixed(x.shape[axis + 2]);
        if (target[axis] == 0 || size % target[axis] != 0)
            refuse(fmt::format("{} does not divide into {} equal windows", size, target[axis]));
        kernel.push_back(size / target[axis]);
    }
    return c.graph.emit("AveragePool", {x}, x.dtype, std::move(shape), {{"kernel_shape", kernel}, {"strides", kernel}});
}

Wire pad(Call& c, std::string mode, std::size_t value) {
    const Wires given = c.wires(1);  // in pairs, from the last axis back
    const Wire x = ofRank(c[0], (std::ssize(given) + 1) / 2, INT64_MAX);
    if (mode != "constant" && mode != "reflect" && mode != "replicate" && mode != "circular")
        refuse(fmt::format("the mode '{}' is not known", mode));
    Wires pads(2 * x.shape.size(), integerLiteral(0));
    Sizes shape = x.shape;
    for (std::size_t index = 0; index < given.size(); ++index) {
        const std::size_t axis = shape.size() - 1 - index / 2;
        const Size amount = sizeFrom(given[index]);
        if (mode != "constant" && c.graph.fixed(amount) < 0)
            refuse("only constant padding can be negative");
        pads[axis + index % 2 * shape.size()] = given[index];
        shape[axis] = shape[axis] + amount;
    }
    mode = mode == "replicate" ? "edge" : mode == "circular" ? "wrap" : mode;
    return c.graph.emit("Pad", {x, c.graph.list(pads), c.has(value) ? c.graph.cast(c[value], x.dtype) : omitted()},
                        x.dtype, std::move(shape), {{"mode", mode}});
}

}  // namespace

void addSpatial(Operators& table) {
    table.add("conv1d conv2d conv3d _convolution_mode", "input weight bias stride padding dilation groups",
              [](Call& c) { return convolve(c, {5, 6, std::nullopt}); });
    table.add("conv_transpose1d conv_transpose2d conv_transpose3d",
              "input weight bias stride padding output_padding groups dilation",
              [](Call& c) { return convolve(c, {7, 6, 5}); });
    table.add("_convolution convolution",
              "input weight bias stride padding dilation transposed output_padding groups benchmark deterministic "
              "cudnn_enabled allow_tf32",
              [](Call& c) { return convolve(c, {5, 8, c.flag(6) ? std::optional<std::size_t>(7) : std::nullopt}); });
    constexpr std::string_view names[][3] = {{"max_pool1d", "avg_pool1d", "adaptive_avg_pool1d"},
                                             {"max_pool2d", "avg_pool2d", "adaptive_avg_pool2d"},
                                             {"max_pool3d", "avg_pool3d", "adaptive_avg_pool3d"}};
    for (const std::size_t axes : {1, 2, 3}) {
        table.add(names[axes - 1][0], "self kernel_size stride padding dilation ceil_mode",
                  [axes](Call& c) { return pool(c, axes, true); });
        table.add(names[axes - 1][1], "self kernel_size stride padding ceil_mode count_include_pad divisor_override",
                  [axes](Call& c) { return pool(c, axes, false); });
        table.add(names[axes - 1][2], "self output_size", [axes](Call& c) { return adaptiveAverage(c, axes); });
    }
    table.add("pad", "self pad mode value", [](Call& c) { return pad(c, c.text(2, "constant"), 3); });
    table.add("constant_pad_nd", "self pad value", [](Call& c) { return pad(c, "constant", 2); });
}

}  // namespace ember::torchscript
