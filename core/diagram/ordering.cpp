#include "core/diagram/lattice.h"

#include <algorithm>

namespace ember::diagram {
namespace {

constexpr int mostRounds = 12;
constexpr int mostIdleRounds = 4;
/// Two neighbours with more pairs of segments than this are not worth comparing.
constexpr std::size_t mostPairs = 256;

/// The pairs that are out of order, by a merge sort that leaves `values` sorted.
std::uint64_t countInversions(std::vector<double>& values, std::vector<double>& room) {
    std::uint64_t inversions = 0;
    room.resize(values.size());
    for (std::size_t run = 1; run < values.size(); run *= 2) {
        for (std::size_t first = 0; first < values.size(); first += 2 * run) {
            const std::size_t middle = std::min(first + run, values.size());
            const std::size_t end = std::min(middle + run, values.size());
            for (std::size_t left = first, right = middle, out = first; out < end; ++out) {
                if (right < end && (left == middle || values[right] < values[left])) {
                    inversions += middle - left;
                    room[out] = values[right++];
                } else {
                    room[out] = values[left++];
                }
            }
        }
        values.swap(room);
    }
    return inversions;
}

/// Sweeps of the barycentre method, each followed by swaps of neighbours.
class Ordering {
public:
    Ordering(Lattice& lattice, const Progress& progress) : m_lattice(lattice), m_progress(progress) {}

    std::uint64_t run() {
        for (std::size_t layer = 0; layer < layerCount(); ++layer)
            number(layer);
        std::uint64_t fewest = UINT64_MAX;
        Buckets best;
        for (int round = 0, idle = 0; round < 2 * mostRounds && idle < 2 * mostIdleRounds && fewest > 0; ++round) {
            // Reversing ties now and then escapes local minima.
            sweep(round % 2 == 0, round % 4 >= 2);
            const std::uint64_t count = crossings();
            idle = count < fewest - fewest / 50 ? 0 : idle + 1;
            if (count < fewest) {
                fewest = count;
                best = m_lattice.layers;
            }
        }
        m_lattice.layers = std::move(best);
        for (std::size_t layer = 0; layer < layerCount(); ++layer)
            number(layer);
        return fewest;
    }

private:
    std::size_t layerCount() const { return m_lattice.layers.size(); }

    void number(std::size_t layer) {
        Index place = 0;
        for (const Index vertex : m_lattice.layers[layer])
            m_lattice.vertices[vertex].place = place++;
    }

    /// Where in its layer the far end of a segment lies; the places on one node keep their order.
    double farEnd(Index index, bool upwards) const {
        const Lattice::Segment& segment = m_lattice.segments[index];
        const Lattice::Vertex& vertex = m_lattice.vertices[upwards ? segment.upper : segment.lower];
        return vertex.place + (upwards ? segment.upperOffset : segment.lowerOffset) / (2 * vertex.reach + 1);
    }

    std::span<const Index> segmentsOf(Index vertex, bool upwards) const {
        return upwards ? m_lattice.above[vertex] : m_lattice.below[vertex];
    }

    void sweep(bool downwards, bool turnTies) {
        for (std::size_t step = 0; step < layerCount(); ++step) {
            m_progress.checkCancelled();
            sortLayer(downwards ? step : layerCount() - 1 - step, downwards, turnTies);
        }
        for (std::size_t step = 0; step < layerCount(); ++step) {
            m_progress.checkCancelled();
            for (int pass = 0; pass < 4 && swapNeighbours(downwards ? layerCount() - 1 - step : step); ++pass) {
            }
        }
    }

    /// A vertex with no segment on that side keeps its place.
    void sortLayer(std::size_t layer, bool byAbove, bool turnTies) {
        const std::span<Index> vertices = m_lattice.layers[layer];
        if (vertices.size() < 2)
            return;
        m_keyed.clear();
        for (const Index vertex : vertices) {
            const std::span<const Index> segments = segmentsOf(vertex, byAbove);
            double sum = 0;
            for (const Index segment : segments)
                sum += farEnd(segment, byAbove);
            const double place = m_lattice.vertices[vertex].place;
            if (!segments.empty())
                m_keyed.emplace_back(sum / segments.size(), turnTies ? -place : place, vertex);
        }
        std::ranges::sort(m_keyed);
        auto next = m_keyed.begin();
        for (Index& vertex : vertices) {
            if (!segmentsOf(vertex, byAbove).empty())
                vertex = std::get<Index>(*next++);
        }
        number(layer);
    }

    int gainOfSwapping(Index left, Index right) const {
        int gain = 0;
        for (const bool upwards : {true, false}) {
            if (segmentsOf(left, upwards).size() * segmentsOf(right, upwards).size() > mostPairs)
                return 0;
            for (const Index one : segmentsOf(left, upwards)) {
                for (const Index other : segmentsOf(right, upwards)) {
                    const double ahead = farEnd(one, upwards) - farEnd(other, upwards);
                    gain += int{ahead > 0} - int{ahead < 0};
                }
            }
        }
        return gain;
    }

    bool swapNeighbours(std::size_t layer) {
        const std::span<Index> vertices = m_lattice.layers[layer];
        bool swapped = false;
        for (std::size_t place = 1; place < vertices.size(); ++place) {
            if (gainOfSwapping(vertices[place - 1], vertices[place]) <= 0)
                continue;
            std::swap(m_lattice.vertices[vertices[place - 1]].place, m_lattice.vertices[vertices[place]].place);
            std::swap(vertices[place - 1], vertices[place]);
            swapped = true;
        }
        return swapped;
    }

    std::uint64_t crossings() {
        std::uint64_t count = 0;
        for (std::size_t layer = 0; layer < layerCount(); ++layer) {
            m_ends.clear();
            for (const Index vertex : m_lattice.layers[layer]) {
                for (const Index segment : m_lattice.below[vertex])
                    m_ends.emplace_back(farEnd(segment, true), farEnd(segment, false));
            }
            std::ranges::sort(m_ends);
            m_lowerEnds.clear();
            for (const auto& ends : m_ends)
                m_lowerEnds.push_back(ends.second);
            count += countInversions(m_lowerEnds, m_room);
        }
        return count;
    }

    Lattice& m_lattice;
    const Progress& m_progress;
    std::vector<std::tuple<double, double, Index>> m_keyed;
    std::vector<std::pair<double, double>> m_ends;
    std::vector<double> m_lowerEnds;
    std::vector<double> m_room;
};

}  // namespace

std::uint64_t reduceCrossings(Lattice& lattice, const Progress& progress) {
    return Ordering(lattice, progress).run();
}

}  // namespace ember::diagram
