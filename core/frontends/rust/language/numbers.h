#pragma once

#include "core/frontends/rust/language/interpreter.h"

namespace ember::rust::language {

struct IntegerType {
    std::string_view name;  ///< It lasts, so an Integer may keep it.
    int bits = 64;
    bool isSigned = true;
};

/// Null for any other name. "char" is one of them.
const IntegerType* findIntegerType(std::string_view name);

Value realValue(double value, bool isSingle);
/// The value of an Integer or a Float expression. Only a negated one can be the least of its type.
Value numberLiteral(Interpreter::State& state, const Expression& literal, const KnownType& expected,
                    bool isNegated = false);
/// Arithmetic, bits and shifts on two Integers or Reals. It panics as a debug build does.
Value calculate(Interpreter::State& state, std::string_view sign, const Value& left, const Value& right);
/// `-` or `!` on an Integer.
Value calculate(Interpreter::State& state, std::string_view sign, const Integer& operand);
/// `value as type`
Value cast(Interpreter::State& state, const Value& value, const KnownType& type);

}  // namespace ember::rust::language
