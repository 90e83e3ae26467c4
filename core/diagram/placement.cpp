#include "core/diagram/lattice.h"

#include <algorithm>
#include <cmath>

namespace ember::diagram {
namespace {

constexpr double betweenNodes = 20;
constexpr double besideLine = 14;
constexpr double betweenLines = 11;
/// Blocks whose exit is not under their entry would make a column lean without end.
constexpr double mostLean = 500;
constexpr double widestStair = 32;
constexpr int smoothingSweeps = 20;
constexpr int snappingSweeps = 4;

/// Joins vertices into rigid upright columns, as Brandes and Köpf do, and then slides the columns into place.
class Placement {
public:
    Placement(Lattice& lattice, const Progress& progress)
        : m_lattice(lattice), m_progress(progress), m_column(lattice.vertices.size(), noIndex),
          m_shift(lattice.vertices.size()) {}

    void run() {
        formColumns();
        relateColumns();
        const std::vector<Index> order = packToTheLeft();
        for (int sweep = 0; sweep < smoothingSweeps + snappingSweeps && m_x.size() > 1; ++sweep) {
            m_progress.checkCancelled();
            for (std::size_t step = 0; step < order.size(); ++step)
                slide(order[sweep % 2 == 0 ? order.size() - 1 - step : step], sweep >= smoothingSweeps);
        }
        double left = HUGE_VAL;
        for (Index vertex = 0; vertex < m_column.size(); ++vertex) {
            m_lattice.vertices[vertex].x = m_x[m_column[vertex]] + m_shift[vertex];
            left = std::min(left, m_lattice.vertices[vertex].x - m_lattice.vertices[vertex].reach);
        }
        for (Lattice::Vertex& vertex : m_lattice.vertices)
            vertex.x -= left;
    }

private:
    /// Column `to` should be, or must be at least, `distance` to the right of column `from`.
    struct Relation {
        Index from;
        Index to;
        double distance;
        double weight = 0;
    };
    struct Chain {
        double weight = 0;
        Index last = noIndex;
    };

    /// One for the middle of a fan, and zero for its sides.
    double centrality(std::span<const Index> fan, Index vertex, Index Lattice::Segment::* end) const {
        constexpr std::size_t widestConsidered = 16;
        if (fan.size() < 3 || fan.size() > widestConsidered)
            return 0;
        const auto before = std::ranges::count_if(fan, [&](Index segment) {
            return m_lattice.vertices[m_lattice.segments[segment].*end].place < m_lattice.vertices[vertex].place;
        });
        const double middle = (fan.size() - 1) / 2.0;
        return 1 - std::abs(before - middle) / middle;
    }

    /// The heaviest set of segments under a layer of which no two cross or meet: a longest increasing subsequence.
    std::vector<Index> uprightSegments(std::size_t layer) {
        std::vector<Index> candidates;
        std::vector<Chain> chains;  // for each candidate, the best chain's weight and the candidate before it
        m_bestUpTo.assign(m_lattice.layers[layer + 1].size() + 1, {});
        const auto placeOf = [&](std::size_t candidate) {
            return m_lattice.vertices[m_lattice.segments[candidates[candidate]].lower].place;
        };
        const auto bestBefore = [&](std::size_t place) {
            Chain best;
            for (; place > 0; place &= place - 1)
                best = m_bestUpTo[place].weight > best.weight ? m_bestUpTo[place] : best;
            return best;
        };
        for (const Index vertex : m_lattice.layers[layer]) {
            const std::size_t first = candidates.size();
            for (const Index index : m_lattice.below[vertex]) {
                const Lattice::Segment& segment = m_lattice.segments[index];
                const double bonus = centrality(m_lattice.below[vertex], segment.lower, &Lattice::Segment::lower) +
                                     centrality(m_lattice.above[segment.lower], vertex, &Lattice::Segment::upper);
                candidates.push_back(index);
                chains.push_back(bestBefore(placeOf(chains.size())));
                chains.back().weight += segment.weight * (1 + 0.4 * bonus);
            }
            for (Index candidate = first; candidate < candidates.size(); ++candidate) {
                for (std::size_t slot = placeOf(candidate) + 1; slot < m_bestUpTo.size(); slot += slot & -slot) {
                    if (chains[candidate].weight > m_bestUpTo[slot].weight)
                        m_bestUpTo[slot] = {chains[candidate].weight, candidate};
                }
            }
        }
        std::vector<Index> chosen;
        for (Index each = bestBefore(m_bestUpTo.size() - 1).last; each != noIndex; each = chains[each].last)
            chosen.push_back(candidates[each]);
        return chosen;
    }

