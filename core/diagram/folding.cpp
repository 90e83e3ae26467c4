#include "core/diagram/folding.h"

#include "core/diagram/grouping.h"

#include <queue>
#include <unordered_map>

namespace ember::diagram {
namespace {

constexpr std::size_t mostBoxesAtFirst = 32;
constexpr std::size_t mostBoxesToShowTrouble = 80;

/// A number for each block that stays the same when the graph is edited elsewhere.
std::vector<std::uint64_t> keysOf(const Outline& outline) {
    std::vector<std::uint64_t> keys(outline.items.size());
    std::unordered_map<std::uint64_t, std::uint64_t> namesakes;
    for (Index index = 1; index < keys.size(); ++index) {
        const Item& item = outline.items[index];
        if (!outline.hasChildren(index))
            continue;
        const std::hash<std::string> hash;
        const std::uint64_t key =
            item.kind == Item::Kind::Scope ? hash(item.path) : mixed(keys[item.parent], hash(item.label));
        keys[index] = mixed(key, namesakes[key]++);
    }
    return keys;
}

}  // namespace

Folding::Folding(OutlinePtr outline, bool open) : m_outline(std::move(outline)), m_open(m_outline->items.size()) {
    for (Index item = 0; item < m_open.size(); ++item)
        setOpen(item, open);
}

Folding Folding::allClosed(OutlinePtr outline) {
    return {std::move(outline), false};
}

Folding Folding::allOpen(OutlinePtr outline) {
    return {std::move(outline), true};
}

Folding Folding::overview(OutlinePtr outline) {
    Folding folding = allClosed(std::move(outline));
    const Outline& whole = *folding.m_outline;
    const Item& root = whole.items.front();
    const bool isSmall = root.nodeCount <= mostBoxesAtFirst;
    const bool differsInPlaces = root.differences() <= root.nodeCount / 8;

    struct Candidate {
        bool hasTrouble;
        std::uint64_t nodes;  ///< With those of the twins that it stands for.
        Index item;
        auto operator<=>(const Candidate&) const = default;
    };
    std::priority_queue<Candidate> candidates;
    candidates.push({true, root.nodeCount, 0});
    std::size_t boxes = 1;
    while (!candidates.empty()) {
        const Candidate next = candidates.top();
        candidates.pop();
        const std::vector<Index> children = whole.childrenOf(next.item);
        const bool hidesMost = boxes < mostBoxesAtFirst / 3 && next.nodes * 2 > root.nodeCount;
        const bool fits = boxes + children.size() <=
                          (next.hasTrouble || isSmall || hidesMost ? mostBoxesToShowTrouble : mostBoxesAtFirst);
        if (next.item != 0 && !fits)
            continue;
        folding.setOpen(next.item, true);
        boxes += children.size() - 1;
        const std::uint64_t twins = next.nodes / std::max<Index>(1, whole.items[next.item].nodeCount);
        for (Index child : children) {
            const std::uint64_t nodes = twins * whole.items[child].nodeCount;
            while (folding.isStack(child))
                child = folding.topOf(child);
            const Item& item = whole.items[child];
            const bool hasTrouble = item.faults > 0 || (differsInPlaces && item.differences() > 0);
            const bool matters = item.kind != Item::Kind::Shapes && (isSmall || nodes * 5 >= root.nodeCount);
            if (whole.hasChildren(child) && (hasTrouble || matters))
                candidates.push({hasTrouble, nodes, child});
        }
    }
    return folding;
}

Folding Folding::carriedTo(OutlinePtr outline) const {
    const std::vector<std::uint64_t> oldKeys = keysOf(*m_outline);
    std::unordered_map<std::uint64_t, Index> oldItems;
    for (Index item = 1; item < oldKeys.size(); ++item) {
        if (m_outline->hasChildren(item))
            oldItems.emplace(oldKeys[item], item);
    }
    Folding folding = overview(std::move(outline));
    const std::vector<std::uint64_t> keys = keysOf(*folding.m_outline);
    for (Index item = 1; item < keys.size(); ++item) {
        const auto old = oldItems.find(keys[item]);
        if (old == oldItems.end())
            continue;
        folding.setOpen(item, m_open[old->second]);
        const auto top = m_tops.find(m_outline->items[old->second].parent);
        const Index parent = folding.m_outline->items[item].parent;
        if (top != m_tops.end() && top->second == old->second && folding.isStack(parent))
            folding.m_tops[parent] = item;
    }
    return folding;
}

Index Folding::topOf(Index stack) const {
    const auto found = m_tops.find(stack);
    return found != m_tops.end() ? found->second : stack + 1;
}

void Folding::setOpen(Index item, bool open) {
    m_open[item] = item == 0 || (open && m_outline->hasChildren(item));
}

bool Folding::reveal(Index item) {
    bool changed = false;
    for (; item != 0; item = m_outline->items[item].parent) {
        const Index parent = m_outline->items[item].parent;
        if (!isStack(parent)) {
            changed = changed || !m_open[parent];
            m_open[parent] = true;
        } else if (const Index top = topOf(parent); top != item) {
            // The new top member opens the same blocks as the old one.
            for (Index offset = 0; item + offset < m_outline->items[item].end; ++offset)
                m_open[item + offset] = m_open[item + offset] || m_open[top + offset];
            m_tops[parent] = item;
            changed = true;
        }
    }
    return changed;
}

}  // namespace ember::diagram
