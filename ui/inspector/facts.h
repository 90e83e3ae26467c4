#pragma once

#include "core/analysis/statistics/statistics.h"
#include "ui/common/widgets.h"

namespace ember::ui {

using Facts = std::vector<FactList::Fact>;

Facts factsOf(const ParamEntry& entry, const Model& model);
/// Of a node that is not a tensor. This walks all that is below it.
Facts factsOf(const Node& node, const std::string& path, const Model& model);
Facts factsOf(const Statistics& statistics);
/// Reads one element: its exact value, and the stored integer if the tensor is quantised.
Facts factsOfCell(const Tensor& tensor, std::uint64_t position);

}  // namespace ember::ui
