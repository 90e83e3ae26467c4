#include "core/runtime/engine/program.h"

#include "core/base/error.h"
#include "core/base/limits.h"
#include "core/graph/operators.h"
#include "core/graph/topology.h"
#include "core/runtime/engine/call.h"
#include "core/runtime/engine/expansion.h"

#include <fmt/format.h>

#include <algorithm>
#include <unordered_map>

namespace ember::runtime {
namespace {

/// The names that the nodes of a graph, or of one call of a function, can see.
struct Scope {
    std::int64_t opset = 0;
    std::map<std::string, Attribute> arguments;
    bool isFunction = false;
    std::unordered_map<std::string, ValueId> ids;
};

/// The node itself, or a copy with the caller's attributes in place of references.
std::shared_ptr<const GraphNode> withArguments(const GraphPtr& graph, const GraphNode& node, const Scope& scope) {
    if (std::ranges::all_of(node.attributes, &std::string::empty, &Attribute::reference))
        return {graph, &node};
    auto copy = std::make_shared<GraphNode>(node);
    copy->attributes.clear();
    for (const Attribute& attribute : node.attributes) {
        if (attribute.reference.empty())
            copy->attributes.push_back(attribute);
        else if (scope.arguments.contains(attribute.reference))
            copy->attributes.push_back({attribute.name, scope.arguments.at(attribute.reference).content});
    }
    return copy;
}

class Lowering {
public:
    Lowering(const Graph& main, std::uint64_t& nodesSeen, Lowering* outer = nullptr, Scope* outerScope = nullptr)
        : m_main(main), m_nodesSeen(nodesSeen), m_outer(outer), m_outerScope(outerScope) {}

    Program lowerGraph(const GraphPtr& graph, Scope scope, std::size_t depth) {
        for (const Value& input : graph->inputs)
            m_program.inputs.push_back(define(scope, input.name));
        m_program.declaredInputs = graph->inputs.size();
        addGraph(graph, scope, std::nullopt, depth);
        for (const Value& output : graph->outputs) {
            m_program.outputs.push_back(resolve(scope, output.name));
            m_program.outputTypes.push_back(output.type);
        }
        return std::move(m_program);
    }

private:
    ValueId define(Scope& scope, const std::string& name) {
        m_program.names.push_back(scope.isFunction ? "" : name);
        return scope.ids[name] = m_program.names.size() - 1;
    }

    ValueId resolve(Scope& scope, const std::string& name) {
        if (const auto found = scope.ids.find(name); found != scope.ids.end())
            return found->second;
        if (m_outer == nullptr || scope.isFunction)
            fail(ErrorCode::InvalidArgument, fmt::format("nothing gives the value '{}' before it is needed", name),
                 "The graph has a cycle or a loose end; `check` lists them.");
        m_captured.push_back(m_outer->resolve(*m_outerScope, name));
        m_program.inputs.push_back(define(scope, name));
        return m_program.inputs.back();
    }

    void addGraph(const GraphPtr& graph, Scope& scope, std::optional<std::size_t> origin, std::size_t depth) {
        limits::nesting.check(depth);
        for (const Initializer& each : graph->initializers) {
            const ValueId id = scope.ids.contains(each.name) ? scope.ids[each.name] : define(scope, each.name);
            m_program.constants[id] = each.tensor;
        }
        for (const std::size_t position : Topology(*graph).order) {
            limits::graphNodes.check(++m_nodesSeen);
            const auto node = withArguments(graph, graph->nodes[position], scope);
            std::vector<ValueId> inputs;
            for (const std::string& name : node->inputs)
                inputs.push_back(name.empty() ? noValue : resolve(scope, name));
            if (const Function* function = functionCalledBy(*node, m_main))
                addCall(*node, *function, inputs, scope, origin.value_or(position), depth);
            else
                addStep({.node = node, .inputs = inputs, .origins = {origin.value_or(position)}}, scope, depth);
        }
    }

    void addStep(Step step, Scope& scope, std::size_t depth) {
        step.opset = scope.opset;
        step.operation = step.node->op;
        step.ofWeights = std::make_shared<Derived>();
        step.kernel = findKernel(*step.node, scope.opset);
        require(step.kernel != nullptr, "an operator inside a function cannot be run: " + step.node->op);
        if (step.kernel->expand != nullptr && addExpansion(step, scope))
            return;
        for (const Attribute& attribute : step.node->attributes) {
            const auto* graph = std::get_if<GraphPtr>(&attribute.content);
            if (graph == nullptr)
                continue;
            Lowering inner(m_main, m_nodesSeen, this, &scope);
            Program body = inner.lowerGraph(*graph, {scope.opset, scope.arguments}, depth + 1);
            body.firstCapture = step.inputs.size();
            step.inputs.insert(step.inputs.end(), inner.m_captured.begin(), inner.m_captured.end());
            step.bodies[attribute.name] = std::make_shared<const Program>(std::move(body));
        }
        for (const std::string& name : step.node->outputs)
            step.outputs.push_back(name.empty() ? noValue : define(scope, name));
        m_program.steps.push_back(std::move(step));
    }

