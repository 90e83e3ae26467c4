#include "core/diagram/layers.h"

#include "core/base/error.h"
#include "core/diagram/lattice.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <ranges>

namespace ember::diagram {
namespace {

using Pin = LayerGraph::Pin;

constexpr double leastGap = 15;
constexpr double mostGap = 70;
constexpr double entrySpacing = 16;
constexpr double arrowRoom = 6;

/// The layer of each node, and how long the longest paths through it are.
class Ranking {
public:
    explicit Ranking(const LayerGraph& graph)
        : layer(graph.nodes.size()), head(graph.nodes.size()), tail(graph.nodes.size()), m_graph(graph),
          m_in(graph.nodes.size(), graph.edges.size(), [&](Index edge) { return graph.edges[edge].target; }),
          m_out(graph.nodes.size(), graph.edges.size(), [this](Index edge) { return sourceOf(edge); }) {
        sortNodes();
        measurePaths();
        assignLayers();
    }

    Index sourceOf(Index edge) const { return m_graph.nets[m_graph.edges[edge].net].source; }
    Index spanOf(Index edge) const { return layer[m_graph.edges[edge].target] - layer[sourceOf(edge)]; }
    std::vector<Index> netSpans() const {
        std::vector<Index> spans(m_graph.nets.size());
        for (Index edge = 0; edge < m_graph.edges.size(); ++edge)
            spans[m_graph.edges[edge].net] = std::max(spans[m_graph.edges[edge].net], spanOf(edge));
        return spans;
    }

    std::vector<Index> layer;
    std::vector<Index> head;  ///< The most edges on a path that ends at the node.
    std::vector<Index> tail;
    Index layerCount = 0;

private:
    void sortNodes() {
        std::vector<std::size_t> waiting(layer.size());
        for (Index node = 0; node < layer.size(); ++node) {
            waiting[node] = m_in[node].size();
            if (waiting[node] == 0)
                m_order.push_back(node);
        }
        for (std::size_t next = 0; next < m_order.size(); ++next) {
            for (const Index edge : m_out[m_order[next]]) {
                if (--waiting[m_graph.edges[edge].target] == 0)
                    m_order.push_back(m_graph.edges[edge].target);
            }
        }
        if (m_order.size() != layer.size())
            fail(ErrorCode::Internal, "a graph with a cycle cannot be put in layers");
    }

    void measurePaths() {
        for (const Index node : m_order) {
            for (const Index edge : m_in[node])
                head[node] = std::max(head[node], head[sourceOf(edge)] + 1);
        }
        for (const Index node : std::views::reverse(m_order)) {
            for (const Index edge : m_out[node])
                tail[node] = std::max(tail[node], tail[m_graph.edges[edge].target] + 1);
        }
    }

    /// Every node as high as its inputs allow; one without inputs stays where it is.
    void raise(Index firstFree) {
        for (const Index node : m_order) {
            if (!m_in[node].empty())
                layer[node] = 0;
            if (m_graph.nodes[node].pin != Pin::Top)
                layer[node] = std::max(layer[node], firstFree);
            for (const Index edge : m_in[node])
                layer[node] = std::max(layer[node], layer[sourceOf(edge)] + 1);
        }
    }

    /// Sources sink to just above their first use, and the rest follows them, so parallel branches start level.
    void assignLayers() {
        const auto isPinned = [this](Pin pin) {
            return std::ranges::find(m_graph.nodes, pin, &LayerGraph::Node::pin) != m_graph.nodes.end();
        };
        const Index firstFree = isPinned(Pin::Top) ? 1 : 0;
        raise(firstFree);
        for (const Index node : std::views::reverse(m_order)) {
            if (m_out[node].empty() || m_graph.nodes[node].pin != Pin::Free)
                continue;
            layer[node] = noIndex;
            for (const Index edge : m_out[node])
                layer[node] = std::min(layer[node], layer[m_graph.edges[edge].target] - 1);
        }
        raise(firstFree);
        for (Index node = 0; node < layer.size(); ++node) {
            if (m_graph.nodes[node].pin != Pin::Bottom)
                layerCount = std::max(layerCount, layer[node] + 1);
        }
        for (Index node = 0; node < layer.size(); ++node) {
            if (m_graph.nodes[node].pin == Pin::Bottom)
                layer[node] = layerCount;
        }
        layerCount += isPinned(Pin::Bottom) ? 1 : 0;
    }

