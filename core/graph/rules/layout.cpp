#include "core/base/limits.h"
#include "core/graph/rules/families.h"

#include "core/base/transformed.h"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>
#include <utility>

namespace ember::rules {
namespace {

/// The input's elements in their order, under another shape.
void reshapeTo(NodeView& node, SymbolicShape shape) {
    node.output().integers = node.input(0).integers;
    node.output().reals = node.input(0).reals;
    node.setShape(std::move(shape));
}

void identity(NodeView& node) {
    node.output() = node.input(0);
}

void reshape(NodeView& node) {
    SymbolicShape shape = node.opset < 5 ? node.list("shape", 1) : node.elements(1);
    const std::optional<SymbolicShape>& input = node.input(0).shape;
    const std::string wanted = std::ranges::any_of(shape, &SymbolicDim::isUnknown) ? "" : formatShape(shape);
    std::optional<std::size_t> open;
    // Axes that are copied cancel, even where they are zero or cannot be divided out.
    SymbolicShape rest = input.value_or(SymbolicShape(1));
    SymbolicDim stated = 1;
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
        if (shape[axis].is(0) && !node.flag("allowzero")) {
            if (input && axis >= input->size())
                rejectNode(fmt::format("{} has no axis {} to copy", formatShape(*input), axis));
            shape[axis] = input ? std::exchange(rest[axis], 1) : SymbolicDim();
        } else if (shape[axis].is(-1) && !open) {
            open = axis;
        } else if (shape[axis].number().value_or(0) < 0) {
            rejectNode(fmt::format("{} is no shape", formatShape(shape)));
        } else {
            stated = stated * shape[axis];
        }
    }
    const SymbolicDim count = productOf(rest);
    if (open)
        shape[*open] = count / stated;
    const SymbolicDim reached = open ? stated * shape[*open] : stated;
    if (count.number() && reached.number() && !count.equals(reached) && !productOf(*input).is(0))
        rejectNode(fmt::format("{} cannot be reshaped to {}", formatShape(*input), wanted));
    reshapeTo(node, std::move(shape));
}

void flatten(NodeView& node) {
    node.setShape(SymbolicShape(2));
    const SymbolicShape& shape = node.shape(0);
    const std::size_t axis = node.integer("axis", 1) == std::ssize(shape) ? shape.size() : node.axis(1, shape.size());
    reshapeTo(node, {productOf(shape, 0, axis), productOf(shape, axis)});
}

void squeeze(NodeView& node) {
    const SymbolicShape& input = node.shape(0);
    const Integers listed = numbersOf(node.list("axes", 1));
    std::vector<bool> dropped(input.size());
    for (const std::int64_t axis : listed)
        dropped[resolveAxis(axis, input.size())] = true;
    SymbolicShape shape;
    for (std::size_t axis = 0; axis < input.size(); ++axis) {
        if (dropped[axis])
            unify(input[axis], 1, "the size of a squeezed axis and 1");
        else if (!listed.empty() || numbersOf({input[axis]})[0] != 1)
            shape.push_back(input[axis]);
    }
    reshapeTo(node, std::move(shape));
}

void unsqueeze(NodeView& node) {
    SymbolicShape shape = node.shape(0);
    const SymbolicShape listed = node.list("axes", 1);
    limits::rank.check(shape.size() + listed.size());
    node.setShape(SymbolicShape(shape.size() + listed.size()));
    std::vector<std::size_t> axes = resolveAxes(numbersOf(listed), shape.size() + listed.size());
    std::ranges::sort(axes);
    for (const std::size_t axis : axes)
        shape.insert(shape.begin() + axis, 1);
    reshapeTo(node, std::move(shape));
}

void transpose(NodeView& node) {
    const SymbolicShape input =
        node.input(0).shape || !node.has("perm") ? node.shape(0) : SymbolicShape(node.integers("perm").size());
    limits::rank.check(input.size());
    Integers reversed(input.size());
    std::iota(reversed.rbegin(), reversed.rend(), 0);
    const Integers order = node.integers("perm", reversed);
    if (order.size() != input.size())
        rejectNode(fmt::format("'perm' has {} entries for an input of shape {}", order.size(), formatShape(input)));
    SymbolicShape shape =
        transformed(resolveAxes(order, input.size()), [&](const std::size_t axis) { return input[axis]; });
    node.setShape(shape);
    // PyTorch's exporter reorders the pads of a Pad by way of a matrix.
    if (const auto& elements = node.input(0).integers; elements && order == Integers{1, 0}) {
        const Integers sides = numbersOf(input);
        SymbolicShape& moved = node.output().integers.emplace(elements->size());
        for (std::int64_t index = 0; index < std::ssize(moved); ++index)
            moved[index] = (*elements)[index % sides[0] * sides[1] + index / sides[0]];
    }
}

template <typename List>
std::optional<List> joined(const NodeView& node, std::optional<List> ValueInfo::* member) {
    List all;
    for (std::size_t input = 0; input < node.inputCount(); ++input) {
        const std::optional<List>& part = node.input(input).*member;
        if (!part)
            return std::nullopt;
        all.insert(all.end(), part->begin(), part->end());
    }
    return all;
}

void concat(NodeView& node) {
    node.requireOneElementType();
    SymbolicShape shape = node.shape(0);
    const std::size_t axis = node.axis(1, shape.size());
    for (std::size_t input = 1; input < node.inputCount(); ++input) {
        const SymbolicShape part =
            node.input(input).shape ? node.shape(input, shape.size()) : SymbolicShape(shape.size());
        for (std::size_t each = 0; each < shape.size(); ++each)
            shape[each] = each == axis ? shape[each] + part[each] : unify(shape[each], part[each], "the other axes");
    }
    node.setShape(shape);
    const auto length = productOf(shape).number();
    if (!productOf(shape, 0, axis).is(1) || !length || *length > static_cast<std::int64_t>(ValueInfo::mostElements))
        return;
    if (!isInteger(node.output().element)) {
        node.output().reals = joined(node, &ValueInfo::reals);
        return;
    }
    SymbolicShape all;
    for (std::size_t input = 0; input < node.inputCount(); ++input)
        std::ranges::move(node.elements(input), std::back_inserter(all));
    node.output().integers = std::move(all);
}

SymbolicShape partsOf(const NodeView& node, const SymbolicDim& whole) {
    const auto count = std::ssize(node.node.outputs);
    if (node.given(1) && !node.input(1).integers)
        return SymbolicShape(count);
    if (SymbolicShape parts = node.list("split", 1); !parts.empty()) {
        if (std::ssize(parts) != count)
            rejectNode(fmt::format("there are {} sizes for {} outputs", parts.size(), count));
        unify(std::accumulate(parts.begin(), parts.end(), SymbolicDim(0)), whole, "the sum of the parts and the axis");
        return parts;
    }
    if (!node.has("num_outputs"))
        return SymbolicShape(count, divideExactly(whole, count, "an axis"));
    unify(node.integer("num_outputs"), count, "'num_outputs' and the number of outputs");
    SymbolicShape parts(count, divideRoundingUp(whole, count));
    if (count > 0)
        parts.back() = whole - parts.front() * (count - 1);
    return parts;
}

void splitAxis(NodeView& node) {
    SymbolicShape shape = node.shape(0);
    const std::size_t axis = node.axis(0, shape.size());
    const SymbolicShape parts = partsOf(node, shape[axis]);
    const auto& elements = node.input(0).integers;
    std::int64_t first = 0;
    for (std::size_t output = 0; output < parts.size(); ++output) {
        shape[axis] = parts[output];
        node.outputs[output].shape = shape;
        const std::int64_t length = parts[output].number().value_or(-1);
        if (!elements || shape.size() != 1 || first < 0 || length < 0 || length > std::ssize(*elements) - first) {
            first = -1;
            continue;
        }
        node.outputs[output].integers.emplace(elements->begin() + first, elements->begin() + first + length);
        first += length;
    }
}

void expand(NodeView& node) {
    node.setShape(broadcast(node.shape(0), node.elements(1)));
    const auto& elements = node.input(0).integers;
    const std::int64_t count = productOf(*node.output().shape).number().value_or(-1);
    if (elements && count == std::ssize(*elements))
        node.output().integers = elements;
    else if (elements && elements->size() == 1 && static_cast<std::size_t>(count) <= ValueInfo::mostElements)
        node.output().integers.emplace(count, elements->front());
}

void tile(NodeView& node) {
    SymbolicShape shape = node.shape(0);
    node.setShape(SymbolicShape(shape.size()));
    if (node.opset < 6) {
        SymbolicDim& size = shape[resolveAxis(numbersOf({node.scalar(2)})[0], shape.size())];
        size = size * node.scalar(1);
        return node.setShape(std::move(shape));
    }
    const SymbolicShape repeats = node.elements(1);
    unify(std::ssize(repeats), std::ssize(shape), "the numbers of repeats and of axes");
    std::ranges::transform(shape, repeats, shape.begin(), std::multiplies());
    node.setShape(std::move(shape));
}

void pad(NodeView& node) {
    node.choice("mode", {"constant", "reflect", "edge", "wrap"});
    SymbolicShape shape = node.shape(0);
    node.setShape(SymbolicShape(shape.size()));
    Integers all(shape.size());
    std::iota(all.begin(), all.end(), 0);
    const std::vector<std::size_t> axes = resolveAxes(node.given(3) ? node.numbers(3) : all, shape.size());
    const SymbolicShape pads = node.list(node.opset < 2 ? "paddings" : "pads", 1);
    unify(std::ssize(pads), 2 * std::ssize(axes), "the number of pads and twice that of the axes");
    for (std::size_t index = 0; index < axes.size(); ++index)
        shape[axes[index]] = shape[axes[index]] + pads[index] + pads[axes.size() + index];
    node.setShape(std::move(shape));
}

void shapeOf(NodeView& node) {
    node.output() = tensorInfo(ElementType::I64, SymbolicShape(1));
    const SymbolicShape& shape = node.shape(0);
    const SliceRange range = sliceRange(std::ssize(shape), node.integer("start", 0), node.integer("end", INT64_MAX), 1);
    node.setShape({range.count});
    node.output().integers.emplace(shape.begin() + range.first, shape.begin() + range.first + range.count);
}

void sizeOf(NodeView& node) {
    node.output() = tensorInfo(ElementType::I64, SymbolicShape());
    node.output().integers = SymbolicShape{productOf(node.shape(0))};
}

}  // namespace

