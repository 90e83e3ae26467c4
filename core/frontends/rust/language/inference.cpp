#include "core/base/text.h"
#include "core/frontends/rust/language/calls.h"
#include "core/frontends/rust/language/numbers.h"
#include "core/frontends/rust/language/objects.h"
#include "core/frontends/rust/language/types.h"
#include "core/frontends/rust/language/unknowns.h"
#include "core/frontends/rust/tensors/tensors.h"

#include <fmt/format.h>

#include <algorithm>

namespace ember::rust::language {
namespace {

/// A value's type is read this deep, and from this many parts of a tuple.
constexpr std::size_t deepestType = 4;
constexpr std::size_t longestTuple = 5;

bool isPlaceholder(const KnownType& type) {
    return type.name.starts_with('\'');
}

bool isList(const KnownType& type) {
    return type.name == "Vec" || type.name == "[]";
}

bool isSameKind(const KnownType& one, const KnownType& other) {
    if (one.item != other.item)
        return false;
    return one.name == other.name || (isList(one) && isList(other)) ||
           (ownerOfType(one.name) == "String" && ownerOfType(other.name) == "String");
}

bool isWhole(const KnownType& type) {
    return type.isKnown() && std::ranges::all_of(type.arguments, isWhole);
}

bool knowsMore(const KnownType& type, const KnownType& than) {
    if (!than.isKnown() || !isSameKind(type, than))
        return type.isKnown() && !than.isKnown();
    for (std::size_t index = 0; index < type.arguments.size(); ++index) {
        if (knowsMore(type.arguments[index], than.argument(index)))
            return true;
    }
    return false;
}

KnownType typeWithin(State& state, const Value& value, std::size_t depth);

KnownType typeOfObject(State& state, const Object& object, std::size_t depth) {
    KnownType type{object.type->name, object.type, object.arguments};
    const auto count = static_cast<std::size_t>(std::ranges::count(object.type->generics, false, isBackend));
    type.arguments.resize(count);
    if (isWhole(type) || depth == 0)
        return type;
    std::map<std::string, KnownType> generics;
    for (std::size_t index = 0; index < std::min(object.fields.size(), object.declared().size()); ++index) {
        const KnownType& pattern = patternOf(state, object.declared()[index].type, *object.type);
        if (hasPlaceholders(pattern))
            bindGenerics(pattern, typeWithin(state, object.fields[index], depth - 1), generics);
    }
    std::size_t index = 0;
    for (const GenericParameter& generic : object.type->generics) {
        if (!isBackend(generic))
            refine(type.arguments[index++], generics[generic.name]);
    }
    return type;
}

KnownType typeWithin(State& state, const Value& given, std::size_t depth) {
    state.step();
    const Value& value = given.plain();
    if (const Sequence* sequence = std::get_if<Sequence>(&value)) {
        const Values& items = *sequence->items;
        KnownType type{sequence->isTuple ? "()" : "Vec"};
        type.arguments.resize(sequence->isTuple ? std::min<std::size_t>(items.size(), 16) : 1);
        for (std::size_t index = 0; depth > 0 && index < std::min({items.size(), type.arguments.size(), longestTuple});
             ++index)
            type.arguments[index] = typeWithin(state, items[index], depth - 1);
        if (!sequence->isTuple)
            type.number = std::ssize(items);
        return type;
    }
    if (value.object() != nullptr)
        return typeOfObject(state, *value.object(), depth);
    if (value.tensor() != nullptr)
        return typeOfTensor(*value.tensor());
    if (value.unknown() != nullptr)
        return value.unknown()->type.name == "Default" ? KnownType() : value.unknown()->type;
    if (value.integer() != nullptr)
        return {std::string(value.integer()->type)};
    if (const Real* real = value.real())
        return {real->isLiteral ? "" : real->isSingle ? "f32" : "f64"};
    // A size keeps no type through a cast.
    return value.size() != nullptr ? KnownType() : KnownType{std::string(ownerOf(value))};
}

class Meeting {
public:
    Meeting(State& state, Conversions conversions) : m_state(state), m_conversions(conversions) {}

