#include "core/rust/macros.h"
#include "core/base/text.h"
#include "core/frontends/rust/language/doubts.h"
#include "core/frontends/rust/language/effects.h"
#include "core/frontends/rust/language/evaluation.h"
#include "core/frontends/rust/language/names.h"
#include "core/frontends/rust/language/objects.h"
#include "core/frontends/rust/language/places.h"
#include "core/frontends/rust/language/types.h"
#include "core/frontends/rust/language/unknowns.h"

#include <fmt/format.h>

#include <algorithm>

namespace ember::rust::language {
namespace {

using Arguments = std::span<const Expression>;

/// An argument that fails or is undecided is an Unknown.
Value evaluateLeniently(State& state, const Expression& argument) {
    Value value;
    std::optional<Value> setback = setbackOf(state, [&] { value = evaluate(state, argument); });
    if (setback)
        forgetEffects(state, argument, *setback);
    return std::move(setback).value_or(std::move(value));
}

bool isNamed(const Expression& argument) {
    return argument.form == Form::Assign && argument.text == "=" && argument.operands.front().form == Form::Path;
}

Value callFormatting(State& state, const Builtin& builtin, const Expression& written, Arguments arguments) {
    Call call{.name = builtin.name, .written = &written};
    std::map<std::string, Value> named;
    for (const Expression& argument : arguments) {
        if (isNamed(argument))
            named[argument.operands[0].path.text()] = evaluateLeniently(state, argument.operands[1]).plain();
        else
            call.values.push_back(evaluateLeniently(state, argument).plain());
    }
    for (const std::string_view name :
         arguments.empty() ? std::vector<std::string_view>() : capturesOf(arguments.front().text)) {
        if (named.contains(std::string(name)))
            continue;
        const Local* local = state.frame->find(name);
        const Item* item = local == nullptr
                               ? resolve({{{std::string(name)}}}, *state.context().module, Namespace::Values).item
                               : nullptr;
        named[std::string(name)] = local != nullptr ? local->variable->plain()
                                   : item != nullptr && item->form == Item::Form::Constant
                                       ? constantValue(state, {item})
                                       : unknownOf(state, fmt::format("'{}' is not known", name));
    }
    const auto lacking = std::ranges::find_if(call.values, &Value::unknown);
    const std::optional<Value> why = lacking != call.values.end() ? std::optional(*lacking) : std::nullopt;
    const Value text = callBuiltin(state, builtin, std::move(call), {}, std::move(named));
    return why && text.unknown() != nullptr ? unknownFrom(state, {*why}, {"String"}) : text;
}

/// A text, or an Unknown.
Value messageOf(State& state, const Expression& written, Arguments arguments) {
    Value message;
    const Builtin* format = findBuiltin("!", "format");
    if (arguments.empty() || arguments.front().form != Form::String || format == nullptr)
        return arguments.empty() ? unknownOf(state, "this has no message")
                                 : evaluateLeniently(state, arguments.front());
    std::optional<Value> setback =
        setbackOf(state, [&] { message = callFormatting(state, *format, written, arguments); });
    return setback || message.text() == nullptr ? Value(arguments.front().text) : message;
}

Value panicWith(State& state, const Expression& written, Arguments message, const std::string& otherwise) {
    constexpr std::size_t longestMessage = 300;
    const Value text = state.isExploring() ? Value() : messageOf(state, written, message);
    state.reach(written.where);
    return startPanic(state,
                      text.text() != nullptr && text.text()->size() <= longestMessage ? *text.text() : otherwise);
}

Value bail(State& state, const Expression& written, Arguments message) {
    state.jump = {Jump::Kind::Return, {}, libraryObject(state, "Result", "Err", {messageOf(state, written, message)})};
    return {};
}

Value runAssertion(State& state, std::string_view name, const Expression& written, Arguments arguments) {
    const bool isComparison = name.ends_with("_eq") || name.ends_with("_ne");
    const std::size_t count = isComparison ? 2 : 1;
    if (arguments.size() < count)
        state.refuse(fmt::format("{}! takes more arguments", name));
    Value condition = evaluateLeniently(state, arguments.front());
    std::string cause = "the assertion fails";
    if (isComparison) {
        const Value left = condition;
        const Value right = evaluateLeniently(state, arguments[1]);
        const auto compare = [&] {
            condition = compareValues(state, name.ends_with("_eq") ? "==" : "!=", left, right);
        };
        if (setbackOf(state, compare))
            return {};
        if (condition.flag() != nullptr && !*condition.flag())
            cause += fmt::format(" for {} and {}", left.describe(), right.describe());
    }
    const Site site(state, written.where);
    // A release build leaves these out, so the program may well run with one that fails.
    if (condition.flag() == nullptr || *condition.flag() || name.starts_with("debug")) {
        if (!name.starts_with("debug"))
            assume(state, condition, true);
        if (name == "ensure" && condition.unknown() != nullptr)
            noteDoubt(state, condition);
        return {};
    }
    return name == "ensure" ? bail(state, written, arguments.subspan(count))
                            : panicWith(state, written, arguments.subspan(count), cause);
}

Value report(State& state, Arguments arguments) {
    for (const Expression& argument : arguments) {
        const Expression& value = isNamed(argument) ? argument.operands[1] : argument;
        if (value.form != Form::String && value.form != Form::Path && mayChangeAnything(state, value))
            evaluateLeniently(state, value);
    }
    return {};
}

/// `write!` and `writeln!`, which are followed for a String.
Value write(State& state, const Expression& call, Arguments arguments, bool endsLine) {
    const Place place = locate(state, arguments.front());
    if (place.held().text() == nullptr) {
        report(state, arguments.subspan(1));
        const Value why = unknownOf(state, "what is written here is not followed");
        if (place.held().unknown() == nullptr)
            forget(state, borrow(place), why);
        return why;
    }
    Value text = arguments.size() > 1 ? callFormatting(state, *findBuiltin("!", "format"), call, arguments.subspan(1))
                                      : std::string();
    text = applySign(state, "+", applySign(state, "+", place.held(), text), std::string(endsLine ? "\n" : ""));
    borrow(place).assign(std::move(text));
    return libraryObject(state, "Result", "Ok", Values(1));
}

Value callUnknownMacro(State& state, const Expression& call, std::string_view name, const KnownType& expected) {
    Call unknown{.name = name, .written = &call};
    for (const Expression& argument : Arguments(call.operands).subspan(1))
        unknown.values.push_back(evaluateLeniently(state, isNamed(argument) ? argument.operands[1] : argument));
    return callUnknown(state, std::move(unknown), fmt::format("the macro {}! cannot be followed", name), expected);
}

bool mentionsWord(std::string_view text, std::string_view word) {
    for (std::size_t at = text.find(word); at != std::string_view::npos; at = text.find(word, at + 1)) {
        const std::size_t end = at + word.size();
        if ((at == 0 || !isWordCharacter(text[at - 1])) && (end == text.size() || !isWordCharacter(text[end])))
            return true;
    }
    return false;
}

/// Whether the macro is imported from a crate that we do not know, as ndarray's `s!` is.
bool isForeignMacro(State& state, const Expression& macro) {
    const Name& name = lookUp(state, macro.path, state.context(), Namespace::Values);
    return name.isForeign && name.text.find("::") != std::string::npos;
}

}  // namespace

bool isPanicMacro(std::string_view name) {
    return isOneOf(name, {"panic", "unreachable", "todo", "unimplemented"});
}

bool isReportMacro(std::string_view name) {
    return isOneOf(name, {"println", "print", "eprintln", "eprint", "trace", "debug", "info", "warn", "error", "log"});
}

Value startPanic(State& state, const std::string& cause) {
    if (!state.isExploring() || state.context().isLibrary)
        state.panic(cause);
    state.jump = {Jump::Kind::Panic};
    return {};
}

Value runMacro(State& state, const Expression& macro, const KnownType& expected) {
    state.reach(macro.where);
    const std::string& name = macro.path.segments.back().name;
    const Result<const Expression*> expanded = attempt([&] { return &expand(macro, *state.context().module); });
    if (expanded) {
        const Expression& call = **expanded;
        const bool isBuiltin = call.form == Form::Call && call.operands.front().path.text().ends_with(name + "!");
        if (isBuiltin && findBuiltin("!", name) != nullptr && isForeignMacro(state, macro))
            return callUnknownMacro(state, call, name, expected);
        return run(state, call, expected);
    }
    if (expanded.error().code == ErrorCode::LimitExceeded)
        fail(expanded.error());
    if (isReportMacro(name) || name.find("assert") != std::string::npos)
        return {};
    if (isPanicMacro(name))
        return startPanic(state, name + "!");
    // Its text may do anything to the variables that it names.
    Value unknown = unknownOf(state, fmt::format("the macro {}! cannot be followed", name), expected);
    const std::string_view text = macro.where.text();
    for (const Local& local : std::vector(state.frame->locals)) {
        const bool mayChange = local.isMutable || std::holds_alternative<Reference>(*local.variable);
        if (mayChange && name != "json" && mentionsWord(text, local.name))
            forget(state, {local.variable}, unknown);
    }
    return unknown;
}

Value callMacro(State& state, const Expression& call, const KnownType& expected) {
    std::string_view name = call.operands.front().path.segments.back().name;
    name.remove_suffix(1);
    const Arguments arguments = Arguments(call.operands).subspan(1);
    if (name == "vec")
        return arguments.empty() ? listValue({}) : run(state, arguments.front(), expected);
    if (name == "dbg" && arguments.size() == 1)
        return run(state, arguments.front(), expected);
    if (isReportMacro(name))
        return report(state, arguments);
    if (isPanicMacro(name))
        return panicWith(state, call, arguments, fmt::format("{}!", name));
    if (isInWordList(name, "assert assert_eq assert_ne debug_assert debug_assert_eq debug_assert_ne ensure"))
        return runAssertion(state, name, call, arguments);
    if ((name == "write" || name == "writeln") && !arguments.empty())
        return write(state, call, arguments, name == "writeln");
    if (name == "bail")
        return bail(state, call, arguments);
    if (name == "anyhow" || name == "eyre")
        return messageOf(state, call, arguments);
    const Builtin* builtin = findBuiltin("!", name);
    if (builtin == nullptr)
        return callUnknownMacro(state, call, name, expected);
    if (name.starts_with("format"))
        return callFormatting(state, *builtin, call, arguments);
    return callBuiltin(state, *builtin, {.name = name, .pending = arguments, .expected = expected, .written = &call});
}

}  // namespace ember::rust::language
