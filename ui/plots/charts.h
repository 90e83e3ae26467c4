#pragma once

#include "core/render/distribution.h"
#include "ui/plots/plot.h"

namespace ember::ui {

// The charts of tensors that several pages share.

/// Enough to keep a line's outline at any width of window.
inline constexpr std::size_t mostTraceRuns = 1 << 15;

struct NamedTrace {
    const Trace& trace;
    QString name;
    Ink ink;
};

/// Values along their index, with a mark wherever one is not finite.
Chart traceChart(const std::vector<NamedTrace>& traces, std::uint64_t length);

struct NamedHistogram {
    const Histogram& histogram;
    QString name;
    Ink ink;
};

/// A bin that holds anything is always tall enough to see.
Chart histogramChart(const std::vector<NamedHistogram>& histograms, bool logarithmic);
Chart densityChart(Density density);

}  // namespace ember::ui
