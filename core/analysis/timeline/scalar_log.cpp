#include "core/analysis/timeline/scalar_log.h"

#include "core/base/text.h"

#include <algorithm>
#include <set>

namespace ember {
namespace {

std::string splitCalled(std::string_view word) {
    const std::string lower = toLowerAscii(word);
    if (isOneOf(lower, {"train", "training"}))
        return "train";
    if (isOneOf(lower, {"val", "valid", "validation", "eval"}))
        return "valid";
    return lower == "test" ? lower : "";
}

void dropFrom(std::vector<ScalarLog::Point>& points, std::uint64_t step) {
    while (!points.empty() && points.back().step >= step)
        points.pop_back();
}

}  // namespace

std::vector<ScalarLog::Point>& ScalarLog::pointsOf(std::string_view tag) {
    loggedValues.check(++m_count);
    if (const auto found = m_tags.find(tag); found != m_tags.end())
        return found->second;
    loggedTags.check(m_tags.size() + 1);
    return m_tags[std::string(tag)];
}

void ScalarLog::add(std::string_view tag, Point point) {
    pointsOf(tag).push_back(point);
}

void ScalarLog::addInOrder(std::string_view tag, Point point) {
    std::vector<Point>& points = pointsOf(tag);
    dropFrom(points, point.step);
    points.push_back(point);
}

void ScalarLog::purgeFrom(std::uint64_t step) {
    for (auto& [tag, points] : m_tags)
        dropFrom(points, step);
}

MetricLog metricOfTag(std::string_view tag) {
    constexpr std::string_view separators = "/_- .";
    const std::size_t first = tag.find_first_of(separators);
    const std::size_t last = tag.find_last_of(separators);
    if (first == std::string_view::npos || first == 0 || last + 1 == tag.size())
        return {"", std::string(tag)};
    if (std::string split = splitCalled(tag.substr(0, first)); !split.empty())
        return {std::move(split), std::string(tag.substr(first + 1))};
    if (std::string split = splitCalled(tag.substr(last + 1)); !split.empty())
        return {std::move(split), std::string(tag.substr(0, last))};
    return {"", std::string(tag)};
}

void addMetrics(TrainingRun& run, const ScalarLog& log, const std::function<MetricLog(std::string_view tag)>& nameOf,
                std::uint64_t stepOffset) {
    std::set<std::string> titles;
    for (const MetricLog& metric : run.metrics)
        titles.insert(metric.title());
    for (const auto& [tag, points] : log.tags()) {
        MetricLog metric = nameOf(tag);
        if (metric.name.empty() || points.empty())
            continue;
        // "val_loss" and "val/loss" stay two metrics.
        while (!titles.insert(metric.title()).second)
            metric.name += " (" + tag + ')';
        std::vector<ScalarLog::Point> sorted = points;
        std::ranges::stable_sort(sorted, {}, &ScalarLog::Point::step);
        metric.values.reserve(sorted.size());
        for (const ScalarLog::Point& point : sorted) {
            if (!metric.values.empty() && metric.values.back().step == point.step + stepOffset)
                metric.values.pop_back();
            metric.values.push_back({.step = point.step + stepOffset, .value = point.value});
        }
        run.metrics.push_back(std::move(metric));
    }
}

}  // namespace ember
