#pragma once

#include "core/analysis/timeline/growing_file.h"
#include "core/analysis/timeline/run_scan.h"

namespace ember {

/// One metric over one epoch. Each line is "value", "value,count" or "value,final".
class EpochLogParser {
public:
    static constexpr bool isText = true;

    std::size_t parse(std::string_view text, std::size_t from, bool isFinished, Progress& progress);
    /// Nothing for a metric that logs words, or has logged nothing yet.
    const std::optional<LoggedValue>& summary() const { return m_summary; }
    Diagnostics remarks() const;

private:
    struct Batch {
        double value;
        double count;
    };

    static double meanOf(std::span<const Batch> batches);
    bool take(std::string_view line);

    LogLines m_lines;
    std::vector<Batch> m_batches;
    std::optional<double> m_final;
    std::optional<LoggedValue> m_summary;
    bool m_looksNumeric = false;
};

/// The logs of Burn's Learner: SPLIT/epoch-N/NAME.log, and from Burn 0.19 also SPLIT/TAG/epoch-N/NAME.log.
class LearnerLogs {
public:
    /// Whether there are any. The run has its checkpoints already, and loses those of an earlier training.
    bool addTo(RunScan& scan);

private:
    PerFile<GrowingFile<EpochLogParser>> m_files;
};

}  // namespace ember