void registerLayout(Registry& all) {
    all.tableFor(OpFamily::Layout) = {
        {"Concat", 1, "Joins tensors along an axis.", concat, nullptr, "axis:i@-3 axis:i!@4-"},
        {"Expand", 8, "Broadcasts a tensor to a shape.", expand},
        {"Flatten", 1, "Makes a matrix of the axes before and from a given one.", flatten, nullptr, "axis:i"},
        {"Identity", 1, "Passes its input on.", identity},
        {"Pad", 1, "Adds elements at the borders, or cuts them off.", pad, nullptr,
         "mode:s paddings:ints!@-1 pads:ints!@2-10 value:f@-10"},
        {"Reshape", 1, "Gives the same elements another shape.", reshape, nullptr, "allowzero:i@14- shape:ints@-4"},
        {"Shape", 1, "The sizes of a tensor's axes.", shapeOf, nullptr, "end:i@15- start:i@15-"},
        {"Size", 1, "The number of a tensor's elements.", sizeOf},
        {"Split", 1, "Cuts a tensor into parts along an axis.", splitAxis, nullptr,
         "axis:i num_outputs:i@18- split:ints@-12"},
        {"Squeeze", 1, "Removes axes of size 1.", squeeze, nullptr, "axes:ints@-12"},
        {"Tile", 1, "Repeats a tensor along its axes.", tile},
        {"Transpose", 1, "Reorders the axes.", transpose, nullptr, "perm:ints"},
        {"Unsqueeze", 1, "Inserts axes of size 1.", unsqueeze, nullptr, "axes:ints!@-12"},
    };
}

}  // namespace ember::rules