    void formColumns() {
        for (std::size_t layer = 0; layer < m_lattice.layers.size(); ++layer) {
            m_progress.checkCancelled();
            for (const Index vertex : m_lattice.layers[layer]) {
                if (m_column[vertex] == noIndex) {
                    m_column[vertex] = m_x.size();
                    m_x.push_back(0);
                }
            }
            if (layer + 1 == m_lattice.layers.size())
                break;
            for (const Index index : uprightSegments(layer)) {
                const Lattice::Segment& segment = m_lattice.segments[index];
                const double exit = m_shift[segment.upper] + segment.upperOffset;
                if (std::abs(exit) > mostLean + m_lattice.vertices[segment.upper].reach)
                    continue;
                m_column[segment.lower] = m_column[segment.upper];
                // Open blocks line up under each other, even if that bends the line between them.
                const bool isStair = segment.upperOffset != 0 && segment.lowerOffset != 0 &&
                                     std::abs(segment.upperOffset - segment.lowerOffset) > widestStair;
                m_shift[segment.lower] = isStair ? m_shift[segment.upper] : exit - segment.lowerOffset;
            }
        }
    }

    void relateColumns() {
        for (std::size_t layer = 0; layer < m_lattice.layers.size(); ++layer) {
            const std::span<const Index> vertices = m_lattice.layers[layer];
            for (std::size_t place = 1; place < vertices.size(); ++place) {
                const Index left = vertices[place - 1];
                const Index right = vertices[place];
                const double leftReach = m_lattice.vertices[left].reach;
                const double rightReach = m_lattice.vertices[right].reach;
                const double gap = leftReach > 0 && rightReach > 0 ? betweenNodes
                                   : leftReach + rightReach > 0    ? besideLine
                                                                   : betweenLines;
                m_limits.push_back(
                    {m_column[left], m_column[right], m_shift[left] + leftReach + gap + rightReach - m_shift[right]});
            }
        }
        for (const Lattice::Segment& segment : m_lattice.segments) {
            const Index upper = m_column[segment.upper];
            const Index lower = m_column[segment.lower];
            const double distance =
                m_shift[segment.upper] + segment.upperOffset - m_shift[segment.lower] - segment.lowerOffset;
            if (upper == lower)
                continue;
            m_wishes.push_back({upper, lower, distance, segment.weight});
            m_wishes.push_back({lower, upper, -distance, segment.weight});
        }
        m_limitsFrom = Buckets(m_x.size(), m_limits.size(), [this](Index each) { return m_limits[each].from; });
        m_limitsTo = Buckets(m_x.size(), m_limits.size(), [this](Index each) { return m_limits[each].to; });
        m_wishesTo = Buckets(m_x.size(), m_wishes.size(), [this](Index each) { return m_wishes[each].to; });
    }

    /// Returns the columns, each after all that are to its left.
    std::vector<Index> packToTheLeft() {
        std::vector<Index> order;
        std::vector<std::size_t> waiting(m_x.size());
        for (Index column = 0; column < m_x.size(); ++column) {
            waiting[column] = m_limitsTo[column].size();
            if (waiting[column] == 0)
                order.push_back(column);
        }
        for (std::size_t next = 0; next < order.size(); ++next) {
            for (const Index index : m_limitsFrom[order[next]]) {
                const Relation& limit = m_limits[index];
                m_x[limit.to] = std::max(m_x[limit.to], m_x[limit.from] + limit.distance);
                if (--waiting[limit.to] == 0)
                    order.push_back(limit.to);
            }
        }
        return order;
    }

    /// To the mean of where its segments pull it. With `snap`, on to a place nearby where one of them is upright.
    void slide(Index column, bool snap) {
        constexpr double nearby = 24;
        if (m_wishesTo[column].empty())
            return;
        const auto wished = [this](Index wish) { return m_x[m_wishes[wish].from] + m_wishes[wish].distance; };
        double sum = 0;
        double weight = 0;
        for (const Index wish : m_wishesTo[column]) {
            sum += wished(wish) * m_wishes[wish].weight;
            weight += m_wishes[wish].weight;
        }
        double x = sum / weight;
        if (snap) {
            const double nearest = wished(
                std::ranges::min(m_wishesTo[column], {}, [&](Index wish) { return std::abs(wished(wish) - x); }));
            x = std::abs(nearest - x) < nearby ? nearest : x;
        }
        for (const Index limit : m_limitsFrom[column])
            x = std::min(x, m_x[m_limits[limit].to] - m_limits[limit].distance);
        for (const Index limit : m_limitsTo[column])
            x = std::max(x, m_x[m_limits[limit].from] + m_limits[limit].distance);
        m_x[column] = x;
    }

    Lattice& m_lattice;
    const Progress& m_progress;
    std::vector<Index> m_column;    ///< Of each vertex.
    std::vector<double> m_shift;    ///< Of each vertex, from its column.
    std::vector<double> m_x;        ///< Of each column.
    std::vector<Chain> m_bestUpTo;  ///< A Fenwick tree over the places of a layer.
    std::vector<Relation> m_limits;
    std::vector<Relation> m_wishes;
    Buckets m_limitsFrom;
    Buckets m_limitsTo;
    Buckets m_wishesTo;
};

}  // namespace

void placeAcross(Lattice& lattice, const Progress& progress) {
    Placement(lattice, progress).run();
}

}  // namespace ember::diagram
