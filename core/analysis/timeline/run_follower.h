#pragma once

#include "core/analysis/timeline/remembering.h"
#include "core/analysis/timeline/run_reader.h"

#include <mutex>

namespace ember {

/// Keeps the timeline of a folder up to date. Each checkpoint is measured once, with no more than two open at a time,
/// and one that cannot be read spoils only itself. Calls from several threads take turns.
class RunFollower {
public:
    /// The figures are remembered in `cacheFolder`, unless it is empty.
    RunFollower(const std::filesystem::path& folder, const ModelFiles& models, std::filesystem::path cacheFolder);

    /// Measures the new checkpoints if that reads at most `mostBytes`. Gives the same object while nothing changes.
    std::shared_ptr<const Timeline> update(std::uint64_t mostBytes, Progress& progress);

private:
    struct Held {
        CheckpointFile checkpoint;
        MeasuredWeights weights;
    };

    TrainingRun readRun(Progress& progress);
    const CachedCheckpoint* cachedFor(const CheckpointFile& checkpoint) const;
    const Error* failureOf(const CheckpointFile& checkpoint) const;
    bool isHeld(const CheckpointFile& checkpoint) const;
    /// The nearest before `index` that has figures, and values to compare with.
    const CheckpointFile* baseFor(const TrainingRun& run, std::size_t index) const;
    bool needsMeasuring(const TrainingRun& run, std::size_t index) const;
    void measure(const TrainingRun& run, std::size_t index, LogPrefixes& logs, Progress& progress);
    void tieToLogs(const TrainingRun& run, LogPrefixes& logs);
    Timeline assemble(TrainingRun run) const;

    std::mutex m_turn;
    RunReader m_reader;
    ModelOpener m_open;
    std::filesystem::path m_cacheFolder;
    std::optional<FigureCache> m_cache;
    std::map<std::uint64_t, std::pair<FileStamp, Error>> m_failures;
    /// The last one measured. Its mapping outlives its file, which a run may delete as soon as it has saved the next.
    std::optional<Held> m_held;
    std::shared_ptr<const Timeline> m_timeline;
    std::optional<Error> m_noRun;
    bool m_wasWatched = false;
};

}  // namespace ember
