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

}  // namespace

void forgetAssumedSigns(std::string_view op, std::span<const ValueInfo* const> inputs, ValueInfo& output) {
    // Both round a negative number the other way.
    if ((op == "Div" || op == "Mod") && std::ranges::any_of(inputs, hasUnknownSign) &&
        !dividesExactly(*inputs[0], *inputs[1]))
        output.integers.reset();
    // A negative bound counts from the end.
    if (op != "Slice" || !output.shape || !inputs[0]->shape || std::ranges::none_of(inputs.subspan(1), hasUnknownSign))
        return;
    for (std::size_t axis = 0; axis < output.shape->size(); ++axis) {
        // A fixed length, as that of the last three entries, is kept: it only takes the axis to be that long.
        if (SymbolicDim& size = (*output.shape)[axis]; !size.number() && !size.equals((*inputs[0]->shape)[axis]))
            size = {};
    }
}

}  // namespace ember
