#include "core/base/transformed.h"
#include "core/formats/tflite/lowering.h"
#include "core/tensor/views.h"

#include <algorithm>
#include <numeric>

// The numbers that `options` is asked for are those of the fields in each operator's own table.
namespace ember::tflite {
namespace {

using enum Order;

Attribute whole(std::string name, std::int64_t value) {
    return {std::move(name), value};
}

Attribute word(std::string name, std::string value) {
    return {std::move(name), std::move(value)};
}

Integers countTo(std::int64_t count) {
    Integers numbers(count);
    std::iota(numbers.begin(), numbers.end(), 0);
    return numbers;
}

std::int64_t single(const Integers& numbers) {
    if (numbers.size() != 1)
        refuse("several numbers in the place of one");
    return numbers[0];
}

/// Where an axis of the input 0 lies in that order.
std::int64_t axisIn(const Lowering& step, Order order, std::int64_t axis) {
    constexpr std::int64_t moved[] = {0, 2, 3, 1};
    const std::int64_t rank = step.input(0).rank();
    const std::size_t place = checkedIndex(axis < 0 ? axis + rank : axis, rank, "axis");
    return order == Stored ? static_cast<std::int64_t>(place) : moved[place];
}

ValueNames allInputs(Lowering& step, Order order = Stored) {
    return transformed(countTo(std::ssize(step.op().inputs)), [&](std::int64_t at) { return step.real(at, order); });
}

std::string clipped(Lowering& step, const std::string& x, double low, double high) {
    return step.apply("Clip", {x, step.number(low), step.number(high)});
}

/// Applies the fused activation that the option `field` names.
void giveActivated(Lowering& step, const std::string& x, unsigned field, Order order = Stored) {
    switch (step.options().byte(field)) {
    case 0: return step.give(x, order);
    case 1: return step.give(step.apply("Relu", {x}), order);
    case 2: return step.give(clipped(step, x, -1, 1), order);
    case 3: return step.give(clipped(step, x, 0, 6), order);
    case 4: return step.give(step.apply("Tanh", {x}), order);
    default: refuse("the fused activation SIGN_BIT");
    }
}

/// Operators that work element by element, on `x` and perhaps on more.
using Formula = std::function<std::string(Lowering&, const ValueNames& x)>;

Rule elementwise(std::size_t operands, const Formula& formula, bool hasActivation = false) {
    return [=](Lowering& step) {
        step.input(operands - 1);
        const Order order = step.orderOfInputs();
        const std::string result = formula(step, allInputs(step, order));
        hasActivation ? giveActivated(step, result, 0, order) : step.give(result, order);
    };
}

Formula plainly(std::string_view op) {
    return [=](Lowering& step, const ValueNames& x) { return step.apply(op, x); };
}

Formula clipping(double low, double high) {
    return [=](Lowering& step, const ValueNames& x) { return clipped(step, x[0], low, high); };
}

Formula followedBy(std::string_view first, std::string_view second) {
    return [=](Lowering& step, const ValueNames& x) { return step.apply(second, {step.apply(first, x)}); };
}

bool isOfIntegers(const Lowering& step) {
    return isInteger(step.input(0).element) && !step.input(0).isQuantised();
}

std::string flooredQuotient(Lowering& step, const ValueNames& x) {
    if (!isOfIntegers(step))
        return step.apply("Floor", {step.apply("Div", x)});
    return step.apply("Div", {step.apply("Sub", {x[0], step.apply("Mod", x)}), x[1]});
}

std::string flooredRemainder(Lowering& step, const ValueNames& x) {
    if (isOfIntegers(step))
        return step.apply("Mod", x);
    return step.apply("Sub", {x[0], step.apply("Mul", {flooredQuotient(step, x), x[1]})});
}

void choose(Lowering& step) {
    // The first version lines a vector of conditions up with the first axis.
    if (step.op().name == "SELECT" && step.input(0).rank() == 1 && step.input(1).rank() > 1)
        refuse("a condition for each row");
    elementwise(3, plainly("Where"))(step);
}

void dequantise(Lowering& step) {
    const Order order = step.orderOfInputs();
    if (step.input(0).isQuantised() && !step.input(0).constant)
        return step.give(step.dequantised(0, order), order);
    step.give(step.apply("Cast", {step.real(0, order)}, {{"to", idOf(step.output().element)}}), order);
}

NodeAttributes windowOf(const Lowering& step) {
    const FlatTable& options = step.options();
    return {word("auto_pad", options.byte(0) == 0 ? "SAME_UPPER" : "VALID"),
            {"strides", Integers{options.integer(2), options.integer(1)}}};
}

void requirePictures(const Lowering& step, std::initializer_list<std::size_t> inputs) {
    if (std::ranges::any_of(inputs, [&](std::size_t input) { return step.input(input).rank() != 4; }))
        refuse("an input without four axes");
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

Rule movingBlocks(std::string_view op) {
    return [=](Lowering& step) {
        requirePictures(step, {0});
        step.give(step.apply(op, {step.real(0, ChannelsFirst)}, {whole("blocksize", step.options().integer(0))}),
                  ChannelsFirst);
    };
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

std::string inTypeOfOutput(Lowering& step, const std::string& indices, std::size_t output = 0) {
    const ElementType element = step.output(output).element;
    return element == ElementType::I64 ? indices : step.apply("Cast", {indices}, {{"to", idOf(element)}});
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

void concatenate(Lowering& step) {
    const Order order = step.orderOfInputs();
    const std::int64_t axis = axisIn(step, step.input(0).rank() == 4 ? order : Stored, step.options().integer(0));
    giveActivated(step, step.apply("Concat", allInputs(step, order), {whole("axis", axis)}), 1, order);
}

void pad(Lowering& step) {
    const std::optional<Integers> pairs = step.knownIntegers(1);
    const std::int64_t rank = step.input(0).rank();
    if (pairs && std::ssize(*pairs) != 2 * rank)
        refuse("paddings that do not fit its input");
    std::string mode = "constant";
    if (step.op().name == "MIRROR_PAD") {
        mode = step.options().byte(0) == 0 ? "reflect" : "edge";
        if (mode == "edge" && std::ranges::any_of(step.integers(1), [](std::int64_t width) { return width > 1; }))
            refuse("symmetric padding by more than one");
    }
    const Order order = pairs ? step.orderOfInputs(1) : Stored;
    Integers widths(2 * rank);
    for (std::int64_t place = 0; pairs && place < 2 * rank; ++place)
        widths[axisIn(step, order, place / 2) + place % 2 * rank] = (*pairs)[place];
    ValueNames inputs{step.real(0, order),
                      pairs ? step.list(widths)
                            : step.apply("Reshape", {step.apply("Transpose", {step.indices(1)}), step.list({-1})})};
    if (step.has(2))
        inputs.push_back(step.real(2));
    step.give(step.apply("Pad", inputs, {word("mode", mode)}), order);
}

/// The sizes of a block along the axes from 1 on.
Integers blockOf(const Lowering& step) {
    constexpr std::int64_t longestSide = 256;
    const Integers block = step.integers(1);
    if (block.empty() || std::ssize(block) >= step.input(0).rank() ||
        std::ranges::any_of(block, [](std::int64_t side) { return side < 1 || side > longestSide; }))
        refuse("such a block");
    return block;
}

/// By the pairs of the input 2, on the axes from 1 on. A negative sign crops.
std::string withMargins(Lowering& step, const std::string& x, std::int64_t count, std::int64_t sign) {
    const std::optional<Integers> pairs = step.knownIntegers(2);
    if (pairs && (std::ssize(*pairs) != 2 * count || std::ranges::min(*pairs) < 0))
        refuse("paddings that do not fit its block");
    Integers widths(2 * count);
    for (std::int64_t place = 0; pairs && place < 2 * count; ++place)
        widths[place / 2 + place % 2 * count] = sign * (*pairs)[place];
    const auto computed = [&] {
        const std::string flat = step.apply("Reshape", {step.apply("Transpose", {step.indices(2)}), step.list({-1})});
        return step.apply("Mul", {flat, step.integer(sign)});
    };
    const Integers axes = transformed(countTo(count), [](std::int64_t axis) { return axis + 1; });
    return step.apply("Pad", {x, pairs ? step.list(widths) : computed(), "", step.list(axes)});
}

/// The converter leaves this and its inverse around a dilated convolution whose batch is open.
void spaceToBatch(Lowering& step) {
    const Integers block = blockOf(step);
    std::string x = withMargins(step, step.real(0), std::ssize(block), 1);
    for (std::int64_t axis = std::ssize(block); axis > 0; --axis) {
        const ValueNames phases = transformed(countTo(block[axis - 1]), [&](std::int64_t first) {
            return step.apply("Slice", {x, step.list({first}), step.list({INT64_MAX}), step.list({axis}),
                                        step.list({block[axis - 1]})});
        });
        x = step.apply("Concat", phases, {whole("axis", 0)});
    }
    step.give(x);
}

void batchToSpace(Lowering& step) {
    const Integers block = blockOf(step);
    std::string x = step.real(0);
    for (std::int64_t axis = 1; axis <= std::ssize(block); ++axis) {
        const std::int64_t side = block[axis - 1];
        const ValueNames phases = step.applyForMany({.op = "Split",
                                                     .inputs = {step.apply("Unsqueeze", {x, step.list({axis + 1})})},
                                                     .attributes = {whole("num_outputs", side)}},
                                                    side);
        const std::string woven = step.apply("Concat", phases, {whole("axis", axis + 1)});
        Integers leading(axis, 0);
        leading.push_back(-1);
        const std::string rest = step.apply("Shape", {woven}, {whole("start", axis + 2)});
        x = step.apply("Reshape", {woven, step.apply("Concat", {step.list(leading), rest}, {whole("axis", 0)})});
    }
    step.give(withMargins(step, x, std::ssize(block), -1));
}

void reshape(Lowering& step) {
    const bool isByInput = step.has(1) && step.input(1).rank() == 1;
    std::optional<Integers> sizes = isByInput ? step.knownIntegers(1) : step.options().integers(0);
    // Old converters write a scalar's shape so.
    if (!isByInput && sizes == Integers{0})
        sizes->clear();
    const bool hasZero = sizes && std::ranges::count(*sizes, 0) > 0;
    step.give(step.apply("Reshape", {step.real(0), sizes ? step.list(*sizes) : step.indices(1)},
                         hasZero ? NodeAttributes{whole("allowzero", 1)} : NodeAttributes()));
}

void squeeze(Lowering& step) {
    const Integers axes = step.options().integers(0);
    step.give(
        step.apply("Squeeze", axes.empty() ? ValueNames{step.real(0)} : ValueNames{step.real(0), step.list(axes)}));
}

void slice(Lowering& step) {
    const std::string begins = step.indices(1);
    const std::string sizes = step.indices(2);
    const std::string takesRest = step.apply("Less", {sizes, step.integer(0)});
    const std::string ends =
        step.apply("Where", {takesRest, step.integer(INT64_MAX), step.apply("Add", {begins, sizes})});
    step.give(step.apply("Slice", {step.real(0), begins, ends}));
}

/// The input `position`, with `fallbacks` on the axes in `mask`.
std::string boundsOf(Lowering& step, std::size_t position, std::int64_t mask, Integers fallbacks) {
    const std::optional<Integers> known = step.knownIntegers(position);
    if (known && known->size() != fallbacks.size())
        refuse("bounds that do not fit its strides");
    std::vector<double> isMasked;
    for (std::size_t axis = 0; axis < fallbacks.size(); ++axis) {
        isMasked.push_back(static_cast<double>(mask >> axis & 1));
        if (known && isMasked.back() == 0)
            fallbacks[axis] = (*known)[axis];
    }
    if (known)
        return step.list(fallbacks);
    const std::string choice = step.constant(tensorOf(DType::Bool, {isMasked.size()}, isMasked));
    return step.apply("Where", {choice, step.list(fallbacks), step.indices(position)});
}

void sliceWithStrides(Lowering& step) {
    const FlatTable& options = step.options();
    Integers strides = step.integers(3);
    if (options.integer(2) != 0 || options.integer(3) != 0 || options.flag(5) ||
        std::ssize(strides) > step.input(0).rank())
        refuse("an ellipsis, new axes or offsets");
    const std::int64_t dropped = options.integer(4);
    Integers firsts;
    Integers lasts;
    bool cuts = false;
    for (std::size_t axis = 0; axis < strides.size(); ++axis) {
        const bool isDropped = (dropped >> axis & 1) != 0;
        strides[axis] = isDropped ? 1 : strides[axis];
        firsts.push_back(strides[axis] > 0 ? 0 : -1);
        lasts.push_back(strides[axis] > 0 ? INT64_MAX : -INT64_MAX);
        cuts |= !isDropped && (strides[axis] != 1 || ((options.integer(0) & options.integer(1)) >> axis & 1) == 0);
    }
    std::string x = step.real(0);
    if (cuts)
        x = step.apply("Slice", {x, boundsOf(step, 1, options.integer(0) | dropped, firsts),
                                 boundsOf(step, 2, options.integer(1) | dropped, lasts),
                                 step.list(countTo(std::ssize(strides))), step.list(strides)});
    for (std::int64_t axis = std::ssize(strides); axis-- > 0;) {
        if ((dropped >> axis & 1) == 0)
            continue;
        const std::optional<Integers> begins = step.knownIntegers(1);
        const std::string index = (options.integer(0) >> axis & 1) != 0 ? step.integer(0)
                                  : begins ? step.integer((*begins)[checkedIndex(axis, begins->size(), "bound")])
                                           : step.apply("Gather", {step.indices(1), step.integer(axis)});
        x = step.apply("Gather", {x, index}, {whole("axis", axis)});
    }
    step.give(x);
}

void reverse(Lowering& step) {
    const Integers axes = step.integers(1);
    const auto all = [&](std::int64_t number) { return step.list(Integers(axes.size(), number)); };
    step.give(step.apply("Slice", {step.real(0), all(-1), all(-INT64_MAX), step.list(axes), all(-1)}));
}

void cut(Lowering& step) {
    const bool isEven = step.op().name == "SPLIT";
    const std::size_t count = step.op().outputs.size();
    const std::int64_t axis = single(step.integers(isEven ? 0 : 2));
    GraphNode node{.op = "Split", .inputs = {step.real(isEven ? 1 : 0)}, .attributes = {whole("axis", axis)}};
    if (isEven) {
        node.attributes.push_back(whole("num_outputs", static_cast<std::int64_t>(count)));
    } else {
        Integers sizes = step.integers(1);
        if (const auto rest = std::ranges::find(sizes, -1); rest != sizes.end())
            *rest = step.output(rest - sizes.begin()).shape.size() == step.input(0).shape.size()
                        ? step.output(rest - sizes.begin()).shape[axisIn(step, Stored, axis)]
                        : -1;
        if (std::ranges::count(sizes, -1) > 0)
            refuse("a part of an open size");
        node.inputs.push_back(step.list(sizes));
    }
    const ValueNames parts = step.applyForMany(std::move(node), count);
    for (std::size_t part = 0; part < count; ++part)
        step.give(parts[part], Stored, part);
}

void pack(Lowering& step) {
    const std::int64_t axis = step.options().integer(1);
    const std::string axes = step.list({axis});
    const ValueNames parts =
        transformed(allInputs(step), [&](const std::string& x) { return step.apply("Unsqueeze", {x, axes}); });
    step.give(step.apply("Concat", parts, {whole("axis", axis)}));
}

void unpack(Lowering& step) {
    for (std::int64_t part = 0; part < std::ssize(step.op().outputs); ++part)
        step.give(step.apply("Gather", {step.real(0), step.integer(part)}, {whole("axis", step.options().integer(1))}),
                  Stored, part);
}

void gather(Lowering& step) {
    if (step.options().integer(1) != 0)
        refuse("batch axes");
    step.give(step.apply("Gather", {step.real(0), step.real(1)}, {whole("axis", step.options().integer(0))}));
}

/// Of the input `data`, with the other one as indices.
Rule withIndices(std::string_view op, std::size_t data = 0) {
    return [=](Lowering& step) { step.give(step.apply(op, {step.real(data), step.indices(1 - data)})); };
}

ValueNames storedInputs(Lowering& step, std::size_t first = 0) {
    ValueNames inputs;
    for (std::size_t position = first; position < step.op().inputs.size(); ++position)
        inputs.push_back(step.stored(position));
    return inputs;
}

GraphNode callOf(const Lowering& step, unsigned field, ValueNames inputs, ValueNames outputs = {}) {
    return {.op = step.subgraph(step.options().integer(field)).name,
            .domain = std::string(subgraphDomain),
            .inputs = std::move(inputs),
            .outputs = std::move(outputs)};
}

ValueNames newNames(Lowering& step, std::string_view kind, std::size_t count) {
    return transformed(ValueNames(count), [&](const std::string&) { return step.newName(kind); });
}

std::vector<Value> valuesNamed(const ValueNames& names) {
    return transformed(names, [](const std::string& name) { return Value{name}; });
}

void branch(Lowering& step) {
    GraphNode node{.op = "If", .inputs = {step.stored(0)}};
    for (const unsigned field : {0, 1}) {
        const std::string label = field == 0 ? "then_branch" : "else_branch";
        const ValueNames results = newNames(step, label, step.op().outputs.size());
        Graph body{.name = label, .nodes = {callOf(step, field, storedInputs(step, 1), results)}};
        body.outputs = valuesNamed(results);
        node.attributes.push_back({label, std::make_shared<const Graph>(std::move(body))});
    }
    step.giveAllBy(std::move(node));
}

void loop(Lowering& step) {
    ValueNames inputs = storedInputs(step);
    ValueNames before = newNames(step, "before", inputs.size());
    ValueNames after = newNames(step, "after", inputs.size());
    const std::string goesOn = step.newName("goes_on");
    Graph body{.name = "body", .nodes = {callOf(step, 1, before, after), callOf(step, 0, after, {goesOn})}};
    before.insert(before.begin(), {step.newName("turn"), step.newName("went_on")});
    after.insert(after.begin(), goesOn);
    body.inputs = valuesNamed(before);
    for (std::size_t position = 0; position < inputs.size(); ++position)
        body.inputs[position + 2].type = {ValueType::Form::Tensor, step.input(position).element};
    body.inputs[0].type = {ValueType::Form::Tensor, ElementType::I64, std::vector<Dimension>()};
    body.inputs[1].type = {ValueType::Form::Tensor, ElementType::Bool, std::vector<Dimension>()};
    body.outputs = valuesNamed(after);
    const std::string starts = step.applyForMany(callOf(step, 0, inputs), 1).front();
    inputs.insert(inputs.begin(), {"", starts});
    step.giveAllBy(
        {.op = "Loop", .inputs = inputs, .attributes = {{"body", std::make_shared<const Graph>(std::move(body))}}});
}

using Rules = std::unordered_map<std::string_view, Rule>;
using Twin = std::pair<std::string_view, std::string_view>;

void addElementwise(Rules& rules) {
    for (const auto& [name, op] : std::initializer_list<Twin>{{"ABS", "Abs"},
                                                              {"CEIL", "Ceil"},
                                                              {"COS", "Cos"},
                                                              {"ELU", "Elu"},
                                                              {"EXP", "Exp"},
                                                              {"LOG", "Log"},
                                                              {"FLOOR", "Floor"},
                                                              {"NEG", "Neg"},
                                                              {"LOGISTIC", "Sigmoid"},
                                                              {"LOGICAL_NOT", "Not"},
                                                              {"RELU", "Relu"},
                                                              {"ROUND", "Round"},
                                                              {"SIGN", "Sign"},
                                                              {"SIN", "Sin"},
                                                              {"HARD_SWISH", "HardSwish"},
                                                              {"SQRT", "Sqrt"},
                                                              {"TANH", "Tanh"},
                                                              {"ADD_N", "Sum"}})
        rules[name] = elementwise(1, plainly(op));
    for (const auto& [name, op] : std::initializer_list<Twin>{{"EQUAL", "Equal"},
                                                              {"GREATER", "Greater"},
                                                              {"GREATER_EQUAL", "GreaterOrEqual"},
                                                              {"LESS", "Less"},
                                                              {"LESS_EQUAL", "LessOrEqual"},
                                                              {"LOGICAL_AND", "And"},
                                                              {"LOGICAL_OR", "Or"},
                                                              {"MAXIMUM", "Max"},
                                                              {"MINIMUM", "Min"},
                                                              {"POW", "Pow"},
                                                              {"PRELU", "PRelu"}})
        rules[name] = elementwise(2, plainly(op));
    for (const auto& [name, op] : {Twin{"ADD", "Add"}, {"SUB", "Sub"}, {"MUL", "Mul"}, {"DIV", "Div"}})
        rules[name] = elementwise(2, plainly(op), true);
    rules["RELU6"] = elementwise(1, clipping(0, 6));
    rules["RELU_0_TO_1"] = elementwise(1, clipping(0, 1));
    rules["RELU_N1_TO_1"] = elementwise(1, clipping(-1, 1));
    rules["RSQRT"] = elementwise(1, followedBy("Sqrt", "Reciprocal"));
    rules["NOT_EQUAL"] = elementwise(2, followedBy("Equal", "Not"));
    rules["FLOOR_DIV"] = elementwise(2, flooredQuotient);
    rules["FLOOR_MOD"] = elementwise(2, flooredRemainder);
    rules["SQUARE"] =
        elementwise(1, [](Lowering& step, const ValueNames& x) { return step.apply("Mul", {x[0], x[0]}); });
    rules["SQUARED_DIFFERENCE"] = elementwise(
        2, [](Lowering& step, const ValueNames& x) { return step.apply("Mul", ValueNames(2, step.apply("Sub", x))); });
    rules["LEAKY_RELU"] = elementwise(1, [](Lowering& step, const ValueNames& x) {
        return step.apply("LeakyRelu", x, {{"alpha", step.options().real(0)}});
    });
    rules["GELU"] = elementwise(1, [](Lowering& step, const ValueNames& x) {
        return step.apply("Gelu", x, {word("approximate", step.options().flag(0) ? "tanh" : "none")});
    });
    rules["QUANTIZE"] = elementwise(1, [](Lowering& /*step*/, const ValueNames& x) { return x[0]; });
    rules["DEQUANTIZE"] = dequantise;
    rules["SELECT"] = rules["SELECT_V2"] = choose;
    rules["CAST"] = [](Lowering& step) {
        step.giveAllBy({.op = "Cast", .inputs = {step.stored(0)}, .attributes = {{"to", idOf(step.output().element)}}});
    };
}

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
    rules["IF"] = branch;
    rules["WHILE"] = loop;
    rules["STABLEHLO_COMPOSITE"] = [](Lowering& step) { step.giveAllBy(callOf(step, 1, storedInputs(step))); };
}

void addLayout(Rules& rules) {
    rules["CONCATENATION"] = concatenate;
    rules["PAD"] = rules["PADV2"] = rules["MIRROR_PAD"] = pad;
    rules["SPACE_TO_BATCH_ND"] = spaceToBatch;
    rules["BATCH_TO_SPACE_ND"] = batchToSpace;
    rules["RESHAPE"] = reshape;
    rules["SQUEEZE"] = squeeze;
    rules["SLICE"] = slice;
    rules["STRIDED_SLICE"] = sliceWithStrides;
    rules["REVERSE_V2"] = reverse;
    rules["SPLIT"] = rules["SPLIT_V"] = cut;
    rules["PACK"] = pack;
    rules["UNPACK"] = unpack;
    rules["DEPTH_TO_SPACE"] = movingBlocks("DepthToSpace");
    rules["SPACE_TO_DEPTH"] = movingBlocks("SpaceToDepth");
    rules["GATHER"] = gather;
    rules["GATHER_ND"] = withIndices("GatherND");
    rules["EMBEDDING_LOOKUP"] = withIndices("Gather", 1);
    rules["TILE"] = withIndices("Tile");
    rules["BROADCAST_TO"] = withIndices("Expand");
    rules["FILL"] = withIndices("Expand", 1);
    rules["RANGE"] = [](Lowering& step) { step.give(step.apply("Range", allInputs(step))); };
    rules["SHAPE"] = [](Lowering& step) { step.give(inTypeOfOutput(step, step.apply("Shape", {step.real(0)}))); };
    rules["ZEROS_LIKE"] = [](Lowering& step) {
        step.give(step.apply("Expand", {step.number(0), step.apply("Shape", {step.real(0)})}));
    };
    rules["EXPAND_DIMS"] = [](Lowering& step) {
        step.give(step.apply("Unsqueeze", {step.real(0), step.list({single(step.integers(1))})}));
    };
    rules["TRANSPOSE"] = [](Lowering& step) {
        const Order order = step.orderOfInputs(1);
        const Integers axes =
            transformed(step.integers(1), [&](std::int64_t axis) { return axisIn(step, order, axis); });
        step.give(step.apply("Transpose", {step.real(0, order)}, {{"perm", axes}}));
    };
}

}  // namespace

const Rule* ruleFor(std::string_view name) {
    static const Rules rules = [] {
        Rules all;
        for (const auto add : {addElementwise, addLayers, addLayout})
            add(all);
        return all;
    }();
    const auto found = rules.find(name);
    return found != rules.end() ? &found->second : nullptr;
}

}  // namespace ember::tflite
