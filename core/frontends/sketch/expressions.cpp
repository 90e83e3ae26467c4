// Works out a sketch's expressions.
#include "core/base/text.h"
#include "core/frontends/sketch/interpreter.h"
#include "core/frontends/sketch/module_call.h"
#include "core/frontends/sketch/operators.h"
#include "core/frontends/sketch/vocabulary.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

namespace ember::sketch {
namespace {

using Form = Expression::Kind;

Number numberOf(const std::string& text) {
    const std::optional<double> value = parseNumber<double>(text);
    if (!value)
        fail(ErrorCode::InvalidArgument, "this number is out of range");
    return checkedNumber(*value, text.find_first_of(".eE") == std::string::npos);
}

bool isLogical(const Expression& expression) {
    return expression.kind == Form::Binary && (expression.text == "and" || expression.text == "or");
}

std::optional<Item> onNumbers(std::string_view function, const std::vector<Argument>& arguments) {
    std::vector<double> values;
    for (const Argument& argument : arguments) {
        if (argument.value.as<Number>() == nullptr || argument.label)
            return std::nullopt;
        values.push_back(argument.value.as<Number>()->value);
    }
    return applyToNumbers(function, values);
}

}  // namespace

Item Interpreter::conditionOf(const Expression& condition) {
    const Step step(*this);
    if (condition.kind == Form::Member)
        return member(condition, true);
    if (isLogical(condition))
        return logical(condition, true);
    const bool isFree = m_version >= 2 && condition.kind == Form::Name && variable(condition.text) == nullptr &&
                        !isKeyword(condition.text) && condition.text != "config" && !m_symbols.contains(condition.text);
    if (isFree)
        return m_root / condition.text;
    if (m_version < 2 && condition.kind == Form::Name && !m_variables.contains(condition.text) &&
        (m_root / condition.text).node)
        return m_root / condition.text;
    return evaluate(condition);
}

Item Interpreter::logical(const Expression& expression, bool isCondition) {
    const Expression& left = expression.operands[0];
    Item first = conditionOf(left).first();
    // A tensor that may be none is either there or not.
    const bool holds = first.as<Wire>() != nullptr || blaming(startOf(left), [&] { return isTrue(first); });
    if (holds == (expression.text == "or"))
        return !holds && first.as<Part>() != nullptr ? Item() : std::move(first);
    return isCondition ? conditionOf(expression.operands[1]) : evaluate(expression.operands[1]);
}

Item Interpreter::evaluate(const Expression& expression) {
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
            if (isLogical(expression))
                return logical(expression, false);
            const Item left = evaluate(operands[0]);
            return applySign(m_graph, expression.text, left.first(), evaluate(operands[1]).first());
        }
        case Form::List: break;
        }
        return checkedList(evaluateAll(operands));
    });
}

std::vector<Item> Interpreter::evaluateAll(const std::vector<Expression>& expressions) {
    std::vector<Item> items(expressions.size());
    std::ranges::transform(expressions, items.begin(), [&](const Expression& each) { return evaluate(each).first(); });
    return items;
}

const Item* Interpreter::variable(const std::string& name) const {
    for (const Variables* variables : {&m_variables, m_outermost}) {
        if (variables != nullptr && variables->contains(name))
            return &variables->at(name);
    }
    return nullptr;
}

/// A bare name after "setting=" is a word where it names nothing, or where the setting could not take what it
/// names.
bool Interpreter::isWord(const Expression& given) const {
    if (!given.label || given.kind != Form::Name || isKeyword(given.text) || m_symbols.contains(given.text))
        return false;
    const Item* value = variable(given.text);
    if (value == nullptr && !(m_root / given.text).exists())
        return true;
    return takesWords(given.label->text) && (value == nullptr || value->as<Wire>() != nullptr);
}

