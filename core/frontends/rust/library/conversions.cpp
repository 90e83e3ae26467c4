#include "core/frontends/rust/library/support.h"

#include "core/base/text.h"

#include <fmt/format.h>

#include <cmath>

// What any value does, and the ways from one type to another.

namespace ember::rust::standard {
namespace {

bool isNumberType(std::string_view name) {
    return isRealName(name) || !integerType(name).empty();
}

/// Nothing where the number is beyond the type. A fraction is cut off.
std::optional<Value> numberAs(Interpreter& interpreter, const Value& value, std::string_view type) {
    if (value.flag() != nullptr)
        return numberAs(interpreter, integerValue(*value.flag() ? 1 : 0), type);
    if (isRealName(type))
        return realValue(interpreter.real(value), type == "f32");
    if (value.size() != nullptr) {
        // No axis is longer than the types of 32 bits reach.
        const bool fits = type.starts_with('i') || Tracer::dimOf(value.size()->traced).isNonNegative();
        if (fits && fitsIn(1 << 30, type))
            return value;
    }
    if (value.real() != nullptr && !(std::abs(value.real()->value) < 9e18))
        return std::nullopt;
    const std::int64_t whole =
        value.real() != nullptr ? static_cast<std::int64_t>(value.real()->value) : interpreter.integer(value);
    return fitsIn(whole, type) ? std::optional(integerValue(whole, integerType(type))) : std::nullopt;
}

Value numberOrPanic(Interpreter& interpreter, const Value& value, std::string_view type) {
    std::optional<Value> number = numberAs(interpreter, value, type);
    if (!number)
        panic(fmt::format("{} does not fit in {}", value.describe(), type));
    return std::move(*number);
}

Value converted(Interpreter& interpreter, const Value& value, const KnownType& type) {
    const Object* object = value.object();
    if (!type.isKnown() || (object != nullptr && object->type == type.item))
        return value;
    if (const Unknown* open = value.unknown()) {
        if (open->type.name == type.name || (!open->type.isKnown() && type.name != "Option"))
            return value;
        if (type.item == nullptr || !open->type.isKnown())
            return unknownValue({.why = open->why, .type = type, .operands = {value}});
    }
    if (type.name == "Option")
        return some(interpreter, value);
    if (type.item != nullptr || (type.name == "Tensor" && value.tensor() == nullptr))
        return interpreter.callAssociated(type, "from", {value});
    if (object != nullptr) {
        if (object->type->name.starts_with("NonZero"))
            return object->fields.at(0);
        return interpreter.callAssociated(type, "from", {value});
    }
    if (isNumberType(type.name))
        return numberOrPanic(interpreter, value, type.name);
    if (type.name == "String")
        return textOf(interpreter, value);
    if (value.items() != nullptr)
        return type.name == "()" ? tupleValue(*value.items()) : listValue(*value.items());
    return value;
}

/// `Vec::from` and its like. A project's own `impl From` for such a type has been tried before.
Value from(Invocation& call) {
    if (call[0].object() != nullptr && !call[0].object()->type->name.starts_with("NonZero"))
        return call.interpreter.unknown(
            fmt::format("no way from {} to {} is known", call[0].describe(), call.owner.name));
    return converted(call.interpreter, cloned(call.interpreter, call[0]), call.owner);
}

Value tryConverted(Interpreter& interpreter, const Value& value, const KnownType& type) {
    if (type.item != nullptr && (value.object() == nullptr || value.object()->type != type.item))
        return interpreter.callAssociated(type, "try_from", {value});
    if (value.items() != nullptr) {
        const bool fits = !type.number || static_cast<std::size_t>(*type.number) == value.items()->size();
        return fits ? ok(interpreter, value) : err(interpreter, value);
    }
    if (isNumberType(type.name)) {
        std::optional<Value> number = numberAs(interpreter, value, type.name);
        return number ? ok(interpreter, std::move(*number)) : err(interpreter, std::string("out of range"));
    }
    if (value.size() != nullptr && Tracer::dimOf(value.size()->traced).isNonNegative())
        return ok(interpreter, value);
    // The integers that sizes and indices are kept in all hold such a number.
    if (value.integer() != nullptr && value.integer()->value >= 0 && fitsIn(value.integer()->value, "i32"))
        return ok(interpreter, integerValue(value.integer()->value, ""));
    return interpreter.unknown("the type that this is converted to is not written nearby", {value});
}

/// Burn's `elem` and `from_elem`. A tensor's method takes a number of any type.
Value toElement(Invocation& call) {
    const KnownType& type = call.name == "elem" ? resultType(call) : call.owner;
    if (type.name == "bool" || call.name == "to_bool")
        return call[0].flag() != nullptr ? call[0] : Value(call.interpreter.real(call[0]) != 0);
    return isNumberType(type.name) ? numberOrPanic(call.interpreter, call[0], type.name) : call[0];
}

/// num_traits gives an Option, and Burn's `ToElement` the number itself. So does `unwrap` on a number.
Value toPrimitive(Invocation& call) {
    Value number = numberOrPanic(call.interpreter, call[0], call.name.substr(3));
    return call.expected.name == "Option" ? some(call.interpreter, std::move(number)) : number;
}

Value exchange(Invocation& call) {
    if (call.name == "swap") {
        replaceAt(referenceTo(passed(call, 1)), replaceAt(referenceTo(receiver(call)), call[1]));
        return {};
    }
    Value next = call.name == "take" ? defaultValue(call.interpreter, call.interpreter.typeOf(call[0])) : call[1];
    Value old = replaceAt(referenceTo(receiver(call)), std::move(next));
    return call.name == "clone_from" ? Value() : old;
}

Value sizeOfType(Invocation& call) {
    const std::string& name = resultType(call).name;
    if (call.generics.empty() || !isNumberType(name) || name == "char")
        return call.interpreter.unknown("the size of this type is not known");
    return integerValue(parseNumber<int>(digitsAtEnd(name)).value_or(64) / 8);
}

}  // namespace

void addConversions(Builtins& builtins) {
    const Table any(builtins, "*");
    Table(builtins, "* Clone ToOwned")
        .add("clone to_owned", [](Invocation& call) { return cloned(call.interpreter, call[0]); }, takesUnknown);
    any.add("as_ref borrow deref into_owned", [](Invocation& call) { return call[0]; }, takesUnknown);
    any.add(
        "as_mut borrow_mut deref_mut to_mut", [](Invocation& call) { return receiver(call); }, changes | takesUnknown);
    any.add("clone_from", exchange, changes | takesUnknown);
    Table(builtins, "* Into")
        .add(
            "into", [](Invocation& call) { return converted(call.interpreter, call[0], call.expected); }, takesUnknown);
    Table(builtins, "From")
        .add(
            "from", [](Invocation& call) { return converted(call.interpreter, call[0], call.expected); }, takesUnknown);
    Table(builtins, "* TryInto").add("try_into", [](Invocation& call) {
        const Value value = call[0].native<Slice>() != nullptr ? receiver(call) : call[0];
        return tryConverted(call.interpreter, value, call.expected.argument(0));
    });
    Table(builtins, "Integer Real String Vec").add("from", from, takesUnknown);
    Table(builtins, "Integer Vec").add("try_from", [](Invocation& call) {
        return tryConverted(call.interpreter, call[0], call.owner);
    });

    const Table number(builtins, "Integer Real bool");
    number.add("elem from_elem to_bool", toElement);
    number.add("to_f32 to_f64 to_i8 to_i16 to_i32 to_i64 to_isize to_u8 to_u16 to_u32 to_u64 to_usize", toPrimitive);
    Table(builtins, "Integer Real").add("unwrap expect", [](Invocation& call) { return call[0]; });

    const Table flag(builtins, "bool");
    flag.add("not", [](Invocation& call) -> Value { return !call.interpreter.flag(call[0]); });
    flag.add(
        "then then_some",
        [](Invocation& call) {
            Interpreter& interpreter = call.interpreter;
            if (!interpreter.flag(call[0]))
                return none(interpreter);
            return some(interpreter, call.name == "then" ? interpreter.call(call[1], {}, call.expected.argument(0))
                                                         : passed(call, 1));
        },
        takesUnknown);

    const Table memory(builtins, "mem");
    memory.add("swap replace take", exchange, takesUnknown);
    memory.add("drop forget", [](Invocation&) { return Value(); }, takesUnknown);
    memory.add("size_of", sizeOfType);
    Table(builtins, "convert hint")
        .add("identity black_box", [](Invocation& call) { return receiver(call); }, takesUnknown);
    Table(builtins, "anyhow").add("Ok", [](Invocation& call) { return ok(call.interpreter, call[0]); }, takesUnknown);
    Table(builtins, "Option Result").add("unwrap_or_default", [](Invocation& call) {
        if (std::optional<Value> value = payloadOf(call.interpreter, call[0]))
            return std::move(*value);
        const KnownType type = call.interpreter.typeOf(call[0]);
        return defaultValue(call.interpreter, type.argument(0).isKnown() ? type.argument(0) : call.expected);
    });
}

}  // namespace ember::rust::standard
