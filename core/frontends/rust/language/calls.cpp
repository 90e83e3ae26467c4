#include "core/frontends/rust/language/calls.h"

#include "core/frontends/rust/language/doubts.h"
#include "core/frontends/rust/language/effects.h"
#include "core/frontends/rust/language/evaluation.h"
#include "core/frontends/rust/language/members.h"
#include "core/frontends/rust/language/numbers.h"
#include "core/frontends/rust/language/patterns.h"
#include "core/frontends/rust/language/types.h"
#include "core/frontends/rust/language/unknowns.h"

#include <fmt/format.h>

#include <algorithm>

namespace ember::rust::language {
namespace {

/// Of one call, while exploring.
constexpr std::uint64_t mostSteps = 600'000;

/// Keeps a function or a closure on the list of those under way.
class Activation {
public:
    Activation(State& state, Frame& frame, const Item* function) : m_state(state), m_entered(state.frame, &frame) {
        limit::calls.check(state.active.size() + 1);
        state.active.push_back(function);
    }
    Activation(const Activation&) = delete;
    ~Activation() { m_state.active.pop_back(); }

private:
    State& m_state;
    Override<Frame*> m_entered;
};

/// The result of a function that may have ended earlier: its tensors are marked as guesses, and its numbers unknown.
Value guessed(State& state, const Value& value, const Value& why) {
    state.step();
    const auto guessedAll = [&](Values parts) {
        for (Value& part : parts)
            part = guessed(state, part, why);
        return parts;
    };
    if (const Sequence* sequence = std::get_if<Sequence>(&value))
        return (sequence->isTuple ? tupleValue : listValue)(guessedAll(*sequence->items));
    if (value.object() == nullptr)
        return std::holds_alternative<std::monostate>(value) ? value : standInFor(state, why, std::span(&value, 1));
    Object object = *value.object();
    object.fields = guessedAll(std::move(object.fields));
    return objectValue(std::move(object));
}

/// In the current frame, whose parameters are bound.
Value runBody(State& state, const Expression& body) {
    Frame& frame = *state.frame;
    Value value = runToJump(state, body, frame.expected);
    if (state.isJumping() || !frame.exits.empty())
        value = arrive(state, 0, [](const Jump& jump) { return jump.kind != Jump::Kind::Panic; }, std::move(value));
    if (std::exchange(state.jump, {}).kind == Jump::Kind::Panic)
        return unknownOf(state, "the code panics here", frame.result);
    meet(state, value, frame.result, conversionsIn(frame.context));
    if (frame.skippedJump)
        value = guessed(state, value, *frame.skippedJump);
    return frame.doubt ? inDoubt(state, value, *frame.doubt) : value;
}

bool isGeneric(const Item& function) {
    const auto hasOwn = [](const Item* item) {
        return item != nullptr && !std::ranges::all_of(item->generics, isBackend);
    };
    return hasOwn(&function) || hasOwn(function.owner);
}

void bindWrittenGenerics(State& state, Callee& callee, const std::vector<Type>& written) {
    const std::vector<GenericParameter>& generics = callee.function->generics;
    std::vector<KnownType> types;
    if (isOfLibrary(*callee.function))
        types = knownArguments(state, written, state.context());
    for (std::size_t index = 0; !isOfLibrary(*callee.function) && index < written.size(); ++index)
        types.push_back(knownType(state, written[index], state.context()));
    for (std::size_t index = 0; index < std::min(types.size(), generics.size()); ++index)
        callee.generics[generics[index].name] = std::move(types[index]);
}

/// The context with what the expected result says of the parameters that nothing else settles.
Context withExpectation(State& state, Context context, const KnownType& expected) {
    const Item& function = *context.within;
    if (!expected.isKnown())
        return context;
    if (function.type.path.is("Self") && !function.takesSelf())
        refine(context.callee.self, expected);
    if (isGeneric(function)) {
        bindGenerics(patternOf(state, function.type, function), expected, context.callee.generics);
        if (function.owner != nullptr && function.owner->form == Item::Form::Impl && context.callee.self.isKnown()) {
            Context ofImpl = context;
            ofImpl.callee.self = {};
            refine(context.callee.self, knownType(state, function.owner->type, ofImpl));
        }
    }
    return context;
}

/// Evaluates the arguments from left to right, and learns the generic parameters from each.
Context takeArguments(State& state, Callee callee, Call& call) {
    const Item& function = *callee.function;
    if (call.generics != nullptr && !call.generics->empty())
        bindWrittenGenerics(state, callee, *call.generics);
    Context context = contextOf(callee);
    const bool learns = isGeneric(function);
    for (std::size_t index = 0; index < std::min(function.parameters.size(), call.count()); ++index) {
        const Type& written = function.parameters[index].type;
        if (index == call.values.size()) {
            evaluateNext(state, call,
                         learns ? knownType(state, written, withExpectation(state, context, call.expected))
                                : knownType(state, written, context));
        }
        if (index == 0 && function.takesSelf() && !context.callee.self.isKnown() && !context.isLibrary)
            context.callee.self = typeOfValue(state, call.values.front());
        if (const KnownType& pattern = learns ? patternOf(state, written, function) : call.expected;
            learns && hasPlaceholders(pattern))
            bindGenerics(pattern, typeOfValue(state, call.values[index]), context.callee.generics);
    }
    evaluateAll(state, call);
    return withExpectation(state, std::move(context), call.expected);
}

/// Only a `&mut` stays one, and what a parameter of a generic type takes.
bool keepsReference(const Parameter& parameter, const Context& context) {
    const Type& type = parameter.type;
    if (type.form == Type::Form::Reference)
        return type.isMutable;
    if (parameter.pattern.name == "self")
        return context.isLibrary && context.within->owner != nullptr &&
               lastName(context.within->owner->type) == "Iterator";
    return true;
}

void passArguments(State& state, const Context& context, Values& arguments) {
    const Item& function = *context.within;
    // Our library's functions ignore further arguments, such as a device.
    if (arguments.size() < function.parameters.size() ||
        (arguments.size() > function.parameters.size() && !context.isLibrary))
        state.refuse(fmt::format("'{}' takes {} arguments, not {}", function.name, function.parameters.size(),
                                 arguments.size()));
    for (std::size_t index = 0; index < function.parameters.size(); ++index) {
        const Parameter& parameter = function.parameters[index];
        Value& argument = arguments[index];
        const bool isReference = std::holds_alternative<Reference>(argument);
        if (isReference && !keepsReference(parameter, context))
            argument = argument.plain();
        else if (!isReference && isMutableReference(parameter.type))
            argument = Reference{std::make_shared<Value>(std::move(argument))};
        if (index > 0 || !function.takesSelf() || argument.unknown() != nullptr)
            meet(state, argument, knownType(state, parameter.type, context), conversionsIn(context));
    }
}

Value enter(State& state, Frame& frame, const Values& arguments) {
    const Item& function = *frame.context.within;
    if (!function.body)
        state.refuse(fmt::format("which '{}' is called here cannot be told", function.name));
    const Activation activation(state, frame, &function);
    std::optional<GraphBuilder::Within> within;
    if (const Object* self = function.takesSelf() ? arguments.front().object() : nullptr;
        self != nullptr && self->part && self->part->node != nullptr && self->type->name != "Param" &&
        self->type->name != "RunningState")
        within.emplace(state.tracer.graph(), self->part->path);
    for (std::size_t index = 0; index < function.parameters.size(); ++index)
        bindPattern(state, function.parameters[index].pattern, arguments[index], &function.parameters[index].type);
    return runBody(state, function.body());
}

/// What is left of a call that failed or was given up.
Value abandon(State& state, const Values& arguments, const Value& why, const KnownType& type) {
    for (const Value& argument : arguments)
        forgetThrough(state, argument, why);
    return standInFor(state, unknownFrom(state, {why}, type), arguments);
}

Value enterLeniently(State& state, Frame& frame, Values& arguments, Values* seen) {
    const Item& function = *frame.context.within;
    const Location where = state.here;
    Value result;
    std::optional<Value> setback;
    const auto work = [&] {
        setback = setbackOf(state, [&] {
            passArguments(state, frame.context, arguments);
            for (std::size_t index = 0; seen != nullptr && index < arguments.size(); ++index)
                (*seen)[index] = arguments[index].plain();
            result = enter(state, frame, arguments);
        });
    };
    if (frame.context.isLibrary) {
        work();
    } else if (state.givenUp.contains(&function) ||
               (state.undecidedArms > 0 && std::ranges::count(state.active, &function) > 1)) {
        setback = unknownOf(state, fmt::format("'{}' is not followed to its end", function.name));
    } else if (!runWithin(state, mostSteps, 0.875, work)) {
        state.givenUp.insert(&function);
        state.here = where;
        setback = unknownOf(state, fmt::format("'{}' takes too long to follow", function.name));
    }
    return setback ? abandon(state, arguments, *setback, frame.result) : result;
}

/// What our library cannot do with an Unknown does no harm until something depends on it, as with a builtin.
Value enterStrictly(State& state, Frame& frame, Values& arguments) {
    passArguments(state, frame.context, arguments);
    const auto isLost = [](const Value& value) {
        return value.unknown() != nullptr && !isSettleable(*value.unknown()) && !isIrrelevant(*value.unknown());
    };
    if (!frame.context.isLibrary || std::ranges::none_of(arguments, isLost))
        return enter(state, frame, arguments);
    try {
        return enter(state, frame, arguments);
    } catch (const Undecided& undecided) {
        if (!isLost(undecided.value))
            throw;
        return abandon(state, arguments, undecided.value, frame.result);
    }
}

Value callClosure(State& state, const Closure& closure, Call call) {
    const Expression& code = *closure.code;
    const auto typeAt = [&](std::size_t index) {
        return index < code.types.size() ? knownType(state, code.types[index], closure.context) : KnownType();
    };
    while (!call.pending.empty())
        evaluateNext(state, call, typeAt(call.values.size()));
    const Site site(state, call.where());
    if (call.values.size() != code.patterns.size())
        state.refuse(fmt::format("this closure takes {} arguments, not {}", code.patterns.size(), call.values.size()));
    Frame frame{closure.context, closure.captured, knownType(state, code.type, closure.context)};
    frame.expected = frame.result;
    refine(frame.expected, call.expected);
    const Override here(state.here, state.here);
    const Activation activation(state, frame, nullptr);
    for (std::size_t index = 0; index < code.patterns.size(); ++index) {
        meet(state, call.values[index], typeAt(index));
        bindPattern(state, code.patterns[index], std::move(call.values[index]),
                    index < code.types.size() ? &code.types[index] : nullptr);
    }
    Value result;
    try {
        result = runBody(state, code.operands.front());
    } catch (const Failure& failure) {
        fail(state.blamed(failure.error()));
    }
    if (code.operands.front().form != Form::Block)
        noteResult(state, &code, code.operands.front().where, result);
    return result;
}

/// How well a parameter takes an argument; nothing where it does not.
std::optional<int> fitOf(State& state, const KnownType& parameter, const Value& argument) {
    if (!parameter.isKnown() || parameter.name.starts_with('\''))
        return 0;
    const KnownType type = typeOfValue(state, argument);
    if (type.isKnown())
        return fits(parameter, type) ? std::optional(2) : std::nullopt;
    if (argument.unknown() != nullptr)
        return 0;
    if (ownerOfType(parameter.name) != ownerOf(argument))
        return std::nullopt;
    return parameter.name == (argument.size() != nullptr ? "usize" : "i32") || parameter.name == "f64" ? 2 : 1;
}

/// `impl Add<T> for T` and `impl Add<&T> for &T` are one and the same to us.
bool differOnlyInReferences(State& state, const Item& one, const Item& other) {
    const auto fitsOther = [&](const Parameter& a, const Parameter& b) {
        return fits(patternOf(state, a.type, one), patternOf(state, b.type, other));
    };
    return traitOf(one) == traitOf(other) && std::ranges::equal(one.parameters, other.parameters, fitsOther) &&
           fits(patternOf(state, one.type, one), patternOf(state, other.type, other));
}

}  // namespace

void evaluateNext(State& state, Call& call, const KnownType& expected) {
    const Expression& next = call.pending.front();
    call.pending = call.pending.subspan(1);
    call.values.push_back(evaluate(state, next, expected));
    // A device from code that we do not know is told by its name.
    if (const Unknown* open =
            std::holds_alternative<UnknownPtr>(call.values.back()) ? call.values.back().unknown() : nullptr;
        open != nullptr && !open->type.isKnown()) {
        const std::string_view text = next.where.file != nullptr ? next.where.text() : std::string_view();
        if (text.ends_with("device") || text.ends_with("device()") || text.ends_with("device.clone()") ||
            text.ends_with("DEVICE"))
            meet(state, call.values.back(), {"Device"});
    }
}

void evaluateAll(State& state, Call& call) {
    while (!call.pending.empty())
        evaluateNext(state, call);
}

Value makeClosure(State& state, const Expression& code) {
    auto closure = std::make_shared<Closure>();
    closure->code = &code;
    closure->context = state.context();
    for (const std::string_view name : effectsOf(state, code).names) {
        const Local* local = state.frame->find(name);
        if (local == nullptr)
            continue;
        Local& captured = closure->captured.emplace_back(*local);
        if (code.text == "move")
            captured.variable = std::make_shared<Value>(*local->variable);
        closure->depth = std::max(closure->depth, depthOf(*captured.variable) + 1);
    }
    state.spend(closure->captured.size());
    limit::valueDepth.check(closure->depth);
    return NativePtr(std::move(closure));
}

Value callValue(State& state, const Value& callable, Call call) {
    state.step();
    // The closure may replace the variable that holds it.
    Value kept = callable.plain();
    if (const auto* closure = kept.native<Closure>())
        return callClosure(state, *closure, std::move(call));
    if (const auto* name = kept.native<FunctionName>())
        return callPath(state, *name->path, name->context, std::move(call));
    if (kept.unknown() == nullptr)
        state.refuse(kept.describe() + " cannot be called");
    evaluateAll(state, call);
    call.values.insert(call.values.begin(), std::move(kept));
    const KnownType type = call.expected;
    return callUnknown(state, std::move(call), {}, type);
}

Value callFunction(State& state, Callee callee, Call call) {
    Frame frame{takeArguments(state, std::move(callee), call)};
    const Context& context = frame.context;
    const Item& function = *context.within;
    const Site site(state, call.where());
    const Location where = state.here;
    frame.result = knownType(state, function.type, context);
    frame.expected = frame.result;
    refine(frame.expected, call.expected);
    if (context.isLibrary && function.owner != nullptr && lastName(function.owner->type) == "Module")
        noteUses(state, call.values);
    std::optional<Values> seen;
    if (state.observer.called && !context.isLibrary) {
        seen.emplace();
        for (const Value& argument : call.values)
            seen->push_back(argument.plain());
    }
    Value result = state.mode == Mode::Strict ? enterStrictly(state, frame, call.values)
                                              : enterLeniently(state, frame, call.values, seen ? &*seen : nullptr);
    // The caller may go on after an error, with only some of the changes made.
    if (frame.doubt && call.written != nullptr && !state.unwrapped.contains(call.written)) {
        for (const Value& argument : call.values)
            forgetThrough(state, argument, *frame.doubt);
    }
    if (seen)
        state.observer.called(context.callee, *seen, withoutDoubt(result), where);
    return result;
}

std::optional<Callee> chooseOverload(State& state, std::vector<Callee> candidates, Call& call) {
    evaluateAll(state, call);
    std::optional<Callee> best;
    int bestScore = -1;
    bool isAmbiguous = false;
    for (Callee& candidate : candidates) {
        const Item& function = *candidate.function;
        const std::size_t count = function.parameters.size();
        if (function.form != Item::Form::Function || count > call.values.size() ||
            (count < call.values.size() && !isOfLibrary(function)))
            continue;
        std::optional<int> score = 0;
        for (std::size_t index = function.takesSelf() ? 1 : 0; score && index < count; ++index) {
            const std::optional<int> fit =
                fitOf(state, patternOf(state, function.parameters[index].type, function), call.values[index]);
            score = fit ? std::optional(*score + 8 * *fit) : std::nullopt;
        }
        if (!score)
            continue;
        // One of `impl Add for T` and `impl Add for &T` often calls the other.
        *score += (fits(patternOf(state, function.type, function), call.expected) ? 4 : 0) +
                  (std::ranges::count(state.active, &function) == 0 ? 2 : 0);
        if (function.takesSelf() && function.owner->form == Item::Form::Impl)
            *score +=
                fitOf(state, patternOf(state, function.owner->type, *function.owner), call.values.front()) == 2 ? 1 : 0;
        if (*score == bestScore && !isOfLibrary(function))
            isAmbiguous = isAmbiguous || !differOnlyInReferences(state, function, *best->function);
        if (*score > bestScore) {
            bestScore = *score;
            best = std::move(candidate);
            isAmbiguous = false;
        }
    }
    if (isAmbiguous && !state.isExploring()) {
        state.reach(call.where());
        state.refuse(fmt::format("which of several '{}' is called here cannot be told", call.name));
    }
    return best;
}

}  // namespace ember::rust::language
