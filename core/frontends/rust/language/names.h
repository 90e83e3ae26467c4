#pragma once

#include "core/frontends/rust/language/state.h"

namespace ember::rust::language {

/// What a path means in the project, in our library, or among the builtins. With none of `item`, `builtin` and `type`,
/// it is a function or a constant that we do not know.
struct Name {
    const Item* item = nullptr;
    const Builtin* builtin = nullptr;  ///< A free function or a constant.
    /// A type or a trait that has no item: "Vec", "Tensor". One of another crate has its whole path.
    std::string type;
    std::vector<std::string> rest;  ///< The names after the item or the type.
    bool isForeign = false;         ///< It leads to a crate other than Burn's and the standard ones.
    std::string text;               ///< With its imports undone.
};

/// Locals, generic parameters and `Self` are the caller's to try first.
const Name& lookUp(State& state, const Path& path, const Context& context, Namespace space);
/// A pattern of one name as a path, which lasts.
const Path& pathOfName(State& state, const Pattern& pattern);

}  // namespace ember::rust::language
