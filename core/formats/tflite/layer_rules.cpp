#include "core/formats/tflite/rules.h"
#include "core/tensor/views.h"

#include <algorithm>

namespace ember::tflite {
namespace {

using enum Order;

NodeAttributes windowOf(const Lowering& step) {
    const FlatTable& options = step.options();
    return {word("auto_pad", options.byte(0) == 0 ? "SAME_UPPER" : "VALID"),
            {"strides", Integers{options.integer(2), options.integer(1)}}};
}

std::string filterOf(Lowering& step, const Integers& order) {
    return step.apply("Transpose", {step.real(1)}, {{"perm", order}});
}

void convolve(Lowering& step) {
    requirePictures(step, {0, 1});
    const bool isDepthwise = step.op().name != "CONV_2D";
    const unsigned activation = isDepthwise ? 4 : 3;
    const std::int64_t channels = step.input(0).shape[3];
    const std::int64_t perGroup = isDepthwise ? 1 : step.input(1).shape[3];
    if (perGroup <= 0 || (isDepthwise && channels <= 0))
        refuse("an open number of channels");
    NodeAttributes attributes = windowOf(step);
    attributes.push_back(
        {"dilations", Integers{step.options().integer(activation + 2, 1), step.options().integer(activation + 1, 1)}});
    attributes.push_back(whole("group", std::max<std::int64_t>(channels / perGroup, 1)));
    ValueNames inputs{step.real(0, ChannelsFirst),
                      filterOf(step, isDepthwise ? Integers{3, 0, 1, 2} : Integers{0, 3, 1, 2})};
    if (step.has(2))
        inputs.push_back(step.real(2));
    giveActivated(step, step.apply("Conv", inputs, attributes), activation, ChannelsFirst);
}

void convolveTransposed(Lowering& step) {
    requirePictures(step, {1, 2});
    const Integers sizes = step.knownIntegers(0).value_or(step.output().shape);
    const Integers strides{step.options().integer(2), step.options().integer(1)};
    Integers pads(4);
    Integers added(2);
    for (const std::size_t axis : {0, 1}) {
        const std::int64_t input = step.input(2).shape[axis + 1];
        const std::int64_t kernel = step.input(1).shape[axis + 1];
        if (sizes.size() != 4 || std::min({sizes[axis + 1], input, kernel, strides[axis]}) <= 0 ||
            sizes[axis + 1] > INT32_MAX)
            refuse("an open height or width");
        const std::int64_t spare = (input - 1) * strides[axis] + kernel - sizes[axis + 1];
        pads[axis] = step.options().byte(0) == 0 ? std::max<std::int64_t>(spare, 0) / 2 : 0;
        pads[axis + 2] = std::max<std::int64_t>(spare - pads[axis], 0);
        added[axis] = std::max<std::int64_t>(-spare, 0);
    }
    ValueNames inputs{step.real(2, ChannelsFirst), filterOf(step, {3, 0, 1, 2})};
    if (step.has(3))
        inputs.push_back(step.real(3));
    const NodeAttributes attributes{{"strides", strides}, {"pads", pads}, {"output_padding", added}};
    giveActivated(step, step.apply("ConvTranspose", inputs, attributes), 3, ChannelsFirst);
}

Rule pooling(std::string_view op) {
    return [=](Lowering& step) {
        requirePictures(step, {0});
        NodeAttributes attributes = windowOf(step);
        attributes.push_back({"kernel_shape", Integers{step.options().integer(4), step.options().integer(3)}});
        giveActivated(step, step.apply(op, {step.real(0, ChannelsFirst)}, attributes), 5, ChannelsFirst);
    };
}

void resize(Lowering& step) {
    requirePictures(step, {0});
    const bool isLinear = step.op().name == "RESIZE_BILINEAR";
    const bool alignsCorners = step.options().flag(isLinear ? 2 : 0);
    const bool isHalfPixel = step.options().flag(isLinear ? 3 : 1);
    if (alignsCorners && isHalfPixel)
        refuse("both aligned corners and half-pixel centres");
    const NodeAttributes attributes{{"axes", Integers{2, 3}},
                                    word("mode", isLinear ? "linear" : "nearest"),
                                    word("coordinate_transformation_mode", alignsCorners ? "align_corners"
                                                                           : isHalfPixel ? "half_pixel"
                                                                                         : "asymmetric"),
                                    word("nearest_mode", alignsCorners || isHalfPixel ? "round_prefer_ceil" : "floor")};
    step.give(step.apply("Resize", {step.real(0, ChannelsFirst), "", "", step.indices(1)}, attributes), ChannelsFirst);
}

void connectFully(Lowering& step) {
    if (step.options().byte(1) != 0 || step.input(1).rank() != 2)
        refuse("weights that are shuffled, or no matrix");
    const std::int64_t depth = step.input(1).shape[1];
    std::string x = step.real(0);
    if (step.options().flag(2) && step.input(0).rank() != 2) {
        x = step.apply("MatMul", {x, filterOf(step, {1, 0})});
        return giveActivated(step, step.has(2) ? step.apply("Add", {x, step.real(2)}) : x, 0);
    }
    if (step.input(0).rank() != 2 || step.input(0).shape[1] != depth)
        x = depth > 0 ? step.apply("Reshape", {x, step.list({-1, depth})})
                      : step.apply("Flatten", {x}, {whole("axis", -1)});
    ValueNames inputs{x, step.real(1)};
    if (step.has(2))
        inputs.push_back(step.real(2));
    giveActivated(step, step.apply("Gemm", inputs, {whole("transB", 1)}), 0);
}

void multiplyBatches(Lowering& step) {
    ValueNames operands;
    for (const unsigned side : {0, 1}) {
        if (step.input(side).rank() < 2 || (isInteger(step.input(side).element) && !step.input(side).isQuantised()))
            refuse("an operand that is no matrix of floats");
        Integers order = countTo(step.input(side).rank());
        std::swap(order.back(), order[order.size() - 2]);
        operands.push_back(step.options().flag(side) ? step.apply("Transpose", {step.real(side)}, {{"perm", order}})
                                                     : step.real(side));
    }
    step.give(step.apply("MatMul", operands));
}

void softmax(Lowering& step) {
    const float beta = step.options().real(0);
    const std::string x = step.real(0);
    step.give(step.apply("Softmax", {beta == 1 ? x : step.apply("Mul", {x, step.number(beta)})}));
}

void normalise(Lowering& step) {
    const std::string x = step.real(0);
    const std::string norm = step.apply("ReduceL2", {x, step.list({-1})});
    giveActivated(step, step.apply("Div", {x, step.apply("Max", {norm, step.number(1e-6)})}), 0);
}

Rule reduction(std::string_view op) {
    return [=](Lowering& step) {
        const bool keepsAxes = step.options().flag(0);
        const auto axesIn = [&](Order order) {
            std::set<std::int64_t> axes;
            for (const std::int64_t axis : step.integers(1))
                axes.insert(axisIn(step, order, axis));
            return Integers(axes.begin(), axes.end());
        };
        // Without its height and width, a picture is the same in both orders.
        const Order order = keepsAxes || axesIn(Stored) == Integers{1, 2} ? step.orderOfInputs(1) : Stored;
        step.give(step.apply(op, {step.real(0, order), step.list(axesIn(order))},
                             {whole("keepdims", keepsAxes ? 1 : 0), whole("noop_with_empty_axes", 1)}),
                  keepsAxes ? order : Stored);
    };
}

Rule placeOfExtreme(std::string_view op) {
    return [=](Lowering& step) {
        const NodeAttributes attributes{whole("axis", single(step.integers(1))), whole("keepdims", 0)};
        step.give(inTypeOfOutput(step, step.apply(op, {step.real(0)}, attributes)));
    };
}

void topValues(Lowering& step) {
    const std::string count = step.apply("Reshape", {step.indices(1), step.list({1})});
    const ValueNames results = step.applyForMany({.op = "TopK", .inputs = {step.real(0), count}}, 2);
    step.give(results[0]);
    step.give(inTypeOfOutput(step, results[1], 1), Stored, 1);
}

}  // namespace

void addLayers(Rules& rules) {
    rules["CONV_2D"] = rules["DEPTHWISE_CONV_2D"] = convolve;
    rules["TRANSPOSE_CONV"] = convolveTransposed;
    rules["AVERAGE_POOL_2D"] = pooling("AveragePool");
    rules["MAX_POOL_2D"] = pooling("MaxPool");
    rules["RESIZE_BILINEAR"] = rules["RESIZE_NEAREST_NEIGHBOR"] = resize;
    rules["FULLY_CONNECTED"] = connectFully;
    rules["BATCH_MATMUL"] = multiplyBatches;
    rules["SOFTMAX"] = softmax;
    rules["LOG_SOFTMAX"] = [](Lowering& step) { step.give(step.apply("LogSoftmax", {step.real(0)})); };
    rules["L2_NORMALIZATION"] = normalise;
    for (const auto& [name, op] : {Twin{"MEAN", "ReduceMean"},
                                   {"SUM", "ReduceSum"},
                                   {"REDUCE_MAX", "ReduceMax"},
                                   {"REDUCE_MIN", "ReduceMin"},
                                   {"REDUCE_PROD", "ReduceProd"},
                                   {"REDUCE_ANY", "ReduceMax"},
                                   {"REDUCE_ALL", "ReduceMin"}})
        rules[name] = reduction(op);
    rules["ARG_MAX"] = placeOfExtreme("ArgMax");
    rules["ARG_MIN"] = placeOfExtreme("ArgMin");
    rules["TOPK_V2"] = topValues;
    rules["CUMSUM"] = [](Lowering& step) {
        step.give(step.apply("CumSum", {step.real(0), step.indices(1)},
                             {whole("exclusive", step.options().byte(0)), whole("reverse", step.options().byte(1))}));
    };
}

}  // namespace ember::tflite
