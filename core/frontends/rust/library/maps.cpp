#include "core/frontends/rust/library/iterator.h"

#include <fmt/format.h>

#include <algorithm>

// Maps and sets are structs of std_collections.rs, with their keys in order and their values beside them.

namespace ember::rust::standard {
namespace {

constexpr std::size_t keysField = 0;
constexpr std::size_t valuesField = 1;

const Object& mapOf(const Invocation& call) {
    if (call[0].object() == nullptr || call[0].object()->find("keys") == nullptr)
        refuse(call.interpreter, call[0], "a map or a set");
    return *call[0].object();
}

Items column(const Invocation& call, std::size_t field) {
    return itemsOf(call.interpreter, mapOf(call).fields.at(field));
}

bool isOrdered(const Invocation& call) {
    return mapOf(call).type->name.starts_with("BTree");
}

bool isSet(const Invocation& call) {
    return mapOf(call).fields.size() == 1;
}

Reference placeOf(const Invocation& call, std::size_t field) {
    return partOf(referenceTo(receiver(call)), field);
}

/// Where the second argument is among the keys, or would be.
std::pair<std::size_t, bool> locate(const Invocation& call) {
    if (call[1].unknown() != nullptr || call[1].size() != nullptr)
        refuse(call.interpreter, call[1], "a key");
    const Items keys = column(call, keysField);
    const auto compareKeys = isOrdered(call) ? order : orderOfKeys;
    const auto at = std::ranges::partition_point(
        keys, [&](const Value& key) { return compareKeys(call.interpreter, key, call[1]) < 0; });
    return {at - keys.begin(), at != keys.end() && compareKeys(call.interpreter, *at, call[1]) == 0};
}

Value changeColumn(const Invocation& call, std::size_t field, std::string_view method, Values arguments) {
    arguments.insert(arguments.begin(), placeOf(call, field));
    return call.interpreter.callMethod(method, std::move(arguments));
}

Value insert(Invocation& call) {
    const auto [position, isThere] = locate(call);
    if (!isThere)
        changeColumn(call, keysField, "insert", {countValue(position), call[1]});
    if (isSet(call))
        return !isThere;
    if (isThere) {
        Value old = replaceAt(partOf(placeOf(call, valuesField), position), passed(call, 2));
        return some(call.interpreter, std::move(old));
    }
    changeColumn(call, valuesField, "insert", {countValue(position), passed(call, 2)});
    return none(call.interpreter);
}

Value remove(Invocation& call) {
    const auto [position, isThere] = locate(call);
    if (isThere)
        changeColumn(call, keysField, "remove", {countValue(position)});
    if (isSet(call))
        return isThere;
    return isThere ? some(call.interpreter, changeColumn(call, valuesField, "remove", {countValue(position)}))
                   : none(call.interpreter);
}

Value get(Invocation& call) {
    const auto [position, isThere] = locate(call);
    Next value;
    if (isThere && call.name.ends_with("_mut"))
        value = partOf(placeOf(call, valuesField), position);
    else if (isThere)
        value = column(call, isSet(call) ? keysField : valuesField)[position];
    if (call.name.starts_with("get"))
        return optionOf(call.interpreter, std::move(value));
    if (!value)
        panic("the map has no such key");
    return *value;
}

Value entries(Invocation& call) {
    Interpreter& interpreter = call.interpreter;
    const bool isMutable =
        call.name.ends_with("_mut") || (call.name == "into_iter" && std::holds_alternative<Reference>(receiver(call)));
    if (!isOrdered(call) && column(call, keysField).size() > 1) {
        std::string cause = fmt::format("the order of a {} differs from run to run", mapOf(call).type->name);
        // An Unknown would hide what is changed through it.
        if (isMutable)
            fail(ErrorCode::Unsupported, std::move(cause));
        return interpreter.unknown(std::move(cause));
    }
    Value keys = iteratorOf(interpreter, mapOf(call).fields.at(keysField));
    if (isSet(call) || call.name.ends_with("keys"))
        return keys;
    Value values = iteratorOf(interpreter, isMutable ? placeOf(call, valuesField) : mapOf(call).fields.at(valuesField));
    if (call.name.find("values") != std::string_view::npos)
        return values;
    return interpreter.callMethod("zip", {keys, values});
}

Value emptyMap(Invocation& call) {
    const bool hasValues = call.owner.name.ends_with("Map");
    Object map = *call.interpreter.make(call.owner.name, "", Values(hasValues ? 2 : 1, listValue({}))).object();
    map.arguments = call.owner.arguments.empty() ? call.expected.arguments : call.owner.arguments;
    return objectValue(std::move(map));
}

void insertAll(Interpreter& interpreter, const Value& map, const Value& iterable) {
    Value source = iteratorOf(interpreter, iterable);
    const bool hasValues = map.object() != nullptr && map.object()->fields.size() > 1;
    while (const Next item = advance(interpreter, source)) {
        Values arguments{map};
        if (hasValues)
            std::ranges::copy(itemsOf(interpreter, *item), std::back_inserter(arguments));
        else
            arguments.push_back(*item);
        interpreter.callMethod("insert", std::move(arguments));
    }
}

Value fromEntries(Invocation& call) {
    const Reference map = referenceTo(emptyMap(call));
    insertAll(call.interpreter, map, receiver(call));
    return *map.variable;
}

}  // namespace

void addMaps(Builtins& builtins) {
    const Table map(builtins, "HashMap BTreeMap HashSet BTreeSet");
    map.add("new default with_capacity", emptyMap, takesUnknown);
    map.add("from from_iter", fromEntries);
    map.add("len", [](Invocation& call) { return countValue(column(call, keysField).size()); });
    map.add("is_empty", [](Invocation& call) -> Value { return column(call, keysField).empty(); });
    map.add("contains contains_key", [](Invocation& call) -> Value { return locate(call).second; });
    map.add("insert", insert, changes | takesUnknown);
    map.add("remove", remove, changes);
    map.add("get index", get);
    map.add("get_mut index_mut", get, changes);
    map.add("iter into_iter keys into_keys values into_values", entries);
    map.add("iter_mut values_mut", entries, changes);
    map.add(
        "entry", [](Invocation& call) { return call.interpreter.make("Entry", "", {receiver(call), call[1]}); },
        changes);
    map.add(
        "extend",
        [](Invocation& call) {
            insertAll(call.interpreter, receiver(call), passed(call, 1));
            return Value();
        },
        changes);
    map.add(
        "clear",
        [](Invocation& call) {
            for (std::size_t field = 0; field < mapOf(call).fields.size(); ++field)
                placeOf(call, field).change() = listValue({});
            return Value();
        },
        changes);
    Table(builtins, "intrinsic").add("default_of_values", [](Invocation& call) {
        return defaultValue(call.interpreter, call.interpreter.typeOf(call[0]).argument(1));
    });
}

}  // namespace ember::rust::standard
