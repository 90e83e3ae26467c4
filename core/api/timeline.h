#pragma once

#include "core/analysis/timeline/run_differences.h"
#include "core/analysis/timeline/timeline.h"
#include "core/base/diagnostic.h"

#include <nlohmann/json_fwd.hpp>

namespace ember {
class RunFollower;
}

namespace ember::api {

struct TimelineRequest {
    /// Each is a run's folder, or a folder of runs such as `lightning_logs`.
    std::vector<std::filesystem::path> folders;
    std::optional<Criterion> criterion;  ///< Instead of the runs' own.
    /// The epoch or step at which the weights of several runs are compared; by default the last that all have.
    std::optional<std::uint64_t> weightsAt;
};

struct RunTimeline {
    std::string name;
    std::shared_ptr<const Timeline> timeline;
    std::optional<Best> best;
    std::filesystem::path comparedFile;  ///< Its checkpoint at `TimelineReport::weightsAt`.
    /// ‖these weights − the first run's‖ / ‖the first run's‖, over the tensors of the same path and shape.
    double distance = Statistics::none;
};

struct TimelineReport {
    std::vector<RunTimeline> runs;
    std::vector<SettingDifference> differences;
    std::optional<std::uint64_t> weightsAt;
};

TimelineReport timeline(const TimelineRequest& request, Progress& progress);
nlohmann::ordered_json toJson(const TimelineReport& report, OptionNames names);

/// For whoever asks again as a run goes on. It remembers figures in the user's cache.
std::shared_ptr<RunFollower> followRun(const std::filesystem::path& folder);
/// The run that a model's file or folder came from, if that has logs; else empty.
std::filesystem::path runAround(const std::filesystem::path& model);

}  // namespace ember::api
