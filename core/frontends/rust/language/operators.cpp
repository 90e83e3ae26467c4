#include "core/base/text.h"
#include "core/frontends/rust/language/calls.h"
#include "core/frontends/rust/language/evaluation.h"
#include "core/frontends/rust/language/members.h"
#include "core/frontends/rust/language/numbers.h"
#include "core/frontends/rust/language/places.h"
#include "core/frontends/rust/language/types.h"
#include "core/frontends/rust/language/unknowns.h"
#include "core/frontends/rust/library/support.h"

#include <fmt/format.h>

#include <algorithm>

namespace ember::rust::language {
namespace {

bool isComparison(std::string_view sign) {
    return sign == "<" || sign == ">" || sign.ends_with('=');
}

bool isNumber(const Value& value) {
    return value.integer() != nullptr || value.real() != nullptr;
}

bool isNumberType(const KnownType& type) {
    return type.name == "f32" || type.name == "f64" || findIntegerType(type.name) != nullptr;
}

bool isOfTensors(const Value& value) {
    return value.tensor() != nullptr || (value.unknown() != nullptr && value.unknown()->type.name == "Tensor");
}

Traced tracedSize(const Value& value) {
    return value.size() != nullptr ? value.size()->traced : tracedInteger(value.integer()->value);
}

Value signOnSizes(State& state, std::string_view sign, const Value& left, const Value& right) {
    if (sign.size() != 1 || std::string_view("+-*/%").find(sign) == std::string_view::npos)
        throw Undecided(left.size() != nullptr ? left : right, state.here);
    if ((sign == "/" || sign == "%") && right.integer() != nullptr && right.integer()->value == 0)
        state.panic("a size is divided by zero");
    Value result = sizeValue(state.tracer.sign(sign, tracedSize(left), tracedSize(right)));
    // A size may have been cast to a signed type.
    return result.integer() != nullptr ? Value(Integer{result.integer()->value, {}}) : result;
}

Value signOnUnknown(State& state, std::string_view sign, const Value& left, const Value& right) {
    KnownType type = typeOfValue(state, left);
    if (!type.isKnown() && left.unknown() == nullptr && sign.size() == 1)
        type = typeOfValue(state, right);
    const bool isWhole = findIntegerType(type.name) != nullptr && isOneOf(sign, {"+", "-", "*", "/", "%"});
    return unknownFrom(state, {left, right}, isNumberType(type) || type.name == "bool" ? type : KnownType(),
                       isWhole ? sign : "");
}

/// A sign's builtin or library method, or the project's impl of its trait.
Value signByMethod(State& state, std::string_view method, Values operands, const KnownType& expected) {
    Call call{.name = method, .values = std::move(operands), .expected = expected};
    const Value& left = call.values.front();
    const Value& right = call.values.back();
    if (left.object() != nullptr || right.object() != nullptr) {
        const Members members = findMembers(state, typeOfValue(state, left), method, ownerOf(left));
        if (const std::optional<Callee> callee =
                chooseOverload(state, !members.ofTraits.empty() ? members.ofTraits : members.all(), call))
            return callFunction(state, *callee, std::move(call));
    }
    const std::string_view owner =
        isOfTensors(left) || isOfTensors(right) ? "Tensor" : ownerOf(isNumber(left) ? right : left);
    if (const Builtin* builtin = findBuiltin(owner, method);
        builtin != nullptr && owner != "Integer" && owner != "Real")
        return callBuiltin(state, *builtin, std::move(call));
    if (isOfTensors(left) && hasOwnMethod(state, left, method))
        return callMethod(state, std::move(call));
    const bool isOpen = left.unknown() != nullptr || right.unknown() != nullptr;
    std::string cause = isOpen ? "" : fmt::format("'{}' of {} cannot be followed", method, left.describe());
    return callUnknown(state, std::move(call), std::move(cause), {});
}

/// The type that the other operand of a sign has.
KnownType typeBeside(State& state, const Value& operand) {
    if (operand.real() != nullptr || operand.integer() != nullptr || operand.tensor() != nullptr)
        return typeOfValue(state, operand);
    return {};
}

}  // namespace

std::string_view methodOfSign(std::string_view sign) {
    static constexpr std::pair<std::string_view, std::string_view> methods[] = {
        {"+", "add"},    {"-", "sub"},   {"*", "mul"},    {"/", "div"},  {"%", "rem"},
        {"&", "bitand"}, {"|", "bitor"}, {"^", "bitxor"}, {"<<", "shl"}, {">>", "shr"}};
    const auto* const found = std::ranges::find_if(methods, [&](const auto& each) { return each.first == sign; });
    return found != std::end(methods) ? found->second : sign;
}

Value applySign(State& state, std::string_view sign, const Value& left, const Value& right, const KnownType& expected) {
    if (isComparison(sign))
        return compareValues(state, sign, left, right);
    if (isNumber(left) && isNumber(right))
        return calculate(state, sign, left, right);
    const auto isWhole = [](const Value& value) { return value.size() != nullptr || value.integer() != nullptr; };
    if (isWhole(left) && isWhole(right))
        return signOnSizes(state, sign, left, right);
    if ((left.size() != nullptr && right.real() != nullptr) || (left.real() != nullptr && right.size() != nullptr))
        throw Undecided(left.size() != nullptr ? left : right, state.here);
    if (left.flag() != nullptr && right.flag() != nullptr) {
        const bool a = *left.flag();
        const bool b = *right.flag();
        return sign.starts_with('&') ? a && b : sign.starts_with('|') ? a || b : a != b;
    }
    if (left.text() != nullptr && right.text() != nullptr && sign == "+")
        return standard::textValue(state.interpreter, *left.text() + *right.text());
    const bool isPlain =
        !isOfTensors(left) && !isOfTensors(right) && left.object() == nullptr && right.object() == nullptr;
    if (isPlain && (left.unknown() != nullptr || right.unknown() != nullptr))
        return signOnUnknown(state, sign, left.plain(), right.plain());
    return signByMethod(state, methodOfSign(sign), {left.plain(), right.plain()}, expected);
}

Value evaluateUnary(State& state, const Expression& expression, const KnownType& expected) {
    const std::string& sign = expression.text;
    const Expression& operand = expression.operands.front();
    if (sign == "*")
        return locate(state, expression, expected).held().plain();
    if (sign == "&mut")
        return borrow(locate(state, operand, expected));
    if (sign == "&")
        return evaluate(state, operand, expected).plain();
    if (sign == "-" && (operand.form == Form::Integer || operand.form == Form::Float))
        return numberLiteral(state, operand, expected, true);
    const Value value = evaluate(state, operand, expected).plain();
    const Site site(state, expression.head);
    if (value.integer() != nullptr)
        return calculate(state, sign, *value.integer());
    if (const Real* real = value.real())
        return Real{-real->value, real->isSingle, real->isLiteral};
    if (value.size() != nullptr)
        return signOnSizes(state, sign, Integer{}, value);
    if (value.flag() != nullptr || (value.unknown() != nullptr && !isOfTensors(value)))
        return sign == "!" ? negated(state, value) : unknownFrom(state, {value}, typeOfValue(state, value));
    return signByMethod(state, sign == "-" ? "neg" : "not", {value}, expected);
}

Value evaluateBinary(State& state, const Expression& expression, const KnownType& expected) {
    static const KnownType anyType;
    const std::string& sign = expression.text;
    if (sign == "&&" || sign == "||") {
        const Scope scope(state);
        return evaluateCondition(state, expression);
    }
    const bool passesOn = !isComparison(sign) && (expected.name == "Tensor" || isNumberType(expected));
    const Value left = evaluate(state, expression.operands[0], passesOn ? expected : anyType).plain();
    const Expression& second = expression.operands[1];
    KnownType beside;
    if (sign != "<<" && sign != ">>" && second.form != Form::Path && second.form != Form::Integer)
        beside = typeBeside(state, left);
    if (passesOn && sign != "<<" && sign != ">>")
        refine(beside, expected);
    const Value right = evaluate(state, second, beside).plain();
    if (isNumber(left) && isNumber(right)) {
        state.reach(expression.head);
        return applySign(state, sign, left, right);
    }
    const Site site(state, expression.head);
    return applySign(state, sign, left, right, expected);
}

}  // namespace ember::rust::language
