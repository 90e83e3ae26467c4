#pragma once

#include "core/diagram/cards.h"
#include "core/diagram/folding.h"

namespace ember::diagram {

/// An item that is in view: a card, or the frame of an open block.
struct Box {
    static constexpr double stackOffset = 4;

    Rect rect;
    Index item = 0;
    Index parent = noIndex;
    Index depth = 0;
    Index stack = noIndex;  ///< The repeat that it stands for.
    bool isFrame = false;
    double titleOffset = 0;  ///< A frame's title steps aside for the edges that come in.
    Card card;

    Rect bounds() const { return rect; }
    /// Where the title is; for a card, its full width.
    Rect header() const;
    Rect badge() const;
};

struct Line {
    Route route;
    Index value = 0;
    Index target = noIndex;  ///< The box that it leads into, if it is the last piece on its level.
    bool hasArrow = false;   ///< Below its end.

    Rect bounds() const { return route.bounds(); }
};

struct Label {
    enum class Kind {
        Type,
        SameType,   ///< The same as that of the node's first input.
        Quantized,  ///< The type of a value that passes through a folded pair of quantise nodes.
        Tag,        ///< Names an edge that is not drawn all the way.
        CycleTag,   ///< Likewise, for one that leads back up.
    };

    Rect rect;
    std::string text;
    Index value = 0;
    Kind kind = Kind::Type;
    Index frame = 0;  ///< The box that it lies in.

    Rect bounds() const { return rect; }
};

/// A list whose neighbours lie close together, so that bounds around runs of them skip most of it.
template <typename Element>
class Layer : public std::vector<Element> {
public:
    void index() {
        for (std::size_t each = 0; each < this->size(); ++each) {
            const Rect bounds = (*this)[each].bounds();
            if (each % runLength == 0)
                m_runs.push_back(bounds);
            m_runs.back() = m_runs.back().united(bounds);
        }
    }

    /// In the order of the list.
    std::vector<Index> within(const Rect& area) const {
        std::vector<Index> found;
        for (std::size_t run = 0; run < m_runs.size(); ++run) {
            const std::size_t end = m_runs[run].touches(area) ? std::min((run + 1) * runLength, this->size()) : 0;
            for (std::size_t each = run * runLength; each < end; ++each) {
                if ((*this)[each].bounds().touches(area))
                    found.push_back(each);
            }
        }
        return found;
    }

private:
    static constexpr std::size_t runLength = 64;
    std::vector<Rect> m_runs;
};

/// The picture of an outline under one folding. It never changes.
struct Scene {
    struct Link {
        Index from;
        Index to;
        auto operator<=>(const Link&) const = default;
    };

    Folding folding;
    Layer<Box> boxes;  ///< Frames before what they hold. The first is the whole picture, and is not drawn.
    Layer<Line> lines;
    Layer<Label> labels;
    std::vector<Link> links;   ///< Between boxes, each once.
    std::vector<Index> twin;   ///< For each item: itself, or its counterpart in the top member of a stack.
    std::vector<Index> boxOf;  ///< For each item: the box that shows or hides it.
    std::uint64_t crossings = 0;

    const Outline& outline() const { return *folding.outline(); }
    const Rect& bounds() const { return boxes.front().rect; }
    /// The value whose lines stand for this one.
    Index twinOfValue(Index value) const;
    /// The innermost one, or none.
    Index boxAt(Point point) const;
};
using ScenePtr = std::shared_ptr<const Scene>;

/// Lays out each open block on its own, innermost first, so that it is one box to the block around it.
ScenePtr layOut(Folding folding, Progress& progress);

}  // namespace ember::diagram
