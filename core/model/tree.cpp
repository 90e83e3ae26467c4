#include "core/model/tree.h"

#include "core/base/error.h"
#include "core/base/text.h"

#include <fmt/format.h>

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

namespace ember {
namespace {

/// A leaf on its way down the tree; `rest` is the part of its name that is still to be placed.
struct Pending {
    std::string_view rest;
    Child* leaf;
};

NodePtr buildGroup(const std::vector<Pending>& members, std::size_t depth) {
    limits::nesting.check(depth);
    Children children;
    std::vector<std::pair<std::size_t, std::vector<Pending>>> groups;  // with the place of each among the children
    std::unordered_map<std::string_view, std::size_t> groupNamed;
    for (const Pending& member : members) {
        // An empty step would vanish from the path, so such a name stays in one piece.
        const std::size_t dot = member.rest.find('.');
        if (dot == std::string_view::npos || dot == 0 || dot + 1 == member.rest.size()) {
            children.push_back({std::string(member.rest), std::move(member.leaf->node)});
            continue;
        }
        const auto [entry, isNew] = groupNamed.try_emplace(member.rest.substr(0, dot), groups.size());
        if (isNew) {
            groups.emplace_back(children.size(), std::vector<Pending>());
            children.push_back({std::string(entry->first), nullptr});
        }
        groups[entry->second].second.push_back({member.rest.substr(dot + 1), member.leaf});
    }
    for (const auto& [place, inside] : groups)
        children[place].node = buildGroup(inside, depth + 1);

    const auto indexOf = [](const Child& child) { return parseIndex(child.name); };
    if (children.empty() ||
        !std::ranges::all_of(children, [&](const Child& child) { return indexOf(child).has_value(); }))
        return groupNode(NodeKind::Struct, std::move(children));
    std::ranges::stable_sort(children, {}, indexOf);
    return groupNode(NodeKind::Vec, std::move(children));
}

void collectLeaves(const NodePtr& node, const std::string& path, Children& leaves) {
    const bool isEmptyGroup = node->kind >= NodeKind::Struct && node->kind != NodeKind::Opaque;
    if (node->children.empty() && !isEmptyGroup)
        leaves.push_back({path, node});
    for (const Child& child : node->children)
        collectLeaves(child.node, childPath(path, child.name), leaves);
}

NodePtr mapTensorsAt(const NodePtr& node, const std::string& path,
                     const std::function<Tensor(const std::string&, const Tensor&)>& change) {
    if (!holdsTensors(*node))
        return node;
    Node copy = *node;
    if (copy.tensor)
        copy.tensor = change(path, *node->tensor);
    for (Child& child : copy.children)
        child.node = mapTensorsAt(child.node, childPath(path, child.name), change);
    return makeNode(std::move(copy));
}

struct Tally {
    std::uint64_t nodes = 0;
    std::uint64_t tensors = 0;
    std::uint64_t paths = 0;

    void add(const Node& node, std::size_t depth, std::uint64_t pathLength) {
        limits::treeNodes.check(++nodes);
        limits::tensors.check(tensors += node.tensor ? 1 : 0);
        pathBytes.check(paths += pathLength);
        for (const Child& child : node.children) {
            limits::nesting.check(depth);
            add(*child.node, depth + 1, pathLength + child.name.size() + 1);
        }
    }
};

}  // namespace

NodePtr treeFromDottedNames(Children leaves) {
    limits::treeNodes.check(leaves.size());
    std::unordered_set<std::string_view> names;
    std::vector<Pending> members;
    members.reserve(leaves.size());
    for (Child& leaf : leaves) {
        if (!names.insert(leaf.name).second)
            fail(ErrorCode::Corrupt, fmt::format("the name '{}' is used twice", leaf.name),
                 "Save the file anew with distinct names.");
        members.push_back({leaf.name, &leaf});
    }
    return buildGroup(members, 0);
}

Children leavesOf(const NodePtr& root) {
    Children leaves;
    collectLeaves(root, {}, leaves);
    return leaves;
}

Children tensorsOf(const NodePtr& root) {
    Children leaves = leavesOf(root);
    std::erase_if(leaves, [](const Child& leaf) { return !leaf.node->tensor; });
    return leaves;
}

NodePtr nodeAt(const NodePtr& root, std::string_view path) {
    if (path.empty())
        return root;
    // A name may itself contain dots, so every child that starts the path is tried.
    for (const Child& child : root->children) {
        if (path == child.name)
            return child.node;
        if (path.starts_with(child.name) && path[child.name.size()] == '.') {
            if (NodePtr found = nodeAt(child.node, path.substr(child.name.size() + 1)))
                return found;
        }
    }
    return nullptr;
}

bool holdsTensors(const Node& node) {
    return node.tensor ||
           std::ranges::any_of(node.children, [](const Child& child) { return holdsTensors(*child.node); });
}

std::string childPath(std::string_view parent, std::string_view name) {
    return parent.empty() ? std::string(name) : fmt::format("{}.{}", parent, name);
}

NodePtr mapTensors(const NodePtr& root, const std::function<Tensor(const std::string&, const Tensor&)>& change) {
    return mapTensorsAt(root, {}, change);
}

void checkLimits(const Node& root) {
    Tally().add(root, 0, 0);
}

}  // namespace ember
