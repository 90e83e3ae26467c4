#include "core/frontends/rust/language/doubts.h"
#include "core/frontends/rust/language/effects.h"
#include "core/frontends/rust/language/evaluation.h"
#include "core/frontends/rust/language/numbers.h"
#include "core/frontends/rust/language/objects.h"
#include "core/frontends/rust/language/places.h"
#include "core/frontends/rust/language/types.h"
#include "core/frontends/rust/language/unknowns.h"
#include "core/frontends/rust/library/support.h"

#include <algorithm>

namespace ember::rust::language {
namespace {

const KnownType anyType;

const KnownType& elementOf(const KnownType& expected) {
    return expected.name == "Vec" || expected.name == "[]" ? expected.argument(0) : anyType;
}

Value evaluateTuple(State& state, const Expression& tuple, const KnownType& expected) {
    Values items;
    for (const Expression& operand : tuple.operands)
        items.push_back(evaluate(state, operand, expected.name == "()" ? expected.argument(items.size()) : anyType));
    return tupleValue(std::move(items));
}

Value evaluateArray(State& state, const Expression& array, const KnownType& expected) {
    KnownType element = elementOf(expected);
    Values items;
    for (const Expression& operand : array.operands) {
        items.push_back(evaluate(state, operand, element));
        if (const Value& last = items.back();
            last.tensor() != nullptr || last.real() != nullptr || last.integer() != nullptr)
            refine(element, typeOfValue(state, last));
    }
    for (Value& item : items) {
        if (item.integer() == nullptr || (item.integer()->type.empty() && findIntegerType(element.name) != nullptr))
            meet(state, item, element);
    }
    return listValue(std::move(items));
}

Value evaluateRepeat(State& state, const Expression& repeat, const KnownType& expected) {
    const Value item = evaluate(state, repeat.operands[0], elementOf(expected));
    Value count = evaluate(state, repeat.operands[1], {"usize"});
    state.reach(repeat.where);
    if (count.unknown() != nullptr && expected.name == "[]" && expected.number)
        count = integerValue(*expected.number);
    if (count.unknown() != nullptr && !isSettleable(*count.unknown()))
        return unknownFrom(state, {count, item}, {"Vec", nullptr, {typeOfValue(state, item)}});
    const auto length = static_cast<std::uint64_t>(state.interpreter.integer(count));
    state.spend(length);
    Values items(length, item);
    for (std::size_t index = 1; index < length && depthOf(item) > 0; ++index)
        items[index] = standard::cloned(state.interpreter, item);
    return listValue(std::move(items));
}

Value evaluateRange(State& state, const Expression& range) {
    Values bounds;
    for (const Expression& operand : range.operands) {
        if (!operand.isAbsent())
            bounds.push_back(evaluate(state, operand).plain());
    }
    if (bounds.size() == 2 && bounds[0].integer() != nullptr && bounds[1].integer() != nullptr) {
        std::string_view& first = std::get<Integer>(bounds[0]).type;
        std::string_view& second = std::get<Integer>(bounds[1]).type;
        first = second = first.empty() ? second : first;
    }
    const bool isInclusive = range.text == "..=";
    const std::string_view type = bounds.empty()                  ? "RangeFull"
                                  : range.operands[1].isAbsent()  ? "RangeFrom"
                                  : !range.operands[0].isAbsent() ? (isInclusive ? "RangeInclusive" : "Range")
                                                                  : (isInclusive ? "RangeToInclusive" : "RangeTo");
    return libraryObject(state, type, {}, std::move(bounds));
}

Value evaluateField(State& state, const Expression& field) {
    const Value whole = evaluate(state, field.operands.front());
    state.reach(field.head);
    return readField(state, whole, field.text);
}

Value evaluateCast(State& state, const Expression& expression, const KnownType& expected) {
    const KnownType type =
        expression.type.form == Type::Form::Inferred ? expected : knownType(state, expression.type, state.context());
    const Value value = evaluate(state, expression.operands.front());
    state.reach(expression.head);
    return cast(state, value, type);
}

Value runTry(State& state, const Expression& expression, const KnownType& expected) {
    const std::string_view wrapper = state.frame->result.name == "Option" ? "Option" : "Result";
    noteUnwrapped(state, expression.operands.front());
    Value value = evaluate(state, expression.operands.front(), libraryType(state, wrapper, {expected}));
    state.reach(expression.head);
    if (value.unknown() != nullptr)
        noteDoubt(state, value);
    value = withoutDoubt(value);
    if (const Unknown* open = value.unknown()) {
        if (open->type.name == "Option" && isSettleable(*open) && !state.isExploring())
            throw Undecided(value, state.here);
        return unknownFrom(state, {value}, open->type.argument(0).isKnown() ? open->type.argument(0) : expected);
    }
    if (value.is("Some") || value.is("Ok"))
        return value.object()->fields.at(0);
    // Some of Burn's functions give a Result only in some releases.
    if (!value.is("None") && !value.is("Err"))
        return value;
    Object failed = *value.object();
    failed.arguments.clear();
    state.jump = {Jump::Kind::Return, {}, objectValue(std::move(failed))};
    return {};
}

Value runJump(State& state, const Expression& expression, Jump::Kind kind) {
    Value value;
    if (!expression.operands.empty())
        value = run(state, expression.operands.front(), kind == Jump::Kind::Return ? state.frame->expected : anyType);
    if (state.isJumping())
        return {};
    noteResult(state, &expression, expression.where, value);
    state.jump = {kind, expression.text, std::move(value)};
    return {};
}

Value evaluateText(State& state, const Expression& literal) {
    state.spend(literal.text.size() / sizeof(Value));
    return literal.text;
}

Value openSetting(const Expression& setting) {
    Error why = errorAt(setting.where, "the source does not say whether '" + setting.text + "' is on");
    why.option = Option::Setting;
    return unknownValue({.name = setting.text, .why = std::move(why), .type = {"bool"}});
}

Value evaluateName(State& state, const Expression& expression, const KnownType& expected) {
    const Path& path = expression.path;
    if (path.segments.size() == 1 && path.qualifier == nullptr) {
        if (const Local* local = state.frame->find(path.segments.front().name)) {
            if (const std::string* text = std::get_if<std::string>(local->variable.get()))
                state.spend(text->size() / sizeof(Value));
            return *local->variable;
        }
    }
    state.reach(expression.where);
    return evaluatePath(state, path, expected);
}

/// Empty where there is no tensor or size in it.
std::string resultText(const Value& value, std::size_t depth) {
    constexpr std::size_t mostShown = 4;
    if (value.tensor() != nullptr)
        return value.tensor()->open == nullptr ? value.describe() : std::string();
    const Values* parts = value.object() != nullptr ? &value.object()->fields : value.items();
    if (parts == nullptr || depth == 0)
        return {};
    std::string text;
    std::size_t shown = 0;
    for (std::size_t index = 0; index < std::min(parts->size(), 4 * mostShown); ++index) {
        const std::string part = resultText((*parts)[index], depth - 1);
        if (!part.empty() && ++shown > mostShown)
            return text + ", …";
        text += (part.empty() || text.empty() ? "" : ", ") + part;
    }
    return text;
}

}  // namespace

Value run(State& state, const Expression& expression, const KnownType& expected) {
    state.step();
    switch (expression.form) {
    case Form::Absent: return {};
    case Form::Integer:
    case Form::Float: return numberLiteral(state, expression, expected);
    case Form::Bool: return expression.integer != 0;
    case Form::String: return evaluateText(state, expression);
    case Form::Setting: return openSetting(expression);
    case Form::Path: return evaluateName(state, expression, expected);
    case Form::Tuple: return evaluateTuple(state, expression, expected);
    case Form::Array: return evaluateArray(state, expression, expected);
    case Form::Repeat: return evaluateRepeat(state, expression, expected);
    case Form::Struct: return evaluateStruct(state, expression, expected);
    case Form::Unary: return evaluateUnary(state, expression, expected);
    case Form::Binary: return evaluateBinary(state, expression, expected);
    case Form::Assign: return runAssignment(state, expression);
    case Form::Cast: return evaluateCast(state, expression, expected);
    case Form::Range: return evaluateRange(state, expression);
    case Form::Field: return evaluateField(state, expression);
    case Form::Index: return evaluateIndex(state, expression);
    case Form::Call: return evaluateCall(state, expression, expected);
    case Form::MethodCall: return evaluateMethodCall(state, expression, expected);
    case Form::Try: return runTry(state, expression, expected);
    case Form::Macro: return runMacro(state, expression, expected);
    case Form::Closure: return makeClosure(state, expression);
    case Form::Block: return runBlock(state, expression, expected);
    case Form::Let: return runLet(state, expression, expected);
    case Form::Matches: return evaluateCondition(state, expression);
    case Form::If: return runIf(state, expression, expected);
    case Form::Match: return runMatch(state, expression, expected);
    case Form::While:
    case Form::For: return runLoop(state, expression, expected);
    case Form::Break: return runJump(state, expression, Jump::Kind::Break);
    case Form::Continue: return runJump(state, expression, Jump::Kind::Continue);
    case Form::Return: return runJump(state, expression, Jump::Kind::Return);
    }
    return {};
}

Value evaluate(State& state, const Expression& expression, const KnownType& expected) {
    Value value = run(state, expression, expected);
    if (state.isJumping())
        throw Unwinding();
    return value;
}

Value runToJump(State& state, const Expression& expression, const KnownType& expected) {
    try {
        return run(state, expression, expected);
    } catch (const Unwinding&) {
        return {};
    }
}

Value evaluateIn(State& state, const Context& context, const Expression& expression, const KnownType& expected) {
    Frame frame{context};
    const Override entered(state.frame, &frame);
    Value value = runToJump(state, expression, expected);
    if (std::exchange(state.jump, {}).kind != Jump::Kind::None)
        return unknownOf(state, "this gives no value", expected);
    return value;
}

void noteResult(State& state, const void* key, Location where, const Value& value) {
    if (state.tracer.isConstructing || where.file == nullptr || where.file->isLibrary())
        return;
    std::string text = resultText(value, 3);
    if (text.empty())
        return;
    const std::pair line(where.file, where.line());
    // What a line gives the first time is what the last of its steps gives, before any of them runs again.
    if (!state.noted.insert(key).second)
        state.repeatedLines.insert(line);
    auto& [first, last] = state.tracer.lines[line];
    if (!state.repeatedLines.contains(line))
        first = text;
    last = std::move(text);
}

}  // namespace ember::rust::language
