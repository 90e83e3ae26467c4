#pragma once

#include "core/base/progress.h"
#include "core/diagram/geometry.h"

#include <optional>
#include <vector>

namespace ember::diagram {

/// Boxes joined by edges that form no cycle. All edges that carry one value are a net, and share one line for as
/// long as they can, so a value that feeds a hundred blocks costs one line and not a hundred.
struct LayerGraph {
    enum class Pin { Free, Top, Bottom };

    struct Node {
        double width = 0;
        double height = 0;
        double reach = 0;  ///< The room that it needs on each side of its centre, if more than half its width.
        double below = 0;  ///< The room for labels under it.
        Pin pin = Pin::Free;
    };
    struct Net {
        Index source = 0;
        double offset = 0;     ///< From the centre of the source.
        bool isMinor = false;  ///< It may bend so that others need not.
    };
    struct Edge {
        Index net = 0;
        Index target = 0;
        std::optional<double> offset;  ///< From the centre of the target; absent where any place will do.
    };

    std::vector<Node> nodes;
    std::vector<Net> nets;
    std::vector<Edge> edges;
};

struct LayerLayout {
    struct Piece {
        Route route;
        Index net = 0;
        Index edge = noIndex;  ///< The edge that ends with this piece, if one does.
    };

    std::vector<Point> tops;  ///< The middle of each node's upper side.
    std::vector<Piece> pieces;
    double width = 0;
    double height = 0;
    std::uint64_t crossings = 0;
};

/// The edges to leave out where so many long ones run side by side that drawing them would take quadratic time and
/// room. Mostly none.
std::vector<bool> overlongEdges(const LayerGraph& graph);

/// Sugiyama's method, from top to bottom, with no recursion. Time is about linear in the nodes and the nets' lengths.
LayerLayout layOutLayers(const LayerGraph& graph, const Progress& progress);

}  // namespace ember::diagram
