// Carries out a sketch's statements, which unrolls loops and settles branches, so that a plain graph is left.
#include "core/base/limits.h"
#include "core/base/text.h"
#include "core/frontends/sketch/module_call.h"
#include "core/frontends/sketch/operators.h"
#include "core/frontends/sketch/sketch.h"
#include "core/frontends/sketch/syntax.h"
#include "core/frontends/sketch/vocabulary.h"
#include "core/model/tree.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

namespace ember::sketch {
namespace {

using Form = Expression::Kind;
using Variables = std::map<std::string, Item>;

constexpr Limit steps{"steps in a sketch, with its loops unrolled", 1'000'000};
constexpr BurnRelease oldestFollowed{9};

/// Runs `work`, and blames `place` for whatever it refuses without a place of its own.
template <typename Work>
auto blaming(TextSpan place, Work work) {
    try {
        return work();
    } catch (const Failure& failure) {
        if (failure.error().code == ErrorCode::Cancelled || failure.error().span)
            throw;
        failAt(place, failure.error().cause, failure.error().remedy);
    }
}

Number numberOf(const std::string& text) {
    const std::optional<double> value = parseNumber<double>(text);
    if (!value)
        fail(ErrorCode::InvalidArgument, "this number is out of range");
    return checkedNumber(*value, text.find_first_of(".eE") == std::string::npos);
}

/// Where an expression starts, which for an operator or a field is not where it is blamed.
TextSpan startOf(const Expression& expression) {
    const bool leads = expression.operands.empty() || expression.kind == Form::List || expression.kind == Form::Unary;
    return leads ? expression.place : startOf(expression.operands.front());
}

class Interpreter {
public:
    Interpreter(const Model& checkpoint, Progress& progress)
        : m_root{"", checkpoint.tree.get()}, m_graph(checkpoint), m_progress(progress) {}

    Compiled run(const Script& script) {
        for (const Statement& statement : script.statements) {
            if (statement.kind == Statement::Kind::Function)
                m_functions.emplace(statement.names.front().text, &statement);
        }
        m_compiled.mistake = script.mistake;
        try {
            carryOut(script.statements);
            if (!script.mistake && !m_graph.hasOutputs())
                failAt(script.statements.empty() ? TextSpan() : script.statements.back().place,
                       "the sketch has no output", "End it with a line such as: output scores = x");
        } catch (const Failure& failure) {
            if (failure.error().code == ErrorCode::Cancelled)
                throw;
            m_compiled.mistake = failure.error();
        }
        for (const auto& [line, ends] : m_results)
            m_compiled.results[line] = ends.first == ends.second ? ends.first : ends.first + " … " + ends.second;
        auto [graph, lines] = m_graph.finish("sketch");
        m_compiled.graph = std::make_shared<const Graph>(std::move(graph));
        m_compiled.lineOfNode = std::move(lines);
        m_compiled.guesses = script.guesses;
        return std::move(m_compiled);
    }

private:
    /// Counts work and nesting while it lives.
    struct Step {
        explicit Step(Interpreter& owner) : depth(owner.m_depth) {
            owner.m_progress.checkCancelled();
            steps.check(++owner.m_steps);
            limits::nesting.check(depth + 1);
            ++depth;
        }
        Step(const Step&) = delete;
        ~Step() { --depth; }
        std::size_t& depth;
    };

    /// Gives what a `return` among them gives.
    std::optional<Item> carryOut(const std::vector<Statement>& statements) {
        for (const Statement& statement : statements) {
            m_graph.line = statement.place.line;
            if (auto returned = blaming(statement.place, [&] { return carryOut(statement); }))
                return returned;
        }
        return std::nullopt;
    }

