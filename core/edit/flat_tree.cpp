#include "core/edit/flat_tree.h"

#include "core/base/limits.h"
#include "core/base/text.h"
#include "core/base/transformed.h"
#include "core/graph/weights/graph_tensors.h"
#include "core/model/tree.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <unordered_map>

namespace ember {
namespace {

using Steps = std::vector<Leaf::Step>;

void collect(const NodePtr& node, const std::string& path, const std::vector<std::string>& wanted, Steps& steps,
             Leaves& leaves) {
    const bool isOpened = !node->children.empty() && std::ranges::any_of(wanted, [&](const std::string& each) {
        return liesAtOrBelow(path, each) || liesAtOrBelow(each, path);
    });
    if (!isOpened) {
        if (!steps.empty() || node->tensor || node->scalar)
            leaves.push_back({path, node, steps});
        return;
    }
    for (const Child& child : node->children) {
        steps.push_back({node.get(), child.name});
        collect(child.node, childPath(path, child.name), wanted, steps, leaves);
        steps.pop_back();
    }
}

bool hasMoved(const Leaf& leaf) {
    return leaf.path != leaf.formerPath();
}

/// A key may have dots in it, so the names that the path still begins or ends with stay whole.
std::vector<std::string_view> namesOnPath(const Leaf& leaf) {
    std::string_view rest = leaf.path;
    std::vector<std::string_view> names;
    std::vector<std::string_view> lastNames;
    const auto isCutAt = [&](std::size_t dot) { return dot < rest.size() && rest[dot] == '.'; };
    auto end = leaf.steps.end();
    for (; end != leaf.steps.begin(); --end) {
        const std::string_view name = std::prev(end)->name;
        if (!rest.ends_with(name) || !isCutAt(rest.size() - name.size() - 1))
            break;
        lastNames.push_back(name);
        rest.remove_suffix(name.size() + 1);
    }
    for (auto step = leaf.steps.begin(); step != end && rest.starts_with(step->name) && isCutAt(step->name.size());
         ++step) {
        names.push_back(step->name);
        rest.remove_prefix(step->name.size() + 1);
    }
    if (rest.empty() || std::ranges::count(leaf.steps, rest, &Leaf::Step::name) > 0)
        names.push_back(rest);
    else
        std::ranges::copy(split(rest, '.'), std::back_inserter(names));
    names.insert(names.end(), lastNames.rbegin(), lastNames.rend());
    return names;
}

/// The paths of the groups around the leaf's present place. They point into its path.
std::vector<std::string_view> groupsAround(const Leaf& leaf) {
    std::vector<std::string_view> paths;
    std::size_t length = 0;
    for (const std::string_view name : namesOnPath(leaf)) {
        if (length > 0)
            paths.push_back(std::string_view(leaf.path).substr(0, length - 1));
        length += name.size() + 1;
    }
    return paths;
}

/// The way down to the leaf's present path. Where that begins or ends as the former one, it has the former groups.
Steps stepsNow(const Leaf& leaf) {
    if (!hasMoved(leaf))
        return leaf.steps;
    Steps steps;
    for (const std::string_view name : namesOnPath(leaf))
        steps.push_back({nullptr, name});
    const Steps& former = leaf.steps;
    const std::size_t shared = std::min(steps.size(), former.size());
    for (std::size_t back = 1; back <= shared && steps[steps.size() - back].name == former[former.size() - back].name;
         ++back)
        steps[steps.size() - back].group = former[former.size() - back].group;
    for (std::size_t depth = 0; depth < shared && steps[depth].group == nullptr; ++depth) {
        steps[depth].group = former[depth].group;
        if (steps[depth].name != former[depth].name)
            break;
    }
    return steps;
}

struct Pending {
    const Leaf* leaf;
    Steps steps;
};

NodePtr build(const std::vector<const Pending*>& members, std::size_t depth) {
    limits::nesting.check(depth);
    Children children;
    std::unordered_map<std::string_view, std::size_t> placeOfGroup;
    std::map<std::size_t, std::vector<const Pending*>> groups;
    const Node* former = nullptr;
    for (const Pending* member : members) {
        const Leaf::Step& step = member->steps[depth];
        former = former != nullptr ? former : step.group;
        if (member->steps.size() == depth + 1) {
            children.push_back({std::string(step.name), member->leaf->node});
            continue;
        }
        const auto [place, isNew] = placeOfGroup.try_emplace(step.name, children.size());
        if (isNew)
            children.push_back({std::string(step.name), nullptr});
        groups[place->second].push_back(member);
    }
    for (const auto& [place, inside] : groups)
        children[place].node = build(inside, depth + 1);
    return groupLike(former, std::move(children));
}

/// `now`, with each group that has come out as it was replaced by the old one.
NodePtr sharingWith(const NodePtr& old, const NodePtr& now) {
    if (old == now || old->children.empty() || now->children.empty())
        return now;
    Node copy = *now;
    std::unordered_map<std::string_view, const NodePtr*> byName;
    for (std::size_t index = 0; index < copy.children.size(); ++index) {
        Child& child = copy.children[index];
        if (index < old->children.size() && old->children[index].name == child.name) {
            child.node = sharingWith(old->children[index].node, child.node);
            continue;
        }
        if (byName.empty()) {
            for (const Child& each : old->children)
                byName.emplace(each.name, &each.node);
        }
        if (const auto namesake = byName.find(child.name); namesake != byName.end())
            child.node = sharingWith(*namesake->second, child.node);
    }
    const auto isSame = [](const Child& a, const Child& b) { return a.node == b.node && a.name == b.name; };
    const bool isAsBefore = copy.kind == old->kind && copy.typeName == old->typeName &&
                            std::ranges::equal(copy.children, old->children, isSame);
    return isAsBefore ? old : makeNode(std::move(copy));
}

/// Who is at each path, and who is below it.
class Occupancy {
public:
    explicit Occupancy(const Leaves& leaves) {
        for (const Leaf& leaf : leaves) {
            m_at[leaf.path].push_back(&leaf);
            if (leaf.isPlaceholder() && !hasMoved(leaf))
                continue;
            for (const std::string_view group : groupsAround(leaf))
                m_below.try_emplace(group, &leaf);
        }
    }

