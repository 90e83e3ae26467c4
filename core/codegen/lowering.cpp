#include "core/base/error.h"
#include "core/base/text.h"
#include "core/codegen/folded_layers.h"
#include "core/codegen/fusion.h"
#include "core/codegen/rules/rules.h"
#include "core/codegen/rust/names.h"
#include "core/graph/guards.h"
#include "core/graph/operators.h"
#include "core/graph/passes/dead_nodes.h"
#include "core/graph/topology.h"

#include <fmt/format.h>

#include <algorithm>
#include <span>
#include <unordered_set>

namespace ember::codegen {
namespace {

const Rule* ruleFor(const GraphNode& node) {
    static const Rules rules = [] {
        Rules all;
        for (const auto add : {addActivationRules, addArithmeticRules, addAttentionRules, addControlFlowRules,
                               addConvolutionRules, addEinsumRules, addGeneratorRules, addIndexingRules, addLayerRules,
                               addLayoutRules, addNormRules, addPoolingRules, addQuantisationRules, addRecurrentRules,
                               addReductionRules, addResizeRules, addScatterRules, addSignalRules})
            add(all);
        all["Shape"] = all["Size"] = computeOnHost;
        return all;
    }();
    const auto found = isDefaultDomain(node.domain) ? rules.find(node.op) : rules.end();
    return found != rules.end() ? &found->second : nullptr;
}

Steps fusedSteps(const Graph& graph, folding::Evaluator evaluate, Progress& progress) {
    Steps steps = folding::foldConstants(graph, evaluate, progress);
    fuseLayers(steps, graph);
    restoreFoldedLayers(steps);
    return steps;
}

class Lowerer {
public:
    Lowerer(Source& source, folding::Evaluator evaluate, Progress& progress)
        : m_source(source), m_graph(*source.graph),
          m_lowering{source.target, fusedSteps(m_graph, evaluate, progress), evaluate, progress,
                     [this](const Step& step) { addStep(step); }} {}

    Program run() {
        for (const Value& input : m_graph.requiredInputs())
            addInput(input);
        m_lowering.progress.begin("Generating code", m_lowering.steps.steps.size());
        for (const Step& step : m_lowering.steps.steps) {
            m_lowering.progress.advance(1);
            addStep(step);
        }
        for (const Value& output : m_graph.outputs)
            addOutput(output);
        if (m_graph.outputs.empty())
            m_source.obstacles.push_back({.subject = m_graph.name, .reason = "the graph has no outputs"});
        dropUnused();
        cancelInverses(m_lowering.program);
        for (const std::string& note : m_lowering.notes)
            m_source.diagnostics.push_back(warningThat(note));
        if (std::ranges::any_of(m_graph.nodes, holdsGuard))
            m_source.diagnostics.push_back(warningThat("The code leaves out the graph's guards, so it may give wrong "
                                                       "results for inputs that the model refuses."));
        noteElementTypes();
        return std::move(m_lowering.program);
    }

private:
    Port portOf(const Value& value, const std::vector<Port>& earlier, std::string_view noun) const {
        const Known& known = m_lowering.steps[value.name];
        // "input.1" and "33" are an exporter's.
        const std::string words = snakeCase(value.name);
        const bool saysNothing =
            words.find_first_not_of("0123456789_", words.starts_with(noun) ? noun.size() : 0) == std::string::npos;
        const std::string name =
            numbered(identifier(saysNothing ? noun : value.name, noun), [&](const std::string& each) {
                return std::ranges::find(earlier, each, &Port::identifier) != earlier.end();
            });
        return {value.name,
                name,
                typeOf(known.info),
                kindOf(known.info).value_or(Kind::Float),
                std::max<std::size_t>(known.info.shape ? known.info.shape->size() : 1, 1),
                known.isRandom};
    }

    void addInput(const Value& input) {
        const Port port = portOf(input, m_source.inputs, "input");
        const ValueInfo& info = m_lowering.steps[input.name].info;
        if (!kindOf(info) || !info.shape) {
            m_source.obstacles.push_back(
                {.subject = input.name,
                 .reason =
                     fmt::format("Burn needs a tensor of numbers or bools with a known rank, and this input is {}",
                                 formatType(input.type))});
            m_blocked.insert(input.name);
        }
        Program& program = m_lowering.program;
        m_lowering.homes[input.name].variable = program.variables.size();
        program.inputs.push_back(program.variables.size());
        program.variables.push_back({Variable::Holds::Tensor, port.kind, port.rank, port.identifier, true});
        m_source.inputs.push_back(port);
    }

    static void generate(const Step& step, Emitter& emitter) {
        const Rule* rule = ruleFor(step.node);
        if (!step.fault.empty())
            refuse(step.fault);
        if (rule == nullptr)
            refuse("no Burn code is known for this operator");
        if (!emitter.wants(0) || !computeOnHost(emitter))
            (*rule)(emitter);
        followCondition(emitter);
    }