    std::optional<Item> carryOut(const Statement& statement) {
        const Step step(*this);
        switch (statement.kind) {
            using enum Statement::Kind;
        case Burn: chooseRelease(statement); break;
        case Labels:
            for (const Token& label : statement.names)
                m_compiled.labels.push_back(printable(label.text));
            break;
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

    void chooseRelease(const Statement& statement) {
        const Token& number = statement.names.front();
        const auto release = BurnRelease::parse(number.text);
        if (!release || *release < oldestFollowed || *release > burn::newestKnown)
            failAt(number.place,
                   fmt::format("sketches follow Burn {} to {}", oldestFollowed.text(), burn::newestKnown.text()));
        if (!m_results.empty())
            failAt(statement.place, "'burn' must come before the inputs and the steps");
        m_graph.release = *release;
    }

    void declareInput(const Statement& statement) {
        const Token& dtype = statement.names[1];
        if (!dtype.is("f32") && !dtype.is("i64") && !dtype.is("bool"))
            failAt(dtype.place, fmt::format("an input is f32, i64 or bool, not '{}'", dtype.text));
        limits::rank.check(statement.values.size());
        SymbolicShape shape;
        for (const Expression& axis : statement.values) {
            const std::uint64_t size = parseIndex(axis.text).value_or(0);
            if (axis.kind == Form::Number && (size == 0 || size > INT32_MAX))
                failAt(axis.place, "a size is a whole number above zero, or a name such as batch");
            shape.push_back(axis.kind == Form::Name ? SymbolicDim::symbol(axis.text) : static_cast<std::int64_t>(size));
        }
        const Token& name = statement.names.front();
        const Wire input =
            blaming(name.place, [&] { return m_graph.input(name.text, dtypeNamed(dtype.text).value(), shape); });
        for (std::int64_t axis = 0; axis < input.rank(); ++axis) {
            if (statement.values[axis].kind == Form::Name)
                m_symbols.try_emplace(statement.values[axis].text, input, axis);
        }
        bind(name.text, input);
        note(statement, input);
    }

    void declareOutput(const Statement& statement) {
        const Item value = evaluate(statement.values.front());
        const std::optional<Wire> wire = wireOf(m_graph, value);
        if (!wire)
            failAt(startOf(statement.values.front()), "an output is a tensor, not " + value.describe());
        const Token& name = statement.names.front();
        blaming(name.place, [&] { m_graph.claim(name.text); });
        m_graph.output(name.text, *wire);
        bind(name.text, *wire);
        note(statement, *wire);
    }

    void assign(const Statement& statement) {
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

    std::optional<Item> loop(const Statement& statement) {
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
        for (const Item& turn : turns) {
            const Step step(*this);
            std::optional<SketchGraph::Within> within;
            if (const Part* part = turn.as<Part>())
                within.emplace(m_graph, part->path);
            bind(statement.names.front().text, turn);
            if (auto returned = carryOut(statement.body))
                return returned;
        }
        return std::nullopt;
    }

    Item giveBack(const Statement& statement) {
        if (m_outermost == nullptr)
            failAt(statement.place, "'return' belongs in a function", "The model's results are its outputs.");
        const std::vector<Item> values = evaluateAll(statement.values);
        note(statement, values.front());
        return values.size() == 1 ? values.front() : resultsOf(*checkedList(values).as<List>()->items);
    }

    void bind(const std::string& name, const Item& value) {
        m_variables[name] = value;
        m_compiled.variables[name] = value.as<Part>() != nullptr ? value.as<Part>()->path : "";
    }

    void note(const Statement& statement, const Item& value) {
        if (value.as<Wire>() != nullptr)
            noteText(statement, value.describe());
    }

    void noteText(const Statement& statement, const std::string& text) {
        m_results.try_emplace(statement.place.line, text, text).first->second.second = text;
    }

    /// Only here may a part of the checkpoint be absent.
    Item conditionOf(const Expression& condition) {
        const Step step(*this);
        if (condition.kind == Form::Member)
            return member(condition, true);
        if (condition.kind == Form::Name && !m_variables.contains(condition.text) && (m_root / condition.text).node)
            return m_root / condition.text;
        return evaluate(condition);
    }

    Item evaluate(const Expression& expression) {
        return blaming(expression.place, [&]() -> Item {
            const Step step(*this);
            const std::vector<Expression>& operands = expression.operands;
            switch (expression.kind) {
            case Form::Number: return numberOf(expression.text);
            case Form::Text: return Word{expression.text};
            case Form::Name: return named(expression);
            case Form::Member: return member(expression, false);
            case Form::Index: return indexed(expression);
            case Form::Call: return call(expression);
            case Form::Unary:
                return applySign(m_graph, expression.text,
                                 (expression.text == "!" ? conditionOf(operands[0]) : evaluate(operands[0])).first());
            case Form::Binary: {
                const Item left = evaluate(operands[0]);
                return applySign(m_graph, expression.text, left.first(), evaluate(operands[1]).first());
            }
            case Form::List: break;
            }
            return checkedList(evaluateAll(operands));
        });
    }

    std::vector<Item> evaluateAll(const std::vector<Expression>& expressions) {
        std::vector<Item> items(expressions.size());
        std::ranges::transform(expressions, items.begin(),
                               [&](const Expression& each) { return evaluate(each).first(); });
        return items;
    }

    const Item* variable(const std::string& name) const {
        for (const Variables* variables : {&m_variables, m_outermost}) {
            if (variables != nullptr && variables->contains(name))
                return &variables->at(name);
        }
        return nullptr;
    }

    /// A bare name after "setting=" is a word where it names nothing, or where the setting could not take what it
    /// names.
    bool isWord(const Expression& given) const {
        if (!given.label || given.kind != Form::Name || isKeyword(given.text) || m_symbols.contains(given.text))
            return false;
        const Item* value = variable(given.text);
        if (value == nullptr && !(m_root / given.text).exists())
            return true;
        return takesWords(given.label->text) && (value == nullptr || value->as<Wire>() != nullptr);
    }

    Item named(const Expression& name) {
        if (name.text == "true" || name.text == "false")
            return name.text == "true";
        if (name.text == "none")
            return {};
        if (name.text == "self")
            return m_root;
        if (const Item* value = variable(name.text))
            return *value;
        if (const auto symbol = m_symbols.find(name.text); symbol != m_symbols.end())
            return m_graph.size(symbol->second.first, symbol->second.second);
        std::vector<std::string> others;
        if (!(m_root / name.text).exists()) {
            for (const auto& [other, path] : m_compiled.variables)
                others.push_back(other);
        }
        return existing(m_root, name.text, others);
    }

    /// Where a module is wanted, a tensor's variable does not hide the field of that name: `hidden = hidden(x)`.
    std::optional<Part> hiddenField(const Expression& name) const {
        const Item* value = name.kind == Form::Name ? variable(name.text) : nullptr;
        const bool hides = value != nullptr && value->as<Wire>() != nullptr && (m_root / name.text).exists();
        return hides ? std::optional(m_root / name.text) : std::nullopt;
    }

    Item ownerOf(const Expression& member) {
        const std::optional<Part> field = hiddenField(member.operands.front());
        return field && (*field / member.text).exists() ? Item(*field) : evaluate(member.operands.front()).first();
    }

    Item member(const Expression& expression, bool mayBeAbsent) {
        const Item owner = ownerOf(expression);
        const Part* part = owner.as<Part>();
        if (part == nullptr)
            failAt(expression.place, fmt::format("{} has no field '{}'", owner.describe(), expression.text));
        return mayBeAbsent ? fieldOf(*part, expression.text) : existing(*part, expression.text);
    }

    Item indexed(const Expression& expression) {
        const Item owner = evaluate(expression.operands[0]);
        const Item index = evaluate(expression.operands[1]);
        const Part* part = owner.as<Part>();
        if (part != nullptr && index.as<Word>() != nullptr)
            return existing(*part, index.as<Word>()->text);
        if (part == nullptr && owner.as<List>() == nullptr)
            failAt(expression.place, owner.describe() + " is no list",
                   "take(x, dim, index) and narrow(x, dim, start, length) give parts of a tensor.");
        const std::vector<Part> parts = part != nullptr ? part->parts() : std::vector<Part>();
        const auto count = static_cast<double>(part != nullptr ? parts.size() : owner.as<List>()->items->size());
        const Number* number = index.as<Number>();
        if (part != nullptr && number != nullptr && number->isWhole && number->value >= 0)
            return existing(*part, fmt::format("{:.0f}", number->value));
        if (number == nullptr || !number->isWhole || number->value < -count || number->value >= count)
            failAt(startOf(expression.operands[1]),
                   fmt::format("{} is no index into a list of {}", index.describe(), count));
        const auto position = static_cast<std::size_t>(number->value < 0 ? number->value + count : number->value);
        return part != nullptr ? Item(parts[position]) : (*owner.as<List>()->items)[position];
    }

    Item call(const Expression& expression) {
        const Expression& callee = expression.operands.front();
        std::vector<Argument> arguments;
        std::optional<Item> module = hiddenField(callee);
        const bool isFunction = m_functions.contains(callee.text) || findRule(allFunctions(), callee.text) != nullptr;
        const Item* value = callee.kind == Form::Name ? variable(callee.text) : nullptr;
        if (callee.kind == Form::Member) {
            // `x.relu()` is `relu(x)`.
            const Item owner = ownerOf(callee);
            const Part* part = owner.as<Part>();
            if (part != nullptr && !part->node->tensor)
                module = existing(*part, callee.text);
            else
                arguments.push_back({owner, startOf(callee)});
        } else if (!module && (callee.kind != Form::Name || (m_root / callee.text).exists() ||
                               (value != nullptr && (!isFunction || value->as<Part>() != nullptr)))) {
            module = evaluate(callee);
        }
        if (!module && !isFunction)
            refuseFunction(callee);

        for (const Expression& given : std::span(expression.operands).subspan(1)) {
            arguments.push_back(
                {isWord(given) ? Word{given.text} : evaluate(given).first(), startOf(given), given.label});
        }
        if (module && module->as<Part>() == nullptr)
            failAt(callee.place, module->describe() + " cannot be called");
        if (module)
            return callModule(m_graph, *module->as<Part>(), callee.place, std::move(arguments));
        if (const auto own = m_functions.find(callee.text); own != m_functions.end())
            return callOwn(*own->second, callee.place, arguments);
        const Rule& rule = *findRule(allFunctions(), callee.text);
        Call use(rule, m_graph, {}, callee.place, arguments);
        return rule.apply(use);
    }

    void refuseFunction(const Expression& callee) const {
        std::vector<std::string> names;
        for (const Rule& rule : allFunctions())
            names.emplace_back(rule.name);
        for (const auto& [name, function] : m_functions)
            names.push_back(name);
        if (callee.kind == Form::Name)
            existing(m_root, callee.text, names);
        failAt(callee.place, fmt::format("there is no function '{}'", callee.text), didYouMean(callee.text, names));
    }

    Item callOwn(const Statement& function, TextSpan place, const std::vector<Argument>& arguments) {
        const std::span<const Token> parameters = std::span(function.names).subspan(1);
        const std::string& name = function.names.front().text;
        if (arguments.size() != parameters.size())
            failAt(place, fmt::format("{} takes {}", name, counted(parameters.size(), "argument")));
        Variables outer = std::exchange(m_variables, {});
        const Variables* outermost = std::exchange(m_outermost, m_outermost != nullptr ? m_outermost : &outer);
        std::optional<SketchGraph::Within> within;
        for (std::size_t index = 0; index < arguments.size(); ++index) {
            const auto& [value, where, label] = arguments[index];
            const std::string& parameter = label ? label->text : parameters[index].text;
            if (std::ranges::count(parameters, parameter, &Token::text) == 0 || m_variables.contains(parameter))
                failAt(where, fmt::format("{} has no open parameter '{}'", name, parameter));
            if (!within && value.as<Part>() != nullptr)
                within.emplace(m_graph, value.as<Part>()->path);
            bind(parameter, value);
        }
        const std::size_t line = m_graph.line;
        std::optional<Item> result = carryOut(function.body);
        if (!result)
            failAt(function.names.front().place, name + " ends without 'return'");
        m_graph.line = line;
        m_outermost = outermost;
        m_variables = std::move(outer);
        return std::move(*result);
    }

    Part m_root;
    SketchGraph m_graph;
    Progress& m_progress;
    Compiled m_compiled;
    Variables m_variables;
    const Variables* m_outermost = nullptr;  ///< Inside a function: those of the sketch itself, which it may read.
    std::map<std::string, const Statement*> m_functions;
    std::map<std::string, std::pair<Wire, std::int64_t>> m_symbols;        ///< The input and axis that each names.
    std::map<std::size_t, std::pair<std::string, std::string>> m_results;  ///< The first and the latest of each line.
    std::uint64_t m_steps = 0;
    std::size_t m_depth = 0;
};

}  // namespace

Compiled compile(std::string_view text, const Model& checkpoint, Progress& progress) {
    sketchBytes.check(text.size());
    Compiled compiled = Interpreter(checkpoint, progress).run(parse(text));
    std::set<std::string_view> read;
    for (const Initializer& weight : compiled.graph->initializers)
        read.insert(weight.name);
    for (Child& entry : tensorsOf(checkpoint.tree)) {
        if (!read.contains(entry.name))
            compiled.unread.push_back(std::move(entry.name));
    }
    return compiled;
}

}  // namespace ember::sketch
