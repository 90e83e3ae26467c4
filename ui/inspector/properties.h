#pragma once

#include "core/analysis/statistics/statistics.h"
#include "ui/common/widgets.h"

namespace ember::ui {

using Properties = std::vector<FactList::Fact>;

Properties propertiesOf(const ParamEntry& entry, const Model& model);
/// Of a node that is not a tensor. This walks all that is below it.
Properties propertiesOf(const Node& node, const std::string& path, const Model& model);
Properties propertiesOf(const Statistics& statistics);
/// Reads one element: its exact value, and the stored integer if the tensor is quantised.
Properties propertiesOfCell(const Tensor& tensor, std::uint64_t position);

}  // namespace ember::ui
