#pragma once

#include "core/diagram/layers.h"

#include <numeric>
#include <span>

namespace ember::diagram {

/// The numbers from zero to `count`, listed by a key of each.
class Buckets {
public:
    Buckets() = default;
    template <typename KeyOf>
    Buckets(std::size_t keys, std::size_t count, KeyOf keyOf) : m_starts(keys + 1), m_members(count) {
        for (Index member = 0; member < count; ++member)
            ++m_starts[keyOf(member)];
        std::partial_sum(m_starts.begin(), m_starts.end(), m_starts.begin());
        for (auto member = static_cast<Index>(count); member-- > 0;)
            m_members[--m_starts[keyOf(member)]] = member;
    }

    std::size_t size() const { return m_starts.size() - 1; }
    std::span<Index> operator[](std::size_t key) {
        return std::span(m_members).subspan(m_starts[key], m_starts[key + 1] - m_starts[key]);
    }
    std::span<const Index> operator[](std::size_t key) const {
        return std::span(m_members).subspan(m_starts[key], m_starts[key + 1] - m_starts[key]);
    }

private:
    std::vector<Index> m_starts;
    std::vector<Index> m_members;
};

/// A LayerGraph in which every line spans one layer, which is what the steps of the layout work on.
struct Lattice {
    /// The graph's nodes come first. The others are where a net passes through a layer.
    struct Vertex {
        Index layer = 0;
        Index place = 0;  ///< In its layer, from the left.
        double reach = 0;
        double x = 0;
    };
    struct Segment {
        Index upper = 0;
        Index lower = 0;
        Index net = 0;
        Index edge = noIndex;
        double upperOffset = 0;
        double lowerOffset = 0;
        double weight = 1;  ///< How much it matters that it is straight.
    };

    std::size_t nodeCount = 0;
    std::vector<Vertex> vertices;
    std::vector<Segment> segments;
    Buckets layers;  ///< Vertices, from the left.
    Buckets above;   ///< The segments that end at each vertex.
    Buckets below;
};

/// Orders each layer so that few segments cross, and returns how many do.
std::uint64_t reduceCrossings(Lattice& lattice, const Progress& progress);
/// Gives each vertex its `x`, with the heaviest segments upright.
void placeAcross(Lattice& lattice, const Progress& progress);

}  // namespace ember::diagram
