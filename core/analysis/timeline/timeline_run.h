#pragma once

#include "core/base/diagnostic.h"
#include "core/base/progress.h"

#include <filesystem>
#include <functional>
#include <vector>

namespace ember {

/// One metric over one epoch.
struct EpochLog {
    std::uint64_t epoch = 0;
    std::uint64_t batches = 0;
    /// The mean of the batches, weighted by their counts, unless the log states a final value.
    double value = 0;
    std::vector<double> course;  ///< The means of a few dozen equal runs of batches.
};

struct MetricLog {
    std::string split;  ///< "train", "valid" or "test".
    std::string name;
    std::vector<EpochLog> epochs;  ///< Rising; there may be gaps.
};

struct CheckpointFile {
    std::uint64_t step = 0;
    std::filesystem::path file;
    std::string name;  ///< Relative to the run's folder.
};

/// What a folder of training output holds, known without opening a checkpoint.
struct TrainingRun {
    std::filesystem::path folder;
    std::string unit;                         ///< What the numbers count: "epoch", "step" or "checkpoint".
    std::vector<CheckpointFile> checkpoints;  ///< By rising step.
    std::vector<MetricLog> metrics;           ///< Loss first, then by name, then train before valid.
    Diagnostics warnings;
};

/// How model files are told from others.
struct ModelFileTests {
    std::function<bool(const std::filesystem::path&)> byExtension;
    std::function<bool(const std::filesystem::path&)> byContent;
};

/// Reads a Burn Learner's folder, or any folder of numbered checkpoints. Fails with NotAModel where there are neither
/// checkpoints nor logs.
TrainingRun scanRun(const std::filesystem::path& folder, const ModelFileTests& isModel, Progress& progress);

/// Adds the logs below `run.folder`, as a Burn Learner lays them out.
void readMetricLogs(TrainingRun& run, Progress& progress);
/// What a folder holds, sorted by name; nothing where it cannot be listed.
std::vector<std::filesystem::directory_entry> entriesOf(const std::filesystem::path& folder);

}  // namespace ember
