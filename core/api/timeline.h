#pragma once

#include "core/analysis/timeline/timeline.h"
#include "core/base/diagnostic.h"

#include <nlohmann/json_fwd.hpp>

namespace ember::api {

struct TimelineRequest {
    std::filesystem::path folder;  ///< A Burn Learner's, or any folder of numbered checkpoints.
};

/// The first half of `timeline`, which opens no checkpoint.
TrainingRun findCheckpoints(const std::filesystem::path& folder, Progress& progress);
Timeline timeline(const TimelineRequest& request, Progress& progress);
nlohmann::ordered_json toJson(const Timeline& report, OptionNames names);

}  // namespace ember::api