    const LayerGraph& m_graph;
    Buckets m_in;
    Buckets m_out;
    std::vector<Index> m_order;
};

/// Long lines matter most, then the longest path through the graph, which becomes the spine of the picture.
double weightOf(const LayerGraph& graph, const Ranking& ranking, const Lattice::Segment& segment) {
    const bool fromNode = segment.upper < graph.nodes.size();
    const bool toNode = segment.lower < graph.nodes.size();
    if (!fromNode && !toNode)
        return 40;
    if (graph.nets[segment.net].isMinor)
        return 0.5;
    if (!fromNode || !toNode)
        return 3;
    const bool leadsOn = ranking.tail[segment.upper] == ranking.tail[segment.lower] + 1;
    const bool leadsHere = ranking.head[segment.lower] == ranking.head[segment.upper] + 1;
    return 8 + (leadsOn ? 4 : 0) + (leadsHere ? 4 : 0);
}

Lattice latticeOf(const LayerGraph& graph, const Ranking& ranking) {
    Lattice lattice{.nodeCount = graph.nodes.size()};
    for (Index node = 0; node < graph.nodes.size(); ++node)
        lattice.vertices.push_back(
            {.layer = ranking.layer[node], .reach = std::max(graph.nodes[node].reach, graph.nodes[node].width / 2)});

    const std::vector<Index> spans = ranking.netSpans();
    std::vector<Index> firstPassage(graph.nets.size());
    const auto join = [&](Index net, Index step, Index lower, Index edge) {
        Lattice::Segment segment{step == 1 ? graph.nets[net].source : firstPassage[net] + step - 2, lower, net, edge};
        segment.upperOffset = step == 1 ? graph.nets[net].offset : 0;
        segment.lowerOffset = edge == noIndex ? 0 : graph.edges[edge].offset.value_or(0);
        segment.weight = weightOf(graph, ranking, segment);
        lattice.segments.push_back(segment);
    };
    for (Index net = 0; net < graph.nets.size(); ++net) {
        firstPassage[net] = lattice.vertices.size();
        for (Index step = 1; step < spans[net]; ++step) {
            join(net, step, lattice.vertices.size(), noIndex);
            lattice.vertices.push_back({.layer = ranking.layer[graph.nets[net].source] + step});
        }
    }
    for (Index edge = 0; edge < graph.edges.size(); ++edge)
        join(graph.edges[edge].net, ranking.spanOf(edge), graph.edges[edge].target, edge);

    const std::size_t vertices = lattice.vertices.size();
    const std::size_t segments = lattice.segments.size();
    lattice.layers = Buckets(ranking.layerCount, vertices, [&](Index each) { return lattice.vertices[each].layer; });
    lattice.above = Buckets(vertices, segments, [&](Index each) { return lattice.segments[each].lower; });
    lattice.below = Buckets(vertices, segments, [&](Index each) { return lattice.segments[each].upper; });
    return lattice;
}

double startOf(const Lattice& lattice, Index segment) {
    return lattice.vertices[lattice.segments[segment].upper].x + lattice.segments[segment].upperOffset;
}

double endOf(const Lattice& lattice, Index segment) {
    return lattice.vertices[lattice.segments[segment].lower].x + lattice.segments[segment].lowerOffset;
}

/// Gives the edges into a node a place each, in the order in which they come. An upright one stays upright.
void spreadEntries(const LayerGraph& graph, Lattice& lattice, Index node) {
    std::vector<Index> entries;
    for (const Index segment : lattice.above[node]) {
        if (!graph.edges[lattice.segments[segment].edge].offset)
            entries.push_back(segment);
    }
    if (entries.size() < 2)
        return;
    std::ranges::sort(entries, {}, [&](Index segment) { return startOf(lattice, segment); });
    const auto upright = std::ranges::find_if(
        entries, [&](Index segment) { return std::abs(startOf(lattice, segment) - endOf(lattice, segment)) < 0.5; });
    const double last = entries.size() - 1;
    const double middle = upright == entries.end() ? last / 2 : static_cast<double>(upright - entries.begin());
    const double room = std::max(0.0, graph.nodes[node].width / 2 - 9);
    const double spacing = std::min(entrySpacing, room / std::max(middle, last - middle));
    for (std::size_t place = 0; place < entries.size(); ++place)
        lattice.segments[entries[place]].lowerOffset = (place - middle) * spacing;
}

/// Stacks the layers and draws the lines between them.
class Router {
public:
    Router(const LayerGraph& graph, const Lattice& lattice, LayerLayout& layout)
        : m_graph(graph), m_lattice(lattice), m_layout(layout), m_lineStart(lattice.vertices.size()) {}

