#include "core/frontends/rust/construction/open_values.h"

#include "core/base/limits.h"
#include "core/base/text.h"
#include "core/base/transformed.h"
#include "core/frontends/rust/construction/json_values.h"
#include "core/model/json_tree.h"
#include "core/model/tree.h"

#include <fmt/format.h>

#include <algorithm>
#include <ranges>

namespace ember::rust {
namespace {

constexpr std::size_t mostDepth = 12;
constexpr Limit listLength{"entries in a list of settings", 4096};

bool isStruct(const KnownType& type) {
    return type.item != nullptr && type.item->form == Item::Form::Struct;
}

bool isEnum(const KnownType& type) {
    return type.item != nullptr && type.item->form == Item::Form::Enum;
}

bool isList(const KnownType& type) {
    return type.name == "Vec" || type.name == "[]";
}

bool isAnswerable(const KnownType& type) {
    return isIntegerType(type) || isRealType(type) || isOneOf(type.name, {"bool", "String", "str"}) || isEnum(type) ||
           isList(type);
}

bool holdsTensors(Interpreter& interpreter, const KnownType& type, std::set<const Item*>& seen) {
    if (isOneOf(type.name, {"Tensor", "Param", "RunningState"}))
        return true;
    const auto holds = [&](const KnownType& part) { return holdsTensors(interpreter, part, seen); };
    if (type.item == nullptr || !seen.insert(type.item).second)
        return std::ranges::any_of(type.arguments, holds);
    const auto hasAny = [&](const Variant* variant) {
        const Object object{.type = type.item, .variant = variant, .arguments = type.arguments};
        for (std::size_t index = 0; index < object.declared().size(); ++index) {
            if (holds(interpreter.typeOfField(object, index)))
                return true;
        }
        return false;
    };
    return hasAny(nullptr) ||
           std::ranges::any_of(type.item->variants, [&](const Variant& each) { return hasAny(&each); });
}

}  // namespace

bool isIntegerType(const KnownType& type) {
    return isInWordList(type.name, "usize isize u8 u16 u32 u64 u128 i8 i16 i32 i64 i128");
}

bool isRealType(const KnownType& type) {
    return type.name == "f32" || type.name == "f64";
}

bool holdsTensors(Interpreter& interpreter, const KnownType& type) {
    std::set<const Item*> seen;
    return holdsTensors(interpreter, type, seen);
}

const Expression* defaultOf(const Field& field) {
    const Attribute* attribute = findAttribute(field.attributes, "config", "default");
    return attribute != nullptr && !attribute->value.isAbsent() ? &attribute->value : nullptr;
}

std::optional<Value> OpenValues::answered(const KnownType& type, const std::string& name) {
    if (!isAnswerable(type))
        return std::nullopt;
    m_names.emplace(name, type);
    const auto answer = m_answers.find(name);
    if (answer == m_answers.end())
        return std::nullopt;
    const std::string& text = answer->second;
    if (type.name == "Option" && (text == "None" || text == "null"))
        return m_interpreter.make("Option", "None", {});
    // A bare name leaves the variant's fields open.
    if (isEnum(type)) {
        const auto variant = std::ranges::find(type.item->variants, text, &Variant::name);
        if (variant != type.item->variants.end())
            return openedFields({.type = type.item, .variant = &*variant, .arguments = type.arguments}, name);
    }
    const bool isText = type.name == "String" || type.name == "str";
    const NodePtr node =
        isText ? scalarNode(text) : attempt([&] { return parseJsonTree(text); }).value_or(scalarNode(text));
    if (std::optional<Value> value = valueFromJson(m_interpreter, *node, type))
        return value;
    fail(ErrorCode::InvalidArgument, fmt::format("'{}' takes a value of {}, not '{}'", name, type.text(), text),
         "Give it another value.", Option::Setting);
}

Value OpenValues::open(const KnownType& type, const std::string& name) {
    m_interpreter.spend(1);
    if (std::optional<Value> value = answered(type, name))
        return std::move(*value);
    if (std::optional<Value> value = special ? special(type, name) : std::nullopt)
        return std::move(*value);
    ++m_depth;
    Value value = opened(m_depth <= mostDepth ? type : KnownType(), name);
    --m_depth;
    return value;
}

Value OpenValues::opened(const KnownType& type, const std::string& name) {
    if (isStruct(type) && !type.item->name.ends_with("Record"))
        return openedFields({.type = type.item, .arguments = type.arguments}, name);
    if (const auto answer = m_answers.find(name + ".is_some"); type.name == "Option" && answer != m_answers.end())
        return answer->second == "true" ? m_interpreter.make("Option", "Some", {open(type.argument(0), name)})
                                        : m_interpreter.make("Option", "None", {});
    const auto stated = m_answers.find(name + ".len");
    if (type.name == "()" || (isList(type) && (type.number || stated != m_answers.end()))) {
        const std::uint64_t length = !isList(type) ? type.arguments.size()
                                     : type.number ? static_cast<std::uint64_t>(*type.number)
                                                   : parseIndex(stated->second).value_or(UINT64_MAX);
        listLength.check(length);
        Values items;
        for (std::size_t index = 0; index < length; ++index)
            items.push_back(open(type.argument(isList(type) ? 0 : index), childPath(name, std::to_string(index))));
        return isList(type) ? listValue(std::move(items)) : tupleValue(std::move(items));
    }
    Unknown unknown{.why = errorAt(m_where, fmt::format("the source does not say what '{}' is", name)), .type = type};
    if (isAnswerable(type)) {
        unknown.name = name;
        unknown.why.option = Option::Setting;
    }
    return unknownValue(std::move(unknown));
}

Value OpenValues::openedFields(Object object, const std::string& name) {
    object.made = m_where;
    for (std::size_t index = 0; index < object.declared().size(); ++index) {
        const Field& field = object.declared()[index];
        const KnownType type = m_interpreter.typeOfField(object, index);
        const std::string path = childPath(name, field.name);
        const bool hasDefault =
            object.type->derives("Config") && (defaultOf(field) != nullptr || type.name == "Option");
        if (!hasDefault || !takesDefault || !takesDefault(*object.type, field))
            object.fields.push_back(open(type, path));
        else if (defaultOf(field) != nullptr)
            object.fields.push_back(
                filled(m_interpreter.evaluate(*defaultOf(field), *object.type->module, type), type, path));
        else
            object.fields.push_back(filled(m_interpreter.make("Option", "None", {}), type, path));
    }
    return objectValue(std::move(object));
}

Value OpenValues::filled(const Value& given, const KnownType& declared, const std::string& name) {
    m_interpreter.spend(1);
    const Unknown* unknown = given.unknown();
    const KnownType type = declared.isKnown()   ? declared
                           : unknown != nullptr ? unknown->type
                                                : m_interpreter.typeOf(given);
    // A tensor belongs to the tracer that made it.
    if (unknown != nullptr || given.tensor() != nullptr || given.size() != nullptr)
        return open(type, name);
    if (std::optional<Value> value = answered(type, name))
        return std::move(*value);
    if (const Values* items = given.items()) {
        const bool isTuple = std::get<Sequence>(given.plain()).isTuple;
        Values parts;
        for (std::size_t index = 0; index < items->size(); ++index)
            parts.push_back(
                filled((*items)[index], type.argument(isTuple ? index : 0), childPath(name, std::to_string(index))));
        return isTuple ? tupleValue(std::move(parts)) : listValue(std::move(parts));
    }
    if (given.object() == nullptr)
        return given.plain();
    Object object = *given.object();
    for (std::size_t index = 0; index < object.fields.size(); ++index)
        object.fields[index] = given.is("Some") ? filled(object.fields[index], type.argument(0), name)
                                                : filled(object.fields[index], m_interpreter.typeOfField(object, index),
                                                         childPath(name, object.declared()[index].name));
    return objectValue(std::move(object));
}

Values OpenValues::arguments(const Callee& callee, const Values& given, std::size_t first) {
    const std::span parameters = std::span(callee.function->parameters).subspan(first);
    const std::vector<KnownType> types = transformed(parameters, [&](const Parameter& parameter) {
        return m_interpreter.typeOf(parameter.type, *callee.function, callee);
    });
    const auto hasFields = [](const KnownType& type) { return isStruct(type) && !type.item->fields.empty(); };
    const bool hasLoneStruct = std::ranges::count_if(types, hasFields) == 1;
    const auto hidesParameter = [&](const Field& field) {
        return std::ranges::any_of(parameters, [&](const Parameter& each) { return each.pattern.name == field.name; });
    };
    Values values;
    for (std::size_t index = 0; index < types.size(); ++index) {
        const KnownType& type = types[index];
        std::string name = parameters[index].pattern.name;
        name.erase(0, name.find_first_not_of('_'));
        if (hasLoneStruct && hasFields(type) && type.item->fields.front().name != "0" &&
            std::ranges::none_of(type.item->fields, hidesParameter))
            name.clear();
        else if (name.empty() || name == "self")
            name = name.empty() ? fmt::format("argument_{}", index + 1) : "config";
        values.push_back(first + index < given.size() ? filled(given[first + index], type, name) : open(type, name));
    }
    return values;
}

std::vector<const Unknown*> namedSources(const Value& value) {
    std::vector<const Unknown*> named;
    std::set<const void*> seen;
    for (std::vector<const Value*> waiting{&value}; !waiting.empty();) {
        const Value& next = *waiting.back();
        waiting.pop_back();
        const Unknown* unknown = next.unknown();
        const Values* parts = unknown != nullptr         ? &unknown->operands
                              : next.object() != nullptr ? &next.object()->fields
                                                         : next.items();
        if (parts == nullptr || !seen.insert(parts).second)
            continue;
        if (unknown != nullptr && !unknown->name.empty())
            named.push_back(unknown);
        for (const Value& part : std::views::reverse(*parts))
            waiting.push_back(&part);
    }
    return named;
}

std::pair<std::string, std::vector<std::string>> questionOn(const Unknown& open) {
    if (open.type.name == "bool" || open.type.name == "Option")
        return {open.name + (open.type.name == "bool" ? "" : ".is_some"), {"false", "true"}};
    if (isEnum(open.type))
        return {open.name, transformed(open.type.item->variants, &Variant::name)};
    return {open.name + (isList(open.type) ? ".len" : ""), {}};
}

}  // namespace ember::rust
