#include "core/edit/kept_model.h"

#include "core/model/graph.h"

#include <algorithm>
#include <bit>
#include <mutex>
#include <unordered_map>
#include <utility>

namespace ember {
namespace {

/// So many differences may follow each other before a state is kept whole, which bounds the time to rebuild one.
constexpr unsigned mostDifferences = 63;

// An element is looked for in the older list by its key.
std::string_view keyOf(const Child& child) {
    return child.name;
}
std::string_view keyOf(const Value& value) {
    return value.name;
}
std::string_view keyOf(const Initializer& initializer) {
    return initializer.name;
}
std::string_view keyOf(const GraphNode& node) {
    return node.outputs.empty() ? node.name : node.outputs.front();
}

// These may take equal things for different ones, which only costs memory.
bool isSame(const Bytes& a, const Bytes& b) {
    return a.data() == b.data() && a.size() == b.size();
}
bool isSame(const Tensor& a, const Tensor& b) {
    return a.source() == b.source() && a.encoding() == b.encoding() && a.dtype() == b.dtype() && a.shape() == b.shape();
}
bool isSame(float a, float b) {
    return std::bit_cast<std::uint32_t>(a) == std::bit_cast<std::uint32_t>(b);
}
template <std::equality_comparable T>
bool isSame(const T& a, const T& b) {
    return a == b;
}
template <typename T>
bool isSameContent(const T& a, const T& b) {
    return isSame(a, b);
}
template <typename T>
bool isSameContent(const std::vector<T>& a, const std::vector<T>& b) {
    return std::ranges::equal(a, b, [](const T& one, const T& other) { return isSame(one, other); });
}
bool isSameAttribute(const Attribute& a, const Attribute& b) {
    const auto isInB = [&b]<typename T>(const T& content) {
        const T* other = std::get_if<T>(&b.content);
        return other != nullptr && isSameContent(content, *other);
    };
    return a.name == b.name && a.reference == b.reference && isSame(a.original, b.original) &&
           std::visit(isInB, a.content);
}
bool isSameElement(const Child& a, const Child& b) {
    return a.node == b.node && a.name == b.name;
}
bool isSameElement(const Value& a, const Value& b) {
    return a.name == b.name && a.type == b.type && a.doc == b.doc && isSame(a.original, b.original);
}
bool isSameElement(const Initializer& a, const Initializer& b) {
    return a.name == b.name && a.tensorId == b.tensorId && isSame(a.tensor, b.tensor);
}
bool isSameElement(const GraphNode& a, const GraphNode& b) {
    return isSame(a.original, b.original) && a.name == b.name && a.op == b.op && a.domain == b.domain &&
           a.overload == b.overload && a.inputs == b.inputs && a.outputs == b.outputs && a.doc == b.doc &&
           a.scopes == b.scopes && a.tensorId == b.tensorId &&
           std::ranges::equal(a.attributes, b.attributes, isSameAttribute);
}

/// A list as runs of an older one, and the elements between them.
template <typename T>
class ListDifference {
public:
    /// `onNew` may change each new element. It is told its position, and the older element of its key or null.
    template <typename OnNew>
    ListDifference(const std::vector<T>& before, const std::vector<T>& after, const OnNew& onNew) {
        std::unordered_map<std::string_view, std::size_t> byKey;
        const auto positionOf = [&](std::string_view key, std::size_t likely) {
            for (const std::size_t position : {likely, likely + 1}) {
                if (position < before.size() && keyOf(before[position]) == key)
                    return position;
            }
            for (std::size_t position = byKey.empty() ? 0 : before.size(); position < before.size(); ++position)
                byKey.emplace(keyOf(before[position]), position);
            const auto found = byKey.find(key);
            return found != byKey.end() ? found->second : before.size();
        };
        std::size_t next = 0;
        for (std::size_t index = 0; index < after.size(); ++index) {
            const std::size_t old = positionOf(keyOf(after[index]), next);
            const bool isKnown = old < before.size();
            if (isKnown && isSameElement(before[old], after[index])) {
                if (m_runs.empty() || !m_runs.back().added.empty() || m_runs.back().end != old)
                    m_runs.push_back({old, old});
                ++m_runs.back().end;
            } else {
                if (m_runs.empty())
                    m_runs.emplace_back();
                onNew(m_runs.back().added.emplace_back(after[index]), index, isKnown ? &before[old] : nullptr);
            }
            next = isKnown ? old + 1 : next;
        }
    }
    ListDifference(const std::vector<T>& before, const std::vector<T>& after)
        : ListDifference(before, after, [](T& /*element*/, std::size_t /*position*/, const T* /*older*/) {}) {}

