#pragma once

#include "core/edit/edit_kind.h"

namespace ember {

/// Whether `path` is `parent` or lies inside it. Every path lies inside the empty one.
bool liesAtOrBelow(std::string_view path, std::string_view parent);

/// An end of the record tree: a tensor, a scalar, a stateless field or an empty group.
struct Leaf {
    std::string path;  ///< Change it to move the leaf.
    NodePtr node;

    /// A group that the leaf was in, with the name under which the way down left it.
    struct Step {
        const Node* group;
        std::string_view name;
    };
    /// These point into the tree that was flattened, which has to live until the new one is built.
    std::vector<Step> steps;

    std::string formerPath() const;
    bool isAtOrBelow(std::string_view parent) const { return liesAtOrBelow(path, parent); }
    /// A stateless field, which gives way to whatever takes its path.
    bool isPlaceholder() const;
};
using Leaves = std::vector<Leaf>;

/// In file order.
Leaves flatten(const NodePtr& root);
/// The same for an edit that keeps to some paths: a group that is neither inside nor around any of them is one leaf.
Leaves flattenAround(const NodePtr& root, const std::vector<std::string>& paths);

/// For each leaf, why it cannot be at its path, as a lower-case clause; empty where it can.
std::vector<std::string> clashesAmong(const Leaves& leaves);

/// Makes the leaves the draft's tree, and refuses at the first clash. Groups keep their kinds and types where they
/// stay whole, those that have not changed are shared, and a graph follows its tensors' new names.
void restructure(Draft& draft, const Leaves& leaves);

/// A group of the kind that suits its children, and like `former` as far as that still fits.
NodePtr groupLike(const Node* former, Children children);
/// Makes `tree`, in which no tensor has moved, the draft's.
void replaceTree(Draft& draft, NodePtr tree);

/// The leaves at the paths that `rename_matching` would give them, clashes and all, for a preview.
Leaves withMatchesRenamed(const NodePtr& tree, const std::string& expression, const std::string& replacement);

}  // namespace ember
