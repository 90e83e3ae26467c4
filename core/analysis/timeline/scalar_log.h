#pragma once

#include "core/analysis/timeline/training_run.h"
#include "core/base/limits.h"

#include <functional>

namespace ember {

inline constexpr Limit loggedTags{"metrics in a log", 10'000};
inline constexpr Limit loggedValues{"values in a log", 20'000'000};

/// Numbers by tag and step, as the Trainer, Lightning and TensorBoard log them.
class ScalarLog {
public:
    struct Point {
        std::uint64_t step;
        double value;
    };
    using Tags = std::map<std::string, std::vector<Point>, std::less<>>;

    const Tags& tags() const { return m_tags; }
    /// In any order. Of two values for one step, the later counts.
    void add(std::string_view tag, Point point);
    /// As TensorBoard has it: a step that is logged again voids the tag's values from that step on.
    void addInOrder(std::string_view tag, Point point);
    /// Voids all values from that step on, in a log that is in order.
    void purgeFrom(std::uint64_t step);

private:
    std::vector<Point>& pointsOf(std::string_view tag);

    Tags m_tags;
    std::uint64_t m_count = 0;
};

/// The split and the name in a tag such as "eval_loss", "val/loss" or "Loss/train". The split may be empty.
MetricLog metricOfTag(std::string_view tag);
/// Adds a metric for each tag. `nameOf` gives its split and name, or no name to leave it out.
void addMetrics(TrainingRun& run, const ScalarLog& log, const std::function<MetricLog(std::string_view tag)>& nameOf,
                std::uint64_t stepOffset = 0);

}  // namespace ember
