#include "ui/edit/match_table.h"

#include "ui/common/text.h"

namespace ember::ui {

using Mark = Rows::Mark;

MatchTable::MatchTable(Match match, bool offersFlips) : m_match(std::move(match)), m_offersFlips(offersFlips) {
    for (std::size_t row = 0; row < m_match.rows.size(); ++row)
        m_lines.push_back({row, true});
    for (const std::size_t source : m_match.unused)
        m_lines.push_back({source, false});
    std::ranges::stable_sort(m_lines, {}, [this](const Line& line) {
        const MatchRow* row = line.isOfTarget ? &m_match.rows[line.index] : nullptr;
        if (row == nullptr || !row->source)
            return row == nullptr ? 1 : 0;
        return row->unconfirmed ? 2 : row->by >= MatchedBy::Name || !row->remark.empty() ? 3 : 4;
    });
}

Rows MatchTable::rowsOf(const std::shared_ptr<const MatchTable>& table, const QString& targetHeader) {
    return {{targetHeader, tr("Shape"), tr("Filled from"), tr("Why")},
            table->m_lines.size(),
            [table](std::size_t line) { return table->rowAt(line); },
            2,
            [table](std::size_t line) { return table->choicesAt(line); }};
}

Rows::Row MatchTable::rowAt(std::size_t line) const {
    const auto [index, isOfTarget] = m_lines[line];
    const ParamEntry& entry = (isOfTarget ? m_match.target : m_match.source).entries()[index];
    const QString shape = toQString(formatShape(entry.tensor().shape()));
    if (!isOfTarget)
        return {{tr("(no place)"), shape, displayText(entry.path), tr("unused")}, Mark::Guess};
    const MatchRow& row = m_match.rows[index];
    QStringList why{row.source ? tr("by %1").arg(toQString(nameOf(row.by))) : tr("unfilled")};
    if (row.unconfirmed)
        why << tr("to be confirmed");
    if (row.transposed)
        why << tr("transposed");
    if (!row.remark.empty())
        why << displayText(row.remark);
    return {{displayText(entry.path), shape, row.source ? displayText(pathOf(*row.source)) : tr("(nothing)"),
             why.join(", ")},
            !row.source       ? Mark::Fault
            : row.unconfirmed ? Mark::Guess
                              : Mark::None,
            true};
}

QStringList MatchTable::choicesAt(std::size_t line) const {
    QStringList names;
    for (const std::size_t source : candidatesFor(line))
        names << displayText(pathOf(source));
    names << tr("(nothing)");
    const Shape& shape = placeOf(line).tensor().shape();
    if (m_offersFlips && shape.size() == 2 && shape[0] == shape[1] && m_match.rows[m_lines[line].index].source)
        names << tr("(the same, transposed)");
    return names;
}

MatchTable::Choice MatchTable::choiceAt(std::size_t line, std::size_t choice) const {
    const std::vector<std::size_t> candidates = candidatesFor(line);
    return {placeOf(line).path, choice < candidates.size() ? pathOf(candidates[choice]) : "",
            choice > candidates.size()};
}

std::vector<std::size_t> MatchTable::candidatesFor(std::size_t line) const {
    constexpr std::size_t mostCandidates = 500;
    std::vector<std::size_t> fitting;
    for (std::size_t source = 0; source < m_match.source.entries().size(); ++source) {
        if (canFill(m_match.source.entries()[source].tensor(), placeOf(line).tensor()))
            fitting.push_back(source);
    }
    std::ranges::stable_partition(
        fitting, [this](std::size_t source) { return std::ranges::binary_search(m_match.unused, source); });
    fitting.resize(std::min(fitting.size(), mostCandidates));
    return fitting;
}

}  // namespace ember::ui
