#include "core/model/numbered_states.h"

#include "core/base/text.h"
#include "core/model/tree.h"

#include <algorithm>

namespace ember {
namespace {

constexpr std::string_view numberMark = " #";

Model withStates(Model optimizer, const NodePtr& states) {
    Node root = *optimizer.tree;
    std::ranges::find(root.children, "state", &Child::name)->node = states;
    optimizer.tree = makeNode(std::move(root));
    return optimizer;
}

/// Moves the named states below `group` into `states`, under their numbers. Gives what is left.
Children takeNamed(const Node& group, Children& states) {
    Children rest;
    for (const Child& child : group.children) {
        const std::string_view number = digitsAtEnd(child.name);
        const std::size_t before = states.size();
        if (!number.empty() && child.name.ends_with(std::string(numberMark).append(number))) {
            states.push_back({std::string(number), child.node});
        } else if (Children inner = takeNamed(*child.node, states); states.size() == before) {
            rest.push_back(child);
        } else if (!inner.empty()) {
            rest.push_back({child.name, groupNode(child.node->kind, std::move(inner))});
        }
    }
    return rest;
}

}  // namespace

bool isTorchOptimizer(const Model& model) {
    const Node* groups = model.tree->find("param_groups");
    return groups != nullptr && groups->isList() && model.tree->find("state") != nullptr;
}

Model withStateNames(Model optimizer, const std::map<std::uint64_t, std::string>& names) {
    Children states = optimizer.tree->find("state")->children;
    for (Child& state : states) {
        if (const auto name = names.find(parseIndex(state.name).value_or(UINT64_MAX)); name != names.end())
            state.name = name->second + std::string(numberMark) + state.name;
    }
    return withStates(std::move(optimizer), treeFromDottedNames(std::move(states)));
}

Model withStateNumbers(Model model) {
    Children states;
    const Children rest = isTorchOptimizer(model) ? takeNamed(*model.tree->find("state"), states) : Children();
    if (states.empty())
        return model;
    states.insert(states.end(), rest.begin(), rest.end());
    std::ranges::stable_sort(states, {},
                             [](const Child& state) { return parseIndex(state.name).value_or(UINT64_MAX); });
    return withStates(std::move(model), groupNode(NodeKind::Map, std::move(states)));
}

}  // namespace ember
