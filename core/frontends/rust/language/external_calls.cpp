#include "core/frontends/rust/language/calls.h"
#include "core/frontends/rust/language/effects.h"
#include "core/frontends/rust/language/types.h"
#include "core/frontends/rust/language/unknowns.h"

#include <algorithm>

namespace ember::rust::language {
namespace {

bool isLacking(const Value& argument) {
    return argument.unknown() != nullptr && !isIrrelevant(*argument.unknown());
}

const Value* findLacking(const Values& arguments) {
    const auto found = std::ranges::find_if(arguments, isLacking);
    return found != arguments.end() ? &*found : nullptr;
}

/// Code that we do not know may call a closure, as `thread::spawn` does.
void exploreClosure(State& state, const Value& callable, const Value& why, const KnownType& argument) {
    const auto* closure = callable.native<Closure>();
    if (closure == nullptr)
        return;
    Call call;
    for (std::size_t index = 0; index < closure->code->patterns.size(); ++index)
        call.values.push_back(unknownFrom(state, {why}, closure->code->patterns.size() == 1 ? argument : KnownType()));
    const Journal::Mark start = state.journal.mark();
    const Override undecided(state.undecidedArms, state.undecidedArms + 1);
    const Override here(state.here, state.here);
    runWithin(state, 400'000, 0.875, [&] { setbackOf(state, [&] { callValue(state, callable, std::move(call)); }); });
    joinWith(state, start);
}

/// All that a call which is not carried out could have changed.
void forgetChanges(State& state, const Call& call, const Value& why) {
    const Unknown* receiver = call.values.empty() ? nullptr : call.values.front().unknown();
    const bool isOfPayload = receiver != nullptr &&
                             (receiver->type.name == "Option" || receiver->type.name == "Result") &&
                             (call.name == "map" || call.name == "and_then");
    for (const Value& argument : call.values) {
        if (state.isExploring())
            exploreClosure(state, argument, why, isOfPayload ? receiver->type.argument(0) : KnownType());
    }
    for (const Value& argument : call.values)
        forgetThrough(state, argument, why);
    // An iterator of `&mut` does not show what it leads to.
    const auto isOpaque = [](const Value& value) {
        return value.native<Native>() != nullptr && value.native<Closure>() == nullptr;
    };
    if (call.written != nullptr && std::ranges::any_of(call.values, isOpaque))
        forgetBorrowed(state, *call.written, why);
}

/// Keeps the depth of values true, which bounds all recursion over them.
void noteDepth(const Invocation& invocation, const Value& result, bool changes) {
    const NativePtr* native = std::get_if<NativePtr>(&result);
    const Reference* receiver = changes ? std::get_if<Reference>(&invocation.arguments.front()) : nullptr;
    if (native == nullptr && receiver == nullptr)
        return;
    std::size_t depth = 0;
    for (std::size_t index = native != nullptr ? 0 : 1; index < invocation.arguments.size(); ++index)
        depth = std::max(depth, depthOf(invocation.arguments[index]));
    if (native != nullptr && native->use_count() == 1 && (*native)->depth == 0) {
        limit::valueDepth.check(depth + 1);
        (*native)->depth = depth + 1;
    } else if (native == nullptr && depth > 0) {
        receiver->deepen(depth);
    }
}

}  // namespace

void noteUses(State& state, const Values& values) {
    for (const Value& value : state.observer.used ? std::span(values) : std::span<const Value>())
        state.observer.used(value.plain(), state.here);
}

Value callBuiltin(State& state, const Builtin& builtin, Call call, KnownType owner,
                  std::map<std::string, Value> named) {
    evaluateAll(state, call);
    const Site site(state, call.where());
    const bool changes = (builtin.traits & Builtin::Changes) != 0 && !call.values.empty();
    if (changes && !std::holds_alternative<Reference>(call.values.front()))
        call.values.front() = Reference{std::make_shared<Value>(std::move(call.values.front()))};
    if (builtin.owner == "Module")
        noteUses(state, call.values);
    if (const Value* lacking = (builtin.traits & Builtin::TakesUnknown) == 0 ? findLacking(call.values) : nullptr) {
        // A setting that decides what a list holds is asked for at once.
        const bool shapesList =
            changes || builtin.owner == "Iterator" || builtin.owner == "Vec" || builtin.owner == "iter";
        if (shapesList && isSettleable(*lacking->unknown()) && !state.isExploring())
            throw Undecided(*lacking, state.here);
        if (!changes && std::holds_alternative<Reference>(call.values.front()) &&
            call.values.front().native<Native>() == nullptr)
            call.values.front() = call.values.front().plain();
        const KnownType type = call.expected;
        return callUnknown(state, std::move(call), {}, type);
    }
    Invocation invocation{state.interpreter, builtin.name,  std::move(call.values), {},
                          std::move(owner),  call.expected, std::move(named)};
    if (call.generics != nullptr && !call.generics->empty())
        invocation.generics = knownArguments(state, *call.generics, state.context());
    const Location where = state.here;
    Value result;
    const auto work = [&] {
        try {
            result = builtin.run(invocation);
            noteDepth(invocation, result, changes);
        } catch (const Failure& failure) {
            state.here = where;
            fail(state.blamed(failure.error()));
        }
    };
    if (state.mode == Mode::Strict || state.context().isLibrary) {
        work();
        return result;
    }
    const std::optional<Value> setback = setbackOf(state, work);
    if (!setback)
        return result;
    call.values = std::move(invocation.arguments);
    state.here = where;
    if (!changes && !call.values.empty() && call.values.front().native<Native>() == nullptr)
        call.values.front() = call.values.front().plain();
    forgetChanges(state, call, *setback);
    // The closures of a lazy iterator were handed over by earlier steps of the chain.
    if (call.written != nullptr && builtin.owner == "Iterator")
        forgetEffects(state, *call.written, *setback);
    return standInFor(state, unknownFrom(state, {*setback}, call.expected), call.values);
}

Value callUnknown(State& state, Call call, std::string cause, const KnownType& type) {
    evaluateAll(state, call);
    const Site site(state, call.where());
    state.foreignCalls += state.context().isLibrary || type.name == "Device" ? 0 : 1;
    const bool isForeign = !cause.empty();
    Values operands;
    for (const Value& value : call.values) {
        if (value.native<Native>() == nullptr)
            operands.push_back(value.plain());
    }
    const Value why = isForeign ? unknownOf(state, std::move(cause), {}, std::move(operands))
                                : unknownFrom(state, std::move(operands));
    noteUses(state, call.values);
    forgetChanges(state, call, why);
    Value result = why;
    meet(state, result, type);
    return standInFor(state, result, call.values);
}

}  // namespace ember::rust::language
