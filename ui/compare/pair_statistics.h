#pragma once

#include "core/analysis/diff/diff.h"
#include "core/render/distribution.h"

namespace ember::ui {

/// All that the detail of a comparison shows of one row, gathered in a job.
struct PairStatistics {
    struct Side {
        Tensor tensor;
        Distribution distribution;
        ColourScale scale;
        Histogram histogram;  ///< For A and B, over the range of both.
        std::optional<Trace> trace;
    };
    struct Change {
        std::uint64_t position = 0;
        std::array<std::string, 4> texts;  ///< The index, A, B and B − A.
    };
    enum SideIndex { A, B, Delta };

    std::array<std::optional<Side>, 3> sides;  ///< Absent where there is nothing to draw.
    std::optional<Density> density;
    std::vector<Change> changes;
};

/// With `fitted`, the colours span the bulk of the values instead of all.
PairStatistics pairStatisticsOf(const DiffRow& row, Tolerance tolerance, bool fitted, Progress& progress);

}  // namespace ember::ui