Item Interpreter::named(const Expression& name) {
    if (name.text == "true" || name.text == "false")
        return name.text == "true";
    if (name.text == "none")
        return {};
    if (name.text == "self")
        return m_root;
    if (const Item* value = variable(name.text))
        return *value;
    if (name.text == "config" && m_config)
        return m_config->whole();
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
std::optional<Part> Interpreter::hiddenField(const Expression& name) const {
    const Item* value = name.kind == Form::Name ? variable(name.text) : nullptr;
    const bool hides = value != nullptr && value->as<Wire>() != nullptr && (m_root / name.text).exists();
    return hides ? std::optional(m_root / name.text) : std::nullopt;
}

Item Interpreter::ownerOf(const Expression& member) {
    const std::optional<Part> field = hiddenField(member.operands.front());
    return field && (*field / member.text).exists() ? Item(*field) : evaluate(member.operands.front()).first();
}

Item Interpreter::member(const Expression& expression, bool mayBeAbsent) {
    const Item owner = mayBeAbsent && m_version >= 2 && !hiddenField(expression.operands.front())
                           ? conditionOf(expression.operands.front()).first()
                           : ownerOf(expression);
    if (const Settings* settings = owner.as<Settings>())
        return config().read(*settings, expression.text);
    if (owner.isNone() && mayBeAbsent && m_version >= 2)
        return {};
    const Part* part = owner.as<Part>();
    if (part == nullptr)
        failAt(expression.place, fmt::format("{} has no field '{}'", owner.describe(), expression.text));
    return mayBeAbsent ? fieldOf(*part, expression.text) : existing(*part, expression.text);
}

Item Interpreter::indexed(const Expression& expression) {
    const Item owner = evaluate(expression.operands[0]);
    const Item index = evaluate(expression.operands[1]);
    const Part* part = owner.as<Part>();
    if (owner.as<Settings>() != nullptr && index.as<Word>() != nullptr)
        return config().read(*owner.as<Settings>(), index.as<Word>()->text);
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

Item Interpreter::call(const Expression& expression) {
    const Expression& callee = expression.operands.front();
    std::vector<Argument> arguments;
    std::optional<Item> module = hiddenField(callee);
    const bool isFunction =
        m_functions.contains(callee.text) || functionFor(m_script.isForPyTorch, callee.text) != nullptr;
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
    // In a state dict, a list called "layers" does not hide the function of that name.
    if (const Part* part = module ? module->as<Part>() : nullptr;
        part != nullptr && isFunction && callee.kind == Form::Name && m_graph.layout == Layout::PyTorch &&
        (m_functions.contains(callee.text) || !(*part / "weight").exists()))
        module.reset();
    if (!module && !isFunction)
        refuseFunction(callee);

    for (const Expression& given : std::span(expression.operands).subspan(1)) {
        arguments.push_back({isWord(given) ? Word{given.text} : evaluate(given).first(), startOf(given), given.label});
    }
    if (module && module->as<Part>() == nullptr)
        failAt(callee.place, module->describe() + " cannot be called");
    if (module && m_graph.layout == Layout::PyTorch) {
        const Part& part = *module->as<Part>();
        auto [result, type] = callTorchModule(m_graph, part, callee.place, arguments);
        if (type.starts_with("Conv") && type != "Conv1D")
            refuseLookingBack(type, arguments);
        m_compiled.types.try_emplace(part.path, std::move(type));
        return std::move(result);
    }
    if (module)
        return callModule(m_graph, *module->as<Part>(), callee.place, std::move(arguments));
    if (const auto own = m_functions.find(callee.text); own != m_functions.end())
        return callee.text == "predict" ? predict(callee.place, std::move(arguments))
                                        : callOwn(*own->second, callee.place, arguments);
    if (std::optional<Item> number = onNumbers(callee.text, arguments))
        return std::move(*number);
    if (isInWordList(callee.text, "arange attention autoregressive_mask conv cummax cummin cumprod cumsum "
                                  "positional_encoding rotary_encoding tril_mask triu_mask"))
        refuseLookingBack(callee.text, arguments);
    const Rule& rule = *functionFor(m_script.isForPyTorch, callee.text);
    Call use(rule, m_graph, {}, callee.place, arguments);
    return rule.apply(use);
}

void Interpreter::refuseFunction(const Expression& callee) const {
    std::vector<std::string> names;
    for (const Rule& rule : allFunctions())
        names.emplace_back(rule.name);
    for (const Rule& rule : m_graph.layout == Layout::PyTorch ? torchFunctions() : Rules())
        names.emplace_back(rule.name);
    for (const auto& [name, function] : m_functions)
        names.push_back(name);
    if (callee.kind == Form::Name)
        existing(m_root, callee.text, names);
    failAt(callee.place, fmt::format("there is no function '{}'", callee.text), didYouMean(callee.text, names));
}

Item Interpreter::callOwn(const Statement& function, TextSpan place, const std::vector<Argument>& arguments) {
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
        if (const Part* part = value.as<Part>(); !within && part != nullptr) {
            within.emplace(m_graph, part->path);
            if (isCapitalised(name) && m_graph.layout == Layout::PyTorch)
                m_compiled.types.try_emplace(part->path, name);
        }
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

}  // namespace ember::sketch