    bool givesWay(const Leaf& leaf) const {
        const auto outranks = [&](const Leaf* other) { return !other->isPlaceholder() || other < &leaf; };
        return leaf.isPlaceholder() &&
               (m_below.contains(leaf.path) || std::ranges::any_of(m_at.at(leaf.path), outranks));
    }

    std::string clashOf(const Leaf& leaf) const {
        if (!hasMoved(leaf))
            return {};
        if (std::ranges::count(namesOnPath(leaf), std::string_view()) > 0)
            return fmt::format("'{}' has an empty name in it", leaf.path);
        for (const std::string_view group : groupsAround(leaf)) {
            if (const Leaf* above = rivalAt(group, leaf))
                return fmt::format("'{}' cannot go inside '{}', which is no module", leaf.path, above->path);
        }
        if (leaf.isPlaceholder())
            return {};
        if (const Leaf* rival = rivalAt(leaf.path, leaf))
            return hasMoved(*rival) && !rival->steps.empty() && !leaf.steps.empty()
                       ? fmt::format("'{}' and '{}' would both become '{}'", leaf.formerPath(), rival->formerPath(),
                                     leaf.path)
                       : fmt::format("'{}' is taken", leaf.path);
        return m_below.contains(leaf.path) ? fmt::format("'{}' is taken by a module", leaf.path) : std::string();
    }

private:
    const Leaf* rivalAt(std::string_view path, const Leaf& leaf) const {
        const auto found = m_at.find(path);
        if (found == m_at.end())
            return nullptr;
        const auto rival = std::ranges::find_if(
            found->second, [&](const Leaf* other) { return other != &leaf && !other->isPlaceholder(); });
        return rival != found->second.end() ? *rival : nullptr;
    }

