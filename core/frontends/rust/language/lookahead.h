#pragma once

#include "core/frontends/rust/language/state.h"

namespace ember::rust::language {

/// Rust infers a variable's type from its later uses too, as from the field that it ends up in. This gives what those
/// say of a `let` among the statements of `block`, whose value is to be of the type `expected`.
KnownType typeFromLaterUse(State& state, const Expression& block, const Expression& let, const KnownType& expected);

}  // namespace ember::rust::language
