#include "core/formats/onnx/weight_tree.h"

#include "core/base/limits.h"
#include "core/base/text.h"
#include "core/graph/weights/value_uses.h"
#include "core/model/role.h"
#include "core/model/tree.h"

#include <fmt/format.h>

#include <utility>

namespace ember::onnx {
namespace {

using Declarations = std::unordered_map<std::string, std::size_t>;

/// How often each name is declared in one graph, without its bodies.
Declarations declarationsIn(const Graph& graph) {
    Declarations counts;
    for (const Value& input : graph.inputs)
        counts[input.name] = 1;
    for (const Initializer& initializer : graph.initializers)
        counts[initializer.name] = 1;
    for (const GraphNode& node : graph.nodes) {
        for (const std::string& output : node.outputs)
            ++counts[output];
    }
    return counts;
}

struct Listed {
    GraphTensor place;
    NodePtr leaf;
};

std::vector<Listed> chooseWeights(const Graph& graph, std::string_view producer) {
    // These exporters make an initializer of every parameter, so their constants are grids, tables and the like.
    const bool keepsParametersApart =
        !graph.initializers.empty() && (producer == "pytorch" || toLowerAscii(producer) == "emberscope");
    const ValueUses uses(graph);
    std::unordered_map<const Graph*, Declarations> declarations;
    const auto isWeight = [&](const GraphTensor& each, TensorRole role) {
        if (role == TensorRole::Setting || role == TensorRole::Buffer)
            return false;
        if (role == TensorRole::Weight && keepsParametersApart && uses.of(each) != Use::Learnt &&
            uses.of(each) != Use::Bias && !isParameterName(each.name))
            return false;
        if (!declarations.contains(each.graph))
            declarations[each.graph] = declarationsIn(*each.graph);
        return declarations[each.graph][each.name] == 1;  // else the graph is faulty, which inference reports
    };
    std::vector<Listed> listed;
    for (GraphTensor& each : tensorsIn(graph)) {
        Node leaf{.kind = NodeKind::Param, .tensor = each.tensor, .role = uses.roleOf(each)};
        if (each.constant == nullptr || isWeight(each, roleOf(each.name, leaf)))
            listed.push_back({std::move(each), makeNode(std::move(leaf))});
    }
    return listed;
}

/// Writes the ids of the leaves into `graph`, which is `read` or a copy of it.
void setIds(Graph& graph, const Graph& read, const std::vector<Listed*>& own) {
    auto initializer = graph.initializers.begin();  // all of them are listed, in order
    for (const Listed* each : own) {
        const GraphNode* constant = each->place.constant;
        (constant != nullptr ? graph.nodes[constant - read.nodes.data()].tensorId : initializer++->tensorId) =
            each->leaf->tensorId;
    }
}

/// Gives each weight the id of its leaf, and a name of its own where branches or functions have values of one name.
void linkToTree(Graph& main, std::vector<Listed>& listed, Source& source) {
    std::unordered_map<const Graph*, std::vector<Listed*>> inBodies;
    for (Listed& each : listed)
        inBodies[each.place.graph].push_back(&each);
    setIds(main, main, inBodies[&main]);
    inBodies.erase(&main);
    if (inBodies.empty())
        return;
    Declarations counts;
    forEachGraph(main, [&](const Graph& graph) {
        for (const auto& [name, count] : declarationsIn(graph))
            counts[name] += count;
    });
    Declarations attempts;
    main = withEachGraphChanged(main, [&](Graph& body, const Graph& before, const std::string& label) {
        setIds(body, before, inBodies[&before]);
        Renames renames;
        for (Listed* each : inBodies[&before]) {
            std::string& name = each->place.name;
            if (counts[name] == 1)
                continue;
            std::string fresh = childPath(label, name);
            while (!renames.contains(name) && !counts.emplace(fresh, 1).second)
                fresh = childPath(fmt::format("{}_{}", label, ++attempts[childPath(label, name)]), name);
            fresh = renames.try_emplace(name, fresh).first->second;
            source.storedNames[fresh] = std::exchange(name, fresh);
        }
        body = withValuesRenamed(std::move(body), renames);
    });
}

}  // namespace

Children listWeights(Graph& graph, std::string_view producer, Source& source) {
    std::vector<Listed> listed = chooseWeights(graph, producer);
    limits::tensors.check(listed.size());
    linkToTree(graph, listed, source);
    Children leaves;
    leaves.reserve(listed.size());
    for (const auto& [place, leaf] : listed) {
        if (const StoredTensor* stored = source.find(place.tensor)) {
            source.byName.emplace(place.name, stored);
            source.byId.emplace(leaf->tensorId, stored);
        }
        leaves.push_back({place.name, leaf});
    }
    return leaves;
}

Graph withStoredNames(const Graph& graph, const Source& source) {
    return withEachGraphChanged(graph, [&](Graph& body, const Graph& before, const std::string& /*label*/) {
        if (&before == &graph)
            return;
        Renames renames;
        for (const auto& [name, count] : declarationsIn(body)) {
            if (const auto stored = source.storedNames.find(name); stored != source.storedNames.end())
                renames.insert(*stored);
        }
        if (renames.empty())
            return;
        // An edit may have given that name to something else that the body reads.
        const std::set<std::string> read = valuesRead(before);
        std::erase_if(renames, [&](const auto& rename) { return read.contains(rename.second); });
        body = withValuesRenamed(std::move(body), renames);
    });
}

}  // namespace ember::onnx
