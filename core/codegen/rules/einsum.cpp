#include "core/codegen/rules/rules.h"
#include "core/graph/geometry.h"

#include <algorithm>

namespace ember::codegen {
namespace {

using Labels = std::vector<std::size_t>;

bool holds(const Labels& labels, std::size_t label) {
    return std::ranges::find(labels, label) != labels.end();
}

/// A tensor with a label and a size for each axis. A scalar has none.
struct Operand {
    Term term;
    Labels labels;
    std::map<std::size_t, Size> sizes;  ///< By label.

    std::size_t axisOf(std::size_t label) const { return std::ranges::find(labels, label) - labels.begin(); }

    /// With one axis for each group of its labels, which is of size one for an empty group.
    Term arranged(const std::vector<Labels>& groups) const {
        if (labels.empty())
            return term.raisedTo(groups.size());
        Axes order;
        for (const Labels& group : groups) {
            for (const std::size_t label : group)
                order.push_back(axisOf(label));
        }
        Term result = permuted(term, order);
        Axes added;
        for (std::size_t each = 0; each < groups.size(); ++each) {
            const std::size_t first = each - added.size();
            if (groups[each].empty())
                added.push_back(each);
            else
                result = result.flattened(first, first + groups[each].size() - 1);
        }
        return result.unsqueezed(added);
    }

    static std::vector<Labels> singly(const Labels& labels) {
        std::vector<Labels> groups;
        groups.reserve(labels.size() + 2);
        for (const std::size_t label : labels)
            groups.push_back({label});
        return groups;
    }
};

/// A label that comes twice takes the diagonal, which lies on every (n + 1)th place of the two axes joined.
Operand operandOf(Emitter& step, std::size_t input, const Labels& labels) {
    Operand operand{step.tensor(input), labels};
    for (std::size_t axis = 0; axis < labels.size(); ++axis)
        operand.sizes.emplace(labels[axis], step.sizeOf(input, axis));
    for (std::size_t axis = labels.size(); axis-- > 1;) {
        const std::size_t twin = operand.axisOf(operand.labels[axis]);
        if (twin == axis)
            continue;
        const Size size = operand.sizes.at(operand.labels[axis]);
        const Term places = positionsAlong(size, 0, 1).with("*", combine(size, "+", 1).asI64());
        operand.term = step.keep(operand.term.swapped(twin, axis - 1)
                                     .flattened(axis - 1, axis)
                                     .then("select", {index(axis - 1), places.expr}),
                                 "diagonal");
        std::swap(operand.labels[twin], operand.labels[axis - 1]);
        operand.labels.erase(operand.labels.begin() + static_cast<std::ptrdiff_t>(axis));
    }
    return operand;
}

void sumAllBut(Operand& operand, const Labels& needed) {
    Axes summed;
    for (std::size_t axis = 0; axis < operand.labels.size(); ++axis) {
        if (holds(needed, operand.labels[axis]))
            continue;
        summed.push_back(axis);
        operand.term = operand.term.then("sum_dim", {index(axis)});
    }
    operand.term = operand.term.squeezed(summed);
    std::erase_if(operand.labels, [&](std::size_t label) { return !holds(needed, label); });
}

Labels joined(Labels labels, const Labels& more) {
    labels.insert(labels.end(), more.begin(), more.end());
    return labels;
}

/// [shared…, rows, inner] times [shared…, inner, columns], where the inner labels are those that are not `needed`.
Operand productOf(Emitter& step, Operand a, Operand b, const Labels& needed) {
    sumAllBut(a, joined(needed, b.labels));
    sumAllBut(b, joined(needed, a.labels));
    Labels shared;
    Labels rows;
    Labels inner;
    Labels columns = b.labels;
    for (const std::size_t label : a.labels)
        (!holds(b.labels, label) ? rows : holds(needed, label) ? shared : inner).push_back(label);
    std::erase_if(columns, [&](std::size_t label) { return holds(a.labels, label); });
    if (std::ranges::any_of(
            inner, [&](std::size_t label) { return a.sizes.at(label).dim.differsFrom(b.sizes.at(label).dim); }))
        refuse("an axis that it sums over must have one size in both operands");
    const auto matrices = [&](const Operand& operand, const Labels& first, const Labels& second) {
        std::vector<Labels> groups = Operand::singly(shared);
        groups.insert(groups.end(), {first, second});
        return operand.arranged(groups);
    };
    const Term left = step.keep(matrices(a, rows, inner), "left");
    const Term right = step.keep(matrices(b, inner, columns), "right");
    Operand product{inner.empty() ? left.with("*", right.expr) : left.then("matmul", {right.expr}),
                    joined(joined(shared, rows), columns)};
    Sizes sizes;
    for (const std::size_t label : product.labels) {
        sizes.push_back((holds(a.labels, label) ? a : b).sizes.at(label));
        if (holds(shared, label))
            sizes.back() = combine(sizes.back(), "max", b.sizes.at(label));
        product.sizes.emplace(label, sizes.back());
    }
    Axes empty;
    if (rows.empty())
        empty.push_back(shared.size());
    if (columns.empty())
        empty.push_back(shared.size() + 1);
    product.term =
        rows.size() > 1 || columns.size() > 1 ? product.term.reshaped(shapeOf(sizes)) : product.term.squeezed(empty);
    return product;
}

void einsum(Emitter& step) {
    std::vector<std::size_t> ranks(step.node.inputs.size());
    for (std::size_t input = 0; input < ranks.size(); ++input)
        ranks[input] = step.rank(input);
    const EinsumTerms terms = parseEinsum(step.text("equation"), ranks);
    std::vector<std::size_t> lastReaders(terms.labelCount);
    for (std::size_t input = 0; input <= ranks.size(); ++input) {
        for (const std::size_t label : input < ranks.size() ? terms.inputs[input] : terms.output)
            lastReaders[label] = input;
    }
    Operand result = operandOf(step, 0, terms.inputs[0]);
    for (std::size_t input = 1; input < ranks.size(); ++input) {
        Labels needed;
        for (std::size_t label = 0; label < terms.labelCount; ++label) {
            if (lastReaders[label] > input)
                needed.push_back(label);
        }
        result = productOf(step, std::move(result), operandOf(step, input, terms.inputs[input]), needed);
    }
    sumAllBut(result, terms.output);
    step.give(result.arranged(Operand::singly(terms.output)));
}

}  // namespace

void addEinsumRules(Rules& rules) {
    rules["Einsum"] = modernOnly(einsum);
}

}  // namespace ember::codegen
