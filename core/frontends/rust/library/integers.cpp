#include "core/frontends/rust/library/support.h"

#include "core/base/text.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cctype>
#include <cmath>
#include <limits>

namespace ember::rust::standard {
namespace {

__extension__ using Wide = __int128;

/// An Integer has 64 bits and a sign, so this also stands for `usize::MAX`.
constexpr std::int64_t largest = std::numeric_limits<std::int64_t>::max();

struct IntegerType {
    std::string_view name;
    int bits = 0;

    bool isSigned() const { return name.starts_with('i'); }
    // The types of 128 bits only have to reach beyond what an Integer holds.
    Wide most() const { return (Wide{1} << (std::min(bits, 100) - static_cast<int>(isSigned()))) - 1; }
    Wide least() const { return isSigned() ? -most() - 1 : 0; }
    bool holds(Wide value) const { return value >= least() && value <= most(); }
};

const IntegerType* findType(std::string_view name) {
    static constexpr std::array<IntegerType, 13> types = {{{"usize", 64},
                                                           {"i32", 32},
                                                           {"i64", 64},
                                                           {"isize", 64},
                                                           {"u32", 32},
                                                           {"u64", 64},
                                                           {"u8", 8},
                                                           {"i8", 8},
                                                           {"u16", 16},
                                                           {"i16", 16},
                                                           {"u128", 128},
                                                           {"i128", 128},
                                                           {"char", 21}}};
    const auto* found = std::ranges::find(types, name, &IntegerType::name);
    return found != types.end() ? found : nullptr;
}

/// Null where the receiver is a literal, and nothing around it has a type.
const IntegerType* typeOfCall(const Invocation& call) {
    if (const IntegerType* written = findType(call.owner.name))
        return written;
    for (const Value& argument : call.arguments) {
        if (argument.size() != nullptr)
            return findType("usize");
        if (argument.integer() != nullptr && !argument.integer()->type.empty())
            return findType(argument.integer()->type);
        if (call.name.ends_with("pow") || call.name.ends_with("_signed"))
            break;
    }
    return nullptr;
}

const IntegerType& knownType(const Invocation& call) {
    const IntegerType* type = typeOfCall(call);
    if (type == nullptr)
        fail(ErrorCode::Unsupported, "the type of this number is not written nearby", "Give it a suffix or a type.");
    return *type;
}

Wide operand(const Invocation& call, std::size_t index) {
    const std::int64_t value = call.interpreter.integer(call[index]);
    const IntegerType* type = typeOfCall(call);
    return value == largest && type != nullptr && type->bits == 64 ? type->most() : Wide{value};
}

Value result(const Invocation& call, Wide value, const IntegerType* type) {
    if (type != nullptr && !type->holds(value))
        panic(fmt::format("`{}` overflows {}", call.name, type->name));
    if (type != nullptr && type->bits == 64 && value == type->most())
        return Integer{largest, type->name};
    if (value > largest || value < std::numeric_limits<std::int64_t>::min())
        return call.interpreter.unknown("a whole number of more than 63 bits is not supported");
    return Integer{static_cast<std::int64_t>(value), type != nullptr ? type->name : std::string_view()};
}

Value result(const Invocation& call, Wide value) {
    return result(call, value, typeOfCall(call));
}

bool hasSize(const Invocation& call) {
    return std::ranges::any_of(call.arguments, [](const Value& value) { return value.size() != nullptr; });
}

/// A result beyond every type of 64 bits is cut down, but keeps those bits.
Wide product(Wide left, Wide right) {
    Wide whole = 0;
    constexpr Wide beyond = Wide{1} << 70;
    if (!__builtin_mul_overflow(left, right, &whole) && whole < beyond && whole > -beyond)
        return whole;
    return ((left < 0) == (right < 0) ? beyond : -beyond) + static_cast<std::uint64_t>(whole);
}

Wide power(Wide base, Wide exponent) {
    Wide whole = 1;
    for (; exponent > 0; exponent /= 2) {
        if (exponent % 2 != 0)
            whole = product(whole, base);
        base = product(base, base);
    }
    return whole;
}

/// Nothing for a division by zero.
std::optional<Wide> exactly(std::string_view operation, Wide left, Wide right) {
    if (operation.starts_with("add"))
        return left + right;
    if (operation == "sub")
        return left - right;
    if (operation == "mul")
        return product(left, right);
    if (operation == "pow")
        return power(left, right);
    if (right == 0)
        return std::nullopt;
    const Wide rest = left % right;
    const Wide positiveRest = rest < 0 ? rest + (right < 0 ? -right : right) : rest;
    if (operation == "div_ceil" || operation == "next_multiple_of") {
        const Wide quotient = left / right + static_cast<int>(rest != 0 && (rest < 0) == (right < 0));
        return operation == "div_ceil" ? quotient : quotient * right;
    }
    if (operation.ends_with("euclid"))
        return operation == "rem_euclid" ? positiveRest : (left - positiveRest) / right;
    return operation == "div" ? left / right : rest;
}

/// Sizes are far from overflowing, but a difference may be negative.
Value onSizes(Invocation& call, std::string_view operation) {
    Interpreter& interpreter = call.interpreter;
    const Value& left = call[0];
    const Value& right = call[1];
    if (operation == "add" || operation == "mul")
        return interpreter.apply(operation == "add" ? "+" : "*", left, right);
    if (operation == "pow") {
        Value whole = integerValue(1);
        const std::size_t exponent = countOf(interpreter, right);
        for (std::size_t step = 0; step < exponent && step < 8; ++step)
            whole = interpreter.apply("*", whole, left);
        if (exponent <= 8)
            return whole;
    }
    const auto isNatural = [](const Value& value) {
        return value.size() != nullptr ? Tracer::dimOf(value.size()->traced).isNonNegative()
                                       : value.integer() != nullptr && value.integer()->value >= 0;
    };
    const bool isUnsigned = std::ranges::none_of(call.arguments, [](const Value& value) {
        return value.integer() != nullptr && value.integer()->type.starts_with('i');
    });
    if (call.name == "saturating_sub" && isUnsigned && isNatural(left) && isNatural(right))
        return interpreter.apply("-", extreme(interpreter, left, right, true), right);
    if (operation == "div_ceil" || operation == "next_multiple_of") {
        const Value above = interpreter.apply("-", interpreter.apply("+", left, right), integerValue(1));
        const Value quotient = interpreter.apply("/", above, right);
        return operation == "div_ceil" ? quotient : interpreter.apply("*", quotient, right);
    }
    if (call.name.ends_with("euclid") && isNatural(left) && isNatural(right))
        return interpreter.apply(operation == "div_euclid" ? "/" : "%", left, right);
    if (operation == "sub" && call.name == "checked_sub" && interpreter.flag(interpreter.apply(">=", left, right)))
        return interpreter.apply("-", left, right);
    refuse(interpreter, left.size() != nullptr ? left : right, "a number");
}

Value plainly(Invocation& call) {
    if (hasSize(call))
        return onSizes(call, call.name);
    const std::optional<Wide> value = exactly(call.name, operand(call, 0), operand(call, 1));
    if (!value)
        panic("it divides by zero");
    return result(call, *value);
}

/// `checked_add`, `saturating_sub`, `wrapping_mul` and their like.
Value guarded(Invocation& call) {
    const std::string_view operation = call.name.substr(call.name.find('_') + 1);
    const bool isChecked = call.name.starts_with("checked");
    if (hasSize(call))
        return isChecked ? some(call.interpreter, onSizes(call, operation)) : onSizes(call, operation);
    std::optional<Wide> value = exactly(operation, operand(call, 0), operand(call, 1));
    if (!value)
        return none(call.interpreter);
    const IntegerType* type = typeOfCall(call);
    if (type == nullptr)
        type = findType(isChecked ? call.expected.argument(0).name : call.expected.name);
    if (type == nullptr && !findType("i32")->holds(*value < 0 ? Wide{largest} : *value))
        type = &knownType(call);
    if (type != nullptr && !type->holds(*value)) {
        if (isChecked)
            return none(call.interpreter);
        if (call.name.starts_with("saturating"))
            value = std::clamp(*value, type->least(), type->most());
        else
            value = ((*value - type->least()) & (type->most() - type->least())) + type->least();
    }
    return isChecked ? some(call.interpreter, result(call, *value, type)) : result(call, *value, type);
}

Value countBits(Invocation& call) {
    const Wide value = operand(call, 0);
    const bool needsType = value <= 0 || isOneOf(call.name, {"leading_zeros", "count_zeros"});
    const int bits = needsType ? knownType(call).bits : 64;
    const auto isSet = [&](int bit) { return ((value >> bit) & 1) != 0; };
    int count = 0;
    if (call.name.starts_with("count")) {
        for (int bit = 0; bit < bits; ++bit)
            count += static_cast<int>(isSet(bit) == (call.name == "count_ones"));
    } else {
        while (count < bits && !isSet(call.name == "leading_zeros" ? bits - 1 - count : count))
            ++count;
    }
    return integerValue(count, "u32");
}

Value logarithm(Invocation& call) {
    const Wide base = call.name == "ilog" ? operand(call, 1) : call.name == "ilog2" ? 2 : 10;
    Wide value = operand(call, 0);
    if (value <= 0 || base < 2)
        panic("this logarithm is not defined");
    int count = 0;
    for (; value >= base; value /= base)
        ++count;
    return integerValue(count, "u32");
}

Value squareRoot(Invocation& call) {
    const Wide value = operand(call, 0);
    if (value < 0)
        panic("it takes the root of a negative number");
    auto root = static_cast<Wide>(std::sqrt(static_cast<double>(value))) + 1;
    while (root * root > value)
        --root;
    return result(call, root);
}

Value absolute(Invocation& call) {
    Interpreter& interpreter = call.interpreter;
    if (hasSize(call)) {
        const Value other = call.name == "abs_diff" ? call[1] : integerValue(0, "");
        return interpreter.apply("-", extreme(interpreter, call[0], other, true),
                                 extreme(interpreter, call[0], other, false));
    }
    const Wide value = operand(call, 0) - (call.name == "abs_diff" ? operand(call, 1) : 0);
    const IntegerType* type = typeOfCall(call);
    if (type != nullptr && type->isSigned() && call.name != "abs")
        type = findType(fmt::format("u{}", type->name.substr(1)));
    return result(call, value < 0 ? -value : value, type);
}

Value bound(Invocation& call) {
    const IntegerType& type = knownType(call);
    if (call.name == "=BITS")
        return integerValue(type.bits, "u32");
    return result(call, call.name.ends_with("MAX") || call.name == "max_value" ? type.most() : type.least());
}

/// Beyond ASCII, only the methods that say so are known.
Value onCharacter(Invocation& call) {
    const std::int64_t code = call.interpreter.integer(call[0]);
    const bool isAscii = code >= 0 && code < 128;
    if (!isAscii && call.name.find("ascii") == std::string_view::npos)
        return call.interpreter.unknown(fmt::format("`{}` is supported for ASCII only", call.name));
    const char letter = isAscii ? static_cast<char>(code) : '\0';
    const std::string_view kind = call.name.substr(call.name.rfind('_') + 1);
    if (call.name == "to_ascii_uppercase")
        return result(call, isLower(letter) ? code - 32 : code);
    if (call.name == "to_ascii_lowercase")
        return result(call, isUpper(letter) ? code + 32 : code);
    const bool isLetter = isUpper(letter) || isLower(letter);
    if (call.name == "to_digit") {
        const int digit = isDigit(letter) ? letter - '0' : (letter | 32) - 'a' + 10;
        const bool isValid = (isLetter || isDigit(letter)) && digit < call.interpreter.integer(call[1]);
        return isValid ? some(call.interpreter, integerValue(digit, "u32")) : none(call.interpreter);
    }
    if (kind == "whitespace")
        return letter == ' ' || (letter >= '\t' && letter <= '\r' && (letter != '\v' || call.name == "is_whitespace"));
    if (kind == "punctuation")
        return letter > ' ' && letter < 127 && !isLetter && !isDigit(letter);
    return (kind == "ascii" && isAscii) || (isDigit(letter) && isOneOf(kind, {"digit", "numeric", "alphanumeric"})) ||
           (isLetter && kind.starts_with("alpha")) || (isUpper(letter) && kind == "uppercase") ||
           (isLower(letter) && kind == "lowercase");
}

}  // namespace

std::string_view integerType(std::string_view name) {
    const IntegerType* type = findType(name);
    return type != nullptr ? type->name : std::string_view();
}

bool fitsIn(std::int64_t value, std::string_view type) {
    const IntegerType* found = findType(type);
    return found != nullptr && found->holds(value);
}

void addIntegers(Builtins& builtins) {
    const Table integer(builtins, "Integer");
    integer.add("=MAX =MIN =BITS max_value min_value", bound);
    integer.add("pow div_ceil next_multiple_of div_euclid rem_euclid", plainly);
    integer.add("checked_add checked_sub checked_mul checked_div checked_rem checked_pow checked_add_signed "
                "saturating_add saturating_sub saturating_mul saturating_pow saturating_add_signed "
                "wrapping_add wrapping_sub wrapping_mul wrapping_pow wrapping_add_signed",
                guarded);
    integer.add("abs unsigned_abs abs_diff", absolute);
    integer.add("count_ones count_zeros leading_zeros trailing_zeros", countBits);
    integer.add("ilog ilog2 ilog10", logarithm);
    integer.add("isqrt", squareRoot);
    integer.add("signum", [](Invocation& call) {
        const Value above = extreme(call.interpreter, call[0], integerValue(-1, ""), true);
        return extreme(call.interpreter, above, integerValue(1, ""), false);
    });
    integer.add("is_positive is_negative", [](Invocation& call) {
        return call.interpreter.apply(call.name == "is_positive" ? ">" : "<", call[0], integerValue(0, ""));
    });
    integer.add("is_multiple_of", [](Invocation& call) {
        const bool byZero = call[1].integer() != nullptr && call[1].integer()->value == 0;
        const Value rest = byZero ? call[0] : call.interpreter.apply("%", call[0], call[1]);
        return call.interpreter.apply("==", rest, integerValue(0, ""));
    });
    integer.add("is_power_of_two",
                [](Invocation& call) -> Value { return std::has_single_bit(countOf(call.interpreter, call[0])); });
    integer.add("next_power_of_two",
                [](Invocation& call) { return result(call, std::bit_ceil(countOf(call.interpreter, call[0]))); });
    integer.add("is_ascii is_alphabetic is_alphanumeric is_numeric is_whitespace is_uppercase is_lowercase "
                "is_ascii_alphabetic is_ascii_alphanumeric is_ascii_digit is_ascii_whitespace is_ascii_uppercase "
                "is_ascii_lowercase is_ascii_punctuation to_ascii_uppercase to_ascii_lowercase to_digit",
                onCharacter);
}

}  // namespace ember::rust::standard
