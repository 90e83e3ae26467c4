#include "core/frontends/rust/language/numbers.h"

#include "core/frontends/rust/language/evaluation.h"
#include "core/frontends/rust/language/types.h"
#include "core/frontends/rust/language/unknowns.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <limits>

namespace ember::rust::language {
namespace {

using Wide = __int128;

constexpr IntegerType integerTypes[] = {
    {"usize", 64, false}, {"i32", 32, true},    {"i64", 64, true},   {"isize", 64, true}, {"u8", 8, false},
    {"u16", 16, false},   {"u32", 32, false},   {"u64", 64, false},  {"i8", 8, true},     {"i16", 16, true},
    {"i128", 128, true},  {"u128", 128, false}, {"char", 32, false},
};
/// A literal that has met no type may turn out to be of any.
constexpr IntegerType anyInteger{"", 128, true};

const IntegerType& typeOf(const Integer& integer) {
    const IntegerType* type = findIntegerType(integer.type);
    return type != nullptr ? *type : anyInteger;
}

/// The widest types are cut to what our own arithmetic cannot reach.
int usedBits(const IntegerType& type) {
    return std::min(type.bits, 126);
}

Wide leastOf(const IntegerType& type) {
    return type.isSigned ? -(Wide{1} << (usedBits(type) - 1)) : 0;
}

Wide greatestOf(const IntegerType& type) {
    return (Wide{1} << (usedBits(type) - (type.isSigned ? 1 : 0))) - 1;
}

Wide wrapped(Wide value, const IntegerType& type) {
    const Wide low = value & ((Wide{1} << usedBits(type)) - 1);
    return low > greatestOf(type) ? low - (Wide{1} << usedBits(type)) : low;
}

Value beyond64Bits(State& state, const IntegerType& type) {
    return unknownOf(state, "whole numbers of more than 63 bits cannot be followed", {std::string(type.name)});
}

Value integerOf(State& state, Wide value, const IntegerType& type) {
    if (value < std::numeric_limits<std::int64_t>::min() || value > std::numeric_limits<std::int64_t>::max())
        return beyond64Bits(state, type);
    return Integer{static_cast<std::int64_t>(value), type.name};
}

Value shift(State& state, std::string_view sign, const Integer& left, std::int64_t count) {
    const IntegerType& type = typeOf(left);
    if (count < 0 || count >= type.bits)
        state.panic(fmt::format("{} {} {} overflows", left.value, sign, count));
    if (sign == ">>")
        return integerOf(state, Wide{left.value} >> count, type);
    if (type.bits > 64 && count > 61)
        return beyond64Bits(state, type);
    return integerOf(state, wrapped(Wide{left.value} * (Wide{1} << count), type), type);
}

Value calculateIntegers(State& state, std::string_view sign, const Integer& left, const Integer& right) {
    if (sign.size() == 2)
        return shift(state, sign, left, right.value);
    const IntegerType& type = typeOf(left.type.empty() ? right : left);
    const Wide a = left.value;
    const Wide b = right.value;
    if ((sign == "/" || sign == "%") && b == 0)
        state.panic(fmt::format("{} is divided by zero", left.value));
    Wide result = 0;
    switch (sign.front()) {
    case '+': result = a + b; break;
    case '-': result = a - b; break;
    case '*': result = a * b; break;
    case '/': result = a / b; break;
    case '%': result = a % b; break;
    case '&': result = a & b; break;
    case '|': result = a | b; break;
    default: result = a ^ b;
    }
    if (result < leastOf(type) || result > greatestOf(type))
        state.panic(fmt::format("{} {} {} overflows {}", left.value, sign, right.value, type.name));
    return integerOf(state, result, type);
}

Real realOf(const Value& number) {
    return number.real() != nullptr ? *number.real() : Real{static_cast<double>(number.integer()->value), false, true};
}

Value discriminantOf(State& state, const Object& object) {
    Value next = Integer{};
    for (const Variant& variant : object.type->variants) {
        if (!variant.discriminant.isAbsent())
            next = evaluateIn(state, contextOf(*object.type), variant.discriminant, {});
        if (&variant == object.variant)
            break;
        next = applySign(state, "+", next, Integer{1, {}});
    }
    return next;
}

Value castToInteger(State& state, const Value& value, const IntegerType& type) {
    if (const Real* real = value.real()) {
        const double within = std::isnan(real->value) ? 0 : std::clamp(real->value, -0x1p126, 0x1p126);
        return integerOf(state, std::clamp(static_cast<Wide>(within), leastOf(type), greatestOf(type)), type);
    }
    if (value.flag() != nullptr)
        return Integer{*value.flag() ? 1 : 0, type.name};
    if (value.integer() != nullptr)
        return integerOf(state, wrapped(value.integer()->value, type), type);
    if (value.size() != nullptr && type.bits < 32)
        throw Undecided(value, state.here);
    if (value.size() != nullptr ||
        (value.unknown() != nullptr && findIntegerType(value.unknown()->type.name) != nullptr))
        return value.plain();
    if (value.unknown() != nullptr)
        return unknownFrom(state, {value}, {std::string(type.name)});
    if (value.object() != nullptr && value.object()->variant != nullptr)
        return castToInteger(state, discriminantOf(state, *value.object()), type);
    return unknownOf(state, fmt::format("{} as {} cannot be followed", value.describe(), type.name),
                     {std::string(type.name)});
}

}  // namespace

const IntegerType* findIntegerType(std::string_view name) {
    const auto* const found = std::ranges::find(integerTypes, name, &IntegerType::name);
    return found != std::end(integerTypes) ? found : nullptr;
}

Value realValue(double value, bool isSingle) {
    return Real{isSingle ? static_cast<double>(static_cast<float>(value)) : value, isSingle};
}

Value numberLiteral(State& state, const Expression& literal, const KnownType& expected, bool isNegated) {
    const std::string& name = literal.text.empty() ? expected.name : literal.text;
    if (literal.form == Form::Float || literal.text == "f32" || literal.text == "f64") {
        const double size = literal.form == Form::Float ? literal.real : static_cast<double>(literal.integer);
        const double value = isNegated ? -size : size;
        return name == "f32" || name == "f64" ? realValue(value, name == "f32") : Value(Real{value, false, true});
    }
    const IntegerType* type = findIntegerType(name);
    const IntegerType& chosen = type != nullptr ? *type : anyInteger;
    if (literal.integer == std::numeric_limits<std::int64_t>::max() &&
        literal.where.text().find("9223372036854775807") == std::string_view::npos)
        return beyond64Bits(state, chosen);
    return Integer{isNegated ? -literal.integer : literal.integer, chosen.name};
}

Value calculate(State& state, std::string_view sign, const Value& left, const Value& right) {
    if (left.integer() != nullptr && right.integer() != nullptr)
        return calculateIntegers(state, sign, *left.integer(), *right.integer());
    const Real one = realOf(left);
    const Real other = realOf(right);
    const bool isSingle = one.isSingle || other.isSingle;
    // A double is wide enough that rounding its result gives just what f32 arithmetic does.
    const double a = realValue(one.value, isSingle).real()->value;
    const double b = realValue(other.value, isSingle).real()->value;
    double result = 0;
    switch (sign.front()) {
    case '+': result = a + b; break;
    case '-': result = a - b; break;
    case '*': result = a * b; break;
    case '/': result = a / b; break;
    case '%': result = std::fmod(a, b); break;
    default: state.refuse(fmt::format("'{}' takes whole numbers", sign));
    }
    return one.isLiteral && other.isLiteral ? Value(Real{result, false, true}) : realValue(result, isSingle);
}

Value calculate(State& state, std::string_view sign, const Integer& operand) {
    if (sign == "-")
        return calculateIntegers(state, sign, {0, operand.type}, operand);
    return integerOf(state, wrapped(~Wide{operand.value}, typeOf(operand)), typeOf(operand));
}

Value cast(State& state, const Value& value, const KnownType& type) {
    if (const IntegerType* integer = findIntegerType(type.name))
        return castToInteger(state, value, *integer);
    if (type.name != "f32" && type.name != "f64") {
        if (value.real() != nullptr || (value.integer() != nullptr && type.isKnown()))
            return unknownOf(state, "the type that this number is cast to is not known", type, {value});
        return value.integer() != nullptr ? Value(Integer{value.integer()->value, {}}) : value;
    }
    if (value.size() != nullptr)
        throw Undecided(value, state.here);
    if (value.integer() != nullptr && type.name == "f32")
        return realValue(static_cast<float>(value.integer()->value), true);
    if (value.integer() != nullptr || value.real() != nullptr)
        return realValue(realOf(value).value, type.name == "f32");
    if (value.unknown() == nullptr)
        state.refuse(fmt::format("{} cannot be cast to {}", value.describe(), type.name));
    return unknownFrom(state, {value}, type);
}

}  // namespace ember::rust::language
