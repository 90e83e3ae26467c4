#pragma once

#include "core/frontends/rust/language/state.h"

namespace ember::rust::language {

// expressions.cpp

/// May leave `State::jump` under way, and then gives nothing of use.
Value run(State& state, const Expression& expression, const KnownType& expected = {});
/// For an operand: a jump leaves it as Unwinding.
Value evaluate(State& state, const Expression& expression, const KnownType& expected = {});
/// As `run`, for whoever is the end of some jumps: none leaves it as Unwinding.
Value runToJump(State& state, const Expression& expression, const KnownType& expected = {});
/// With no variables.
Value evaluateIn(State& state, const Context& context, const Expression& expression, const KnownType& expected);
/// Notes in `Tracer::lines` what the line at `where` gives, if it has tensors. `key` stands for the expression.
void noteResult(State& state, const void* key, Location where, const Value& value);

// paths.cpp

Value evaluatePath(State& state, const Path& path, const KnownType& expected);
Value constantValue(State& state, const Callee& constant);

// statements.cpp

Value runBlock(State& state, const Expression& block, const KnownType& expected);
/// `later` is what the variable's uses say of its type.
Value runLet(State& state, const Expression& let, const KnownType& later);

// branches.cpp

Value runIf(State& state, const Expression& expression, const KnownType& expected);
Value runMatch(State& state, const Expression& expression, const KnownType& expected);
/// `let`, `&&` or `||`: a bool or an Unknown. The variables of a `let` stay in the current scope.
Value evaluateCondition(State& state, const Expression& condition);
/// How code ends that does nothing but fail.
enum class Failing { No, Panics, ReturnsError, GivesError };
Failing failureOf(const Expression& arm);
/// Whether it may leave by `break`, `continue`, or a `return` of anything but an error.
bool hasJump(const Expression& expression);
/// Runs each arm from the same state, and goes on with what their ends agree on.
Value exploreArms(State& state, const std::vector<std::function<Value()>>& arms);
/// Ends the jumps that lead here, which are the one under way and those that `Frame::exits` has from `firstExit` on.
Value arrive(State& state, std::size_t firstExit, const std::function<bool(const Jump&)>& leadsHere, Value value);

// loops.cpp

Value runLoop(State& state, const Expression& loop, const KnownType& expected);

// operators.cpp and comparisons.cpp

Value evaluateUnary(State& state, const Expression& expression, const KnownType& expected);
Value evaluateBinary(State& state, const Expression& expression, const KnownType& expected);
Value applySign(State& state, std::string_view sign, const Value& left, const Value& right,
                const KnownType& expected = {});
/// The method of a sign's trait: "add" for `+`.
std::string_view methodOfSign(std::string_view sign);
/// A bool or an Unknown, as are the operands of the last two.
Value compareValues(State& state, std::string_view sign, const Value& left, const Value& right);
Value negated(State& state, const Value& flag);
Value combined(State& state, std::string_view sign, const Value& left, const Value& right);
/// Goes on as if the undecided condition had this outcome, which may tie sizes together.
void assume(State& state, const Value& condition, bool outcome);

// macros.cpp

Value runMacro(State& state, const Expression& macro, const KnownType& expected);
/// A Call whose callee ends in "!".
Value callMacro(State& state, const Expression& call, const KnownType& expected);
bool isPanicMacro(std::string_view name);
/// Whether it only prints or logs.
bool isReportMacro(std::string_view name);
/// A failure; while exploring, the end of this way through the code.
Value startPanic(State& state, const std::string& cause);

}  // namespace ember::rust::language
