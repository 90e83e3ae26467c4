#include "core/model/param_map.h"

#include "core/model/tree.h"

#include <algorithm>
#include <numeric>

namespace ember {
namespace {

/// "Vec", "Struct:Linear", or plain "Struct" where the type is not known.
std::string containerName(const Node& node, const std::optional<ModuleType>& type) {
    const std::string kind(nameOf(node.kind));
    return type ? kind + ":" + type->name : kind;
}

void collect(const NodePtr& node, const std::string& path, Layout layout, std::vector<PathStep>& steps,
             std::vector<ParamEntry>& entries) {
    if (node->tensor) {
        entries.push_back({path, steps, node});
        return;
    }
    const std::optional<ModuleType> type = recogniseModule(*node, layout);
    steps.push_back({.container = containerName(*node, type), .containerGuessed = type && type->guessed});
    for (const Child& child : node->children) {
        if (!holdsTensors(*child.node))
            continue;
        steps.back().name = child.name;
        collect(child.node, childPath(path, child.name), layout, steps, entries);
    }
    steps.pop_back();
}

}  // namespace

ParamMap::ParamMap(const Model& model) {
    std::vector<PathStep> steps;
    collect(model.tree, {}, model.layout, steps, m_entries);
    m_sorted.resize(m_entries.size());
    std::iota(m_sorted.begin(), m_sorted.end(), 0);
    std::ranges::stable_sort(m_sorted, {},
                             [this](std::size_t index) { return std::string_view(m_entries[index].path); });
}

const ParamEntry* ParamMap::find(std::string_view path) const {
    const auto pathAt = [this](std::size_t index) { return std::string_view(m_entries[index].path); };
    const auto found = std::ranges::lower_bound(m_sorted, path, {}, pathAt);
    return found != m_sorted.end() && pathAt(*found) == path ? &m_entries[*found] : nullptr;
}

}  // namespace ember
