#include "core/model/param_map.h"

#include "core/model/tree.h"

#include <algorithm>
#include <numeric>

namespace ember {
namespace {

void visitNode(const NodePtr& node, Layout layout, ModuleVisitor& visitor) {
    if (node->tensor) {
        switch (node->tensor->kind()) {
        case Kind::Float: visitor.visitFloat(node); break;
        case Kind::Int: visitor.visitInt(node); break;
        case Kind::Bool: visitor.visitBool(node); break;
        }
        return;
    }
    const std::optional<ModuleType> type = recogniseModule(*node, layout);
    PathStep step{.container = containerName(*node, type), .containerGuessed = type && type->guessed};
    for (const Child& child : node->children) {
        if (!holdsTensors(*child.node))
            continue;
        step.name = child.name;
        visitor.enterModule(step);
        visitNode(child.node, layout, visitor);
        visitor.exitModule(step);
    }
}

class Collector final : public ModuleVisitor {
public:
    explicit Collector(std::vector<ParamEntry>& entries) : m_entries(entries) {}

    void enterModule(const PathStep& step) override { m_steps.push_back(step); }
    void exitModule(const PathStep& /*step*/) override { m_steps.pop_back(); }
    void visitFloat(const NodePtr& param) override { add(param); }
    void visitInt(const NodePtr& param) override { add(param); }
    void visitBool(const NodePtr& param) override { add(param); }

private:
    void add(const NodePtr& param) {
        std::string path;
        for (const PathStep& step : m_steps)
            path = childPath(path, step.name);
        m_entries.push_back({std::move(path), m_steps, param});
    }

    std::vector<ParamEntry>& m_entries;
    std::vector<PathStep> m_steps;
};

}  // namespace

void visitModules(const Model& model, ModuleVisitor& visitor) {
    visitNode(model.tree, model.layout, visitor);
}

std::string containerName(const Node& node, const std::optional<ModuleType>& type) {
    const std::string kind(nameOf(node.kind));
    return type ? kind + ":" + type->name : kind;
}

ParamMap::ParamMap(const Model& model) {
    Collector collector(m_entries);
    visitModules(model, collector);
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