    /// Nothing where the value stays as it is.
    std::optional<Value> changed(const Value& value, const KnownType& type) {
        if (!type.isKnown() || std::holds_alternative<Reference>(value))
            return std::nullopt;
        if (value.integer() != nullptr || value.real() != nullptr)
            return number(value, type);
        m_state.step();
        if (value.unknown() != nullptr)
            return unknown(value, type);
        if (value.tensor() != nullptr && type.name == "Tensor")
            return tensor(value, type);
        if (value.items() != nullptr && (isList(type) || type.name == "()"))
            return sequence(std::get<Sequence>(value), type);
        if (value.object() != nullptr && value.object()->type == type.item)
            return object(*value.object(), type);
        return converted(value, type);
    }

private:
    std::optional<Value> number(const Value& value, const KnownType& type) {
        const Real* real = value.real();
        if (type.name == "f32" || type.name == "f64") {
            if (real != nullptr && !real->isLiteral && real->isSingle == (type.name == "f32"))
                return std::nullopt;
            return realValue(real != nullptr ? real->value : static_cast<double>(value.integer()->value),
                             type.name == "f32");
        }
        const IntegerType* integer = findIntegerType(type.name);
        if (integer == nullptr)
            return converted(value, type);
        if (real != nullptr || value.integer()->type == integer->name)
            return std::nullopt;
        return Integer{value.integer()->value, integer->name};
    }

    std::optional<Value> unknown(const Value& value, const KnownType& type) {
        const Unknown& open = *value.unknown();
        if (open.type.name == "Default")
            return defaultValue(m_state, type);
        if (!open.name.empty() || !knowsMore(type, open.type))
            return std::nullopt;
        if (std::optional<Value> replaced = replacementOf(m_state, type))
            return replaced;
        // The shape of a random tensor is found by the very Unknown.
        if (open.type.name == "Tensor")
            return std::nullopt;
        Unknown typed = open;
        refine(typed.type, type);
        return unknownValue(std::move(typed));
    }

    std::optional<Value> tensor(const Value& value, const KnownType& type) {
        if (!type.argument(0).number && !type.argument(1).isKnown())
            return std::nullopt;
        Value settled = settle(m_state.interpreter, value, type);
        return settled.tensor() != value.tensor() ? std::optional(std::move(settled)) : std::nullopt;
    }

    std::optional<Value> sequence(const Sequence& given, const KnownType& type) {
        // A long list of numbers is passed about often, and its ends tell whether it has met its type.
        constexpr std::size_t longList = 64;
        const Values& items = *given.items;
        if (!given.isTuple && items.size() > longList && !changed(items.front(), type.argument(0)) &&
            !changed(items.back(), type.argument(0)))
            return std::nullopt;
        std::optional<Values> parts =
            changedParts(items, [&](std::size_t index) { return type.argument(type.name == "()" ? index : 0); });
        if (!parts)
            return std::nullopt;
        return given.isTuple ? tupleValue(std::move(*parts)) : listValue(std::move(*parts));
    }

    std::optional<Value> object(const Object& given, const KnownType& type) {
        KnownType own{type.name, type.item, given.arguments};
        if (!knowsMore(type, own))
            return std::nullopt;
        refine(own, type);
        std::optional<Values> fields = changedParts(given.fields, [&](std::size_t index) {
            return index < given.declared().size() ? typeOfField(m_state, own, given.declared()[index]) : KnownType();
        });
        Object typed = given;
        typed.arguments = std::move(own.arguments);
        if (fields)
            typed.fields = std::move(*fields);
        return objectValue(std::move(typed));
    }

    template <typename TypeAt>
    std::optional<Values> changedParts(const Values& parts, const TypeAt& typeAt) {
        std::optional<Values> result;
        for (std::size_t index = 0; index < parts.size(); ++index) {
            std::optional<Value> part = changed(parts[index], typeAt(index));
            if (part && !result) {
                m_state.spend(parts.size());
                result = parts;
            }
            if (part)
                (*result)[index] = std::move(*part);
        }
        return result;
    }

