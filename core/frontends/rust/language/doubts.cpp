#include "core/frontends/rust/language/doubts.h"

#include "core/base/text.h"
#include "core/frontends/rust/language/evaluation.h"
#include "core/frontends/rust/language/types.h"
#include "core/frontends/rust/language/unknowns.h"

namespace ember::rust::language {
namespace {

constexpr std::string_view signOfDoubt = "?";

bool passesErrorsOn(std::string_view method) {
    return isInWordList(method, "map and_then map_err context with_context inspect inspect_err ok ok_or ok_or_else");
}

bool takesPanickingClosure(const Call& call) {
    return call.pending.size() == 1 && call.pending.front().form == Form::Closure &&
           failureOf(call.pending.front().operands.front()) == Failing::Panics;
}

}  // namespace

Value inDoubt(State& state, const Value& value, const Value& doubt) {
    if ((!value.is("Ok") && !value.is("Some")) || !isOfLibrary(*value.object()->type))
        return value;
    const Value& reason = hopedFor(doubt) != nullptr ? doubt.unknown()->operands.front() : doubt;
    return unknownFrom(state, {reason, value}, typeOfValue(state, value), signOfDoubt);
}

const Value* hopedFor(const Value& value) {
    const Unknown* unknown = value.unknown();
    return unknown != nullptr && unknown->sign == signOfDoubt ? &unknown->operands.back() : nullptr;
}

Value withoutDoubt(const Value& value) {
    const Value* hoped = hopedFor(value);
    return hoped != nullptr ? *hoped : value;
}

void noteDoubt(State& state, const Value& doubt) {
    if (!state.frame->doubt)
        state.frame->doubt = doubt.plain();
}

void noteUnwrapped(State& state, const Expression& call) {
    const Expression* inner = &call;
    while (inner->form == Form::MethodCall && passesErrorsOn(inner->path.segments.front().name))
        inner = &inner->operands.front();
    state.unwrapped.insert(inner);
}

std::optional<Value> callInDoubt(State& state, const Value& receiver, Call& call) {
    const Value hoped = *hopedFor(receiver);
    if (call.name == "unwrap" || call.name == "expect" ||
        (call.name == "unwrap_or_else" && takesPanickingClosure(call)))
        return hoped.object()->fields.at(0);
    if (!passesErrorsOn(call.name))
        return std::nullopt;
    call.values.front() = hoped;
    return inDoubt(state, callMethod(state, std::move(call)), receiver);
}

}  // namespace ember::rust::language
