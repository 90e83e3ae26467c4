#pragma once

#include "core/frontends/rust/language/state.h"

namespace ember::rust::language {

/// What an expression denotes, before it is known whether that is read or changed.
struct Place {
    std::optional<Reference> at;
    Value temporary;  ///< Where it is in no variable.
    bool isMutable = false;
    /// Where changing it takes more than reading did: `index_mut`, `deref_mut`, or a part of an Unknown.
    std::function<Place()> toChange;
    std::size_t derefs = 0;  ///< That led here.

    /// What evaluating the expression would give.
    const Value& held() const { return at ? at->held() : temporary; }
};

Place locate(State& state, const Expression& expression, const KnownType& expected = {});
/// `target` is what `deref` gave for it.
Place placeBehindDeref(State& state, const Place& pointer, Value target);
/// `&mut` of it. A temporary gets a variable of its own.
Reference borrow(const Place& place);
/// The last in a chain of references.
Reference innermost(Reference reference);
/// Whether it is declared as a `&`, whose `*` is the value itself even if that has an `impl Deref`.
bool isSharedReference(const State& state, const Expression& expression);

Value readField(State& state, const Value& whole, std::string_view name);
Value readIndex(State& state, const Value& whole, const Value& index);
/// Also moves `here` to the brackets.
Value evaluateIndex(State& state, const Expression& expression);
Value runAssignment(State& state, const Expression& assignment);
/// The type that a variable or a field was declared with, and what its value adds to that.
KnownType typeOfPlace(State& state, const Expression& expression, const Place& place);

}  // namespace ember::rust::language
