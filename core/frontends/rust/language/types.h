#pragma once

#include "core/frontends/rust/language/state.h"

namespace ember::rust::language {

// Types as they are written; see types.cpp.

KnownType knownType(State& state, const Type& written, const Context& context);
/// The same, with a placeholder for each generic parameter, for `bindGenerics`.
const KnownType& patternOf(State& state, const Type& written, const Item& within);
/// The type that a path starts with, and the names that follow it. `Box` stays, if it is one of an expression.
struct TypePrefix {
    KnownType type;
    std::vector<std::string_view> rest;
};
/// Nothing where the path starts with no type: that of a free function, a constant or a trait.
std::optional<TypePrefix> typePrefixOf(State& state, const Path& path, const Context& context, Namespace space);
/// Generic arguments, without backends.
std::vector<KnownType> knownArguments(State& state, const std::vector<Type>& written, const Context& context);
/// That of the function, or of the impl around it. Null where there is none of this name.
const GenericParameter* findGeneric(const Context& context, std::string_view name);
/// The segments that name the trait in `<T as Trait>::Item::new`.
std::size_t lengthOfTrait(const Path& qualified);
bool isBackend(const GenericParameter& parameter);
KnownType libraryType(State& state, std::string_view name, std::vector<KnownType> arguments = {});
KnownType typeOfField(State& state, const KnownType& type, const Field& field);

// Types as they flow; see inference.cpp.

KnownType typeOfValue(State& state, const Value& value);
/// The owner of the value's builtins. Empty for an Unknown of no type.
std::string_view ownerOf(const Value& value);
/// Fills in the parts that `type` does not know.
void refine(KnownType& type, const KnownType& other);
/// Whether they can be the same type. Placeholders fit anything.
bool fits(const KnownType& one, const KnownType& other);
/// Gives the placeholders of `pattern` what `actual` has in their places, unless they have something already.
void bindGenerics(const KnownType& pattern, const KnownType& actual, std::map<std::string, KnownType>& generics);
bool hasPlaceholders(const KnownType& pattern);

/// Rust's own code gets an implicit `into()` and `Deref`, where our library takes values as they come.
enum class Conversions { None, Implicit };
/// Makes the value what it is once it has met the type.
void meet(State& state, Value& value, const KnownType& type, Conversions conversions = Conversions::None);
inline Conversions conversionsIn(const Context& context) {
    return context.isLibrary ? Conversions::None : Conversions::Implicit;
}

}  // namespace ember::rust::language
