#pragma once

#include "core/analysis/timeline/watchlist.h"
#include "core/base/diagnostic.h"

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

namespace ember {

/// One metric over one epoch, or at one step.
struct LoggedValue {
    std::uint64_t step = 0;  ///< In the run's `logUnit`.
    std::uint64_t batches = 1;
    /// For an epoch, the mean of the batches, weighted by their counts, unless the log states a final value.
    double value = 0;
    std::vector<double> course;  ///< The means of a few dozen equal runs of batches.
    bool isPartial = false;      ///< Its epoch has more batches to come.
};

struct MetricLog {
    std::string split;  ///< "train", "valid", "test" or another name; empty where the log does not say.
    std::string name;
    std::vector<LoggedValue> values;  ///< At least one, by rising step; there may be gaps.

    std::string title() const { return split.empty() ? name : split + ' ' + name; }
};

struct CheckpointFile {
    enum class State { Present, Writing, Deleted };

    std::uint64_t step = 0;
    std::filesystem::path file;
    std::string name;  ///< Relative to the run's folder.
    FileStamp stamp;
    State state = State::Present;

    bool operator==(const CheckpointFile&) const = default;
};

/// What makes one epoch or step better than another.
struct Criterion {
    std::string metric;  ///< The title of a MetricLog.
    bool highest = false;
    std::string source;  ///< Who says so: "the Trainer's metric_for_best_model".

    std::string text() const { return (highest ? "highest " : "lowest ") + metric; }
};

/// The epoch that a run is in, or was stopped in.
struct PartialEpoch {
    std::uint64_t epoch = 0;
    std::optional<double> share;  ///< How much of its training is done.
};

/// One value of a run's config.
struct RunSetting {
    std::string file;
    std::string key;  ///< Dotted.
    std::string value;
};

/// What a folder of training output holds, known without reading a checkpoint's values.
struct TrainingRun {
    std::filesystem::path folder;
    std::string logFormat;  ///< "burn", "trainer", "lightning" or "tensorboard"; empty without logs.
    std::string unit;       ///< What the checkpoints' numbers count: "epoch", "step" or "checkpoint".
    std::string logUnit;    ///< What the logs' numbers count. They share an axis only where the two are equal.
    std::string series;     ///< The pattern of the checkpoints' names.
    std::string modelPath;  ///< Where the model lies in a checkpoint that holds more; else empty.
    std::vector<CheckpointFile> checkpoints;  ///< By rising step.
    std::vector<MetricLog> metrics;           ///< Loss first, then by name, then train before valid.
    std::optional<Criterion> criterion;       ///< Where the run states one.
    std::optional<PartialEpoch> partial;
    std::optional<std::uint64_t> plannedSteps;
    std::vector<RunSetting> settings;
    Diagnostics warnings;  ///< A note among them tells of something that is normal while a run goes on.

    bool hasOneAxis() const { return unit == logUnit; }
    /// By its title; null if there is none.
    const MetricLog* findMetric(std::string_view title) const;
    /// The position of the checkpoint with that number.
    std::optional<std::size_t> findCheckpoint(std::uint64_t step) const;
};

struct Best {
    Criterion criterion;
    std::uint64_t step = 0;
    double value = 0;
    std::optional<std::size_t> checkpoint;  ///< Its position, where one was saved at that step.
};

/// Whether more of a metric is better, where its name tells.
std::optional<bool> isBetterHigh(std::string_view name);
/// The one that the run states, or else the lowest validation loss, or the nearest thing to that which it logs.
std::optional<Criterion> criterionOf(const TrainingRun& run);
/// By `chosen`, or else by the run's criterion. The first of equal values wins, and a partial epoch or a value that is
/// not finite never does.
std::optional<Best> bestOf(const TrainingRun& run, const std::optional<Criterion>& chosen = {});
/// "epoch 4 is partial (37% done)" and the like; empty for a run that ends on a whole epoch.
std::string progressText(const TrainingRun& run);
/// Each name once: the losses, then what has a better and a worse, then the rest, and last how long things took.
std::vector<std::string> metricNames(const TrainingRun& run);
bool isTiming(std::string_view name);

}  // namespace ember
