#pragma once

#include "core/analysis/timeline/event_logs.h"

namespace ember {

/// A trainer_state.json of Hugging Face's Trainer, which holds the whole log up to its step.
struct TrainerState {
    ScalarLog log;
    ScalarLog
        afterwards;  ///< What was evaluated once training had ended, perhaps with an earlier checkpoint's weights.
    std::uint64_t step = 0;
    std::optional<std::uint64_t> plannedSteps;
    std::optional<double> epoch;
    std::optional<double> bestValue;

    static TrainerState parse(std::string_view text);
};

class TrainerLogs {
public:
    /// Whether the folder is a Trainer's. The run has its checkpoints already.
    bool addTo(RunScan& scan, EventLogs& events);
    /// Once the run has its settings.
    void addCriterion(TrainingRun& run) const;

private:
    const TrainerState* currentState(RunScan& scan);

    PerFile<WholeFile<TrainerState>> m_files;
    std::optional<double> m_bestValue;
};

}  // namespace ember
