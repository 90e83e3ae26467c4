#include "core/graph/rules/families.h"

#include <numeric>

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
void reduceWith(NodeView& node, SymbolicDim (*rule)(const SymbolicDim&, const SymbolicDim&)) {
    reduce(node);
    const auto& elements = node.input(0).integers;
    if (elements && !elements->empty() && node.output().element == ElementType::I64 &&
        productOf(*node.output().shape).is(1))
        node.output().integers =
            SymbolicShape{std::accumulate(elements->begin() + 1, elements->end(), elements->front(), rule)};
}

void reduceProduct(NodeView& node) {
    reduceWith(node, [](const SymbolicDim& a, const SymbolicDim& b) { return a * b; });
}
void reduceSum(NodeView& node) {
    reduceWith(node, [](const SymbolicDim& a, const SymbolicDim& b) { return a + b; });
}
void reduceMin(NodeView& node) {
    reduceWith(node, [](const SymbolicDim& a, const SymbolicDim& b) { return lesser(a, b); });
}
void reduceMax(NodeView& node) {
    reduceWith(node, greater);
}

void findExtreme(NodeView& node) {
    node.output().element = ElementType::I64;
    reduceOver(node, {node.integer("axis", 0)});
}

}  // namespace

void registerReductions(Operators& all) {
    const Operators reductionOps{
        {"ArgMax",
         {1},
         "The index of the largest element along an axis.",
         findExtreme,
         perInput<1>,
         "axis:i keepdims:i select_last_index:i@12-"},
        {"ArgMin",
         {1},
         "The index of the smallest element along an axis.",
         findExtreme,
         perInput<1>,
         "axis:i keepdims:i select_last_index:i@12-"},
        {"CumSum", {11}, "The running sum along an axis.", likeInput, perInput<1>, "exclusive:i reverse:i"},
        {"ReduceL1",
         {1},
         "The sum of magnitudes over some axes.",
         reduce,
         perInput<2>,
         "axes:ints@-17 keepdims:i noop_with_empty_axes:i@18-"},
        {"ReduceL2",
         {1},
         "The Euclidean norm over some axes.",
         reduce,
         perInput<2>,
         "axes:ints@-17 keepdims:i noop_with_empty_axes:i@18-"},
        {"ReduceLogSum",
         {1},
         "The logarithm of the sum over some axes.",
         reduce,
         perInput<1>,
         "axes:ints@-17 keepdims:i noop_with_empty_axes:i@18-"},
        {"ReduceLogSumExp",
         {1},
         "The logarithm of the sum of exponentials over some axes.",
         reduce,
         perInput<2>,
         "axes:ints@-17 keepdims:i noop_with_empty_axes:i@18-"},
        {"ReduceMax",
         {1},
         "The maximum over some axes.",
         reduceMax,
         perInput<1>,
         "axes:ints@-17 keepdims:i noop_with_empty_axes:i@18-"},
        {"ReduceMean",
         {1},
         "The mean over some axes.",
         reduce,
         perInput<1>,
         "axes:ints@-17 keepdims:i noop_with_empty_axes:i@18-"},
        {"ReduceMin",
         {1},
         "The minimum over some axes.",
         reduceMin,
         perInput<1>,
         "axes:ints@-17 keepdims:i noop_with_empty_axes:i@18-"},
        {"ReduceProd",
         {1},
         "The product over some axes.",
         reduceProduct,
         perInput<1>,
         "axes:ints@-17 keepdims:i noop_with_empty_axes:i@18-"},
        {"ReduceSum",
         {1},
         "The sum over some axes.",
         reduceSum,
         perInput<1>,
         "axes:ints@-12 keepdims:i noop_with_empty_axes:i@13-"},
        {"ReduceSumSquare",
         {1},
         "The sum of squares over some axes.",
         reduce,
         perInput<2>,
         "axes:ints@-17 keepdims:i noop_with_empty_axes:i@18-"},
    };
    addFamily(all, OpFamily::Reduction, reductionOps);
}

}  // namespace ember::rules
