#pragma once

#include "core/frontends/rust/language/value.h"

namespace ember::rust {

/// One call of a builtin. Its accessors throw Undecided for an Unknown or a Size where they need a fixed value, and
/// fail for a value of another kind. Whatever a builtin fails with is blamed on the user's line.
struct Invocation {
    Interpreter& interpreter;
    std::string_view name;
    Values arguments;                 ///< The receiver is the first.
    std::vector<KnownType> generics;  ///< After `name::`, without backends.
    KnownType owner;                  ///< The type before `::name`, where one was written.
    KnownType expected;               ///< Of the result, as far as the place of the call tells.
    /// Of a macro: each `name = value`, and each variable that its format string names.
    std::map<std::string, Value> named;

    /// Through any reference. Fails where there are too few.
    const Value& operator[](std::size_t index) const;
    /// What a receiver or an argument refers to, for a builtin that changes it.
    Value& change(std::size_t index = 0);
};

struct Builtin {
    enum Traits : unsigned {
        None = 0,
        /// It is called even where an argument is an Unknown. Otherwise its result is then one too.
        TakesUnknown = 1U << 0,
        /// Its receiver is `&mut self`, and arrives as a Reference.
        Changes = 1U << 1,
    };

    /// The type of the receiver, or the one before `::`: "Tensor", "Vec" (every sequence), "String", "bool", "Integer"
    /// (every type of them, and a Size), "Real", a Native's name, or one of the library's structs. "Module" is whatever
    /// derives that, and "*" is any value; both come after a type's own methods. For a free function it is the last
    /// module of its path in small letters ("activation", "mem"), for a macro "!", and for one that only our library's
    /// Rust calls, "intrinsic". A constant, such as `consts::PI`, is a builtin of the name "=PI".
    std::string_view owner;
    /// Signs are their traits' methods: "add", "neg", "index". They are looked up on the left side, then on the right.
    std::string_view name;
    std::function<Value(Invocation&)> run;
    unsigned traits = None;
};
using Builtins = std::vector<Builtin>;

Builtins standardBuiltins();
Builtins tensorBuiltins();
Builtins moduleBuiltins();

}  // namespace ember::rust
