#pragma once

#include "core/analysis/timeline/figure_cache.h"

namespace ember {

/// Ties checkpoints to the logs of their training.
class LogPrefixes {
public:
    explicit LogPrefixes(const TrainingRun& run) : m_run(run) {}

    /// The log up to a checkpoint; nothing where none has been written.
    std::optional<LogPrefix> upTo(std::uint64_t step);
    bool holds(const LogPrefix& prefix);

private:
    /// One for each length.
    const std::vector<std::uint64_t>& hashesOf(const MetricLog& metric);

    const TrainingRun& m_run;
    std::map<const MetricLog*, std::vector<std::uint64_t>> m_hashes;
};

/// Whether the figures are those of this very file.
bool describes(const CachedCheckpoint& cached, const CheckpointFile& checkpoint);

/// The deleted checkpoints that belong to the training which the folder holds now. The cache forgets those that never
/// can. `wasWatched` says that the folder has been followed without a break since the last call.
std::vector<CheckpointFile> deletedCheckpoints(const TrainingRun& run, FigureCache& cache, bool wasWatched);

}  // namespace ember
