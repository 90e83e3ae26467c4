#pragma once

#include "core/analysis/timeline/timeline.h"
#include "ui/plots/plot.h"

namespace ember::ui {

/// Each name once, in the run's order.
std::vector<std::string> metricNames(const TrainingRun& run);
/// A line per split through the epochs' values, over a faint one through the training batches.
Chart metricChart(const Timeline& timeline, const std::string& name);
/// One figure of the tensor at `selected`, over faint lines for the others.
Chart layerChart(const Timeline& timeline, double TimelinePoint::* figure, std::optional<std::size_t> selected);

}  // namespace ember::ui
