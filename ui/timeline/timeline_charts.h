#pragma once

#include "core/analysis/timeline/timeline.h"
#include "ui/plots/plot.h"

namespace ember::ui {

/// A line per split through the logged values, over a faint one through the training batches.
Chart metricChart(const Timeline& timeline, const std::string& name, const std::optional<Best>& best);
/// One figure of the tensor at `selected`, over faint lines for the others.
Chart layerChart(const Timeline& timeline, double TimelinePoint::* figure, std::optional<std::size_t> selected);

struct ComparedRun {
    QString name;
    std::size_t colour = 0;
    std::shared_ptr<const Timeline> timeline;
    std::optional<Best> best;
};

/// A colour per run, with the training dashed where there is a validation too. The runs count in one unit.
Chart overlayChart(const std::vector<ComparedRun>& runs, const std::string& name);

}  // namespace ember::ui
