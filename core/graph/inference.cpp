#include "core/graph/inference.h"

#include "core/base/error.h"
#include "core/base/limits.h"
#include "core/base/progress.h"
#include "core/base/text.h"
#include "core/base/transformed.h"
#include "core/graph/node_view.h"
#include "core/graph/operators.h"
#include "core/graph/topology.h"

#include <fmt/format.h>

#include <algorithm>

namespace ember {
namespace {

using Form = ValueType::Form;

/// Bodies are inferred again for each call and each round of a loop, which nesting can make exponential.
constexpr std::size_t mostRepeatedNodes = 500'000;
constexpr std::size_t mostFindings = 100;

/// Runs a rule, and leaves the outputs in a state that later rules can trust.
void applyRule(const Operator& op, NodeView& view) {
    try {
        op.infer(view);
    } catch (const Unknowable&) {  // NOLINT(bugprone-empty-catch): the outputs keep what was found until then
    }
    for (std::size_t index = 0; index < view.node.outputs.size(); ++index) {
        ValueInfo& output = view.outputs[index];
        if (output.shape) {
            limits::rank.check(output.shape->size());
            if (std::ranges::any_of(*output.shape,
                                    [](const SymbolicDim& axis) { return axis.number().value_or(0) < 0; }))
                rejectNode(fmt::format("its output would have the shape {}", formatShape(*output.shape)));
        }
        const auto fits = [&](const auto& elements) {
            return elements && fixedShapeOf(output) && productOf(*output.shape).is(std::ssize(*elements));
        };
        if (!fits(output.integers))
            output.integers.reset();
        if (!fits(output.reals))
            output.reals.reset();
    }
}

Flops flopsOf(const Operator& op, const NodeView& view) {
    try {
        const double count = op.flops != nullptr ? op.flops(view) : 0;
        return {count, view.guessed};
    } catch (const Unknowable&) {
        return {0, true};
    }
}

/// Adds to `info` what only the declaration knows. False where the two contradict each other.
bool refine(ValueInfo& info, const ValueInfo& declared) {
    if (info.form == Form::Unknown ||
        (info.form == Form::Tensor && info.element == ElementType::Unknown && !info.shape)) {
        info = declared;
        return true;
    }
    if (info.form != declared.form)  // an optional may be given as what it holds
        return declared.form == Form::Unknown || declared.form == Form::Optional || info.form == Form::Optional;
    if (info.element == ElementType::Unknown)
        info.element = declared.element;
    if (declared.element != ElementType::Unknown && info.element != declared.element)
        return false;
    if (!info.opaqueName.empty() && !declared.opaqueName.empty() && info.opaqueName != declared.opaqueName)
        return false;
    if (!info.inner.empty() && !declared.inner.empty())
        return refine(info.inner[0], declared.inner[0]);
    if (!info.shape)
        info.shape = declared.shape;
    if (!declared.shape)
        return true;
    if (info.shape->size() != declared.shape->size())
        return false;
    for (std::size_t axis = 0; axis < info.shape->size(); ++axis) {
        SymbolicDim& known = (*info.shape)[axis];
        const SymbolicDim& stated = (*declared.shape)[axis];
        if (known.number() && stated.number() && !known.equals(stated))
            return false;
        if (known.isNameless() && !stated.isUnknown())
            known = stated;
    }
    return true;
}

/// The values that a graph's nodes can read, and how to read the nodes.
struct Scope {
    const Scope* outer = nullptr;
    std::optional<std::int64_t> opset;
    const std::vector<Attribute>* arguments = nullptr;  ///< Of the function that the graph is in.
    bool surelyRuns = true;
    std::unordered_map<std::string_view, ValueInfo> values;

    const ValueInfo* find(std::string_view name) const {
        for (const Scope* scope = this; scope != nullptr; scope = scope->outer) {
            if (const auto found = scope->values.find(name); found != scope->values.end())
                return &found->second;
        }
        return nullptr;
    }
};

/// What all graphs of one model share.
struct Shared {
    const SymbolSizes& sizes;
    Progress& progress;
    std::map<std::tuple<std::string_view, std::string_view, std::string_view>, const Function*> functions;
    std::vector<const Function*> calls;
    std::set<const Graph*> seen;
    std::set<std::string> unknownOperators;
    std::size_t depth = 0;
    std::size_t repeatedNodes = 0;
    std::uint64_t namelessCount = 0;
};

class GraphInference {
public:
    GraphInference(Shared& shared, const Graph& graph, Scope scope)
        : m_shared(shared), m_graph(graph), m_topology(graph), m_scope(std::move(scope)) {}

