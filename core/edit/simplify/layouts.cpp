// Nodes that do nothing, and chains of those that only move elements.

#include "core/base/text.h"
#include "core/base/transformed.h"
#include "core/edit/simplify/rewriter.h"
#include "core/graph/attributes.h"
#include "core/graph/geometry.h"
#include "core/graph/operators.h"

#include <algorithm>

namespace ember::simplify {
namespace {

bool onlyReshapes(const GraphNode& node) {
    return isDefaultDomain(node.domain) && isOneOf(node.op, {"Reshape", "Flatten", "Squeeze", "Unsqueeze"});
}

/// A constant second input for a Reshape from one shape to another, if there is one that holds for every size.
std::optional<Integers> targetFor(const SymbolicShape& from, const SymbolicShape& to) {
    Integers target;
    for (std::size_t axis = 0; axis < to.size(); ++axis) {
        const bool isCopied = axis < from.size() && to[axis].equals(from[axis]);
        if (to[axis].is(0) && !isCopied)
            return std::nullopt;
        target.push_back(to[axis].number().value_or(isCopied ? 0 : -1));
    }
    // A copied axis may be empty, and then leaves -1 undecided.
    const auto open = std::ranges::count(target, -1);
    return open == 0 || (open == 1 && std::ranges::count(target, 0) == 0) ? std::optional(target) : std::nullopt;
}

Tensor tensorFrom(const Integers& list) {
    return {DType::I64, {list.size()}, Bytes::copyOf(std::as_bytes(std::span(list)))};
}

}  // namespace

std::optional<std::string> Rewriter::passedOn(const GraphNode& node, const ValueInfo& output) const {
    const auto isUsed = [&](const std::string& name) {
        return m_values.contains(name) && m_values.at(name).readers > 0;
    };
    if (node.inputs.empty() || std::ranges::any_of(std::span(node.outputs).subspan(1), isUsed))
        return std::nullopt;
    const auto isAbsent = [&](std::size_t input) { return input >= node.inputs.size() || node.inputs[input].empty(); };
    const auto isAll = [&](std::size_t input, double wanted) {
        const auto numbers = isAbsent(input) ? std::nullopt : numbersOf(node.inputs[input]);
        return numbers && std::ranges::count(*numbers, wanted) == std::ssize(*numbers);
    };
    // One number, since a vector of ones or zeros is a weight that has not been trained yet.
    const auto isNeutral = [&](std::size_t input, double neutral) {
        const std::optional<Tensor>& tensor = known(node.inputs[input]).constant;
        return node.inputs.size() == 2 && isAll(input, neutral) && tensor->elementCount() == 1 &&
               (tensor->rank() == 0 || haveOneShape(known(node.inputs[1 - input]).info, output));
    };
    const std::string& op = node.op;
    const ValueInfo& input = known(node.inputs[0]).info;
    if (isOneOf(op, {"Add", "Mul"}) && isNeutral(0, op == "Mul" ? 1 : 0))
        return node.inputs[1];

    bool doesNothing = op == "Identity" || (isOneOf(op, {"Concat", "Sum", "Max", "Min"}) && node.inputs.size() == 1);
    if (isOneOf(op, {"Add", "Sub", "Mul", "Div", "Pow"}))
        doesNothing = !isAbsent(1) && isNeutral(1, op == "Add" || op == "Sub" ? 0 : 1);
    else if (op == "Dropout")
        doesNothing = m_opset >= 7 && (isAbsent(2) || isAll(2, 0));
    else if (op == "Cast" || op == "CastLike")
        doesNothing = input.element != ElementType::Unknown && input.element == output.element;
    else if (op == "Transpose")
        doesNothing = node.find("perm") != nullptr && std::ranges::is_sorted(Attributes(node).integers("perm"));
    else if (op == "Pad" || op == "Tile")
        doesNothing = isAll(1, op == "Tile" ? 1 : 0);
    else if (op == "Slice")
        doesNothing = haveOneShape(input, output) && isAll(1, 0) && (isAbsent(4) || isAll(4, 1));
    else if (op == "Expand" && !isAbsent(1) && haveOneShape(input, output)) {
        // Inference takes an open axis to fit a fixed one, so the target itself has to tell.
        const std::optional<SymbolicShape>& target = known(node.inputs[1]).info.integers;
        doesNothing =
            target && target->size() <= input.shape->size() &&
            std::equal(target->rbegin(), target->rend(), input.shape->rbegin(),
                       [](const SymbolicDim& to, const SymbolicDim& own) { return to.is(1) || to.equals(own); });
    } else if (onlyReshapes(node))
        doesNothing = haveOneShape(input, output);
    return doesNothing ? std::optional(node.inputs[0]) : std::nullopt;
}

bool Rewriter::joinTransposes(GraphNode& node) {
    const GraphNode* before = node.op == "Transpose" ? producerOf(node.inputs[0]) : nullptr;
    if (before == nullptr || before->op != "Transpose" || !isDefaultDomain(before->domain))
        return false;
    const std::optional<SymbolicShape>& shape = known(node.inputs[0]).info.shape;
    const auto axes = attempt([&] {
        const std::size_t rank = shape ? shape->size() : Attributes(node).integers("perm").size();
        const std::vector<std::size_t> first = permutationOf(*before, rank);
        return transformed(permutationOf(node, rank),
                           [&](std::size_t axis) { return static_cast<std::int64_t>(first.at(axis)); });
    });
    if (!axes || axes->empty())
        return false;
    node.inputs = before->inputs;
    node.attributes = {{"perm", *axes}};
    ++m_values[node.inputs[0]].readers;
    ++m_shared.joined["Transpose"];
    return true;
}

/// Exporters merge the leading axes, transpose the others, and split the leading ones again.
bool Rewriter::joinAroundTranspose(GraphNode& node, const ValueInfo& output) {
    const GraphNode* turn = onlyReshapes(node) ? producerOf(node.inputs[0]) : nullptr;
    const bool isTurn = turn != nullptr && turn->op == "Transpose" && isDefaultDomain(turn->domain) &&
                        known(node.inputs[0]).readers == 1 && turn->find("perm") != nullptr;
    const GraphNode* merge = isTurn ? producerOf(turn->inputs[0]) : nullptr;
    if (merge == nullptr || !onlyReshapes(*merge))
        return false;
    const std::optional<SymbolicShape>& source = known(merge->inputs[0]).info.shape;
    const std::optional<SymbolicShape>& merged = known(turn->inputs[0]).info.shape;
    const auto turned = attempt([&] { return permutationOf(*turn, merged ? merged->size() : 0); });
    if (!source || !merged || !turned || turned->empty() || turned->front() != 0 || source->size() < merged->size() ||
        !std::equal(merged->rbegin(), merged->rend() - 1, source->rbegin(), std::mem_fn(&SymbolicDim::equals)))
        return false;
    const std::size_t extra = source->size() - merged->size();
    Integers axes;
    SymbolicShape shape;
    for (std::size_t axis = 0; axis < source->size(); ++axis) {
        const std::size_t from = axis <= extra ? axis : (*turned)[axis - extra] + extra;
        axes.push_back(static_cast<std::int64_t>(from));
        shape.push_back((*source)[from]);
    }
    if (!haveOneShape(tensorInfo(output.element, shape), output))
        return false;
    node.op = "Transpose";
    node.inputs = {merge->inputs[0]};
    node.attributes = {{"perm", axes}};
    ++m_values[node.inputs[0]].readers;
    ++m_shared.joined["Transpose"];
    return true;
}

/// Lets a node read past another that only reshapes, and gives a Reshape a constant in the place of a computed shape.
bool Rewriter::joinReshapes(GraphNode& node, const ValueInfo& output) {
    if (!onlyReshapes(node) || m_opset < 5 || known(node.inputs[0]).constant)
        return false;
    const bool isReshape = node.op == "Reshape";
    const auto reshape = [&](const std::string& source) {
        const ValueInfo& from = known(source).info;
        const auto target = from.shape && output.shape ? targetFor(*from.shape, *output.shape) : std::nullopt;
        if (!target)
            return false;
        std::string name = node.outputs[0] + "_shape";
        std::ranges::replace(name, '.', '_');
        node.op = "Reshape";
        node.inputs = {source, addConstant(std::move(name), tensorFrom(*target))};
        node.attributes.clear();
        return true;
    };
    if (const GraphNode* before = producerOf(node.inputs[0]); before != nullptr && onlyReshapes(*before)) {
        const std::string source = before->inputs[0];
        const auto target = isReshape ? numbersOf(node.inputs[1]) : std::nullopt;
        const bool copiesNoAxis =
            isReshape && (Attributes(node).flag("allowzero") || (target && std::ranges::count(*target, 0.0) == 0));
        if (copiesNoAxis)
            node.inputs[0] = source;
        if (copiesNoAxis || reshape(source)) {
            ++m_values[source].readers;
            ++m_shared.joined["Reshape"];
            return true;
        }
    }
    return isReshape && !known(node.inputs[1]).constant && reshape(node.inputs[0]);
}

}  // namespace ember::simplify
