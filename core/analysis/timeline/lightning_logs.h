#pragma once

#include "core/analysis/timeline/event_logs.h"

namespace ember {

/// The metrics.csv of Lightning's CSVLogger: a header, then a row for each call of the logger.
class CsvLogParser {
public:
    static constexpr bool isText = true;

    std::size_t parse(std::string_view text, std::size_t from, bool isFinished, Progress& progress);
    /// Whether its header has the column "step", as the logger's always has.
    bool hasSteps() const { return m_stepColumn.has_value(); }
    const ScalarLog& log() const { return m_log; }
    Diagnostics remarks() const;

private:
    bool takeHeader(std::string_view line);
    bool takeRow(std::string_view line);

    LogLines m_lines;
    ScalarLog m_log;
    char m_separator = ',';
    std::vector<std::string> m_columns;
    std::optional<std::size_t> m_stepColumn;
};

class LightningLogs {
public:
    /// Whether the folder is a version of a Lightning run, with CSV or with events. Its checkpoints then replace those
    /// that the run has, since their names need not tell their steps.
    bool addTo(RunScan& scan, EventLogs& events);

private:
    struct Checkpoint {
        std::uint64_t step = 0;
        std::string monitor;
        bool highest = false;
    };

    static Checkpoint readCheckpoint(const Model& model);
    void addCheckpoints(RunScan& scan);

    PerFile<GrowingFile<CsvLogParser>> m_tables;
    PerFile<WholeFile<Checkpoint>> m_checkpoints;
};

}  // namespace ember
