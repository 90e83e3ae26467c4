#pragma once

#include "core/frontends/rust/language/state.h"

// What code that is not carried out could have changed becomes unknown.

namespace ember::rust::language {

/// What can be told of an expression without running it.
struct Effects {
    std::set<std::string_view> names;  ///< All that may be variables, those in format strings too.
    std::vector<const Expression*> assigned;
    std::vector<const Expression*> borrowed;  ///< By `&mut`, or by a method such as `iter_mut`.
    std::vector<const Expression*> methodCalls;
    std::vector<const Expression*> passed;  ///< Variables that are called or given away, and may hold a `&mut`.
};
const Effects& effectsOf(State& state, const Expression& expression);
/// The names that a format string takes from the variables around it.
std::vector<std::string_view> capturesOf(std::string_view format);

/// False only where every method of this name that we know leaves its receiver alone.
bool mayChangeReceiver(State& state, std::string_view method);
bool mayChangeAnything(State& state, const Expression& expression);

// `why` is an Unknown, whose reason the variables get.
void forget(State& state, const Reference& place, const Value& why);
/// All that can be changed through the value: by its references, and by its closures.
void forgetThrough(State& state, const Value& value, const Value& why);
void forgetAssigned(State& state, const Expression& expression, const Value& why);
void forgetBorrowed(State& state, const Expression& expression, const Value& why);
/// Both of those, and the receivers and arguments of its calls.
void forgetEffects(State& state, const Expression& expression, const Value& why);

}  // namespace ember::rust::language
