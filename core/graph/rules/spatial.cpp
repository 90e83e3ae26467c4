#include "core/graph/rules/families.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>

namespace ember::rules {
namespace {

SymbolicShape withWindow(SymbolicShape leading, const Window& window) {
    for (const WindowAxis& axis : window)
        leading.push_back(axis.output);
    return leading;
}

Integers kernelOf(const NodeView& node, const SymbolicShape& weight) {
    const bool isOpen = !productOf(weight, 2).number() && node.has("kernel_shape");
    return isOpen ? Integers() : numbersOf({weight.begin() + 2, weight.end()});
}

void checkBias(const NodeView& node, std::size_t bias) {
    if (node.given(bias))
        unify(node.shape(bias, 1)[0], (*node.outputs[0].shape)[1], "the length of the bias and the output's channels");
}

void convolve(NodeView& node, std::size_t weightInput) {
    const SymbolicShape& weight = node.shapeOfAtLeast(weightInput, 3);
    const SymbolicShape input = node.input(0).shape ? node.shape(0, weight.size()) : SymbolicShape(weight.size());
    const std::int64_t groups = node.integer("group", 1);
    divideExactly(weight[0], groups, "a filter count");
    unify(input[1], weight[1] * groups, "the channels of the input and the weight");
    node.setShape(withWindow({input[0], weight[0]}, windowOf(node.node, input, kernelOf(node, weight))));
}

void convolution(NodeView& node) {
    node.requireOneElementType();
    convolve(node, 1);
    checkBias(node, 2);
}

void deformedConvolution(NodeView& node) {
    convolve(node, 1);
}

void integerConvolution(NodeView& node) {
    node.output().element = ElementType::I32;
    convolve(node, 1);
}

void quantisedConvolution(NodeView& node) {
    node.output().element = node.input(7).element;
    convolve(node, 3);
}

template <std::size_t Weight>
double convolutionFlops(const NodeView& node) {
    return perOutput<2>(node) * node.count(node.shape(Weight), 1);
}

void transposedConvolution(NodeView& node) {
    node.requireOneElementType();
    const SymbolicShape& weight = node.shapeOfAtLeast(1, 3);
    const SymbolicShape input = node.input(0).shape ? node.shape(0, weight.size()) : SymbolicShape(weight.size());
    const std::int64_t groups = node.integer("group", 1);
    divideExactly(weight[0], groups, "a channel count");
    unify(input[1], weight[0], "the channels of the input and the weight");
    node.setShape(
        withWindow({input[0], weight[1] * groups}, transposedWindowOf(node.node, input, kernelOf(node, weight))));
    checkBias(node, 2);
}

double transposedFlops(const NodeView& node) {
    return perInput<2>(node) * node.count(node.shape(1), 1);
}

void pool(NodeView& node) {
    node.outputs[1].element = ElementType::I64;
    const SymbolicShape& input = node.shapeOfAtLeast(0, 3);
    node.outputs[0].shape = node.outputs[1].shape = withWindow({input[0], input[1]}, windowOf(node.node, input));
}

double poolFlops(const NodeView& node) {
    return perOutput<1>(node) * node.count(node.list("kernel_shape", SIZE_MAX));
}

void globalPool(NodeView& node) {
    SymbolicShape shape = node.shapeOfAtLeast(0, 2);
    std::fill(shape.begin() + 2, shape.end(), 1);
    node.setShape(std::move(shape));
}

void unpool(NodeView& node) {
    if (node.given(2))
        return node.setShape(node.elements(2));
    const SymbolicShape& input = node.shapeOfAtLeast(0, 3);
    node.setShape(withWindow({input[0], input[1]}, transposedWindowOf(node.node, input)));
}

void roiPool(NodeView& node) {
    const Integers pooled = node.integers("pooled_shape");
    if (pooled.size() != 2)
        rejectNode("'pooled_shape' needs a height and a width");
    node.setShape({node.shape(1, 2)[0], node.shape(0, 4)[1], pooled[0], pooled[1]});
}

void roiAlign(NodeView& node) {
    node.choice("mode", {"avg", "max"});
    node.setShape(
        {node.shape(1, 2)[0], node.shape(0, 4)[1], node.integer("output_height", 1), node.integer("output_width", 1)});
}

SymbolicDim scaled(const SymbolicDim& size, double scale) {
    if (std::isnan(scale) || scale <= 0 || scale >= 1e9)
        rejectNode(fmt::format("an axis cannot be scaled by {}", scale));
    if (size.number()) {
        // In single precision, as runtimes do: 10 · 0.7f is 7 there, and just below in double.
        const float product = static_cast<float>(*size.number()) * static_cast<float>(scale);
        return scale == 1 ? size : product < 1e18F ? SymbolicDim(static_cast<std::int64_t>(product)) : SymbolicDim();
    }
    constexpr std::int64_t finest = 256;
    const double steps = scale * finest;
    return steps == std::floor(steps) ? size * static_cast<std::int64_t>(steps) / finest : SymbolicDim();
}

void resizeBy(NodeView& node, const std::vector<std::size_t>& axes, const std::vector<double>& scales) {
    if (scales.size() != axes.size())
        rejectNode(fmt::format("there are {} scales for {} axes", scales.size(), axes.size()));
    for (std::size_t index = 0; index < axes.size(); ++index)
        (*node.output().shape)[axes[index]] = scaled(node.shape(0)[axes[index]], scales[index]);
}

void resizeTo(NodeView& node, const std::vector<std::size_t>& axes, SymbolicShape sizes) {
    if (sizes.size() != axes.size())
        rejectNode(fmt::format("there are {} sizes for {} axes", sizes.size(), axes.size()));
    const std::string policy = node.choice("keep_aspect_ratio_policy", {"stretch", "not_larger", "not_smaller"});
    if (policy != "stretch") {
        const Integers from = numbersOf(node.shape(0));
        const Integers to = numbersOf(sizes);
        std::vector<float> ratios(axes.size());
        for (std::size_t index = 0; index < axes.size(); ++index)
            ratios[index] =
                static_cast<float>(to[index]) / static_cast<float>(std::max<std::int64_t>(from[axes[index]], 1));
        std::ranges::sort(ratios);
        for (std::size_t index = 0; index < axes.size(); ++index)
            sizes[index] = std::llround((policy == "not_larger" ? ratios.front() : ratios.back()) *
                                        static_cast<float>(from[axes[index]]));
    }
    for (std::size_t index = 0; index < axes.size(); ++index)
        (*node.output().shape)[axes[index]] = sizes[index];
}

/// The axes that `axes` names, or all. The output gets the input's shape with those left open.
std::vector<std::size_t> openAxes(NodeView& node) {
    SymbolicShape shape = node.shape(0);
    Integers all(shape.size());
    std::iota(all.begin(), all.end(), 0);
    std::vector<std::size_t> axes = resolveAxes(node.integers("axes", all), shape.size());
    for (const std::size_t axis : axes)
        shape[axis] = {};
    node.setShape(std::move(shape));
    return axes;
}

void resize(NodeView& node) {
    node.choice("mode", {"nearest", "linear", "cubic", "bilinear"});
    node.choice("nearest_mode", {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"});
    node.choice("coordinate_transformation_mode",
                {"half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners", "asymmetric",
                 "tf_half_pixel_for_nn", "tf_crop_and_resize"});
    const std::vector<std::size_t> axes = openAxes(node);
    if (node.given(3) && !node.elements(3).empty())
        return resizeTo(node, axes, node.elements(3));
    if (const auto& scales = node.input(node.opset < 11 ? 1 : 2).reals)
        resizeBy(node, axes, *scales);
}

void upsample(NodeView& node) {
    const std::vector<std::size_t> axes = openAxes(node);
    const std::vector<float> listed = node.reals("scales");
    if (node.has("height_scale"))
        resizeBy(node, axes, {1, 1, node.real("height_scale", 1), node.real("width_scale", 1)});
    else if (!listed.empty())
        resizeBy(node, axes, {listed.begin(), listed.end()});
    else if (node.input(1).reals)
        resizeBy(node, axes, *node.input(1).reals);
}

void cropOrPad(NodeView& node) {
    const std::vector<std::size_t> axes = openAxes(node);
    resizeTo(node, axes, node.elements(1));
}

void gridSample(NodeView& node) {
    node.choice("mode", {"linear", "nearest", "cubic", "bilinear", "bicubic"});
    node.choice("padding_mode", {"zeros", "border", "reflection"});
    const SymbolicShape& input = node.shapeOfAtLeast(0, 3);
    const SymbolicShape& grid = node.shape(1, input.size());
    SymbolicShape shape{unify(input[0], grid[0], "the batches of the input and the grid"), input[1]};
    shape.insert(shape.end(), grid.begin() + 1, grid.end() - 1);
    node.setShape(std::move(shape));
}

void affineGrid(NodeView& node) {
    SymbolicShape shape = node.elements(1);
    if (shape.size() != 4 && shape.size() != 5)
        rejectNode("the size must have 4 or 5 entries");
    shape.erase(shape.begin() + 1);
    shape.emplace_back(std::ssize(shape) - 1);
    node.setShape(std::move(shape));
}

void columnsToImage(NodeView& node) {
    const SymbolicShape& columns = node.shape(0, 3);
    SymbolicShape shape = node.elements(1);
    shape.insert(shape.begin(), {columns[0], divideExactly(columns[1], productOf(node.elements(2)), "a column")});
    node.setShape(std::move(shape));
}

void depthToSpace(NodeView& node) {
    node.choice("mode", {"DCR", "CRD"});
    const SymbolicShape& input = node.shape(0, 4);
    const SymbolicDim block = node.integer("blocksize");
    node.setShape({input[0], divideExactly(input[1], block * block, "a depth"), input[2] * block, input[3] * block});
}

void spaceToDepth(NodeView& node) {
    const SymbolicShape& input = node.shape(0, 4);
    const SymbolicDim block = node.integer("blocksize");
    node.setShape({input[0], input[1] * block * block, divideExactly(input[2], block, "a height"),
                   divideExactly(input[3], block, "a width")});
}

void decodeImage(NodeView& node) {
    const bool isGrey = node.choice("pixel_format", {"RGB", "BGR", "Grayscale"}) == "Grayscale";
    node.output() = tensorInfo(ElementType::U8, SymbolicShape{SymbolicDim(), SymbolicDim(), isGrey ? 1 : 3});
}

void fourier(NodeView& node) {
    SymbolicShape shape = node.shapeOfAtLeast(0, 2);
    const bool oneSided = node.flag("onesided");
    const bool toReal = oneSided && node.flag("inverse");
    shape.back() = toReal ? 1 : 2;
    node.setShape(SymbolicShape(shape.size()));
    const std::int64_t chosen =
        node.given(2) ? numbersOf({node.scalar(2)})[0] : node.integer("axis", node.opset < 20 ? 1 : -2);
    SymbolicDim& size = shape[resolveAxis(chosen, shape.size())];
    size = node.given(1) ? node.scalar(1) : toReal ? (size - 1) * 2 : size;
    if (oneSided && !toReal)
        size = size / 2 + 1;
    node.setShape(std::move(shape));
}

void shortTimeFourier(NodeView& node) {
    const SymbolicShape& signal = node.shapeOfAtLeast(0, 2);
    const SymbolicDim length = node.given(3) ? node.scalar(3) : node.given(2) ? node.shape(2, 1)[0] : signal[1];
    node.setShape({signal[0], (signal[1] - length) / node.scalar(1) + 1,
                   node.flag("onesided", true) ? length / 2 + 1 : length, 2});
}

}  // namespace

void registerSpatial(Registry& all) {
    constexpr auto window = "auto_pad:s dilations:ints group:i kernel_shape:ints pads:ints strides:ints";
    all.tableFor(OpFamily::Convolution) = {
        {"Conv", 1, "Slides learned filters over the input.", convolution, convolutionFlops<1>, window},
        {"ConvInteger", 10, "A convolution of 8-bit integers, summed in 32 bits.", integerConvolution,
         convolutionFlops<1>, window},
        {"ConvTranspose", 1, "Spreads each element through learned filters, which enlarges the input.",
         transposedConvolution, transposedFlops,
         "auto_pad:s dilations:ints group:i kernel_shape:ints output_padding:ints output_shape:ints pads:ints "
         "strides:ints"},
        {"DeformConv", 19, "A convolution whose taps are moved by given offsets.", deformedConvolution,
         convolutionFlops<1>, "dilations:ints group:i kernel_shape:ints offset_group:i pads:ints strides:ints"},
        {"QLinearConv", 10, "A convolution with quantised input, weight and output.", quantisedConvolution,
         convolutionFlops<3>, window},
    };
    all.tableFor(OpFamily::Pooling) = {
        {"AveragePool", 1, "The mean of each window.", pool, poolFlops,
         "auto_pad:s ceil_mode:i@10- count_include_pad:i@7- dilations:ints@19- kernel_shape:ints! pads:ints "
         "strides:ints"},
        {"GlobalAveragePool", 1, "The mean of each whole channel.", globalPool, perInput<1>},
        {"GlobalLpPool", 1, "The p-norm of each whole channel.", globalPool, perInput<2>, "p:f@-1 p:i@2-"},
        {"GlobalMaxPool", 1, "The maximum of each whole channel.", globalPool, perInput<1>},
        {"LpPool", 1, "The p-norm of each window.", pool, poolFlops,
         "auto_pad:s ceil_mode:i@18- dilations:ints@18- kernel_shape:ints@-1 kernel_shape:ints!@2- p:f@-1 p:i@2- "
         "pads:ints strides:ints"},
        {"MaxPool", 1, "The maximum of each window, and optionally where it was.", pool, poolFlops,
         "auto_pad:s ceil_mode:i@10- dilations:ints@10- kernel_shape:ints! pads:ints storage_order:i@8- strides:ints"},
        {"MaxRoiPool", 1, "Max-pools regions of interest to one size.", roiPool, perOutput<4>,
         "pooled_shape:ints! spatial_scale:f"},
        {"MaxUnpool", 9, "Puts pooled maxima back where they were, among zeros.", unpool, nullptr,
         "kernel_shape:ints! pads:ints strides:ints"},
        {"RoiAlign", 10, "Pools regions of interest to one size, with interpolation.", roiAlign, perOutput<32>,
         "coordinate_transformation_mode:s@16- mode:s output_height:i output_width:i sampling_ratio:i spatial_scale:f"},
    };
    all.tableFor(OpFamily::Resampling) = {
        {"AffineGrid", 20, "The sampling positions that affine matrices describe.", affineGrid, perOutput<6>,
         "align_corners:i"},
        {"CenterCropPad", 18, "Crops or pads around the centre to a given size.", cropOrPad, nullptr, "axes:ints"},
        {"Col2Im", 18, "Adds flattened patches back into an image.", columnsToImage, perInput<1>,
         "dilations:ints pads:ints strides:ints"},
        {"DepthToSpace", 1, "Moves channels into blocks of pixels.", depthToSpace, nullptr, "blocksize:i! mode:s@11-"},
        {"GridSample", 16, "Reads the input at given positions, with interpolation.", gridSample, perOutput<8>,
         "align_corners:i mode:s padding_mode:s"},
        {"Resize", 10, "Changes the size of some axes by interpolation.", resize, perOutput<4>,
         "antialias:i@18- axes:ints@18- coordinate_transformation_mode:s@11- cubic_coeff_a:f@11- exclude_outside:i@11- "
         "extrapolation_value:f@11- keep_aspect_ratio_policy:s@18- mode:s nearest_mode:s@11-"},
        {"SpaceToDepth", 1, "Moves blocks of pixels into channels.", spaceToDepth, nullptr, "blocksize:i! mode:s@28-"},
        {"Upsample",
         {1, 9},
         "Enlarges by interpolation; Resize has replaced it.",
         upsample,
         perOutput<4>,
         "height_scale:f!@-6 mode:s scales:floats!@7-8 width_scale:f!@-6"},
    };
    all.tableFor(OpFamily::Other) = {
        {"DFT", 17, "The discrete Fourier transform along an axis, or its inverse.", fourier, perOutput<20>,
         "axis:i@-19 inverse:i onesided:i"},
        {"ImageDecoder", 20, "Decodes the bytes of an image file.", decodeImage, nullptr, "pixel_format:s"},
        {"STFT", 17, "The Fourier transform of each frame of a signal.", shortTimeFourier, perOutput<20>, "onesided:i"},
    };
}

}  // namespace ember::rules