    void addStep(const Step& step) {
        const GraphNode& first = *step.first;
        const std::size_t statements = m_lowering.program.statements.size();
        Emitter emitter(m_lowering, step);
        const Result<> done = attempt([&] { generate(step, emitter); });
        if (done)
            return;
        if (done.error().code == ErrorCode::Cancelled || done.error().code == ErrorCode::FileChanged)
            fail(done.error());
        std::vector<Statement>& all = m_lowering.program.statements;
        if (std::ranges::any_of(std::span(all).subspan(statements), &Statement::opens)) {  // none may stay open
            all.resize(statements);
            std::ranges::fill(m_lowering.knownSizes, Sizes());
        }
        // What an obstacle has left unknown is not the fault of the nodes after it.
        const bool isConsequence =
            ruleFor(step.node) != nullptr && std::ranges::any_of(valuesReadBy(step), [&](std::string_view name) {
                return m_blocked.contains(std::string(name));
            });
        if (!isConsequence)
            m_source.obstacles.push_back({step.nodes.front(), labelOf(first),
                                          isDefaultDomain(first.domain) ? first.op : first.domain + '.' + first.op,
                                          done.error().code == ErrorCode::Internal
                                              ? "its inputs and attributes do not fit together"
                                              : done.error().cause});
        for (const std::string& name : step.node.outputs) {
            const ValueInfo& info = m_lowering.steps[name].info;
            if (!name.empty() && (!info.shape || !kindOf(info)))
                m_blocked.insert(name);
        }
        emitter.givePlaceholders();
    }

    void addOutput(const Value& output) {
        const Step step{.node = {.op = "Identity", .inputs = {output.name}}, .first = std::make_shared<GraphNode>()};
        Emitter emitter(m_lowering, step);
        const Port port = portOf(output, m_source.outputs, "output");
        const Result<Term> term = attempt([&] {
            if (!m_lowering.steps.values.contains(output.name))
                refuse("nothing in the graph gives this output");
            return emitter.tensor(0);
        });
        if (!term && !m_blocked.contains(output.name))
            m_source.obstacles.push_back({.subject = output.name, .reason = term.error().cause});
        const Lowering::Home home = m_lowering.homes[output.name];
        const Term unknown{home.variable ? variable(*home.variable) : call("todo!"), port.kind, port.rank};
        const std::size_t result = emitter.keep(term.value_or(unknown), port.identifier).expr.id;
        Program& program = m_lowering.program;
        if (m_graph.outputs.size() > 1 && !program.variables[result].keepsHint) {
            program.variables[result].hint = port.identifier;
            program.variables[result].keepsHint = true;
        }
        addNodes(program.resultNodes, home.nodes);
        program.outputs.push_back(result);
        m_source.outputs.push_back(port);
    }

    void dropUnused() {
        Program& program = m_lowering.program;
        std::unordered_set<std::size_t> read(program.outputs.begin(), program.outputs.end());
        std::vector<bool> enclosing;  // whether each `if` and loop around the statement is needed; they come last first
        const auto isNeeded = [&](const Statement& statement) {
            const bool isRead =
                std::ranges::any_of(statement.results, [&](std::size_t result) { return read.contains(result); });
            if (statement.closes())
                enclosing.push_back(isRead);
            const bool isKept = statement.encloses() ? enclosing.back() : isRead;
            if (statement.opens())
                enclosing.pop_back();
            return isKept;
        };
        removeDeadSteps(program.statements, read, isNeeded, [](const Statement& statement) {
            std::vector<std::size_t> variables;
            statement.value.visit([&](const Expr& part) {
                if (part.readsVariable())
                    variables.push_back(part.id);
            });
            return variables;
        });
    }

    void noteElementTypes() {
        std::set<std::string> unusual;
        for (const auto& [name, home] : m_lowering.homes) {
            const ValueInfo& info = m_lowering.steps[name].info;
            if (home.variable && kindOf(info) == Kind::Float && info.element != ElementType::F32)
                unusual.insert(nameOf(info.element));
        }
        if (!unusual.empty())
            m_source.diagnostics.push_back(warningThat(
                fmt::format("The graph computes in {}. The code uses the backend's own floats, and rounds as those do.",
                            join(std::vector(unusual.begin(), unusual.end()), ", "))));
    }

    Source& m_source;
    const Graph& m_graph;
    Lowering m_lowering;
    std::unordered_set<std::string> m_blocked;  ///< Values whose types an obstacle hides.
};

}  // namespace

Rule modernOnly(Rule rule) {
    return [rule = std::move(rule)](Emitter& step) {
        step.requireModern(step.node.op);
        rule(step);
    };
}

Program lower(Source& source, folding::Evaluator evaluate, Progress& progress) {
    return Lowerer(source, evaluate, progress).run();
}

}  // namespace ember::codegen
