#include "core/edit/simplify/simplify.h"

#include "core/base/text.h"
#include "core/edit/flat_tree.h"
#include "core/edit/graph_draft.h"
#include "core/edit/onnx_opset.h"
#include "core/edit/simplify/rewriter.h"
#include "core/graph/attributes.h"
#include "core/graph/operators.h"
#include "core/graph/topology.h"
#include "core/graph/weights/value_uses.h"
#include "core/model/tree.h"

#include <fmt/format.h>

#include <algorithm>

namespace ember {
namespace {

using simplify::Rewriter;
using simplify::Shared;

constexpr std::size_t mostRounds = 16;
/// That of RMSNormalization, the newest operator that layers are joined into.
constexpr std::int64_t highestOpset = 23;

std::size_t nodeCountOf(const Graph& main) {
    std::size_t count = 0;
    forEachGraph(main, [&](const Graph& graph) { count += graph.nodes.size(); });
    return count;
}

/// A name that several graphs use stands for none of them. Functions are left out, as their callers may differ.
void collectRanks(const Graph& graph, const GraphTypes& types, Shared& shared) {
    for (const auto& [name, type] : types.values) {
        ValueInfo info;
        if (type.form == ValueType::Form::Tensor)
            info =
                tensorInfo(type.element, type.shape ? std::optional(SymbolicShape(type.shape->size())) : std::nullopt);
        if (!shared.ranks.emplace(name, std::move(info)).second)
            shared.ranks[name] = {};
    }
    for (const auto& [position, bodies] : types.bodies) {
        const std::vector<GraphPtr> subgraphs = graph.nodes[position].subgraphs();
        for (std::size_t index = 0; index < std::min(subgraphs.size(), bodies.size()); ++index)
            collectRanks(*subgraphs[index], bodies[index], shared);
    }
}

void dropUncalledFunctions(Graph& main) {
    std::set<const Function*> called;
    std::vector<const Graph*> pending{&main};
    while (!pending.empty()) {
        const Graph& graph = *pending.back();
        pending.pop_back();
        for (const GraphNode& node : graph.nodes) {
            for (const GraphPtr& body : node.subgraphs())
                pending.push_back(body.get());
            if (const Function* function = functionCalledBy(node, main); function && called.insert(function).second)
                pending.push_back(function->body.get());
        }
    }
    std::vector<Function> kept;
    for (const Function& function : main.functions) {
        if (called.contains(&function))
            kept.push_back(function);
    }
    main.functions = std::move(kept);
}

Graph simplified(Graph graph, Shared& shared) {
    forEachGraph(graph, [&](const Graph& each) {
        for (const std::string_view name : valuesDeclaredIn(each))
            shared.valueNames.emplace(name);
        for (const GraphNode& node : each.nodes)
            shared.nodeNames.insert(node.name);
    });
    const std::int64_t opset = graph.opsetOf("").value_or(newestOpset);
    shared.progress.begin("Simplifying the graph");
    for (std::size_t round = 0; round < mostRounds; ++round) {
        const std::uint64_t changes = shared.changes;
        shared.wanted.clear();
        graph = Rewriter(shared, std::move(graph), opset, nullptr, true).run();
        dropUncalledFunctions(graph);
        auto ranks = std::exchange(shared.ranks, {});
        for (Function& function : graph.functions)
            function.body = std::make_shared<const Graph>(
                Rewriter(shared, *function.body, function.body->opsetOf("").value_or(opset), nullptr, false).run());
        shared.ranks = std::move(ranks);
        if (shared.changes == changes)
            break;
    }
    return graph;
}

/// To the highest opset that a layer waits for and that keeps the meaning of every node. Says what is left waiting.
void raiseForLayers(Draft& draft, std::int64_t most, Shared& shared) {
    std::map<std::int64_t, std::string, std::greater<>> waiting;
    for (const auto& [op, opset] : shared.wanted)
        waiting[opset] = op;
    const std::int64_t before = draft.model.graph->opsetOf("").value_or(1);
    for (const auto& [opset, op] : waiting) {
        if (opset > most) {
            draft.note(fmt::format("{} stays spelled out, as it needs opset {}.", op, opset));
            continue;
        }
        const Result<> raised = attempt([&, to = opset] { raiseOpset(draft.model, to, draft.progress); });
        draft.progress.checkCancelled();
        if (!raised) {
            draft.note(fmt::format("{} stays spelled out: {}.", op, raised.error().cause));
            continue;
        }
        if (opset > before)
            draft.note(fmt::format("The opset rises from {} to {}, which {} needs.", before, opset, op));
        shared.inputsAreWeights = false;
        draft.model.graph = std::make_shared<const Graph>(simplified(*draft.model.graph, shared));
        return;
    }
}

/// Gives the tree the weights that the graph now has. Those that have stayed keep their places and ids.
void updateTree(Draft& draft, const Graph& before) {
    Graph graph = *draft.model.graph;
    std::unordered_map<std::string, NodePtr> olds;
    for (const GraphTensor& weight : weightsOf(before))
        olds[weight.name];
    Children leaves = leavesOf(draft.model.tree);
    for (const Child& leaf : leaves) {
        if (const auto old = olds.find(leaf.name); old != olds.end())
            old->second = leaf.node;
    }
    std::unordered_map<std::string, NodePtr> news;
    const ValueUses uses(graph);
    for (const GraphTensor& weight : weightsOf(graph)) {
        const NodePtr old = olds.contains(weight.name) ? olds.at(weight.name) : nullptr;
        Node node = old ? *old : Node{.kind = NodeKind::Param, .role = uses.roleOf(weight)};
        const bool isSame = old && old->tensor->source() == weight.tensor.source();
        node.tensor = weight.tensor;
        news[weight.name] = old;
        if (!isSame)
            news[weight.name] = makeNode(std::move(node));
        if (!old)
            leaves.push_back({weight.name, news[weight.name]});
    }
    std::erase_if(leaves, [&](const Child& leaf) {
        return leaf.name.empty() || (olds.contains(leaf.name) && !news.contains(leaf.name));
    });
    for (Child& leaf : leaves)
        leaf.node = news.contains(leaf.name) ? news.at(leaf.name) : leaf.node;
    for (Initializer& weight : graph.initializers)
        weight.tensorId = news.at(weight.name)->tensorId;
    draft.model.graph = std::make_shared<const Graph>(std::move(graph));
    replaceTree(draft, treeFromDottedNames(std::move(leaves)));
}

/// Joined layers round differently. Half precision shows that more, and a quantiser turns it into whole steps.
double toleranceFor(const Graph& main, const GraphTypes& types) {
    double tolerance = 1e-4;
    for (const auto& [name, type] : types.values) {
        const bool isHalf = type.element == ElementType::F16 || type.element == ElementType::BF16;
        tolerance = isHalf ? 1e-2 : tolerance;
    }
    forEachGraph(main, [&](const Graph& graph) {
        for (const GraphNode& node : graph.nodes)
            tolerance = node.op == "QuantizeLinear" || node.op.starts_with("DynamicQuantize") ? 2e-2 : tolerance;
    });
    return tolerance;
}

void prove(Draft& draft, const Model& before, double tolerance) {
    const RunComparison outcome = draft.context.compareRuns(before, draft.model, draft.progress);
    if (!outcome.failure.empty())
        refuse("the simplified graph does not run where the original does: " + outcome.failure,
               "Keep the model as it is.");
    if (outcome.error > tolerance)
        refuse(fmt::format("the simplified graph is off by {} in {}, and {} is allowed", formatNumber(outcome.error),
                           outcome.worst, formatNumber(tolerance)),
               "Keep the model as it is. If it is known to amplify rounding errors, give a larger 'tolerance'.");
    if (outcome.runs.empty())
        return draft.warn("The outputs were not compared, as the model could not be run: " + outcome.obstacle + ".");
    draft.note(fmt::format("The outputs {} in {} on made-up inputs{}.",
                           outcome.error == 0 ? "are equal" : "agree to " + formatNumber(outcome.error),
                           counted(outcome.runs.size(), "run"),
                           outcome.hasOpenAxes ? ": " + join(outcome.runs, "; ") : ""));
    if (outcome.hasOpenAxes && outcome.runs.size() == 1)
        draft.warn("Only one size of the open axes was compared, as no other could be run: " + outcome.obstacle + ".");
}

void noteChanges(Draft& draft, const Graph& before, const Shared& shared) {
    Texts parts;
    if (shared.folded > 0)
        parts.push_back(formatExactCount(shared.folded) + " folded into constants");
    if (shared.removed > 0)
        parts.push_back(formatExactCount(shared.removed) + " dropped");
    Texts layers;
    for (const auto& [kind, count] : shared.joined)
        layers.push_back(fmt::format("{} × {}", formatExactCount(count), kind));
    if (!layers.empty())
        parts.push_back("others joined into " + join(layers, ", "));
    const std::string counts = fmt::format("The graph goes from {} to {}", formatExactCount(nodeCountOf(before)),
                                           counted(nodeCountOf(*draft.model.graph), "node"));
    draft.notes.insert(draft.notes.begin(), noteThat(counts + (parts.empty() ? "" : ": " + join(parts, ", ")) + "."));
}

void simplifyGraph(Draft& draft, const Arguments& given) {
    const Model original = draft.model;
    const Graph before = GraphDraft(draft).graph;
    if (!before.trainingState.empty())
        refuse("the model has training graphs, which need its nodes and weights as they are");
    const GraphTypes types = undeclaredTypes(before, draft.progress);
    if (const Diagnostic* fault = firstNewFault({}, types))
        refuse(fmt::format("the graph has a fault at '{}'", fault->path), fault->message);

    Shared shared{draft.context, draft.progress};
    shared.inputsAreWeights = unsignedOf(findChild(original.metadata, "ir_version")).value_or(4) < 4;
    collectRanks(before, types, shared);
    draft.model.graph = std::make_shared<const Graph>(simplified(before, shared));
    raiseForLayers(draft, given.integer("max_opset"), shared);
    if (const std::size_t open = before.inputs.size() - before.requiredInputs().size();
        open > 0 && unsignedOf(findChild(original.metadata, "ir_version")).value_or(4) >= 4)
        draft.note(
            fmt::format("Not taken as constant, as the graph lists them as inputs: {}.", counted(open, "weight")));
    if (shared.changes == 0 && draft.model.graph->functions.size() == before.functions.size()) {
        draft.model = original;
        return draft.note("There is nothing to simplify.");
    }
    updateTree(draft, before);
    if (const GraphTypes after = undeclaredTypes(*draft.model.graph, draft.progress);
        const Diagnostic* fault = firstNewFault(types, after))
        refuse(fmt::format("the graph would break at '{}'", fault->path), fault->message);
    noteChanges(draft, before, shared);
    if (given.flag("compare") && draft.context.compareRuns != nullptr)
        prove(draft, original, given.has("tolerance") ? given.number("tolerance") : toleranceFor(before, types));
    else
        draft.warn("The outputs were not compared.");
}

}  // namespace

EditKind simplifyEdit() {
    using Type = Parameter::Type;
    return {"graph_simplify",
            "Simplify",
            "Folds constants, drops the nodes that do nothing, and joins layers that the exporter spelled out. Both "
            "graphs are then run, and must agree.",
            {{.name = "max_opset",
              .label = "Raise the opset up to",
              .type = Type::Integer,
              .fallback = highestOpset,
              .help = "LayerNorm needs 17, GELU 20 and RMSNorm 23."},
             {.name = "tolerance",
              .label = "Tolerance",
              .type = Type::Number,
              .optional = true,
              .help = "The relative error of an output: 1e-4 in f32."},
             {"compare", "Run both graphs and compare their outputs", Type::Flag, true}},
            simplifyGraph,
            summary("Simplify the graph")};
}

}  // namespace ember
