#pragma once

#include "core/model/modules.h"
#include "core/model/tree.h"

#include <algorithm>

namespace ember::recognition {

// What the recognisers of Burn's and PyTorch's modules share.

using Names = std::initializer_list<std::string_view>;
/// The types that fit, the likeliest first.
using Candidates = std::vector<ModuleType>;

/// A struct as recognition sees it. Records name their stateless fields too; burnpack and safetensors do not.
class Fields {
public:
    explicit Fields(const Node& node) : m_node(node) {
        for (const Child& child : node.children) {
            if (holdsTensors(*child.node))
                m_stateful.emplace_back(child.name);
        }
    }

    /// Whether the fields with tensors are all of `required` and otherwise only some of `optional`.
    bool are(Names required, Names optional = {}) const {
        const auto among = [](std::string_view name, const auto& names) {
            return std::ranges::find(names, name) != names.end();
        };
        return std::ranges::all_of(required, [&](auto name) { return among(name, m_stateful); }) &&
               std::ranges::all_of(m_stateful,
                                   [&](auto name) { return among(name, required) || among(name, optional); });
    }
    bool has(std::string_view name) const { return m_node.find(name) != nullptr; }
    bool hasStateless() const { return m_stateful.size() < m_node.children.size(); }
    const Node& at(std::string_view name) const { return *m_node.find(name); }

    /// The shape of the tensor that the steps lead to; empty where there is none.
    Shape shape(Names steps) const {
        const Node* node = &m_node;
        for (const std::string_view step : steps)
            node = node != nullptr ? node->find(step) : nullptr;
        return node != nullptr && node->tensor ? node->tensor->shape() : Shape();
    }

private:
    const Node& m_node;
    std::vector<std::string_view> m_stateful;
};

inline std::string arrow(std::uint64_t from, std::uint64_t to) {
    return std::to_string(from) + " → " + std::to_string(to);
}

/// The type that is `stated` if it fits, or else the likeliest with the others as its alternatives.
inline std::optional<ModuleType> choose(const Candidates& candidates, const std::string& stated) {
    if (candidates.empty())
        return std::nullopt;
    if (const auto found = std::ranges::find(candidates, stated, &ModuleType::name); found != candidates.end())
        return *found;
    ModuleType type = candidates.front();
    for (const ModuleType& other : std::span(candidates).subspan(1))
        type.alternatives.push_back(other.name);
    return type;
}

}  // namespace ember::recognition