    /// `inputs` are what a caller passes; those of a main graph are as declared. Returns the outputs.
    std::vector<ValueInfo> run(const std::vector<std::optional<ValueInfo>>& inputs) {
        m_types.flops.resize(m_graph.nodes.size());
        m_types.values.reserve(m_graph.nodes.size());
        m_scope.values.reserve(m_graph.nodes.size());
        for (const auto* values : {&m_graph.values, &m_graph.outputs}) {
            for (const Value& value : *values)
                m_declared[value.name] = &value.type;
        }
        defineInputs(inputs);
        reportCycles();
        for (const std::size_t node : m_topology.order) {
            m_shared.progress.advance(m_shared.depth == 0 ? 1 : 0);
            visit(node);
        }
        std::vector<ValueInfo> outputs;
        for (const Value& output : m_graph.outputs) {
            const ValueInfo* info = m_scope.find(output.name);
            if (info == nullptr)
                report({.severity = Severity::Error,
                        .message = "Nothing in the graph gives this output.",
                        .path = output.name,
                        .check = "dangling_output"});
            outputs.push_back(info != nullptr ? *info : ValueInfo());
        }
        return outputs;
    }

    GraphTypes takeTypes() { return std::move(m_types); }

private:
    void report(Diagnostic finding) {
        if (m_counts[finding.check]++ < mostFindings)
            m_types.findings.push_back(std::move(finding));
    }

    void report(std::string check, Severity severity, std::vector<std::size_t> nodes, std::string message) {
        report({.severity = severity,
                .message = std::move(message),
                .path = labelOf(m_graph.nodes[nodes.front()]),
                .check = std::move(check),
                .nodes = std::move(nodes)});
    }

    void define(std::string_view name, ValueInfo info) {
        if (info.shape) {
            for (SymbolicDim& axis : *info.shape)
                axis = axis.isUnknown() ? SymbolicDim::nameless(++m_shared.namelessCount) : axis;
        }
        m_types.values.insert_or_assign(std::string(name), typeOf(info));
        m_scope.values.insert_or_assign(name, std::move(info));
    }

    void defineInputs(const std::vector<std::optional<ValueInfo>>& given) {
        for (const Initializer& initializer : m_graph.initializers)
            define(initializer.name, infoOf(initializer.tensor));
        for (std::size_t index = 0; index < m_graph.inputs.size(); ++index) {
            const Value& input = m_graph.inputs[index];
            ValueInfo declared = infoOf(input.type, m_shared.sizes);
            if (index < given.size() && given[index]) {
                ValueInfo info = *given[index];
                // A loop's body often declares the shapes of its first turn only.
                declared.shape.reset();
                refine(info, declared);
                define(input.name, std::move(info));
            } else if (index < given.size()) {
                m_leftOut.insert(input.name);
            } else if (!m_scope.values.contains(input.name)) {
                define(input.name, std::move(declared));
            }
        }
    }

    void reportCycles() {
        for (const std::vector<std::size_t>& cycle : m_topology.cycles) {
            std::vector<std::string> labels;
            for (const std::size_t node : cycle) {
                labels.push_back(labelOf(m_graph.nodes[node]));
                for (const std::string& output : m_graph.nodes[node].outputs) {
                    if (!m_scope.values.contains(output) && m_awaited.insert(output).second)
                        m_scope.values[output] = {};
                }
            }
            report("cycle", Severity::Error, cycle,
                   cycle.size() == 1 ? "The node reads its own output, so it can never run."
                                     : fmt::format("A cycle of {} can never run: {}.", counted(cycle.size(), "node"),
                                                   listSome(labels)));
        }
    }