    std::vector<T> appliedTo(const std::vector<T>& before) const {
        std::vector<T> after;
        after.reserve(before.size());
        for (const Run& run : m_runs) {
            after.insert(after.end(), before.begin() + run.begin, before.begin() + run.end);
            after.insert(after.end(), run.added.begin(), run.added.end());
        }
        return after;
    }

private:
    struct Run {
        std::size_t begin = 0;
        std::size_t end = 0;
        std::vector<T> added;  ///< What follows the run.
    };
    std::vector<Run> m_runs;
};

class GroupDifference {
public:
    GroupDifference(const Node& before, const Node& after)
        : m_rest(after),
          m_children(before.children, after.children, [&](Child& child, std::size_t position, const Child* older) {
              if (older != nullptr && isWorthIt(*older->node, *child.node))
                  m_groups.push_back(
                      {position, static_cast<std::size_t>(older - before.children.data()),
                       std::make_shared<GroupDifference>(*older->node, *std::exchange(child.node, nullptr))});
          }) {
        m_rest.children = Children();
    }

    static bool isWorthIt(const Node& before, const Node& after) {
        return !before.children.empty() && !after.children.empty();
    }

    NodePtr appliedTo(const Node& before) const {
        Node after = m_rest;
        after.children = m_children.appliedTo(before.children);
        for (const Group& group : m_groups)
            after.children[group.position].node = group.difference->appliedTo(*before.children[group.older].node);
        return makeNode(std::move(after));
    }

private:
    struct Group {
        std::size_t position;
        std::size_t older;
        std::shared_ptr<const GroupDifference> difference;
    };

    Node m_rest;
    std::vector<Group> m_groups;  ///< Filled while `m_children` is made.
    ListDifference<Child> m_children;
};

class GraphDifference {
public:
    GraphDifference(const Graph& before, const Graph& after)
        : m_rest(after), m_nodes(before.nodes, after.nodes), m_inputs(before.inputs, after.inputs),
          m_values(before.values, after.values), m_initializers(before.initializers, after.initializers) {
        m_rest.nodes = std::vector<GraphNode>();
        m_rest.inputs = std::vector<Value>();
        m_rest.values = std::vector<Value>();
        m_rest.initializers = std::vector<Initializer>();
    }

    GraphPtr appliedTo(const Graph& before) const {
        auto after = std::make_shared<Graph>(m_rest);
        after->nodes = m_nodes.appliedTo(before.nodes);
        after->inputs = m_inputs.appliedTo(before.inputs);
        after->values = m_values.appliedTo(before.values);
        after->initializers = m_initializers.appliedTo(before.initializers);
        return after;
    }

private:
    Graph m_rest;
    ListDifference<GraphNode> m_nodes;
    ListDifference<Value> m_inputs;
    ListDifference<Value> m_values;
    ListDifference<Initializer> m_initializers;
};

class ModelDifference {
public:
    ModelDifference(const Model& before, const Model& after)
        : m_rest(after), m_metadata(before.metadata, after.metadata), m_keepsTree(before.tree == after.tree),
          m_keepsGraph(before.graph == after.graph) {
        m_rest.metadata = Children();
        if (!m_keepsTree && GroupDifference::isWorthIt(*before.tree, *after.tree))
            m_tree.emplace(*before.tree, *after.tree);
        if (!m_keepsGraph && before.graph && after.graph)
            m_graph.emplace(*before.graph, *after.graph);
        if (m_keepsTree || m_tree)
            m_rest.tree = nullptr;
        if (m_keepsGraph || m_graph)
            m_rest.graph = nullptr;
    }

    Snapshot appliedTo(const Model& before) const {
        auto after = std::make_shared<Model>(m_rest);
        after->metadata = m_metadata.appliedTo(before.metadata);
        if (m_keepsTree || m_tree)
            after->tree = m_tree ? m_tree->appliedTo(*before.tree) : before.tree;
        if (m_keepsGraph || m_graph)
            after->graph = m_graph ? m_graph->appliedTo(*before.graph) : before.graph;
        return after;
    }

private:
    Model m_rest;
    ListDifference<Child> m_metadata;
    bool m_keepsTree;
    bool m_keepsGraph;
    std::optional<GroupDifference> m_tree;
    std::optional<GraphDifference> m_graph;
};

}  // namespace

/// Either `whole`, or `before` with `difference`.
struct KeptModel::State {
    Snapshot whole;
    KeptModel before;
    std::optional<ModelDifference> difference;
    unsigned differences = 0;

    std::mutex mutex;
    std::weak_ptr<const Model> inUse;
};

KeptModel::KeptModel(Snapshot model) : m_state(std::make_shared<State>()) {
    m_state->whole = std::move(model);
}

KeptModel::KeptModel(const KeptModel& before, Snapshot model) : m_state(std::make_shared<State>()) {
    if (!before.m_state || before.m_state->differences == mostDifferences) {
        m_state->whole = std::move(model);
        return;
    }
    m_state->before = before;
    m_state->difference.emplace(*before.model(), *model);
    m_state->differences = before.m_state->differences + 1;
    m_state->inUse = model;
}

Snapshot KeptModel::model() const {
    if (!m_state || !m_state->difference)
        return m_state ? m_state->whole : nullptr;
    const std::lock_guard lock(m_state->mutex);
    Snapshot model = m_state->inUse.lock();
    if (!model)
        m_state->inUse = model = m_state->difference->appliedTo(*m_state->before.model());
    return model;
}

}  // namespace ember
