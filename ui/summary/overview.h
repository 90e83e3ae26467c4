#pragma once

#include "core/analysis/health/health_cache.h"
#include "ui/document/document.h"
#include "ui/tree/outline_model.h"

namespace ember::ui {

/// One bar of a size chart.
struct Portion {
    std::string label;
    std::string detail;
    std::string path;  ///< What a click selects; empty for nothing.
    Totals totals;
    bool guessed = false;  ///< Of the detail.
};

/// Where a model's bytes are. Each list has the largest first, and is short.
struct Overview {
    std::vector<Portion> modules;  ///< The last may stand for all that did not fit.
    std::vector<Portion> types;
    std::vector<Portion> tensors;
    std::uint64_t bytes = 0;  ///< What the portions are shares of: shared storage counts once per name.
};

Overview overviewOf(const Contents& contents);

struct Health {
    Diagnostics findings;
    std::shared_ptr<const Marks> marks;
    Totals skipped;
};

/// Reads at most `byteBudget` of the tensors that are new to `cache`.
Health healthOf(const Contents& contents, HealthCache& cache, std::uint64_t byteBudget, Progress& progress);

}  // namespace ember::ui