    void run() {
        double top = 0;
        for (std::size_t layer = 0; layer < m_lattice.layers.size(); ++layer) {
            const double bottom = placeLayer(m_lattice.layers[layer], top);
            m_layout.height = bottom;
            top = bottom + gapBelow(m_lattice.layers[layer]);
            for (const Index vertex : m_lattice.layers[layer])
                leave(vertex, bottom, top);
        }
    }

private:
    bool isNode(Index vertex) const { return vertex < m_lattice.nodeCount; }

    double placeLayer(std::span<const Index> layer, double top) {
        double bottom = top;
        for (const Index vertex : layer) {
            if (isNode(vertex))
                bottom = std::max(bottom, top + m_graph.nodes[vertex].height + m_graph.nodes[vertex].below);
        }
        for (const Index vertex : layer) {
            if (!isNode(vertex))
                continue;
            const LayerGraph::Node& node = m_graph.nodes[vertex];
            const double y = m_lattice.above[vertex].empty() ? bottom - node.height - node.below : top;
            m_layout.tops[vertex] = {m_lattice.vertices[vertex].x, y};
            m_lineStart[vertex] = y + node.height;
        }
        return bottom;
    }

    /// Lines that go far sideways get more room, or they would lie on top of each other.
    double gapBelow(std::span<const Index> layer) const {
        double widest = 0;
        for (const Index vertex : layer) {
            for (const Index segment : m_lattice.below[vertex])
                widest = std::max(widest, std::abs(startOf(m_lattice, segment) - endOf(m_lattice, segment)));
        }
        return std::round(std::min(mostGap, leastGap + 1.7 * std::sqrt(widest)));
    }

    void leave(Index vertex, double bottom, double nextTop) {
        const std::span<const Index> segments = m_lattice.below[vertex];
        if (!isNode(vertex) && segments.size() > 1) {
            const double x = m_lattice.vertices[vertex].x;
            m_layout.pieces.push_back(
                {{{x, m_lineStart[vertex]}, bottom, {x, bottom}}, m_lattice.segments[segments.front()].net});
            m_lineStart[vertex] = bottom;
        }
        for (const Index index : segments) {
            const Lattice::Segment& segment = m_lattice.segments[index];
            Route route{{startOf(m_lattice, index), m_lineStart[vertex]}, bottom, {endOf(m_lattice, index), nextTop}};
            if (isNode(segment.lower)) {
                const bool takesArrow = m_graph.nodes[segment.lower].height > 0 && !m_graph.edges[segment.edge].offset;
                route.to.y -= takesArrow ? arrowRoom : 0;
            } else if (std::abs(route.from.x - route.to.x) < 0.01) {
                m_lineStart[segment.lower] = route.from.y;  // the line goes on as one piece
                continue;
            } else {
                m_lineStart[segment.lower] = nextTop;
            }
            m_layout.pieces.push_back({route, segment.net, segment.edge});
        }
    }

    const LayerGraph& m_graph;
    const Lattice& m_lattice;
    LayerLayout& m_layout;
    std::vector<double> m_lineStart;  ///< From where the line out of each vertex is still to be drawn.
};

}  // namespace

std::vector<bool> overlongEdges(const LayerGraph& graph) {
    constexpr Index longestKept = 8;
    std::vector<bool> overlong(graph.edges.size());
    const std::uint64_t affordable = 3 * (graph.nodes.size() + graph.edges.size()) + 300;
    if (graph.nodes.size() * graph.nets.size() <= affordable)
        return overlong;
    const Ranking ranking(graph);
    const std::vector<Index> spans = ranking.netSpans();
    if (std::accumulate(spans.begin(), spans.end(), std::uint64_t{0}) <= affordable)
        return overlong;
    for (Index edge = 0; edge < graph.edges.size(); ++edge)
        overlong[edge] = ranking.spanOf(edge) > longestKept;
    return overlong;
}

LayerLayout layOutLayers(const LayerGraph& graph, const Progress& progress) {
    LayerLayout layout{.tops = std::vector<Point>(graph.nodes.size())};
    if (graph.nodes.empty())
        return layout;
    Lattice lattice = latticeOf(graph, Ranking(graph));
    layout.crossings = reduceCrossings(lattice, progress);
    placeAcross(lattice, progress);
    for (const Lattice::Vertex& vertex : lattice.vertices)
        layout.width = std::max(layout.width, vertex.x + vertex.reach);
    for (Index node = 0; node < graph.nodes.size(); ++node)
        spreadEntries(graph, lattice, node);
    Router(graph, lattice, layout).run();
    return layout;
}

}  // namespace ember::diagram
