#pragma once

#include "core/analysis/timeline/growing_file.h"
#include "core/analysis/timeline/run_scan.h"
#include "core/analysis/timeline/scalar_log.h"

#include <set>

namespace ember {

/// The scalars in one of TensorBoard's event files: records with checksums, each of which holds an Event message.
class EventParser {
public:
    static constexpr bool isText = false;

    std::size_t parse(std::string_view bytes, std::size_t from, bool isFinished, Progress& progress);
    /// Adds them to those of the files before.
    void addTo(ScalarLog& earlier) const;
    Diagnostics remarks() const;

private:
    void takeEvent(std::string_view message);
    void takeValue(std::string_view message, std::int64_t step);

    ScalarLog m_log;
    std::optional<std::uint64_t> m_restart;  ///< The earliest step from which a writer has said that it starts again.
    std::set<std::string, std::less<>> m_scalarTags;  ///< Only a tag's first tensor need say what it is.
    std::size_t m_damaged = 0;
    std::size_t m_firstDamaged = 0;
    std::size_t m_negativeSteps = 0;
    std::optional<std::size_t> m_lostAt;
};

/// The checksum of a record's length and of its data.
std::uint32_t maskedCrc32c(std::string_view bytes);

class EventLogs {
public:
    static bool areIn(const std::filesystem::path& folder, Watchlist& files);

    void beginScan() { m_files.beginScan(); }
    /// The event files directly in a folder, as one log.
    ScalarLog read(const std::filesystem::path& folder, RunScan& scan);
    /// Whether there are any: in the run's folder and those directly in it, or below a folder such as `logs`.
    bool addTo(RunScan& scan);

private:
    PerFile<GrowingFile<EventParser>> m_files;
};

}  // namespace ember
