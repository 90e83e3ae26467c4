// Which sizes GraphBuilder's nodes need to be equal.
#include "core/graph/builder/graph_builder.h"
#include "core/graph/operators.h"

#include <algorithm>
#include <utility>

namespace ember {
namespace {

using Ties = std::vector<std::pair<SymbolicDim, SymbolicDim>>;

/// An open size that meets a fixed one above 1 could also be 1, but hardly any model means that.
void tieBroadcast(Ties& ties, const Wires& inputs, const Wire& result, std::int64_t lastAxesLeftOut = 0) {
    for (const Wire& input : inputs) {
        for (std::int64_t axis = -std::min(input.rank(), result.rank()); axis < -lastAxesLeftOut; ++axis) {
            if (!input.dim(axis).number() && result.dim(axis).number().value_or(0) > 1)
                ties.emplace_back(input.dim(axis), result.dim(axis));
        }
    }
}

void tieReshape(Ties& ties, const Wire& x, const Wire& shape, const Wire& result) {
    if (!shape.info.integers)
        return;
    SymbolicShape from = x.shape();
    SymbolicShape to = result.shape();
    for (std::size_t axis = 0; axis < to.size(); ++axis) {
        const SymbolicDim& stated = (*shape.info.integers)[axis];
        if (stated.is(-1))
            return;
        if (stated.is(0) && axis < from.size())
            from[axis] = to[axis] = 1;
    }
    ties.emplace_back(productOf(from), productOf(to));
}

Ties tiesOf(const GraphNode& node, const Wires& inputs, const Wire& result) {
    const Attributes attributes(node);
    const std::string& op = node.op;
    const OpFamily family = familyOf(node);
    const Wire& x = inputs.front();
    Ties ties;
    if (op == "MatMul") {
        ties.emplace_back(x.dim(-1), inputs[1].dim(inputs[1].rank() > 1 ? -2 : -1));
        if (x.rank() > 1 && inputs[1].rank() > 1)
            tieBroadcast(ties, inputs, result, 2);
    } else if (op == "Gemm") {
        ties.emplace_back(x.dim(attributes.flag("transA") ? 0 : 1), inputs[1].dim(attributes.flag("transB") ? 1 : 0));
    } else if (op == "Conv" || op == "DeformConv") {
        ties.emplace_back(x.dim(1), inputs[1].dim(1) * attributes.integer("group", 1));
    } else if (op == "ConvTranspose" || op == "BatchNormalization" || op == "InstanceNormalization") {
        ties.emplace_back(x.dim(1), inputs[1].dim(0));
    } else if (op == "LayerNormalization") {
        ties.emplace_back(x.dim(-1), inputs[1].dim(-1));
    } else if (family == OpFamily::Recurrent) {
        ties.emplace_back(x.dim(2), inputs[1].dim(2));
        const std::int64_t batchAxis = attributes.flag("layout") ? 0 : 1;
        for (std::size_t state = 5; state < std::min<std::size_t>(inputs.size(), 7); ++state) {
            if (inputs[state].isGiven())
                ties.emplace_back(x.dim(batchAxis), inputs[state].dim(batchAxis));
        }
    } else if (op == "Concat") {
        const std::int64_t joined = result.axis(attributes.integer("axis"));
        for (const Wire& part : inputs) {
            for (std::int64_t axis = 0; axis < result.rank(); ++axis) {
                if (axis != joined)
                    ties.emplace_back(part.dim(axis), result.dim(axis));
            }
        }
    } else if (op == "Reshape") {
        tieReshape(ties, x, inputs[1], result);
    } else if (op == "Squeeze" && inputs.size() > 1 && inputs[1].info.integers) {
        for (const SymbolicDim& axis : *inputs[1].info.integers)
            ties.emplace_back(x.dim(axis.number().value()), 1);
    } else if (inputs.size() > 1 && (family == OpFamily::Arithmetic || family == OpFamily::Logic || op == "PRelu")) {
        tieBroadcast(ties, inputs, result);
    }
    return ties;
}

}  // namespace

void GraphBuilder::tie(const SymbolicDim& one, const SymbolicDim& other) {
    const bool repeats = !m_ties.empty() && m_ties.back().first.equals(one) && m_ties.back().second.equals(other);
    if (!one.isUnknown() && !other.isUnknown() && !one.equals(other) && !repeats)
        m_ties.emplace_back(one, other);
}

void GraphBuilder::noteTies(const GraphNode& node, const Wires& inputs, const Wire& result) {
    if (inputs.empty())
        return;
    for (const auto& [one, other] : tiesOf(node, inputs, result))
        tie(one, other);
}

}  // namespace ember
