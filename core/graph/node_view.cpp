#include "core/graph/node_view.h"

#include "core/base/error.h"
#include "core/base/text.h"

#include <fmt/format.h>

#include <algorithm>

namespace ember {
namespace {

using enum ElementType;

constexpr std::size_t mostFixedOutputs = 5;

}  // namespace

NodeView::NodeView(const GraphNode& node, std::int64_t opset, std::span<const ValueInfo* const> inputs)
    : Attributes(node), node(node), opset(opset), m_inputs(inputs) {
    outputs.assign(std::max(node.outputs.size(), mostFixedOutputs), tensorInfo(given(0) ? input(0).element : Unknown));
}

const ValueInfo& NodeView::input(std::size_t index) const {
    if (!given(index))
        rejectNode(fmt::format("input {} is missing", index));
    return *m_inputs[index];
}

const SymbolicShape& NodeView::shape(std::size_t index) const {
    if (!input(index).shape)
        throw Unknowable();
    return *input(index).shape;
}

const SymbolicShape& NodeView::shape(std::size_t index, std::size_t rank) const {
    if (shape(index).size() != rank)
        rejectNode(fmt::format("input {} needs {}, and is {}", index, counted(rank, "axis", "axes"),
                               formatShape(shape(index))));
    return shape(index);
}

const SymbolicShape& NodeView::shapeOfAtLeast(std::size_t index, std::size_t rank) const {
    if (shape(index).size() < rank)
        rejectNode(fmt::format("input {} needs at least {}, and is {}", index, counted(rank, "axis", "axes"),
                               formatShape(shape(index))));
    return shape(index);
}

SymbolicShape NodeView::elements(std::size_t index) const {
    if (input(index).integers)
        return *input(index).integers;
    if (const auto& reals = input(index).reals) {
        SymbolicShape truncated(reals->size());
        std::ranges::transform(*reals, truncated.begin(), [](double real) {
            return std::abs(real) < 1e18 ? SymbolicDim(static_cast<std::int64_t>(real)) : SymbolicDim();
        });
        return truncated;
    }
    const auto length = productOf(shape(index)).number();
    if (!length || *length > static_cast<std::int64_t>(ValueInfo::mostElements))
        throw Unknowable();
    return SymbolicShape(*length);
}

SymbolicDim NodeView::scalar(std::size_t index) const {
    if (!input(index).integers && !input(index).reals)
        return {};
    const SymbolicShape all = elements(index);
    if (all.size() != 1)
        rejectNode(fmt::format("input {} must be one number, and has {}", index, all.size()));
    return all[0];
}

Integers NodeView::numbers(std::size_t index) const {
    return numbersOf(elements(index));
}

SymbolicShape NodeView::list(std::string_view attribute, std::size_t index) const {
    if (given(index))
        return elements(index);
    const Integers listed = integers(attribute);
    return {listed.begin(), listed.end()};
}

std::size_t NodeView::axis(std::int64_t fallback, std::size_t rank) const {
    return resolveAxis(integer("axis", fallback), rank);
}

void NodeView::requireOneElementType(std::size_t first, std::size_t end) const {
    ElementType seen = Unknown;
    for (std::size_t index = first; index < std::min(end, inputCount()); ++index) {
        if (!given(index) || input(index).element == Unknown)
            continue;
        if (seen != Unknown && seen != input(index).element)
            rejectNode(fmt::format("the inputs must have one dtype, and have {} and {}", nameOf(seen),
                                   nameOf(input(index).element)));
        seen = input(index).element;
    }
}

void NodeView::requireFloats(std::size_t index) const {
    if (const ElementType element = input(index).element; isInteger(element) || element == Bool)
        rejectNode(fmt::format("input {} must hold floats, and is {}", index, nameOf(element)));
}

void NodeView::requireIndices(std::size_t index) const {
    if (const ElementType element = input(index).element; element != Unknown && element != I64 && element != I32)
        rejectNode(fmt::format("input {} must hold indices, and is {}", index, nameOf(element)));
}

double NodeView::count(const std::optional<SymbolicShape>& shape, std::size_t first, std::size_t end) const {
    if (!shape)
        throw Unknowable();
    double product = 1;
    for (std::size_t axis = first; axis < std::min(end, shape->size()); ++axis) {
        product *= (*shape)[axis].estimate();
        guessed |= !(*shape)[axis].number();
    }
    return product;
}

void rejectNode(std::string cause) {
    fail(ErrorCode::InvalidArgument, std::move(cause));
}

SymbolicDim unify(const SymbolicDim& a, const SymbolicDim& b, std::string_view what) {
    if (a.number() && b.number() && !a.equals(b))
        rejectNode(fmt::format("{} must be equal, and are {} and {}", what, a.text(), b.text()));
    return b.number() || a.isUnknown() || (a.isNameless() && !b.isNameless()) ? b : a;
}

SymbolicDim divideExactly(const SymbolicDim& size, const SymbolicDim& parts, std::string_view what) {
    SymbolicDim part = size / parts;
    if (size.number() && parts.number() && (*parts.number() <= 0 || !(part * parts).equals(size)))
        rejectNode(fmt::format("{} of {} cannot be divided by {}", what, size.text(), parts.text()));
    return part;
}

Integers numbersOf(const SymbolicShape& dims) {
    Integers numbers;
    for (const SymbolicDim& dim : dims) {
        if (!dim.number())
            throw Unknowable();
        numbers.push_back(*dim.number());
    }
    return numbers;
}

void likeInput(NodeView& node) {
    node.output().shape = node.input(0).shape;
}

void likeFloatInput(NodeView& node) {
    node.requireFloats(0);
    likeInput(node);
}

}  // namespace ember
