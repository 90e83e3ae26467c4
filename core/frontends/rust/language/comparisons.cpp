#include "core/frontends/rust/language/calls.h"
#include "core/frontends/rust/language/evaluation.h"
#include "core/frontends/rust/language/numbers.h"
#include "core/frontends/rust/language/types.h"
#include "core/frontends/rust/language/unknowns.h"

#include <fmt/format.h>

#include <compare>

namespace ember::rust::language {
namespace {

bool holds(std::string_view sign, std::partial_ordering order) {
    if (sign == "==" || sign == "!=")
        return std::is_eq(order) == (sign == "==");
    if (sign.front() == '<')
        return sign == "<" ? std::is_lt(order) : std::is_lteq(order);
    return sign == ">" ? std::is_gt(order) : std::is_gteq(order);
}

std::optional<std::partial_ordering> orderOfScalars(const Value& left, const Value& right) {
    if (left.integer() != nullptr && right.integer() != nullptr)
        return left.integer()->value <=> right.integer()->value;
    const auto isNumber = [](const Value& value) { return value.integer() != nullptr || value.real() != nullptr; };
    if (isNumber(left) && isNumber(right)) {
        const auto isSingle = [](const Value& value) { return value.real() != nullptr && value.real()->isSingle; };
        const auto number = [&](const Value& value) {
            const double exact =
                value.real() != nullptr ? value.real()->value : static_cast<double>(value.integer()->value);
            return realValue(exact, isSingle(left) || isSingle(right)).real()->value;
        };
        return number(left) <=> number(right);
    }
    if (left.flag() != nullptr && right.flag() != nullptr)
        return *left.flag() <=> *right.flag();
    if (left.text() != nullptr && right.text() != nullptr)
        return *left.text() <=> *right.text();
    if (std::holds_alternative<std::monostate>(left) && std::holds_alternative<std::monostate>(right))
        return std::partial_ordering::equivalent;
    return std::nullopt;
}

std::optional<SymbolicDim> dimOf(const Value& value) {
    if (value.size() != nullptr)
        return Tracer::dimOf(value.size()->traced);
    return value.integer() != nullptr ? std::optional(SymbolicDim(value.integer()->value)) : std::nullopt;
}

/// Whether it is so for all sizes of the open axes, each of which is at least 1.
bool isNeverNegative(const SymbolicDim& dim) {
    if (dim.isNonNegative())
        return true;
    // With no negative factor, a polynomial is least where each symbol is 1. A quotient or a minimum may be 0 there.
    constexpr std::int64_t lift = std::int64_t{1} << 40;
    const SymbolicDim lifted = dim + lift;
    return lifted.isNonNegative() && dim.text().find_first_of("/(?") == std::string::npos &&
           lifted.estimate() >= static_cast<double>(lift);
}

std::optional<bool> compareSizes(std::string_view sign, const SymbolicDim& a, const SymbolicDim& b) {
    const bool isBelow = isNeverNegative(b - a - 1);
    const bool isAbove = isNeverNegative(a - b - 1);
    if (isBelow || isAbove || a.equals(b))
        return holds(sign, (isAbove ? 1 : 0) <=> (isBelow ? 1 : 0));
    if ((sign == "<=" || sign == ">") && isNeverNegative(b - a))
        return sign == "<=";
    if ((sign == ">=" || sign == "<") && isNeverNegative(a - b))
        return sign == ">=";
    return std::nullopt;
}

Value areAllEqual(State& state, const Values& left, const Values& right) {
    constexpr std::uint64_t costOfComparing = 16;
    state.spend(costOfComparing);
    Value condition = left.size() == right.size();
    for (std::size_t index = 0; index < left.size() && (condition.flag() == nullptr || *condition.flag()); ++index)
        condition = combined(state, "&&", condition, compareValues(state, "==", left[index], right[index]));
    return condition;
}

Value areEqual(State& state, const Value& left, const Value& right) {
    if (left.object() != nullptr && hasOwnMethod(state, left, "eq"))
        return callMethod(state, {.name = "eq", .values = {left, right}}).plain();
    if (left.items() != nullptr && right.items() != nullptr)
        return areAllEqual(state, *left.items(), *right.items());
    const Object* one = left.object();
    const Object* other = right.object();
    if (one != nullptr && other != nullptr && one->type == other->type)
        return one->variant == other->variant ? areAllEqual(state, one->fields, other->fields) : Value(false);
    if (ownerOf(left) == "SliceMut" || ownerOf(right) == "SliceMut")
        return areAllEqual(state, state.interpreter.elements(left), state.interpreter.elements(right));
    if (const std::optional<Value> target = dereferenced(state, left))
        return compareValues(state, "==", *target, right);
    if (const std::optional<Value> target = dereferenced(state, right))
        return compareValues(state, "==", left, *target);
    return unknownOf(state, fmt::format("whether {} equals {} cannot be followed", left.describe(), right.describe()),
                     {"bool"});
}

Value areInOrder(State& state, std::string_view sign, const Value& left, const Value& right) {
    const Value order = callMethod(state, {.name = "partial_cmp", .values = {left, right}});
    const Value& held = order.is("Some") ? order.object()->fields.at(0) : order;
    if (held.object() == nullptr)
        return unknownFrom(state, {held}, {"bool"});
    return !held.is("None") && holds(sign, (held.is("Greater") ? 1 : 0) <=> (held.is("Less") ? 1 : 0));
}

}  // namespace

Value compareValues(State& state, std::string_view sign, const Value& one, const Value& other) {
    state.step();
    const Value& left = one.plain();
    const Value& right = other.plain();
    if (const std::optional<std::partial_ordering> order = orderOfScalars(left, right))
        return holds(sign, *order);
    const bool isEquality = sign == "==" || sign == "!=";
    const std::optional<SymbolicDim> a = dimOf(left);
    const std::optional<SymbolicDim> b = dimOf(right);
    if (const std::optional<bool> outcome = a && b ? compareSizes(sign, *a, *b) : std::nullopt)
        return *outcome;
    if (left.unknown() != nullptr || right.unknown() != nullptr || (a && b))
        return unknownFrom(state, {left, right}, {"bool"}, isEquality ? sign : "");
    if (!isEquality)
        return areInOrder(state, sign, left, right);
    const Value equal = areEqual(state, Value(left), Value(right));
    return sign == "==" ? equal : negated(state, equal);
}

Value negated(State& state, const Value& flag) {
    if (flag.flag() != nullptr)
        return !*flag.flag();
    return unknownFrom(state, {flag}, typeOfValue(state, flag), "!");
}

Value combined(State& state, std::string_view sign, const Value& left, const Value& right) {
    const bool decisive = sign == "||";
    if (left.flag() != nullptr)
        return *left.flag() == decisive ? left : right;
    if (right.flag() != nullptr)
        return *right.flag() == decisive ? right : left;
    return unknownFrom(state, {left, right}, {"bool"}, sign);
}

void assume(State& state, const Value& condition, bool outcome) {
    state.step();
    const Unknown* unknown = condition.unknown();
    // Another arm of an undecided branch may assume the opposite.
    if (unknown == nullptr || unknown->sign.empty() || state.isExploring())
        return;
    const Values& operands = unknown->operands;
    if (unknown->sign == "!") {
        assume(state, operands.front(), !outcome);
    } else if (unknown->sign == (outcome ? "&&" : "||")) {
        for (const Value& operand : operands)
            assume(state, operand, outcome);
    } else if (unknown->sign == (outcome ? "==" : "!=") && dimOf(operands.front()) && dimOf(operands.back())) {
        state.tracer.expectEqual(*dimOf(operands.front()), *dimOf(operands.back()));
    }
}

}  // namespace ember::rust::language
