// Carries out a sketch's statements, which unrolls loops and settles branches, so that a plain graph is left.
#include "core/frontends/sketch/interpreter.h"

#include "core/base/limits.h"
#include "core/base/text.h"
#include "core/frontends/sketch/operators.h"
#include "core/frontends/sketch/residual_stream.h"
#include "core/frontends/sketch/shared_masks.h"
#include "core/graph/decoding.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

namespace ember::sketch {
namespace {

using Form = Expression::Kind;

constexpr Limit steps{"steps in a sketch, with its loops unrolled", 1'000'000};
constexpr BurnRelease oldestFollowed{9};

}  // namespace

TextSpan startOf(const Expression& expression) {
    const bool leads = expression.operands.empty() || expression.kind == Form::List || expression.kind == Form::Unary;
    return leads ? expression.place : startOf(expression.operands.front());
}

Interpreter::Step::Step(Interpreter& owner) : depth(owner.m_depth) {
    owner.m_progress.checkCancelled();
    steps.check(++owner.m_steps);
    limits::nesting.check(depth + 1);
    ++depth;
}

Interpreter::Interpreter(const Script& script, const Model& checkpoint, const HubView* view, const Options& options,
                         Progress& progress)
    : m_script(script), m_version(script.version), m_root{"", (view != nullptr ? view->tree : checkpoint.tree).get()},
      m_graph(checkpoint, script.isForPyTorch ? Layout::PyTorch : Layout::Burn), m_progress(progress) {
    m_graph.options = options;
    if (view != nullptr) {
        m_config.emplace(*view);
        m_graph.setting = [this](const std::string& key) { return config().readIfAny(key); };
    }
}

Compiled Interpreter::run() {
    for (const Statement& statement : m_script.statements) {
        if (statement.kind == Statement::Kind::Function)
            m_functions.emplace(statement.names.front().text, &statement);
    }
    m_compiled.mistake = m_script.mistake;
    const TextSpan end = m_script.statements.empty() ? TextSpan() : m_script.statements.back().place;
    try {
        carryOut(m_script.statements);
        if (!m_script.mistake)
            blaming(end, [&] { conclude(); });
    } catch (const Failure& failure) {
        if (failure.error().code == ErrorCode::Cancelled)
            throw;
        m_compiled.mistake = failure.error();
    }
    if (!m_compiled.mistake)
        checkAblations();
    for (const auto& [line, ends] : m_results)
        m_compiled.results[line] = ends.first == ends.second ? ends.first : ends.first + " … " + ends.second;
    Wires residuals;
    if (!m_compiled.mistake && m_compiled.canDecode && !m_graph.options.decodes) {
        for (const auto& [layer, wire] : m_graph.residuals)
            residuals.push_back(wire);
    }
    GraphBuilder::Built built = finishWithResiduals(m_graph, m_config ? m_config->title() : "sketch", residuals);
    if (!m_graph.shared.empty())
        hoistMasks(built);
    auto& [graph, lines] = built;
    if (m_graph.options.decodes) {
        const std::set<std::string> read = valuesRead(graph);
        // An encoder keeps its prompt even where every layer that reads it is dropped.
        std::erase_if(graph.inputs,
                      [&](const Value& input) { return !read.contains(input.name) && input.name != decoding::ids; });
    }
    if (m_config) {
        m_compiled.config = m_config->withDefaults();
        graph.usualSizes = m_config->usualSizesFor(graph.inputs);
    }
    m_compiled.graph = std::make_shared<const Graph>(std::move(graph));
    m_compiled.lineOfNode = std::move(lines);
    m_compiled.guesses = m_script.guesses;
    m_compiled.restartsAfter = m_graph.restartsAfter;
    return std::move(m_compiled);
}

void Interpreter::conclude() {
    m_compiled.canDecode = m_predictions.size() == 1 && m_hasLogits && m_graph.tokenIds && !m_graph.seesAhead;
    for (const auto& [layer, wire] : m_graph.residuals)
        m_compiled.stages.push_back(layer);
    if (m_graph.options.decodes)
        addLens();
    if (!m_graph.hasOutputs())
        fail(ErrorCode::InvalidArgument, "the sketch has no output", "End it with a line such as: output scores = x");
    if (!m_config)
        return;
    m_compiled.notes = m_config->audit();
    if (m_compiled.labels.empty())
        m_compiled.labels = m_config->labels();
}

std::optional<Item> Interpreter::carryOut(const std::vector<Statement>& statements) {
    for (const Statement& statement : statements) {
        m_graph.line = statement.place.line;
        if (auto returned = blaming(statement.place, [&] { return carryOut(statement); }))
            return returned;
    }
    return std::nullopt;
}

std::optional<Item> Interpreter::carryOut(const Statement& statement) {
    const Step step(*this);
    switch (statement.kind) {
        using enum Statement::Kind;
    case Burn: chooseRelease(statement); break;
    case Labels:
        for (const Token& label : statement.names)
            m_compiled.labels.push_back(printable(label.text));
        break;
    case Config:
        for (std::size_t index = 0; index < statement.names.size(); ++index)
            config().declare(statement.names[index].text, evaluate(statement.values[index]));
        break;
    case Ignore:
        for (const Token& key : statement.names)
            config().ignore(key.text);
        break;
    case Require: require(statement); break;
    case Input: declareInput(statement); break;
    case Output: declareOutput(statement); break;
    case Assign: assign(statement); break;
    case Function:
        if (const Token& name = statement.names.front(); m_functions.at(name.text) != &statement)
            failAt(name.place, fmt::format("there is already a function '{}'", name.text));
        break;
    case For: return loop(statement);
    case If: {
        const Expression& condition = statement.values.front();
        const bool holds = blaming(startOf(condition), [&] { return isTrue(conditionOf(condition)); });
        return carryOut(holds ? statement.body : statement.otherwise);
    }
    case Return: return giveBack(statement);
    }
    return std::nullopt;
}

void Interpreter::chooseRelease(const Statement& statement) {
    const Token& number = statement.names.front();
    const auto release = BurnRelease::parse(number.text);
    if (!release || *release < oldestFollowed || *release > burn::newestKnown)
        failAt(number.place,
               fmt::format("sketches follow Burn {} to {}", oldestFollowed.text(), burn::newestKnown.text()));
    if (!m_results.empty())
        failAt(statement.place, "'burn' must come before the inputs and the steps");
    m_graph.release = *release;
}

Config& Interpreter::config() {
    if (!m_config)
        fail(ErrorCode::InvalidArgument, "only an architecture has a config",
             "Name its model type in the second line, as in: architecture \"llama\"");
    return *m_config;
}

void Interpreter::require(const Statement& statement) {
    const Expression& condition = statement.values.front();
    if (m_config)
        m_config->takeReadings();
    if (isTrue(conditionOf(condition)))
        return;
    std::string cause =
        statement.names.empty() ? "the model is not as this line requires" : printable(statement.names[0].text);
    if (const std::vector<std::string> read = m_config ? m_config->takeReadings() : std::vector<std::string>();
        !read.empty())
        cause = statement.names.empty()
                    ? fmt::format("the config has {}, which is not implemented", join(read, " and "))
                    : fmt::format("the config has {}: {}", join(read, " and "), cause);
    failAt(startOf(condition), std::move(cause));
}

SymbolicDim Interpreter::axisOf(const Expression& axis) {
    const Item* value = axis.kind == Form::Name ? variable(axis.text) : nullptr;
    if (axis.kind == Form::Name && (m_version < 2 || value == nullptr || value->as<Number>() == nullptr))
        return SymbolicDim::symbol(axis.text);
    const std::int64_t size = dimOf(evaluate(axis)).number().value_or(0);
    if (size <= 0 || size > INT32_MAX)
        failAt(axis.place, "a size is a whole number above zero, or a name such as batch");
    return size;
}

void Interpreter::declareInput(const Statement& statement) {
    const Token& dtype = statement.names[1];
    if (!dtype.is("f32") && !dtype.is("i64") && !dtype.is("bool"))
        failAt(dtype.place, fmt::format("an input is f32, i64 or bool, not '{}'", dtype.text));
    limits::rank.check(statement.values.size());
    SymbolicShape shape;
    for (const Expression& axis : statement.values)
        shape.push_back(axisOf(axis));
    if (m_graph.options.decodes && !shape.empty())
        shape.front() = 1;
    const Token& name = statement.names.front();
    // One sequence has no padding.
    if (m_graph.options.decodes && name.text.ends_with("attention_mask") && shape.size() == 2 && m_graph.tokenIds &&
        shape[1].equals(m_graph.tokenIds->dim(1)))
        return bind(name.text, m_graph.apply("Expand", {m_graph.scalar(1, dtypeNamed(dtype.text).value()),
                                                        m_graph.apply("Shape", {*m_graph.tokenIds})}));
    const Wire input =
        blaming(name.place, [&] { return m_graph.input(name.text, dtypeNamed(dtype.text).value(), shape); });
    for (std::int64_t axis = 0; axis < input.rank(); ++axis) {
        if (statement.values[axis].kind == Form::Name)
            m_symbols.try_emplace(statement.values[axis].text, input, axis);
    }
    if (input.rank() == 2 && (name.is(decoding::decoderIds) || (name.is(decoding::ids) && !m_graph.tokenIds)))
        m_graph.tokenIds = input;
    if (name.is(decoding::positions))
        m_graph.positionIds = input;
    bind(name.text, input);
    note(statement, input);
}

void Interpreter::declareOutput(const Statement& statement) {
    const Item value = evaluate(statement.values.front());
    const std::optional<Wire> wire = wireOf(m_graph, value);
    if (!wire)
        failAt(startOf(statement.values.front()), "an output is a tensor, not " + value.describe());
    const Token& name = statement.names.front();
    blaming(name.place, [&] { m_graph.claim(name.text); });
    m_hasLogits |= name.is(decoding::logits);
    if (!m_graph.options.decodes || name.is(decoding::logits))
        m_graph.output(name.text, *wire);
    bind(name.text, *wire);
    note(statement, *wire);
}

void Interpreter::assign(const Statement& statement) {
    const Item value = evaluate(statement.values.front());
    const std::vector<Token>& names = statement.names;
    const List* list = value.as<List>();
    const std::size_t count = list != nullptr ? list->items->size() : 1;
    if (names.size() > count || (names.size() > 1 && names.size() < count && !list->isResults))
        failAt(names.back().place, fmt::format("there are {} names for {}", names.size(), counted(count, "value")));
    for (std::size_t index = 0; index < names.size(); ++index)
        bind(names[index].text, names.size() == 1 ? value.first() : (*list->items)[index]);
    note(statement, m_variables.at(names.front().text));
}

std::optional<Item> Interpreter::loop(const Statement& statement) {
    const Item over = evaluate(statement.values.front()).first();
    std::vector<Item> turns;
    if (const Part* part = over.as<Part>(); part != nullptr && !part->node->tensor)
        std::ranges::copy(part->parts(), std::back_inserter(turns));
    else if (const List* list = over.as<List>())
        turns = *list->items;
    else
        failAt(startOf(statement.values.front()), "a loop needs a list, not " + over.describe(),
               "range(n) counts up to a number.");
    noteText(statement, counted(turns.size(), "turn"));
    const bool isOverLayers = over.as<List>() != nullptr && over.as<List>()->isLayers;
    for (const Item& turn : turns) {
        const Step step(*this);
        std::optional<SketchGraph::Within> within;
        if (const Part* part = turn.as<Part>())
            within.emplace(m_graph, part->path);
        const std::optional<std::int64_t> outer = m_graph.layer;
        if (isOverLayers)
            m_graph.layer = parseNumber<std::int64_t>(turn.as<Part>()->name);
        bind(statement.names.front().text, turn);
        std::optional<Item> returned = carryOut(statement.body);
        m_graph.layer = outer;
        if (returned)
            return returned;
    }
    return std::nullopt;
}

Item Interpreter::giveBack(const Statement& statement) {
    if (m_outermost == nullptr)
        failAt(statement.place, "'return' belongs in a function", "The model's results are its outputs.");
    const std::vector<Item> values = evaluateAll(statement.values);
    note(statement, values.front());
    return values.size() == 1 ? values.front() : resultsOf(*checkedList(values).as<List>()->items);
}

void Interpreter::bind(const std::string& name, const Item& value) {
    m_variables[name] = value;
    m_compiled.variables[name] = value.as<Part>() != nullptr ? value.as<Part>()->path : "";
}

void Interpreter::note(const Statement& statement, const Item& value) {
    if (value.as<Wire>() != nullptr)
        noteText(statement, value.describe());
}

void Interpreter::noteText(const Statement& statement, const std::string& text) {
    m_results.try_emplace(statement.place.line, text, text).first->second.second = text;
}

}  // namespace ember::sketch
