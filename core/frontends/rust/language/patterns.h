#pragma once

#include "core/frontends/rust/language/state.h"

namespace ember::rust::language {

/// What patterns are matched against.
struct Scrutinee {
    Value value;
    /// It is a Reference only for the sake of `ref mut`, and other names get copies.
    bool isLent = false;
};
Scrutinee evaluateScrutinee(State& state, const Expression& expression, std::span<const Pattern> patterns,
                            const KnownType& expected = {});

/// Gives a bool, or the Unknown that it depends on. Unless that is false, the pattern's names are in the current scope.
Value matchPattern(State& state, const Pattern& pattern, const Scrutinee& scrutinee);
/// For a pattern that cannot fail.
void bindPattern(State& state, const Pattern& pattern, Value value, const Type* written = nullptr);
/// Gives each of the pattern's names the same value.
void bindAll(State& state, const Pattern& pattern, const Value& value, bool isMutable = false);
/// What the pattern says of the type: the length of `[a, b, c]`.
KnownType typeOfPattern(const Pattern& pattern);

}  // namespace ember::rust::language
