#include "core/formats/pytorch/alignment.h"

#include "core/model/tree.h"

#include <algorithm>

namespace ember::pytorch {
namespace {

/// A value that the file has in more places, such as a common string, says little about any of them.
constexpr std::size_t mostUses = 8;

class Ballot {
public:
    void add(const Container* container, std::string_view prefix) {
        const auto [place, isNew] = m_places.try_emplace({container, prefix}, m_counts.size());
        if (isNew)
            m_counts.emplace_back(Position{container, std::string(prefix)}, 0);
        ++m_counts[place->second].second;
    }
    bool empty() const { return m_counts.empty(); }
    bool has(const Position& position) const { return m_places.contains({position.container, position.prefix}); }
    Position winner() const {
        return empty() ? Position() : std::ranges::max_element(m_counts, {}, &Count::second)->first;
    }

private:
    using Count = std::pair<Position, std::size_t>;

    std::map<std::pair<const Container*, std::string_view>, std::size_t> m_places;
    std::vector<Count> m_counts;
};

}  // namespace

const void* identityOf(const Node& node) {
    return node.details ? static_cast<const void*>(node.details.get()) : &node;
}

bool Aligned::isGroup() const {
    return node->kind >= NodeKind::Struct && (node->kind != NodeKind::Opaque || !node->children.empty());
}

Alignment::Alignment(const Provenance& provenance) : m_provenance(provenance) {
    for (const Container& container : provenance.containers) {
        for (const Container::Member& member : container.members) {
            if (std::vector<Use>& uses = m_uses[identityOf(*member.node)]; uses.size() < mostUses)
                uses.push_back({&container, &member});
        }
    }
}

std::span<const Alignment::Use> Alignment::usesOf(const Aligned& aligned) const {
    if (aligned.isGroup() && !aligned.former.isWhole())
        return {};
    const auto found = m_uses.find(identityOf(aligned.isGroup() ? *aligned.former.container->node : *aligned.node));
    return found != m_uses.end() ? std::span(found->second) : std::span<const Use>();
}

const Alignment::Members& Alignment::membersOf(const Container& container) {
    const auto [members, isNew] = m_members.try_emplace(&container);
    if (isNew) {
        for (const Container::Member& member : container.members)
            members->second.emplace(member.name, &member);
    }
    return members->second;
}

const Container::Member* Alignment::memberAt(const Position& position, std::string_view key) {
    if (position.container == nullptr)
        return nullptr;
    const Members& members = membersOf(*position.container);
    const auto found = members.find(childPath(position.prefix, key));
    return found != members.end() ? found->second : nullptr;
}

Position Alignment::positionOf(const Node& original) const {
    const auto found = m_provenance.containerOf.find(&original);
    return {found != m_provenance.containerOf.end() ? found->second : nullptr, {}};
}

Position Alignment::below(const Position& parent, std::string_view name) {
    if (parent.container == nullptr)
        return {};
    if (const Container::Member* member = memberAt(parent, name); member != nullptr) {
        if (Position whole = positionOf(*member->node); whole.isWhole())
            return whole;
    }
    const std::string prefix = childPath(parent.prefix, name);
    const Members& members = membersOf(*parent.container);
    const auto first = members.lower_bound(prefix + '.');
    const bool exists = !prefix.empty() && first != members.end() && first->first.starts_with(prefix + '.');
    return exists ? Position{parent.container, prefix} : Position();
}

Aligned Alignment::vote(const Node& node, std::string_view name, const Position& samePath) {
    Aligned group{.node = &node, .name = name};
    if (!group.isGroup())
        return group;
    group.children.reserve(node.children.size());
    for (const Child& child : node.children)
        group.children.push_back(vote(*child.node, child.name,
                                      child.node->kind >= NodeKind::Struct ? below(samePath, child.name) : Position()));

    Ballot named;
    Ballot renamed;
    for (const Aligned& child : group.children) {
        const auto count = [&](const Container* container, std::string_view key) {
            const std::size_t start = key.size() - child.name.size();
            if (key.ends_with(child.name) && (start == 0 || (start > 1 && key[start - 1] == '.')))
                named.add(container, key.substr(0, start == 0 ? 0 : start - 1));
            else
                renamed.add(container, key.substr(0, key.rfind('.') == std::string::npos ? 0 : key.rfind('.')));
        };
        for (const Use& use : usesOf(child))
            count(use.container, use.member->name);
        if (!child.former.prefix.empty())
            count(child.former.container, child.former.prefix);
        const Container::Member* namesake = memberAt(samePath, child.name);
        const Node& was = child.former.isWhole() ? *child.former.container->node : *child.node;
        if (namesake != nullptr && identityOf(*namesake->node) == identityOf(was))
            named.add(samePath.container, samePath.prefix);
    }

    const Position untouched = positionOf(node);
    group.isSure = untouched.isWhole() || !named.empty();
    if (untouched.isWhole())
        group.former = untouched;
    else if (!named.empty())
        group.former = named.has(samePath) ? samePath : named.winner();
    else
        group.former = samePath.container != nullptr ? samePath : renamed.winner();
    if (group.isSure && group.former == samePath && samePath.isWhole())
        m_stayed.insert(samePath.container);
    return group;
}

void Alignment::settle(Aligned& group) {
    const auto isSame = [&](const Aligned& child) { return child.former == group.former; };
    if (!group.isSure && group.former.isWhole() && !group.former.container->isStateDict &&
        std::ranges::any_of(group.children, isSame))
        group.former = {};  // it has moved into a new group of its old name
    for (Aligned& child : group.children) {
        if (!child.isGroup())
            continue;
        const Position expected = below(group.former, child.name);
        if (!child.isSure && expected.container != nullptr)
            child.former = expected;
        // A few members that were taken out of a container do not make a second one.
        if (child.former.isWhole() && child.former != expected && m_stayed.contains(child.former.container) &&
            child.children.size() != child.former.container->node->children.size())
            child.former = {};
        settle(child);
    }
}

Aligned Alignment::align(const Node& root) {
    Aligned aligned = vote(root, {}, positionOf(*m_provenance.tree));
    settle(aligned);
    return aligned;
}

}  // namespace ember::pytorch