    /// False where the kernel would rather run the node as it is.
    bool addExpansion(const Step& step, Scope& scope) {
        const std::size_t stepsBefore = m_program.steps.size();
        const ValueId firstNew = m_program.names.size();
        Expansion expansion(step, m_program);
        try {
            step.kernel->expand(expansion);
            if (m_program.steps.size() == stepsBefore && step.kernel->run != nullptr)
                return false;
            for (std::size_t index = 0; index < step.node->outputs.size(); ++index) {
                if (!expansion.wants(index))
                    continue;
                ValueId id = expansion.results[index];
                require(id != noValue, fmt::format("it has no output {}", index));
                if (id < firstNew || !m_program.names[id].empty() || m_program.constants.contains(id))
                    id = expansion.add("Identity", {id});
                const std::string& name = step.node->outputs[index];
                m_program.names[id] = scope.isFunction ? "" : name;
                scope.ids[name] = id;
            }
        } catch (const Failure&) {
            blame(step);
        }
        return true;
    }

    void addCall(const GraphNode& node, const Function& function, const std::vector<ValueId>& inputs, Scope& scope,
                 std::size_t origin, std::size_t depth) {
        const Graph& body = *function.body;
        require(node.outputs.size() <= body.outputs.size(), "a call wants more outputs than its function has");
        Scope inner{.opset = body.opsetOf("").value_or(scope.opset), .isFunction = true};
        for (const auto* attributes : {&function.attributes, &node.attributes}) {
            for (const Attribute& attribute : *attributes) {
                if (!std::holds_alternative<std::monostate>(attribute.content))
                    inner.arguments[attribute.name] = attribute;
            }
        }
        for (std::size_t index = 0; index < body.inputs.size(); ++index)
            inner.ids[body.inputs[index].name] = index < inputs.size() ? inputs[index] : noValue;
        addGraph(function.body, inner, origin, depth + 1);
        // A result may be one of the arguments, so it takes a step to give it the caller's name.
        for (std::size_t index = 0; index < node.outputs.size(); ++index) {
            if (node.outputs[index].empty())
                continue;
            const std::string& result = body.outputs[index].name;
            GraphNode identity{
                .name = node.name, .op = "Identity", .inputs = {result}, .outputs = {node.outputs[index]}};
            addStep({.node = std::make_shared<const GraphNode>(std::move(identity)),
                     .inputs = {resolve(inner, result)},
                     .origins = {origin}},
                    scope, depth);
        }
    }

    const Graph& m_main;
    std::uint64_t& m_nodesSeen;
    Lowering* m_outer;
    Scope* m_outerScope;
    std::vector<ValueId> m_captured;  ///< In the outer program's numbers.
    Program m_program;
};

class MissingSearch {
public:
    explicit MissingSearch(const Graph& main) : m_main(main) {}

    void visit(const Graph& graph, std::int64_t opset, std::size_t depth) {
        limits::nesting.check(depth);
        for (const GraphNode& node : graph.nodes) {
            const Function* function = functionCalledBy(node, m_main);
            if (function == nullptr && findKernel(node, opset) == nullptr)
                found[describeMissing(node, opset)].push_back(labelOf(node));
            if (function != nullptr && m_visited.insert(function).second)
                visit(*function->body, function->body->opsetOf("").value_or(opset), depth + 1);
            for (const GraphPtr& body : node.subgraphs())
                visit(*body, opset, depth + 1);
        }
    }

    std::map<std::string, std::vector<std::string>> found;

private:
    const Graph& m_main;
    std::set<const Function*> m_visited;
};

/// Files from before opsets were recorded follow the first.
std::int64_t opsetOf(const Graph& main) {
    return main.opsetOf("").value_or(1);
}

}  // namespace

Program lower(const std::shared_ptr<const Graph>& graph) {
    std::uint64_t nodesSeen = 0;
    return Lowering(*graph, nodesSeen).lowerGraph(graph, {opsetOf(*graph)}, 0);
}

std::vector<MissingOperator> missingOperators(const Graph& graph) {
    MissingSearch search(graph);
    search.visit(graph, opsetOf(graph), 0);
    std::vector<MissingOperator> missing;
    missing.reserve(search.found.size());
    for (auto& [op, nodes] : search.found)
        missing.push_back({op, std::move(nodes)});
    return missing;
}

}  // namespace ember::runtime