    std::vector<const ValueInfo*> inputsOf(std::size_t position) {
        static const ValueInfo unknown;
        const GraphNode& node = m_graph.nodes[position];
        std::vector<const ValueInfo*> inputs;
        inputs.reserve(node.inputs.size());
        for (const std::string& name : node.inputs) {
            const ValueInfo* info = name.empty() ? nullptr : m_scope.find(name);
            if (info == nullptr && !name.empty() && !m_leftOut.contains(name)) {
                report("dangling_input", Severity::Error, {position},
                       fmt::format("It reads '{}', which nothing gives.", name));
                info = &unknown;
            }
            inputs.push_back(info);
        }
        const auto comesLater = [&](std::size_t other) { return other > position; };
        if (m_topology.cycles.empty() && !m_counts.contains("node_order") &&
            std::ranges::any_of(m_topology.predecessors[position], comesLater))
            report("node_order", Severity::Warning, {position},
                   "It comes before a node that it needs. ONNX asks for the order in which nodes can run.");
        return inputs;
    }

    /// The node with the attributes that it takes from the function's caller filled in.
    std::optional<GraphNode> withArguments(const GraphNode& node) const {
        if (m_scope.arguments == nullptr ||
            std::ranges::all_of(node.attributes, [](const Attribute& each) { return each.reference.empty(); }))
            return std::nullopt;
        GraphNode bound = node;
        bound.attributes.clear();
        for (const Attribute& attribute : node.attributes) {
            const auto argument = std::ranges::find(*m_scope.arguments, attribute.reference, &Attribute::name);
            if (attribute.reference.empty())
                bound.attributes.push_back(attribute);
            else if (argument != m_scope.arguments->end() && argument->content.index() != 0)
                bound.attributes.push_back({attribute.name, argument->content});
        }
        return bound;
    }

    void visit(std::size_t position) {
        const std::optional<GraphNode> bound = withArguments(m_graph.nodes[position]);
        const GraphNode& node = bound ? *bound : m_graph.nodes[position];
        const std::vector<const ValueInfo*> inputs = inputsOf(position);
        m_bodies.clear();
        std::vector<ValueInfo> outputs;
        SymbolicDim bodyRuns = 1;
        const auto function = m_shared.functions.find({node.domain, node.op, node.overload});
        try {
            if (function != m_shared.functions.end())
                outputs = call(*function->second, node, inputs, position);
            else if (const Operator* op = operatorOf(node, position))
                outputs = apply(*op, node, inputs, position, bodyRuns);
        } catch (const Failure& failure) {
            if (failure.error().code == ErrorCode::Cancelled)
                throw;
            m_types.flops[position].partial = true;
            if (m_scope.surelyRuns)
                report("invalid_node", Severity::Error, {position},
                       fmt::format("{}: {}.", node.op, failure.error().cause));
        }
        collectBodies(position,
                      function != m_shared.functions.end() ? std::vector{function->second->body}
                                                           : m_graph.nodes[position].subgraphs(),
                      bodyRuns);
        outputs.resize(node.outputs.size());
        for (std::size_t index = 0; index < outputs.size(); ++index)
            defineOutput(position, m_graph.nodes[position].outputs[index], std::move(outputs[index]));
    }

    const Operator* operatorOf(const GraphNode& node, std::size_t position) {
        if (const Operator* op = findOperator(node, m_scope.opset.value_or(newestOpset)))
            return op;
        const Operator* op = findOperator(node);
        m_types.flops[position].partial = true;
        const std::string name = node.domain.empty() ? node.op : node.domain + "." + node.op;
        if (m_shared.unknownOperators.insert(name).second)
            report("unknown_operator", Severity::Warning, {position},
                   op != nullptr
                       ? fmt::format("{} needs opset {}, and the graph has {}.", name, op->opsets.first, *m_scope.opset)
                       : fmt::format("The operator {} is unknown, and so are the shapes that it gives.", name));
        return nullptr;
    }

    std::vector<ValueInfo> apply(const Operator& op, const GraphNode& node, const std::vector<const ValueInfo*>& inputs,
                                 std::size_t position, SymbolicDim& bodyRuns) {
        NodeView view(node, m_scope.opset.value_or(newestOpset), inputs);
        view.inferBody = [this](const Graph& body, std::vector<ValueInfo> given, bool surelyRuns) {
            return descend(body, {std::make_move_iterator(given.begin()), std::make_move_iterator(given.end())},
                           innerScope(surelyRuns));
        };
        applyRule(op, view);
        m_types.flops[position] = flopsOf(op, view);
        bodyRuns = view.bodyRuns;
        return std::move(view.outputs);
    }

