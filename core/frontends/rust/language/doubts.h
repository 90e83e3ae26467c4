#pragma once

#include "core/frontends/rust/language/calls.h"

// We go on past a way that may end in an error, as a program does that runs to its end. But its caller may catch the
// error. So the Ok or the Some that follows is in doubt: an Unknown, which only `?`, `unwrap` and a match open.

namespace ember::rust::language {

/// Any value but an Ok or a Some stays as it is. `doubt` is an Unknown.
Value inDoubt(State& state, const Value& value, const Value& doubt);
/// The Ok or the Some that a value in doubt is, unless it is an error. Null for any other value.
const Value* hopedFor(const Value& value);
/// That, or else the value itself.
Value withoutDoubt(const Value& value);
/// Notes that the current function may have given an error by now.
void noteDoubt(State& state, const Value& doubt);
/// Notes that an error of this call would go no further, as under a `?`.
void noteUnwrapped(State& state, const Expression& call);
/// A method of a value in doubt. Nothing for one that tells an error from a success.
std::optional<Value> callInDoubt(State& state, const Value& receiver, Call& call);

}  // namespace ember::rust::language