    std::unordered_map<std::string_view, std::vector<const Leaf*>> m_at;
    std::unordered_map<std::string_view, const Leaf*> m_below;
};

void renameInGraph(Model& model, const Leaves& leaves) {
    std::set<std::string> weights;
    for (const GraphTensor& weight : weightsOf(*model.graph))
        weights.insert(weight.name);
    Renames renames;
    std::set<std::string> stay;
    for (const Leaf& leaf : leaves) {
        if (!hasMoved(leaf))
            stay.insert(leaf.path);
    }
    for (const Leaf& leaf : leaves) {
        if (const std::string former = leaf.formerPath(); weights.contains(former) && !stay.contains(former))
            renames.emplace(former, leaf.path);
    }
    if (renames.empty())
        return;
    std::set<std::string> taken = valueNames(*model.graph);
    for (const Function& function : model.graph->functions)
        taken.merge(valueNames(*function.body));
    for (const auto& [former, path] : renames) {
        if (taken.contains(path) && !renames.contains(path))
            refuse(fmt::format("the graph already has a value called '{}'", path), "Choose another name.");
    }
    model.graph = std::make_shared<const Graph>(withWeightsRenamed(*model.graph, renames));
}

}  // namespace

bool liesAtOrBelow(std::string_view path, std::string_view parent) {
    return parent.empty() || (path.starts_with(parent) && (path.size() == parent.size() || path[parent.size()] == '.'));
}

std::string Leaf::formerPath() const {
    std::string former;
    for (const Step& step : steps)
        former.append(former.empty() ? "" : ".").append(step.name);
    return former;
}

bool Leaf::isPlaceholder() const {
    return !node->tensor && !node->scalar && node->children.empty() && node->kind != NodeKind::Opaque;
}

Leaves flatten(const NodePtr& root) {
    return flattenAround(root, {""});
}

Leaves flattenAround(const NodePtr& root, const std::vector<std::string>& paths) {
    Leaves leaves;
    Steps steps;
    collect(root, {}, paths, steps, leaves);
    return leaves;
}

std::vector<std::string> clashesAmong(const Leaves& leaves) {
    const Occupancy occupancy(leaves);
    return transformed(leaves, [&](const Leaf& leaf) { return occupancy.clashOf(leaf); });
}

NodePtr groupLike(const Node* former, Children children) {
    const auto indexOf = [](const Child& child) { return parseIndex(child.name); };
    const bool isIndexed = !children.empty() && std::ranges::all_of(children, [&](const Child& child) {
        return indexOf(child).has_value();
    });
    if (former != nullptr && std::ranges::equal(children, former->children, {}, &Child::name, &Child::name))
        return makeNode({.kind = former->kind,
                         .children = std::move(children),
                         .typeName = former->typeName,
                         .details = former->details});
    if (former != nullptr && former->kind == NodeKind::Map)
        return groupNode(NodeKind::Map, std::move(children));
    if (!isIndexed) {
        const bool isEnum = former != nullptr && former->kind == NodeKind::Enum && children.size() == 1;
        return groupNode(isEnum ? NodeKind::Enum : NodeKind::Struct, std::move(children));
    }
    if (!std::ranges::is_sorted(children, {}, indexOf))
        std::ranges::stable_sort(children, {}, indexOf);
    return groupNode(former != nullptr && former->isList() ? former->kind : NodeKind::Vec, std::move(children));
}

void replaceTree(Draft& draft, NodePtr tree) {
    if (draft.model.details)
        draft.model.details = draft.model.details->after(FormatDetails::Change::Structure);
    draft.model.tree = std::move(tree);
}

void restructure(Draft& draft, const Leaves& leaves) {
    limits::treeNodes.check(leaves.size());
    const Occupancy occupancy(leaves);
    std::vector<Pending> pending;
    for (const Leaf& leaf : leaves) {
        if (const std::string clash = occupancy.clashOf(leaf); !clash.empty())
            refuse(clash, "Choose another name, or first rename or delete what is in the way.");
        if (!occupancy.givesWay(leaf))
            pending.push_back({&leaf, stepsNow(leaf)});
    }
    std::vector<const Pending*> members;
    members.reserve(pending.size());
    for (const Pending& member : pending) {
        if (member.steps.empty())
            refuse("the model is one value without a name", "Rename it first.");
        members.push_back(&member);
    }
    NodePtr tree = sharingWith(draft.model.tree, build(members, 0));
    if (draft.model.graph)
        renameInGraph(draft.model, leaves);
    replaceTree(draft, std::move(tree));
}

}  // namespace ember
