#pragma once

#include "core/frontends/rust/language/state.h"

namespace ember::rust::language {

/// An Unknown that blames the user's line.
Value unknownOf(State& state, std::string cause, KnownType type = {}, Values operands = {});
/// What is computed from operands of which one is an Unknown or a Size. It has that one's reason.
Value unknownFrom(State& state, Values operands, KnownType type = {}, std::string_view sign = {});
/// What the observer has in place of a struct of the project.
std::optional<Value> replacementOf(State& state, const KnownType& type);
/// Whether a builtin can do without this Unknown: a device, or a `Default::default()` that has met no type.
bool isIrrelevant(const Unknown& unknown);
/// Whether a setting, or a size from the weights, could settle it.
bool isSettleable(const Unknown& unknown);
/// What two ways through the code agree on, with Unknowns for the rest.
Value merged(State& state, const Value& one, const Value& other);
void joinWith(State& state, Journal::Mark mark);

/// Runs `work`. Gives an Unknown that says why, where it fails or is undecided. A limit is got over only while
/// exploring.
std::optional<Value> setbackOf(State& state, const std::function<void()>& work);
/// While sketching, the first tensor among the values, marked as a guess. Else `unknown`.
Value standInFor(State& state, const Value& unknown, std::span<const Value> values);

}  // namespace ember::rust::language
