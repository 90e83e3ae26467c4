#include "core/base/text.h"
#include "core/frontends/rust/language/evaluation.h"
#include "core/frontends/rust/language/numbers.h"
#include "core/frontends/rust/language/objects.h"
#include "core/frontends/rust/language/types.h"
#include "core/frontends/rust/language/unknowns.h"

#include <fmt/format.h>

#include <algorithm>

namespace ember::rust::language {
namespace {

const Attribute* configDefault(const Field& field) {
    return findAttribute(field.attributes, "config", "default");
}

/// Burn's macro goes by the written name, so an alias of an Option does not count.
bool isOptional(const Field& field) {
    return configDefault(field) != nullptr || lastName(field.type) == "Option";
}

/// Whether derive-new takes no argument for it.
bool isImplied(const Field& field) {
    return findAttribute(field.attributes, "new", "default") != nullptr ||
           findAttribute(field.attributes, "new", "value") != nullptr || lastName(field.type) == "PhantomData";
}

const Field* fieldOfBuilder(const Item& type, std::string_view name) {
    if (!name.starts_with("with_") || !type.derives("Config"))
        return nullptr;
    const auto field = std::ranges::find(type.fields, name.substr(5), &Field::name);
    return field != type.fields.end() && (isOptional(*field) || isOfLibrary(type)) ? &*field : nullptr;
}

/// The code of a default sees the arguments of `new`.
Value valueOfAttribute(State& state, const Expression& code, const KnownType& type, const std::vector<Local>& arguments,
                       const KnownType& expected) {
    Frame frame{contextOf(*type.item), arguments};
    frame.context.callee.self = type;
    const Override entered(state.frame, &frame);
    const Override here(state.here, state.here);
    Value value = runToJump(state, code, expected);
    state.jump = {};
    return value;
}

Value impliedValue(State& state, const KnownType& type, const Field& field, const std::vector<Local>& arguments) {
    const KnownType expected = typeOfField(state, type, field);
    if (type.item->derives("Config")) {
        const Attribute* attribute = configDefault(field);
        return attribute != nullptr ? valueOfAttribute(state, attribute->value, type, arguments, expected)
                                    : libraryObject(state, "Option", "None", {});
    }
    const Attribute* attribute = findAttribute(field.attributes, "new", "value");
    if (attribute == nullptr)
        return defaultValue(state, expected);

    return valueOfAttribute(state, attribute->value, type, arguments, expected);
}

Value callNew(State& state, const KnownType& type, Call& call) {
    const std::vector<Field>& declared = type.item->fields;
    const auto isLeftOut = type.item->derives("Config") ? isOptional : isImplied;
    const auto count = static_cast<std::size_t>(std::ranges::count(declared, false, isLeftOut));
    std::vector<Local> arguments;
    for (const Field& field : declared) {
        if (isLeftOut(field) || arguments.size() == call.count())
            continue;
        if (arguments.size() == call.values.size())
            evaluateNext(state, call, typeOfField(state, type, field));
        arguments.push_back({field.name, std::make_shared<Value>(call.values[arguments.size()])});
    }
    const Site site(state, call.where());
    if (call.count() != count)
        state.refuse(fmt::format("{}::new takes {}, not {}", type.name, counted(count, "argument"), call.count()));
    Values fields;
    std::size_t next = 0;
    for (const Field& field : declared)
        fields.push_back(isLeftOut(field) ? impliedValue(state, type, field, arguments) : call.values[next++]);
    return construct(state, {type}, std::move(fields));
}

Value callBuilder(State& state, const KnownType& type, const Field& field, Call& call) {
    const KnownType expected = typeOfField(state, type, field);
    while (!call.pending.empty())
        evaluateNext(state, call, call.values.empty() ? type : expected);
    const Site site(state, call.where());
    if (call.values.size() != 2)
        state.refuse(fmt::format("'{}' takes one argument", call.name));
    if (std::optional<Value> replaced = replacementOf(state, type))
        return std::move(*replaced);
    const Value& config = call.values.front();
    Object object = config.object() != nullptr && config.object()->type == type.item
                        ? *config.object()
                        : Object{.type = type.item, .arguments = type.arguments, .made = state.here};
    for (std::size_t index = object.fields.size(); index < type.item->fields.size(); ++index)
        object.fields.push_back(unknownFrom(state, {config}, typeOfField(state, type, type.item->fields[index])));
    Value& value = object.fields[static_cast<std::size_t>(&field - type.item->fields.data())];
    value = call.values.back();
    meet(state, value, expected, conversionsIn(contextOf(*type.item)));
    return objectValue(std::move(object));
}

Value derivedDefault(State& state, const KnownType& type) {
    const auto isDefault = [](const Variant& variant) {
        return findAttribute(variant.attributes, "default") != nullptr;
    };
    Constructor constructor{type};
    if (type.item->form == Item::Form::Enum) {
        const auto variant = std::ranges::find_if(type.item->variants, isDefault);
        if (variant == type.item->variants.end())
            return unknownOf(state, fmt::format("the default of {} is not known", type.name), type);
        constructor.variant = &*variant;
    }
    Values fields;
    for (const Field& field : constructor.fields())
        fields.push_back(defaultValue(state, typeOfField(state, type, field)));
    return construct(state, constructor, std::move(fields));
}

/// Of the types that have no item.
std::optional<Value> plainDefault(State& state, const KnownType& type) {
    if (const IntegerType* integer = findIntegerType(type.name))
        return Integer{0, integer->name};
    if (type.name == "f32" || type.name == "f64")
        return realValue(0, type.name == "f32");
    if (type.name == "bool" || ownerOfType(type.name) == "String")
        return type.name == "bool" ? Value(false) : Value(std::string());
    if (ownerOfType(type.name) != "Vec")
        return std::nullopt;
    const bool isTuple = type.name == "()";
    const std::size_t count = isTuple             ? type.arguments.size()
                              : type.name == "[]" ? static_cast<std::size_t>(type.number.value_or(0))
                                                  : 0;
    state.spend(count);
    Values items;
    for (std::size_t index = 0; index < count; ++index)
        items.push_back(defaultValue(state, type.argument(isTuple ? index : 0)));
    return isTuple ? tupleValue(std::move(items)) : listValue(std::move(items));
}

Value derivedResult(State& state, const KnownType& type, Call& call) {
    if (call.name == "new")
        return callNew(state, type, call);
    if (const Field* field = type.item != nullptr ? fieldOfBuilder(*type.item, call.name) : nullptr)
        return callBuilder(state, type, *field, call);
    evaluateAll(state, call);
    const Site site(state, call.where());
    if (call.name == "save")
        return libraryObject(state, "Result", "Ok", Values(1));
    if (call.name != "default")
        return libraryObject(state, "Result", "Ok",
                             {unknownOf(state, fmt::format("this {} is read from a file", type.name), type)});
    if (type.item == nullptr)
        return plainDefault(state, type).value();
    return type.name == "Option" && isOfLibrary(*type.item) ? libraryObject(state, "Option", "None", {})
                                                            : derivedDefault(state, type);
}

}  // namespace

Value defaultValue(State& state, const KnownType& type) {
    if (!type.isKnown())
        return unknownOf(state, "the type of this default value is not written nearby", {"Default"});
    return callAssociated(state, type, {.name = "default", .expected = type}, "Default");
}

bool isDerived(const KnownType& type, std::string_view name) {
    const Item* item = type.item;
    if (item == nullptr)
        return name == "default" && isOneOf(ownerOfType(type.name), {"Integer", "Real", "bool", "String", "Vec"});
    if (name == "default")
        return item->derives("Default") || (item->name == "Option" && isOfLibrary(*item));
    if (name == "new")
        return item->form == Item::Form::Struct && (item->derives("Config") || item->derives("new"));
    if (isOneOf(name, {"load", "load_binary", "save"}))
        return item->derives("Config");
    return fieldOfBuilder(*item, name) != nullptr;
}

Value callDerived(State& state, KnownType type, Call call) {
    if (type.item == call.expected.item)
        refine(type, call.expected);
    Value result = derivedResult(state, type, call);
    if (state.observer.called && type.item != nullptr && !isOfLibrary(*type.item))
        state.observer.called({.self = std::move(type)}, call.values, result, state.here);
    return result;
}

}  // namespace ember::rust::language