    std::vector<ValueInfo> call(const Function& function, const GraphNode& node,
                                const std::vector<const ValueInfo*>& inputs, std::size_t position) {
        if (std::ranges::count(m_shared.calls, &function) > 0)
            rejectNode("the function calls itself");
        if (inputs.size() > function.body->inputs.size() || node.outputs.size() > function.body->outputs.size())
            rejectNode("the function has fewer inputs or outputs than the node");
        std::vector<Attribute> arguments = node.attributes;
        arguments.insert(arguments.end(), function.attributes.begin(), function.attributes.end());
        std::vector<std::optional<ValueInfo>> given(function.body->inputs.size());
        for (std::size_t index = 0; index < inputs.size(); ++index)
            given[index] = inputs[index] != nullptr ? std::optional(*inputs[index]) : std::nullopt;
        const auto opset = function.body->opsetOf("");
        m_shared.calls.push_back(&function);
        std::vector<ValueInfo> outputs =
            descend(*function.body, given, {nullptr, opset ? opset : m_scope.opset, &arguments, m_scope.surelyRuns});
        m_shared.calls.pop_back();
        m_types.flops[position].partial = !m_bodies.contains(function.body.get());
        return outputs;
    }

    Scope innerScope(bool surelyRuns) const {
        return {&m_scope, m_scope.opset, m_scope.arguments, m_scope.surelyRuns && surelyRuns};
    }

    std::vector<ValueInfo> descend(const Graph& body, const std::vector<std::optional<ValueInfo>>& inputs,
                                   Scope scope) {
        const bool isRepeated = !m_shared.seen.insert(&body).second;
        if (isRepeated)
            m_shared.repeatedNodes += body.nodes.size() + body.inputs.size() + body.initializers.size() + 1;
        if (m_shared.depth >= limits::nesting.most || (isRepeated && m_shared.repeatedNodes > mostRepeatedNodes))
            return std::vector<ValueInfo>(body.outputs.size());
        ++m_shared.depth;
        GraphInference inner(m_shared, body, std::move(scope));
        inner.m_leftOut = inner.m_scope.outer != nullptr ? m_leftOut : std::set<std::string_view>();
        std::vector<ValueInfo> outputs = inner.run(inputs);
        --m_shared.depth;
        m_bodies[&body] = inner.takeTypes();
        return outputs;
    }

    void collectBodies(std::size_t position, const std::vector<GraphPtr>& bodies, const SymbolicDim& runs) {
        Flops heaviest;
        for (const GraphPtr& body : bodies) {
            if (!m_bodies.contains(body.get()) && !m_graph.nodes[position].subgraphs().empty())
                descend(*body, {}, innerScope(false));
            const GraphTypes& types = m_types.bodies[position].emplace_back(std::move(m_bodies[body.get()]));
            const Flops flops = types.totalFlops();
            heaviest = {std::max(heaviest.count, flops.count), heaviest.partial || flops.partial || !runs.number()};
            for (const Diagnostic& finding : types.findings) {
                const bool isNested = finding.message.starts_with("Inside");
                report(finding.check, finding.severity, {position},
                       isNested ? finding.message : fmt::format("Inside, at '{}': {}", finding.path, finding.message));
            }
        }
        m_types.flops[position] += {heaviest.count * runs.estimate(), heaviest.partial};
    }

    void defineOutput(std::size_t position, const std::string& name, ValueInfo info) {
        if (name.empty())
            return;
        if (m_scope.values.contains(name) && m_awaited.erase(name) == 0)
            return report("duplicate_value", Severity::Error, {position},
                          fmt::format("It gives '{}', which already exists.", name));
        // The declarations inside a function hold for one caller at best.
        if (const auto declared = m_declared.find(name); declared != m_declared.end() && m_shared.calls.empty()) {
            ValueInfo refined = info;
            if (refine(refined, infoOf(*declared->second, m_shared.sizes)))
                info = std::move(refined);
            else if (m_scope.surelyRuns)
                report("declared_type", Severity::Warning, {position},
                       fmt::format("The file declares '{}' as {}, and the node gives {}.", name,
                                   formatType(*declared->second), formatType(typeOf(info))));
        }
        define(name, std::move(info));
    }

