#pragma once

#include "core/analysis/health/health.h"
#include "core/model/summary.h"

namespace ember {

struct HealthReport {
    Diagnostics findings;  ///< As `checkHealth` orders them.
    Totals skipped;        ///< The tensors that were not read, for the budget.
};

/// Remembers what was found in each tensor, so that after an edit only the changed ones are read. It keeps no tensor
/// alive, and serves any number of threads.
class HealthCache {
public:
    static constexpr std::uint64_t unasked = std::uint64_t{2} << 30;
    static constexpr std::uint64_t everything = UINT64_MAX;

    HealthCache();
    ~HealthCache();
    HealthCache(const HealthCache&) = delete;
    HealthCache& operator=(const HealthCache&) = delete;

    /// Reads the tensors that are new to it, if they fit `byteBudget`. Otherwise it keeps to those of the model's
    /// smallest that do, so that repeated calls do not creep through a large model. A cancelled call keeps what it has
    /// finished.
    HealthReport check(const Model& model, const ParamMap& params, std::uint64_t byteBudget, Progress& progress);

private:
    struct State;
    std::unique_ptr<State> m_state;
};

}  // namespace ember
