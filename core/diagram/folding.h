#pragma once

#include "core/diagram/outline.h"

namespace ember::diagram {

/// Which blocks of an outline are open. A repeat that is closed is a stack: one of its members stands for all.
class Folding {
public:
    Folding() = default;
    static Folding allClosed(OutlinePtr outline);
    static Folding allOpen(OutlinePtr outline);
    /// Opens what holds most of the graph, its faults or its differences, for as long as the picture stays small.
    static Folding overview(OutlinePtr outline);
    /// The same blocks open in the outline of an edited graph, as far as they can be recognised.
    Folding carriedTo(OutlinePtr outline) const;

    const OutlinePtr& outline() const { return m_outline; }
    bool isOpen(Index item) const { return m_open[item]; }
    bool isStack(Index item) const { return m_outline->items[item].kind == Item::Kind::Repeat && !m_open[item]; }
    /// The member that stands for a stack.
    Index topOf(Index stack) const;

    void setOpen(Index item, bool open);
    /// Opens the blocks around an item and brings it to the top of its stacks. Returns whether anything changed.
    bool reveal(Index item);

private:
    Folding(OutlinePtr outline, bool open);

    OutlinePtr m_outline;
    std::vector<bool> m_open;
    std::map<Index, Index> m_tops;  ///< Where it is not the first member.
};

}  // namespace ember::diagram
