#pragma once

#include "core/formats/torch_pickle/object_tree.h"

#include <map>
#include <unordered_set>

namespace ember::pytorch {

/// What a group was in the file: a whole container, or those of its keys that start with `prefix` and a dot.
struct Position {
    const Container* container = nullptr;
    std::string prefix;

    bool isWhole() const { return container != nullptr && prefix.empty(); }
    bool operator==(const Position&) const = default;
};

/// A node of an edited tree.
struct Aligned {
    const Node* node = nullptr;
    std::string_view name;
    Position former;  ///< For a group, unless it is new.
    bool isSure = false;
    std::vector<Aligned> children;

    bool isGroup() const;
};

/// Finds out what the groups of an edited tree were. Edits build groups anew and keep their leaves, so a group is
/// taken for the one that most of its children were in under the same names.
class Alignment {
public:
    struct Use {
        const Container* container;
        const Container::Member* member;
    };

    explicit Alignment(const Provenance& provenance);

    Aligned align(const Node& root);
    /// The member that had this key, counted from the position's prefix; or null.
    const Container::Member* memberAt(const Position& position, std::string_view key);
    /// Where the file had this leaf or this whole container. Long lists are cut short.
    std::span<const Use> usesOf(const Aligned& aligned) const;

private:
    using Members = std::map<std::string_view, const Container::Member*>;

    const Members& membersOf(const Container& container);
    Position positionOf(const Node& original) const;
    Position below(const Position& parent, std::string_view name);
    Aligned vote(const Node& node, std::string_view name, const Position& samePath);
    void settle(Aligned& group);

    const Provenance& m_provenance;
    std::unordered_map<const void*, std::vector<Use>> m_uses;
    std::unordered_map<const Container*, Members> m_members;
    std::unordered_set<const Container*> m_stayed;
};

/// The same for a leaf and for all that edits of its values make of it.
const void* identityOf(const Node& node);

}  // namespace ember::pytorch
