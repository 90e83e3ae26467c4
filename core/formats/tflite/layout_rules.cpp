#include "core/formats/tflite/rules.h"
#include "core/tensor/views.h"

#include <algorithm>

namespace ember::tflite {
namespace {

using enum Order;

Rule movingBlocks(std::string_view op) {
    return [=](Lowering& step) {
        requirePictures(step, {0});
        step.give(step.apply(op, {step.real(0, ChannelsFirst)}, {whole("blocksize", step.options().integer(0))}),
                  ChannelsFirst);
    };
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

}  // namespace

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

}  // namespace ember::tflite
