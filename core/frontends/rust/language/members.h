#pragma once

#include "core/frontends/rust/language/state.h"

namespace ember::rust::language {

/// The functions, constants or types of one name that impls give a type, each with `Self` and its impl's parameters.
struct Members {
    std::vector<Callee> inherent;
    std::vector<Callee> ofTraits;  ///< The project's, and then our library's.
    std::vector<Callee> blanket;   ///< Of an `impl<T> Trait for T`.

    std::vector<Callee> all() const;
    bool empty() const { return inherent.empty() && ofTraits.empty() && blanket.empty(); }
};

/// `owner` stands for a type that is not known, as that of a literal. It may also be "Module", "Iterator" or "*".
Members findMembers(State& state, const KnownType& type, std::string_view name, std::string_view owner = {});
/// Whether the type derives the trait or has an impl of it.
bool implementsTrait(State& state, const KnownType& type, std::string_view trait);
/// The name of the trait that a member belongs to; empty for an inherent one.
std::string_view traitOf(const Item& member);

}  // namespace ember::rust::language