    Shared& m_shared;
    const Graph& m_graph;
    const Topology m_topology;
    Scope m_scope;
    GraphTypes m_types;
    std::unordered_map<std::string_view, const ValueType*> m_declared;
    std::set<std::string_view> m_leftOut;         ///< The inputs of a function that its caller does not pass.
    std::set<std::string_view> m_awaited;         ///< The outputs along a cycle that have not been visited yet.
    std::map<const Graph*, GraphTypes> m_bodies;  ///< Of the node being visited.
    std::map<std::string, std::size_t> m_counts;
};

void addSymbols(const ValueType& type, std::set<std::string>& seen, std::vector<std::string>& symbols) {
    for (const Dimension& axis : type.shape.value_or(std::vector<Dimension>())) {
        if (!axis.size && !axis.symbol.empty() && axis.symbol != "?" && seen.insert(axis.symbol).second)
            symbols.push_back(axis.symbol);
    }
    for (const ValueType& inner : type.inner)
        addSymbols(inner, seen, symbols);
}

}  // namespace

std::string describeFinding(const Diagnostic& finding) {
    return fmt::format("{} '{}': {}", finding.nodes.empty() ? "Value" : "Node", finding.path, finding.message);
}

Flops& Flops::operator+=(const Flops& other) {
    count += other.count;
    partial |= other.partial;
    return *this;
}

std::string formatFlops(const Flops& flops) {
    if (flops.partial && flops.count == 0)
        return "unknown";
    constexpr std::string_view prefixes[] = {"", "k", "M", "G", "T", "P", "E"};
    double amount = flops.count;
    std::size_t scale = 0;
    for (; amount >= 999.95 && scale + 1 < std::size(prefixes); ++scale)
        amount /= 1000;
    return fmt::format("{}{:.{}f} {}FLOP", flops.partial ? "at least " : "", amount, scale == 0 ? 0 : 1,
                       prefixes[scale]);
}

const ValueType& GraphTypes::typeOf(const std::string& value) const {
    static const ValueType unknown;
    const auto found = values.find(value);
    return found != values.end() ? found->second : unknown;
}

Flops GraphTypes::totalFlops() const {
    Flops total;
    for (const Flops& each : flops)
        total += each;
    return total;
}

std::vector<std::string> symbolsOf(const Graph& graph) {
    std::set<std::string> seen;
    std::vector<std::string> symbols;
    for (const Value& input : graph.requiredInputs())
        addSymbols(input.type, seen, symbols);
    return symbols;
}

GraphTypes inferTypes(const Graph& graph, const SymbolSizes& sizes, Progress& progress) {
    progress.begin("Inferring shapes", graph.nodes.size());
    Shared shared{sizes, progress};
    for (const Function& function : graph.functions)
        shared.functions[{function.domain, function.body->name, function.overload}] = &function;
    GraphInference inference(shared, graph, {.opset = graph.opsetOf("")});
    inference.run({});
    return inference.takeTypes();
}

std::vector<ValueInfo> inferNode(const GraphNode& node, std::int64_t opset, std::span<const ValueInfo* const> inputs) {
    const Operator* op = findOperator(node);
    if (op == nullptr)
        fail(ErrorCode::Unsupported, fmt::format("the operator {} is unknown", node.op));
    NodeView view(node, opset, inputs);
    // With no graph around it, only a flat body that reads nothing but its own values can be followed.
    view.inferBody = [opset](const Graph& body, std::vector<ValueInfo> given, bool surelyRuns) {
        if (!surelyRuns)
            throw Unknowable();
        std::map<std::string_view, ValueInfo> known;
        const auto infoNamed = [&](std::string_view name) -> const ValueInfo* {
            if (!known.contains(name))
                throw Unknowable();
            return &known.at(name);
        };
        for (std::size_t index = 0; index < given.size(); ++index)
            known[body.inputs[index].name] = std::move(given[index]);
        for (const GraphNode& each : body.nodes) {
            if (findOperator(each) == nullptr || !each.subgraphs().empty())
                throw Unknowable();
            for (std::size_t index = 0; ValueInfo & info : inferNode(each, opset, transformed(each.inputs, infoNamed)))
                known[each.outputs[index++]] = std::move(info);
        }
        return transformed(body.outputs, [&](const Value& output) { return *infoNamed(output.name); });
    };
    applyRule(*op, view);
    view.outputs.resize(node.outputs.size());
    return std::move(view.outputs);
}

}  // namespace ember
