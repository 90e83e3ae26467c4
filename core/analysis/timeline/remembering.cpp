#include "core/analysis/timeline/remembering.h"

#include <algorithm>
#include <bit>
#include <cmath>

namespace ember {
namespace {

/// FNV-1a, a word at a time.
std::uint64_t mixed(std::uint64_t hash, std::uint64_t word) {
    return (hash ^ word) * 0x100000001b3;
}

/// The Trainer's events hold as f32 what its state later holds as f64.
std::uint64_t bitsOf(double value) {
    return std::abs(value) < 1e38 ? std::bit_cast<std::uint32_t>(static_cast<float>(value)) : 1;
}

}  // namespace

const std::vector<std::uint64_t>& LogPrefixes::hashesOf(const MetricLog& metric) {
    std::vector<std::uint64_t>& hashes = m_hashes[&metric];
    if (hashes.empty()) {
        hashes.push_back(0xcbf29ce484222325);
        for (const LoggedValue& logged : metric.values)
            hashes.push_back(mixed(mixed(hashes.back(), logged.step), bitsOf(logged.value)));
    }
    return hashes;
}

std::optional<LogPrefix> LogPrefixes::upTo(std::uint64_t step) {
    // A learning rate or an accuracy may well repeat in another training.
    const auto metric = std::ranges::find_if(
        m_run.metrics, [](const MetricLog& each) { return isBetterHigh(each.name) == std::optional(false); });
    if (metric == m_run.metrics.end())
        return std::nullopt;
    // On another axis, the last value may be one that a restart from this checkpoint logs again. It is then forgotten.
    const auto end = std::ranges::partition_point(metric->values, [&](const LoggedValue& logged) {
        return !logged.isPartial && (logged.step <= step || !m_run.hasOneAxis());
    });
    const auto length = static_cast<std::uint64_t>(end - metric->values.begin());
    return length == 0 ? std::nullopt : std::optional(LogPrefix{metric->title(), length, hashesOf(*metric)[length]});
}

bool LogPrefixes::holds(const LogPrefix& prefix) {
    const MetricLog* metric = m_run.findMetric(prefix.metric);
    return metric != nullptr && prefix.length <= metric->values.size() &&
           hashesOf(*metric)[prefix.length] == prefix.hash;
}

bool describes(const CachedCheckpoint& cached, const CheckpointFile& checkpoint) {
    return cached.step == checkpoint.step && cached.stamp == checkpoint.stamp && cached.name == checkpoint.name;
}

std::vector<CheckpointFile> deletedCheckpoints(const TrainingRun& run, FigureCache& cache, bool wasWatched) {
    const FigureCache::Entries& entries = cache.entries();
    bool isContinued = wasWatched;
    std::int64_t restart = 0;  ///< When a step that had been reached before was saved again.
    std::map<std::uint64_t, std::int64_t> saved;
    for (const auto& [step, cached] : entries)
        saved[step] = cached.stamp.modified;
    for (const CheckpointFile& checkpoint : run.checkpoints) {
        const auto later = entries.lower_bound(checkpoint.step);
        if (later != entries.end() && describes(later->second, checkpoint))
            isContinued = true;
        else if (later != entries.end() && later->second.stamp.modified < checkpoint.stamp.modified)
            restart = std::max(restart, checkpoint.stamp.modified);
        saved[checkpoint.step] = checkpoint.stamp.modified;
    }

    LogPrefixes logs(run);
    std::vector<CheckpointFile> deleted;
    std::int64_t newestBefore = 0;
    for (const auto& [step, modified] : saved) {
        const bool isOvertaken = modified < newestBefore;
        newestBefore = std::max(newestBefore, modified);
        if (run.findCheckpoint(step))
            continue;
        const CachedCheckpoint& cached = entries.at(step);
        const std::filesystem::path file = run.folder / cached.name;
        if (isOvertaken || (!cached.log && (!isContinued || modified < restart)))
            cache.forget(step);
        // A log that does not fit may be one that is being rewritten, so its figures are only kept out of sight.
        else if ((!cached.log || logs.holds(*cached.log)) && (run.series.empty() || run.series == cached.series) &&
                 FileStamp::of(file) != cached.stamp)
            deleted.push_back({step, file, cached.name, cached.stamp, CheckpointFile::State::Deleted});
    }
    return deleted;
}

}  // namespace ember
