#include "core/diagram/grouping.h"

#include <algorithm>
#include <numeric>
#include <span>
#include <unordered_map>

namespace ember::diagram {
namespace {

using Kind = Group::Kind;
using Row = std::vector<Group>;

/// A row of up to this length is easy enough to read as it is.
constexpr std::size_t comfortable = 40;
constexpr std::size_t longestRow = 100;
constexpr std::size_t longestPeriod = 256;

Row taken(Row& row, std::size_t first, std::size_t end) {
    const auto part = std::span(row).subspan(first, end - first);
    return {std::make_move_iterator(part.begin()), std::make_move_iterator(part.end())};
}

class Folder {
public:
    Folder(const Sequence& sequence, const Progress& progress) : m_sequence(sequence), m_progress(progress) {}

    Row fold(Row row) const {
        row = stackRepeats(std::move(row), false);
        if (row.size() <= comfortable)
            return row;
        row = stackRepeats(joinPeriods(joinBranches(std::move(row))), true);
        while (row.size() > longestRow)
            row = joinRuns(std::move(row));
        return row;
    }

private:
    /// For each gap in the row, how many of its steps give a value that passes there. Element `i` is the gap before
    /// group `i`. Shapes do not count, nor what runs past much of the row, as a mask does.
    std::vector<int> traffic(const Row& row) const {
        const Index first = row.front().first;
        std::vector<Index> groupAt(row.back().end - first);
        for (Index group = 0; group < row.size(); ++group)
            std::fill(groupAt.begin() + (row[group].first - first), groupAt.begin() + (row[group].end - first), group);
        std::vector<Index> lastUse = groupAt;
        for (Index place = 0; place < groupAt.size(); ++place) {
            for (const Index need : m_sequence.steps[m_sequence.order[first + place]].needs) {
                if (m_sequence.position[need] >= first && !m_sequence.steps[need].computesShape)
                    lastUse[m_sequence.position[need] - first] = groupAt[place];
            }
        }
        std::vector<int> passing(row.size() + 1);
        for (Index place = 0; place < groupAt.size(); ++place) {
            if (lastUse[place] - groupAt[place] > row.size() / 2)
                continue;
            ++passing[groupAt[place] + 1];
            --passing[lastUse[place] + 1];
        }
        std::unordered_map<Index, std::pair<Index, Index>> readers;  // the first and the last group, by input
        for (Index place = 0; place < groupAt.size(); ++place) {
            for (const Index input : m_sequence.steps[m_sequence.order[first + place]].outerReads)
                readers.try_emplace(input, groupAt[place], 0).first->second.second = groupAt[place];
        }
        for (const auto& [input, groups] : readers) {
            if (groups.second - groups.first <= row.size() / 2) {
                ++passing[groups.first + 1];
                --passing[groups.second + 1];
            }
        }
        std::partial_sum(passing.begin(), passing.end(), passing.begin());
        return passing;
    }

    /// Makes a section of all that lies between a fork and the place where its branches have met again.
    Row joinBranches(Row row) const {
        constexpr std::size_t shortestSection = 3;
        const std::vector<int> passing = traffic(row);
        Row joined;
        for (std::size_t first = 0, end = 1; first < row.size(); first = end++) {
            while (end < row.size() && passing[end] > 1)
                ++end;
            if (end - first >= shortestSection && end - first <= longestRow && end - first < row.size())
                joined.push_back(m_sequence.enclose(Kind::Section, taken(row, first, end)));
            else
                std::ranges::move(taken(row, first, end), std::back_inserter(joined));
        }
        return joined;
    }

    /// Where several groups come again and again in one order, makes a section of each turn.
    Row joinPeriods(Row row) const {
        constexpr std::uint64_t base = 0x100000001b3;
        std::vector<std::uint64_t> prefix(row.size() + 1);
        std::vector<std::uint64_t> power(longestPeriod + 1, 1);
        for (std::size_t place = 0; place < row.size(); ++place)
            prefix[place + 1] = prefix[place] * base + row[place].signature;
        for (std::size_t length = 1; length <= longestPeriod; ++length)
            power[length] = power[length - 1] * base;
        const auto hashOf = [&](std::size_t first, std::size_t length) {
            return prefix[first + length] - prefix[first] * power[length];
        };

        Row joined;
        for (std::size_t first = 0; first < row.size();) {
            m_progress.checkCancelled();
            std::size_t period = 1;
            std::size_t covered = 1;
            for (std::size_t length = 1; length <= longestPeriod && first + 2 * length <= row.size(); ++length) {
                std::size_t run = length;
                while (first + run + length <= row.size() && hashOf(first + run, length) == hashOf(first, length))
                    run += length;
                const bool isWorthIt = run > length && row[first + run - 1].end - row[first].first >= 6;
                if (isWorthIt && run > covered) {
                    period = length;
                    covered = run;
                }
            }
            for (const std::size_t end = first + covered; first < end; first += period)
                joined.push_back(period == 1 ? std::move(row[first])
                                             : m_sequence.enclose(Kind::Section, taken(row, first, first + period)));
        }
        return joined;
    }

    /// Whether two neighbouring steps read the same steps, or those equally far before them.
    bool readsAlike(Index one, Index next) const {
        const auto needsAt = [&](Index place) -> auto& { return m_sequence.steps[m_sequence.order[place]].needs; };
        return std::ranges::equal(needsAt(one), needsAt(next), [&](Index a, Index b) {
            return a == b || m_sequence.position[a] + 1 == m_sequence.position[b];
        });
    }

    Row stackRepeats(Row row, bool stepsToo) const {
        constexpr std::size_t fewestSteps = 6;
        Row stacked;
        for (std::size_t first = 0, end = 1; first < row.size(); first = end++) {
            while (end < row.size() && row[end].signature == row[first].signature &&
                   (end == first + 1 || row[end].kind != Kind::Step || readsAlike(row[end - 1].first, row[end].first)))
                ++end;
            const bool stacks = row[first].kind == Kind::Step ? stepsToo && end - first >= fewestSteps
                                                              : row[first].kind != Kind::Shapes && end - first >= 2;
            if (stacks)
                stacked.push_back(m_sequence.enclose(Kind::Repeat, taken(row, first, end)));
            else
                std::ranges::move(taken(row, first, end), std::back_inserter(stacked));
        }
        return stacked;
    }

    /// The last resort, for a graph with no pattern: runs of a readable length that end where least passes.
    Row joinRuns(Row row) const {
        const std::vector<int> passing = traffic(row);
        Row joined;
        for (std::size_t first = 0, end = 0; first < row.size(); first = end) {
            end = row.size();
            if (end - first > comfortable + comfortable / 2) {
                const auto gaps = std::span(passing).subspan(first + comfortable / 2, comfortable / 2);
                end = first + comfortable / 2 + (std::ranges::min_element(gaps) - gaps.begin());
            }
            joined.push_back(m_sequence.enclose(Kind::Section, taken(row, first, end)));
        }
        return joined;
    }

    const Sequence& m_sequence;
    const Progress& m_progress;
};

}  // namespace

std::vector<Group> foldByStructure(std::vector<Group> row, const Sequence& sequence, const Progress& progress) {
    return Folder(sequence, progress).fold(std::move(row));
}

}  // namespace ember::diagram
