#include "core/frontends/torchscript/operators.h"

#include <fmt/format.h>

namespace ember::torchscript {
namespace {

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
    const std::size_t axes = weight.shape().size() - 2;
    const Wire x = floats(batchOf(c[0], axes), {weight, c.arguments[2]});
    const bool hasMode = c.arguments[4].type == Datum::Type::Text;
    layers::Sliding window{.strides = c.perAxis(3, axes, {1}),
                           .pads = onBothSides(hasMode ? Integers(axes) : c.perAxis(4, axes, {0})),
                           .dilations = c.perAxis(form.dilation, axes, {1})};
    for (std::size_t axis = 0; axis < axes; ++axis) {
        if (window.kernel.emplace_back(c.graph.fixed(weight.dim(axis + 2))) > INT32_MAX)
            refuse("a kernel size is out of range");
    }
    for (std::size_t axis = 0; axis < axes && hasMode && c.text(4) == "same"; ++axis) {
        window.pads[axis] = (window.reach(axis) - 1) / 2;
        window.pads[axis + axes] = window.reach(axis) / 2;
    }
    const std::int64_t groups = c.integer(form.groups, 1);
    c.graph.require(x.dim(1), form.outputPadding ? weight.dim(0) : weight.dim(1) * groups);
    return layers::convolution(c.graph, x, weight, c.arguments[2].wireIfAny(), window, groups,
                               form.outputPadding ? c.perAxis(*form.outputPadding, axes, {0}) : Integers());
}

Wire pad(Call& c, std::string mode, std::size_t value) {
    const Wires given = c.wires(1);  // in pairs, from the last axis back
    const Wire x = ofRank(c[0], (std::ssize(given) + 1) / 2, INT64_MAX);
    if (mode != "constant" && mode != "reflect" && mode != "replicate" && mode != "circular")
        refuse(fmt::format("the mode '{}' is not known", mode));
    Wires pads(2 * x.shape().size(), integerLiteral(0));
    for (std::int64_t index = 0; index < std::ssize(given); ++index) {
        if (mode != "constant" && c.graph.fixed(given[index].asSize()) < 0)
            refuse("only constant padding can be negative");
        pads[x.axis(-1 - index / 2) + index % 2 * x.rank()] = given[index];
    }
    mode = mode == "replicate" ? "edge" : mode == "circular" ? "wrap" : mode;
    return c.graph.apply("Pad", {x, c.graph.list(pads), c.has(value) ? c.graph.cast(c[value], x.dtype()) : Wire()},
                         {{"mode", mode}});
}

}  // namespace

void addSpatial(Operators& table) {
    table.add(
        "conv1d conv2d conv3d _convolution_mode", "input weight bias stride padding dilation groups",
        [](Call& c) { return convolve(c, {5, 6, std::nullopt}); }, Aliasing::Scattered);
    table.add(
        "conv_transpose1d conv_transpose2d conv_transpose3d",
        "input weight bias stride padding output_padding groups dilation",
        [](Call& c) { return convolve(c, {7, 6, 5}); }, Aliasing::Scattered);
    table.add(
        "_convolution convolution",
        "input weight bias stride padding dilation transposed output_padding groups benchmark deterministic "
        "cudnn_enabled allow_tf32",
        [](Call& c) { return convolve(c, {5, 8, c.flag(6) ? std::optional<std::size_t>(7) : std::nullopt}); },
        Aliasing::Scattered);
    for (const auto& [names, mode] : {std::pair{"reflection_pad1d reflection_pad2d reflection_pad3d", "reflect"},
                                      {"replication_pad1d replication_pad2d replication_pad3d", "replicate"}})
        table.add(names, "self padding * value", [mode](Call& c) { return pad(c, mode, 2); });
    table.add("pad", "self pad mode value", [](Call& c) { return pad(c, c.text(2, "constant"), 3); });
    table.add("constant_pad_nd", "self pad value", [](Call& c) { return pad(c, "constant", 2); });
}

}  // namespace ember::torchscript
