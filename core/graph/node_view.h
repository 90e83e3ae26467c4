#pragma once

#include "core/graph/geometry.h"
#include "core/graph/value_info.h"

#include <functional>

namespace ember {

/// Thrown by a NodeView when a rule asks for what is not known. The outputs keep what the rule had set by then, so
/// a rule sets element types first and needs no checks of its own.
struct Unknowable : std::exception {};

/// A node as the rules of its operator see it. Each output starts as a tensor with the first input's element type.
class NodeView : public Attributes {
public:
    /// Gives what is known of a body's outputs. A body that may not run is not blamed for shapes that do not fit.
    using BodyInference =
        std::function<std::vector<ValueInfo>(const Graph&, std::vector<ValueInfo> inputs, bool surelyRuns)>;

    NodeView(const GraphNode& node, std::int64_t opset, std::span<const ValueInfo* const> inputs);

    const GraphNode& node;
    const std::int64_t opset;
    BodyInference inferBody;
    std::vector<ValueInfo> outputs;  ///< At least as many as the operator can have, whatever the node uses.
    SymbolicDim bodyRuns = 1;        ///< How often a body runs, for the estimate of FLOPs.

    std::size_t inputCount() const { return m_inputs.size(); }
    bool given(std::size_t input) const { return input < m_inputs.size() && m_inputs[input] != nullptr; }
    /// These fail with InvalidArgument for an input that is left out.
    const ValueInfo& input(std::size_t index) const;
    const SymbolicShape& shape(std::size_t index) const;
    /// Also fails with InvalidArgument for another rank.
    const SymbolicShape& shape(std::size_t index, std::size_t rank) const;
    const SymbolicShape& shapeOfAtLeast(std::size_t index, std::size_t rank) const;
    /// An input's elements, of which only their number has to be known.
    SymbolicShape elements(std::size_t index) const;
    SymbolicDim scalar(std::size_t index) const;
    Integers numbers(std::size_t index) const;
    /// A list that was an attribute in early opsets and is an input in later ones; empty where there is neither.
    SymbolicShape list(std::string_view attribute, std::size_t index) const;
    std::size_t axis(std::int64_t fallback, std::size_t rank) const;

    ValueInfo& output() { return outputs[0]; }
    void setShape(SymbolicShape shape) { outputs[0].shape = std::move(shape); }
    /// Fails unless the inputs that are given among these have one element type.
    void requireOneElementType(std::size_t first = 0, std::size_t end = SIZE_MAX) const;
    void requireFloats(std::size_t index) const;
    void requireIndices(std::size_t index) const;

    /// For estimates of FLOPs: the product of some axes, with a note in `guessed` if one is open.
    double count(const std::optional<SymbolicShape>& shape, std::size_t first = 0, std::size_t end = SIZE_MAX) const;
    mutable bool guessed = false;

private:
    std::span<const ValueInfo* const> m_inputs;
};

[[noreturn]] void rejectNode(std::string cause);
/// The size that two axes must share. `what` says which they are: "the inner axes".
SymbolicDim unify(const SymbolicDim& a, const SymbolicDim& b, std::string_view what);
/// `size / parts`, which must leave no rest.
SymbolicDim divideExactly(const SymbolicDim& size, const SymbolicDim& parts, std::string_view what);
/// Throws Unknowable unless all are numbers.
Integers numbersOf(const SymbolicShape& dims);

// Rules and estimates that several families use.
void likeInput(NodeView& node);
void likeFloatInput(NodeView& node);
template <int Each>
double perOutput(const NodeView& node) {
    return Each * node.count(node.outputs[0].shape);
}
template <int Each>
double perInput(const NodeView& node) {
    return Each * node.count(node.input(0).shape);
}

}  // namespace ember
