#include "core/graph/rules/families.h"

#include <functional>
#include <numeric>
#include <utility>

namespace ember::rules {
namespace {

void reduceOver(NodeView& node, const Integers& axes) {
    const SymbolicShape& input = node.shape(0);
    std::vector<bool> reduced(input.size(), axes.empty());
    for (const std::int64_t axis : axes)
        reduced[resolveAxis(axis, input.size())] = true;
    SymbolicShape shape;
    for (std::size_t axis = 0; axis < input.size(); ++axis) {
        if (!reduced[axis] || node.flag("keepdims", true))
            shape.push_back(reduced[axis] ? SymbolicDim(1) : input[axis]);
    }
    node.setShape(std::move(shape));
}

void reduce(NodeView& node) {
    if (node.flag("keepdims", true))
        node.setShape(SymbolicShape(node.shape(0).size()));
    const Integers axes = numbersOf(node.list("axes", 1));
    if (axes.empty() && node.flag("noop_with_empty_axes"))
        return likeInput(node);
    if (axes.empty() && !node.flag("keepdims", true))
        return node.setShape({});
    reduceOver(node, axes);
}

/// Also follows a shape's entries into one number.
template <auto Rule>
void reduceWith(NodeView& node) {
    reduce(node);
    const auto& elements = node.input(0).integers;
    const ElementType element = node.output().element;
    if (!elements || elements->empty() || (element != ElementType::I64 && element != ElementType::I32) ||
        !productOf(*node.output().shape).is(1))
        return;
    const SymbolicDim total = std::accumulate(elements->begin() + 1, elements->end(), elements->front(), Rule);
    if (element == ElementType::I64 || std::in_range<std::int32_t>(total.number().value_or(0)))
        node.output().integers = SymbolicShape{total};
}

SymbolicDim smaller(const SymbolicDim& a, const SymbolicDim& b) {
    return lesser(a, b);
}

void findExtreme(NodeView& node) {
    node.output().element = ElementType::I64;
    reduceOver(node, {node.integer("axis", 0)});
}

}  // namespace

void registerReductions(Registry& all) {
    constexpr auto overAxes = "axes:ints@-17 keepdims:i noop_with_empty_axes:i@18-";
    all.tableFor(OpFamily::Reduction) = {
        {"ArgMax", 1, "The index of the largest element along an axis.", findExtreme, perInput<1>,
         "axis:i keepdims:i select_last_index:i@12-"},
        {"ArgMin", 1, "The index of the smallest element along an axis.", findExtreme, perInput<1>,
         "axis:i keepdims:i select_last_index:i@12-"},
        {"CumSum", 11, "The running sum along an axis.", likeInput, perInput<1>, "exclusive:i reverse:i"},
        {"ReduceL1", 1, "The sum of magnitudes over some axes.", reduce, perInput<2>, overAxes},
        {"ReduceL2", 1, "The Euclidean norm over some axes.", reduce, perInput<2>, overAxes},
        {"ReduceLogSum", 1, "The logarithm of the sum over some axes.", reduce, perInput<1>, overAxes},
        {"ReduceLogSumExp", 1, "The logarithm of the sum of exponentials over some axes.", reduce, perInput<2>,
         overAxes},
        {"ReduceMax", 1, "The maximum over some axes.", reduceWith<greater>, perInput<1>, overAxes},
        {"ReduceMean", 1, "The mean over some axes.", reduce, perInput<1>, overAxes},
        {"ReduceMin", 1, "The minimum over some axes.", reduceWith<smaller>, perInput<1>, overAxes},
        {"ReduceProd", 1, "The product over some axes.", reduceWith<std::multiplies{}>, perInput<1>, overAxes},
        {"ReduceSum", 1, "The sum over some axes.", reduceWith<std::plus{}>, perInput<1>,
         "axes:ints@-12 keepdims:i noop_with_empty_axes:i@13-"},
        {"ReduceSumSquare", 1, "The sum of squares over some axes.", reduce, perInput<2>, overAxes},
    };
}

}  // namespace ember::rules
