#pragma once

#include "core/analysis/timeline/measurement.h"

namespace ember {

/// The start of a metric's log. A folder whose log still starts so holds the same training.
struct LogPrefix {
    std::string metric;
    std::uint64_t length = 0;
    std::uint64_t hash = 0;

    bool operator==(const LogPrefix&) const = default;
};

/// What is remembered of a checkpoint.
struct CachedCheckpoint {
    struct Earlier {
        std::uint64_t step = 0;
        FileStamp stamp;
    };

    std::uint64_t step = 0;
    std::string name;
    FileStamp stamp;
    std::string series;
    std::optional<Earlier> previous;  ///< The checkpoint that the changes are measured against.
    std::optional<LogPrefix> log;
    WeightFigures figures;
};

std::string cacheText(const CachedCheckpoint& checkpoint);
/// Fails with UnsupportedVersion or Corrupt.
CachedCheckpoint parseCacheText(std::string_view text);

/// The figures of one run's checkpoints, a file each, in a folder of the user's cache. Nothing here fails: what cannot
/// be read is measured again, and what cannot be written lasts as long as the object.
class FigureCache {
public:
    using Entries = std::map<std::uint64_t, CachedCheckpoint>;

    /// With an empty `cacheFolder`, nothing is stored.
    FigureCache(const std::filesystem::path& cacheFolder, const std::filesystem::path& runFolder, Progress& progress);

    const Entries& entries() const { return m_entries; }
    void put(CachedCheckpoint checkpoint);
    void forget(std::uint64_t step);

private:
    std::filesystem::path fileOf(std::uint64_t step) const;

    std::filesystem::path m_folder;
    Entries m_entries;
};

}  // namespace ember
