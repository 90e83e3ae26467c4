#pragma once

#include "core/graph/rules/families.h"

namespace ember::rules {

/// The operators of com.microsoft that compute on floats.
void registerMicrosoft(Registry& all);
/// What onnxruntime has in the default domain beyond the standard.
void registerAdditions(Registry& all);

/// The order in which a FusedMatMul takes the axes of its operand `name`, "A" or "B".
std::vector<std::size_t> fusedOperandOrder(const GraphNode& node, std::string_view name, std::size_t rank);
/// The widths of the queries, the keys and the values that an Attention projects into `width` columns.
SymbolicShape projectedWidths(const GraphNode& node, const SymbolicDim& width);

}  // namespace ember::rules