    /// `into()` and `collect()` give the value itself and a Vec where their type is not known yet.
    std::optional<Value> converted(const Value& value, const KnownType& type) {
        const bool isCollection = isInWordList(type.name, "String HashSet BTreeSet HashMap BTreeMap Option Result");
        if (m_conversions == Conversions::None || (type.item == nullptr && value.object() == nullptr && !isCollection))
            return std::nullopt;
        if (value.items() != nullptr && isCollection) {
            Value iterator = callMethod(m_state, {.name = "into_iter", .values = {value}});
            return callMethod(m_state, {.name = "collect", .values = {std::move(iterator)}, .expected = type});
        }
        if (std::optional<Value> result = convertByImpl(m_state, value, type))
            return result;
        if (std::optional<Value> target = dereferenced(m_state, value))
            return changed(*target, type).value_or(*target);
        // Our library's own types may stand for several of Burn's.
        const bool isOwn = value.object() != nullptr && !isOfLibrary(*value.object()->type);
        if (type.item == nullptr || (isOfLibrary(*type.item) && !isOwn))
            return std::nullopt;
        return unknownOf(m_state, fmt::format("how {} becomes {} cannot be followed", value.describe(), type.text()),
                         type, {value});
    }

    State& m_state;
    Conversions m_conversions;
};

}  // namespace

KnownType typeOfValue(State& state, const Value& value) {
    return typeWithin(state, value, deepestType);
}

std::string_view ownerOf(const Value& given) {
    const Value& value = given.plain();
    if (value.object() != nullptr)
        return value.object()->type->name;
    if (value.tensor() != nullptr)
        return "Tensor";
    if (value.items() != nullptr)
        return "Vec";
    if (value.integer() != nullptr || value.size() != nullptr)
        return "Integer";
    if (const NativePtr* native = std::get_if<NativePtr>(&value))
        return (*native)->typeName();
    if (value.unknown() != nullptr)
        return ownerOfType(value.unknown()->type.name);
    return value.real() != nullptr   ? "Real"
           : value.text() != nullptr ? "String"
           : value.flag() != nullptr ? "bool"
                                     : "()";
}

void refine(KnownType& type, const KnownType& other) {
    if (!type.isKnown()) {
        type = other;
    } else if (isSameKind(type, other)) {
        type.arguments.resize(std::max(type.arguments.size(), other.arguments.size()));
        for (std::size_t index = 0; index < other.arguments.size(); ++index)
            refine(type.arguments[index], other.arguments[index]);
    }
}

bool fits(const KnownType& one, const KnownType& other) {
    if (!one.isKnown() || !other.isKnown() || isPlaceholder(one) || isPlaceholder(other))
        return true;
    if (!isSameKind(one, other) || (one.number && other.number && one.number != other.number))
        return false;
    if (one.name == "()" && one.arguments.size() != other.arguments.size())
        return false;
    for (std::size_t index = 0; index < one.arguments.size(); ++index) {
        if (!fits(one.arguments[index], other.argument(index)))
            return false;
    }
    return true;
}

void bindGenerics(const KnownType& pattern, const KnownType& actual, std::map<std::string, KnownType>& generics) {
    if (isPlaceholder(pattern) && actual.isKnown()) {
        refine(generics[pattern.name.substr(1)], actual);
    } else if (isSameKind(pattern, actual)) {
        for (std::size_t index = 0; index < pattern.arguments.size(); ++index)
            bindGenerics(pattern.arguments[index], actual.argument(index), generics);
        if (pattern.name == "[]" && actual.number)
            bindGenerics(pattern.argument(1), {"const", nullptr, {}, actual.number}, generics);
    }
}

bool hasPlaceholders(const KnownType& pattern) {
    return isPlaceholder(pattern) || std::ranges::any_of(pattern.arguments, hasPlaceholders);
}

void meet(State& state, Value& value, const KnownType& type, Conversions conversions) {
    if (std::optional<Value> changed = Meeting(state, conversions).changed(value, type))
        value = std::move(*changed);
}

}  // namespace ember::rust::language
