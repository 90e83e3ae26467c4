#pragma once

#include "core/analysis/timeline/run_scan.h"

#include <memory>

namespace ember {

/// Reads a run's folder again and again, and of its logs only what is new.
class RunReader {
public:
    /// A Learner's `checkpoint` folder, or Lightning's `checkpoints`, stands for the run around it.
    RunReader(const std::filesystem::path& folder, ModelFiles models);
    ~RunReader();

    /// Whether `read` could give something else than it last did.
    bool hasNews() const { return m_files.hasChanged(); }
    /// Fails with NotAModel where there are neither checkpoints nor logs.
    TrainingRun read(Progress& progress);

private:
    struct Logs;

    std::filesystem::path m_folder;
    ModelFiles m_models;
    Watchlist m_files;
    std::unique_ptr<Logs> m_logs;
};

/// Whether a folder has the logs of a run, judged by names alone.
bool holdsLogs(const std::filesystem::path& folder);
/// The runs with logs in a folder that is none itself, such as `lightning_logs`.
std::vector<std::filesystem::path> runsBelow(const std::filesystem::path& folder, Progress& progress);

}  // namespace ember
