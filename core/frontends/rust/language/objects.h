#pragma once

#include "core/frontends/rust/language/calls.h"

namespace ember::rust::language {

// objects.cpp

/// A struct or a variant that a path names.
struct Constructor {
    KnownType type;
    const Variant* variant = nullptr;

    const std::vector<Field>& fields() const { return variant != nullptr ? variant->fields : type.item->fields; }
};
/// `rest` is empty, or names a variant.
std::optional<Constructor> constructorOf(KnownType type, std::span<const std::string_view> rest);
std::optional<Constructor> constructorOf(State& state, const Path& path, Namespace space);

/// The fields meet their types.
Value construct(State& state, const Constructor& constructor, Values fields);
/// `Some(x)`, `Meters(3.0)`
Value callConstructor(State& state, Constructor constructor, Call call);
Value evaluateStruct(State& state, const Expression& literal, const KnownType& expected);
Value libraryObject(State& state, std::string_view type, std::string_view variant, Values fields);

// derives.cpp

/// Where the type is not known, an Unknown that becomes the default of the first type that it meets.
Value defaultValue(State& state, const KnownType& type);
/// Whether a derive gives the type this function or method.
bool isDerived(const KnownType& type, std::string_view name);
Value callDerived(State& state, KnownType type, Call call);

}  // namespace ember::rust::language
