#pragma once

#include "core/mapping/match.h"
#include "ui/common/row_table.h"
#include <QCoreApplication>

namespace ember::ui {

/// A match as the lines of a table. The target's unfilled tensors come first, then the source's unused ones, then the
/// pairs that need confirming, the other guesses, and the rest. Picking the source that a line has confirms it.
class MatchTable {
    Q_DECLARE_TR_FUNCTIONS(MatchTable)

public:
    struct Choice {
        std::string place;   ///< A path of the target.
        std::string source;  ///< Empty for nothing.
        bool flips = false;  ///< The square matrix that is there is to be transposed.
    };

    /// Sorts the lines, so it belongs in a job.
    MatchTable(Match match, bool offersFlips);

    const Match& match() const { return m_match; }
    static Rows rowsOf(const std::shared_ptr<const MatchTable>& table, const QString& targetHeader);
    /// What RowTable's `chosen` stands for.
    Choice choiceAt(std::size_t line, std::size_t choice) const;

private:
    struct Line {
        std::size_t index = 0;
        bool isOfTarget = true;
    };

    Rows::Row rowAt(std::size_t line) const;
    QStringList choicesAt(std::size_t line) const;
    /// Those that fit, the unused ones first.
    std::vector<std::size_t> candidatesFor(std::size_t line) const;
    const std::string& pathOf(std::size_t source) const { return m_match.source.entries()[source].path; }
    const ParamEntry& placeOf(std::size_t line) const { return m_match.target.entries()[m_lines[line].index]; }

    Match m_match;
    bool m_offersFlips;
    std::vector<Line> m_lines;
};

}  // namespace ember::ui
