#pragma once

#include "core/base/limits.h"
#include "core/model/node.h"

#include <functional>

namespace ember {

/// Builds a tree from leaves with dotted names. Groups keep the order in which they first appear; one whose names
/// are all indices becomes a Vec in index order. Joining the steps gives each name back, even where one name is the
/// prefix of another. Fails with Corrupt when a name comes twice.
NodePtr treeFromDottedNames(Children leaves);

/// Every node without children that is not an empty group, under its dotted path, in tree order.
Children leavesOf(const NodePtr& root);
/// Those of the leaves that hold a tensor.
Children tensorsOf(const NodePtr& root);
/// The node at a dotted path, or null. Where a tensor and a group share the path, the first of them.
NodePtr nodeAt(const NodePtr& root, std::string_view path);
bool holdsTensors(const Node& node);
/// "a.b", or just the name where the parent is the root.
std::string childPath(std::string_view parent, std::string_view name);

/// The tree with `change` applied to each tensor. Branches without tensors are shared.
NodePtr mapTensors(const NodePtr& root, const std::function<Tensor(const std::string& path, const Tensor&)>& change);

/// A file states a name once, and every path below repeats it. Without this bound the paths could grow as the square
/// of the file's size.
inline constexpr Limit pathBytes{"bytes in the paths of all tree entries", std::uint64_t{1} << 30};

/// Holds a finished tree against the limits, whichever format it came from. A shared node counts each time.
void checkLimits(const Node& root);

}  // namespace ember
