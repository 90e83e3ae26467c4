#pragma once

#include "core/analysis/timeline/training_run.h"

#include <span>

namespace ember {

/// A setting that not all runs have alike.
struct SettingDifference {
    std::string file;
    std::string key;
    std::vector<std::optional<std::string>> values;  ///< One per run.
};

/// In the order of the files. A run without any config takes no part.
std::vector<SettingDifference> settingDifferences(std::span<const TrainingRun* const> runs);
/// The end of each path, with as many folders as it takes to tell them apart.
std::vector<std::string> distinctRunNames(std::span<const std::filesystem::path> folders);
/// The run's metric of that split and name, in whichever case it is spelt; null if there is none.
const MetricLog* matchingMetric(const TrainingRun& run, std::string_view title);
/// One criterion for all: that of the first run which has a best. Nothing where none has.
std::optional<Criterion> commonCriterion(std::span<const TrainingRun* const> runs);
/// As `bestOf`, with the metric spelt as this run spells it.
std::optional<Best> bestByCommon(const TrainingRun& run, std::optional<Criterion> criterion);

}  // namespace ember
