#pragma once

#include "core/frontends/rust/language/state.h"

namespace ember::rust::language {

/// A call whose arguments are evaluated once the callee has told their types.
struct Call {
    std::string_view name;
    Values values;                        ///< The first arguments; the receiver is the very first.
    std::span<const Expression> pending;  ///< The others.
    const std::vector<Type>* generics = nullptr;
    KnownType expected;
    const Expression* written = nullptr;  ///< Null where a builtin or the interpreter itself calls.

    std::size_t count() const { return values.size() + pending.size(); }
    Location where() const { return written != nullptr ? written->head : Location(); }
};

struct Closure : Native {
    const Expression* code = nullptr;
    Context context;
    std::vector<Local> captured;

    std::string_view typeName() const override { return "Closure"; }
};

/// A function or a constructor that is named and not called yet: `.map(Some)`.
struct FunctionName : Native {
    const Path* path = nullptr;
    Context context;

    std::string_view typeName() const override { return "Closure"; }
};

// calls.cpp

void evaluateNext(State& state, Call& call, const KnownType& expected = {});
void evaluateAll(State& state, Call& call);
Value makeClosure(State& state, const Expression& code);
Value callValue(State& state, const Value& callable, Call call);
Value callFunction(State& state, Callee callee, Call call);
/// The one among functions of one name that takes the arguments, which are evaluated. Nothing where none does.
std::optional<Callee> chooseOverload(State& state, std::vector<Callee> candidates, Call& call);

// external_calls.cpp

Value callBuiltin(State& state, const Builtin& builtin, Call call, KnownType owner = {},
                  std::map<std::string, Value> named = {});
/// Gives an Unknown, and forgets what the call could have changed. `cause` is empty where an Unknown among the
/// arguments is the reason.
Value callUnknown(State& state, Call call, std::string cause, const KnownType& type);
void noteUses(State& state, const Values& values);

// methods.cpp

Value evaluateMethodCall(State& state, const Expression& expression, const KnownType& expected);
/// `trait` narrows the choice to the methods of one.
Value callMethod(State& state, Call call, std::string_view trait = {});
/// A method that the receiver's own type has, in Rust or as a builtin.
bool hasOwnMethod(State& state, const Value& receiver, std::string_view name);
/// What `Deref` gives; nothing for a value whose type has no impl of it.
std::optional<Value> dereferenced(State& state, const Value& value);

// paths.cpp

Value evaluateCall(State& state, const Expression& expression, const KnownType& expected);
Value callPath(State& state, const Path& path, const Context& context, Call call);
Value callAssociated(State& state, KnownType type, Call call, std::string_view trait = {});
/// By an `impl From` or `impl Into`; nothing where there is none for the value.
std::optional<Value> convertByImpl(State& state, const Value& value, const KnownType& type);

}  // namespace ember::rust::language
