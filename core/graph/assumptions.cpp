#include "core/graph/assumptions.h"

#include <algorithm>

namespace ember {
namespace {

bool hasUnknownSign(const ValueInfo* input) {
    return input != nullptr && input->integers && std::ranges::any_of(*input->integers, [](const SymbolicDim& size) {
               return !size.number() && !size.isNonNegative();
           });
}

bool dividesExactly(const ValueInfo& a, const ValueInfo& b) {
    const auto isOne = [](const ValueInfo& info) { return info.integers && info.integers->size() == 1; };
    return isOne(a) && isOne(b) && exactQuotient(a.integers->front(), b.integers->front());
}

/// Inference takes a slice to have an element. `n - 2` is not its length for an `n` of 1, nor 1 for an `n` of 0.
bool holdsForAnySize(const SymbolicDim& length, const SymbolicDim& whole) {
    const bool isNamedAxis = !whole.isNameless() && whole.equals(SymbolicDim::symbol(whole.text()));
    return length.number() > 0 ? isNamedAxis || (whole - 1).isNonNegative() : length.isNonNegative();
}

}  // namespace

void forgetAssumedSigns(std::string_view op, std::span<const ValueInfo* const> inputs, ValueInfo& output) {
    // Both round a negative number the other way.
    if ((op == "Div" || op == "Mod") && std::ranges::any_of(inputs, hasUnknownSign) &&
        !dividesExactly(*inputs[0], *inputs[1]))
        output.integers.reset();
    if (op != "Slice" || !output.shape || !inputs[0]->shape)
        return;
    // A negative bound counts from the end.
    const bool hasPlainBounds = std::ranges::none_of(inputs.subspan(1), hasUnknownSign);
    for (std::size_t axis = 0; axis < output.shape->size(); ++axis) {
        SymbolicDim& length = (*output.shape)[axis];
        const SymbolicDim& whole = (*inputs[0]->shape)[axis];
        if (!length.equals(whole) && !(hasPlainBounds && holdsForAnySize(length, whole)))
            length = {};
    }
}

}  // namespace ember
