#pragma once

#include "core/frontends/rust/language/interpreter.h"

// How two models that a program has had are related.

namespace ember::rust {

/// Whether one is the other, moved or cloned.
bool isSame(const Value& one, const Value& other);
/// Two models that were built apart have no part in common.
bool sharesAField(const Object& one, const Object& other);
/// Whether `other` is `one` with new values in its Params, as an optimizer or a soft update leaves it.
bool isReweighted(Interpreter& interpreter, const Value& one, const Value& other);
/// Whether a part of a model has been given other Params. A part that has become unknown as a whole does not count.
bool hasOtherParams(const Value& before, const Value& now);

}  // namespace ember::rust
