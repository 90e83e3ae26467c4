#include "core/base/text.h"
#include "core/frontends/rust/language/doubts.h"
#include "core/frontends/rust/language/effects.h"
#include "core/frontends/rust/language/evaluation.h"
#include "core/frontends/rust/language/patterns.h"
#include "core/frontends/rust/language/unknowns.h"

#include <algorithm>
#include <set>

namespace ember::rust::language {
namespace {

std::string_view calleeOf(const Expression& expression) {
    const Path& path = expression.form == Form::Call ? expression.operands.front().path : expression.path;
    return (expression.form == Form::Call || expression.form == Form::Macro) && !path.segments.empty()
               ? std::string_view(path.segments.back().name)
               : std::string_view();
}

bool onlyFails(const Expression& arm) {
    return failureOf(arm) != Failing::No;
}

/// Runs the way that is taken since another one only fails. An error of that one may be caught.
Value runBeside(State& state, const std::set<Failing>& others, const Value& condition,
                const std::function<Value()>& way) {
    if (others.contains(Failing::ReturnsError))
        noteDoubt(state, condition);
    const Value value = way();
    return others.contains(Failing::GivesError) ? inDoubt(state, value, condition) : value;
}

/// Whether the code does nothing but print, log and assert.
bool onlyReports(const Expression& code) {
    const auto& operands = code.operands;
    switch (code.form) {
    case Form::Absent: return true;
    case Form::Tuple: return operands.empty();
    case Form::Macro: return isReportMacro(calleeOf(code)) || calleeOf(code).find("assert") != std::string_view::npos;
    case Form::Let: return !hasJump(code);
    case Form::Block: return std::ranges::all_of(operands, onlyReports);
    case Form::If: return onlyReports(operands[1]) && onlyReports(operands[2]);
    case Form::For: return onlyReports(operands[1]);
    default: return false;
    }
}

bool isHarmless(State& state, const Expression& arm) {
    return onlyReports(arm) && !mayChangeAnything(state, arm);
}

Value flagOf(State& state, const Expression& condition) {
    Value value = evaluate(state, condition).plain();
    if (value.flag() == nullptr && value.unknown() == nullptr)
        state.refuse("this needs a bool, not " + value.describe());
    return value;
}

/// An arm of a match that may be the one.
struct Candidate {
    const Expression* body;
    std::vector<Local> bindings;
    Value condition;
};

Value runCandidate(State& state, const Candidate& candidate, const KnownType& expected) {
    const Scope scope(state);
    state.frame->locals.insert(state.frame->locals.end(), candidate.bindings.begin(), candidate.bindings.end());
    return run(state, *candidate.body, expected);
}

Value runCandidates(State& state, std::vector<Candidate> candidates, const KnownType& expected) {
    const auto goesOn = [](const Candidate& candidate) { return !onlyFails(*candidate.body); };
    if (std::ranges::count_if(candidates, goesOn) <= 1) {
        const auto taken = std::min(std::ranges::find_if(candidates, goesOn), candidates.end() - 1);
        for (auto candidate = candidates.begin(); candidate <= taken; ++candidate)
            assume(state, candidate->condition, candidate == taken);
        return runCandidate(state, *taken, expected);
    }
    const Value condition = candidates.front().condition;
    std::erase_if(candidates, std::not_fn(goesOn));
    if (std::ranges::all_of(candidates, [&](const Candidate& each) { return isHarmless(state, *each.body); }))
        return {};
    if (!state.isExploring())
        throw Undecided(condition, state.here);
    std::vector<std::function<Value()>> arms;
    arms.reserve(candidates.size());
    for (const Candidate& candidate : candidates)
        arms.emplace_back([&] { return runCandidate(state, candidate, expected); });
    return exploreArms(state, arms);
}

Value runUndecidedMatch(State& state, const std::vector<Candidate>& candidates, const KnownType& expected) {
    std::set<Failing> failures;
    for (const Candidate& candidate : candidates)
        failures.insert(failureOf(*candidate.body));
    return runBeside(state, failures, candidates.front().condition,
                     [&] { return runCandidates(state, candidates, expected); });
}

Value doubtOfBranch(State& state) {
    return unknownOf(state, "whether this gives an error depends on a branch that the source does not settle");
}

/// Nothing comes of a way that panics, and only a doubt of one that gives an error.
void keepAsExit(State& state) {
    Jump jump = std::exchange(state.jump, {});
    if (jump.kind == Jump::Kind::Return && jump.value.is("Err"))
        noteDoubt(state, doubtOfBranch(state));
    else if (jump.kind != Jump::Kind::Panic)
        state.frame->exits.push_back({std::move(jump), state.journal.mark()});
}

/// Goes on from the last of the ends, with what the others agree on.
Value mergeEnds(State& state, std::vector<Exit> ends) {
    state.journal.restore(ends.back().mark);
    bool mayFail = false;
    for (Exit& end : ends) {
        mayFail = mayFail || end.jump.value.is("Err") || hopedFor(end.jump.value) != nullptr;
        end.jump.value = withoutDoubt(end.jump.value);
    }
    Value value = std::move(ends.back().jump.value);
    ends.pop_back();
    for (const Exit& end : ends) {
        joinWith(state, end.mark);
        if (!end.jump.value.is("Err"))
            value = value.is("Err") ? end.jump.value : merged(state, end.jump.value, value);
    }
    return mayFail ? inDoubt(state, value, doubtOfBranch(state)) : value;
}

}  // namespace

bool hasJump(const Expression& expression) {
    return expression.form == Form::Break || expression.form == Form::Continue ||
           (expression.form == Form::Return && !onlyFails(expression)) ||
           (expression.form != Form::Closure && std::ranges::any_of(expression.operands, hasJump));
}

Failing failureOf(const Expression& arm) {
    switch (arm.form) {
    case Form::Block: {
        const Failing last = arm.operands.empty() ? Failing::No : failureOf(arm.operands.back());
        const bool isDropped = last == Failing::GivesError && arm.operands.back().isStatement;
        return last == Failing::No || isDropped || hasJump(arm) ? Failing::No : last;
    }
    case Form::Return:
    case Form::Try: {
        const Failing inner = arm.operands.empty() ? Failing::No : failureOf(arm.operands.front());
        return inner == Failing::GivesError ? Failing::ReturnsError : inner;
    }
    case Form::Macro:
        return isPanicMacro(calleeOf(arm)) ? Failing::Panics
               : calleeOf(arm) == "bail"   ? Failing::ReturnsError
                                           : Failing::No;
    case Form::Call:
        if (calleeOf(arm) == "Err")
            return Failing::GivesError;
        return arm.operands.front().path.text().ends_with("process::exit") ? Failing::Panics : Failing::No;
    default: return Failing::No;
    }
}

Value evaluateCondition(State& state, const Expression& condition) {
    if (condition.form == Form::Matches)
        return matchPattern(state, condition.patterns.front(),
                            evaluateScrutinee(state, condition.operands.front(), condition.patterns));
    if (condition.form != Form::Binary || (condition.text != "&&" && condition.text != "||"))
        return flagOf(state, condition);
    state.step();
    Value left = evaluateCondition(state, condition.operands[0]);
    if (left.flag() != nullptr)
        return *left.flag() == (condition.text == "||") ? left : evaluateCondition(state, condition.operands[1]);
    // The right side may never run, so it must neither fail nor change anything for certain.
    const Expression& rest = condition.operands[1];
    Value right;
    if (const std::optional<Value> setback = setbackOf(state, [&] { right = evaluateCondition(state, rest); }))
        right = unknownFrom(state, {left, *setback}, {"bool"});
    if (mayChangeAnything(state, rest))
        forgetEffects(state, rest, left);
    return combined(state, condition.text, left, right);
}

Value runIf(State& state, const Expression& expression, const KnownType& expected) {
    const Expression& then = expression.operands[1];
    const Expression& otherwise = expression.operands[2];
    Scope scope(state);
    const Value condition = evaluateCondition(state, expression.operands[0]);
    const auto take = [&](bool isTrue) {
        if (!isTrue)
            scope.close();
        return run(state, isTrue ? then : otherwise, expected);
    };
    if (condition.flag() != nullptr)
        return take(*condition.flag());
    state.reach(expression.operands[0].where);
    if (const bool isTrue = !onlyFails(then); !isTrue || onlyFails(otherwise)) {
        assume(state, condition, isTrue);
        return runBeside(state, {failureOf(isTrue ? otherwise : then)}, condition, [&] { return take(isTrue); });
    }
    if (isHarmless(state, then) && isHarmless(state, otherwise) && !state.isExploring())
        return {};
    if (!state.isExploring())
        throw Undecided(condition, state.here);
    return exploreArms(state, {[&] { return take(true); }, [&] { return take(false); }});
}

Value runMatch(State& state, const Expression& expression, const KnownType& expected) {
    const Scrutinee scrutinee = evaluateScrutinee(state, expression.operands.front(), expression.patterns);
    std::vector<Candidate> candidates;
    for (std::size_t index = 0; index < expression.patterns.size(); ++index) {
        const Expression& guard = expression.operands[1 + 2 * index];
        const Expression& body = expression.operands[2 + 2 * index];
        const Scope scope(state);
        Value condition = matchPattern(state, expression.patterns[index], scrutinee);
        if (!guard.isAbsent() && (condition.flag() == nullptr || *condition.flag()))
            condition = combined(state, "&&", condition, evaluateCondition(state, guard));
        if (condition.flag() != nullptr && !*condition.flag())
            continue;
        if (condition.flag() != nullptr && candidates.empty()) {
            Value value = run(state, body, expected);
            if (body.form != Form::Block)
                noteResult(state, &body.head, body.where, value);
            return value;
        }
        candidates.push_back({&body, {scope.locals().begin(), scope.locals().end()}, condition});
        if (condition.flag() != nullptr)
            break;
    }
    state.reach(expression.operands.front().where);
    if (candidates.empty())
        state.refuse("no arm of this match takes " + scrutinee.value.describe());
    return runUndecidedMatch(state, candidates, expected);
}

Value exploreArms(State& state, const std::vector<std::function<Value()>>& arms) {
    constexpr std::uint64_t mostSteps = 400'000;
    const Override undecided(state.undecidedArms, state.undecidedArms + 1);
    const Journal::Mark start = state.journal.mark();
    const std::size_t firstExit = state.frame->exits.size();
    std::vector<Exit> ends;
    for (const auto& arm : arms) {
        state.journal.restore(start);
        Value value;
        const auto attemptArm = [&] {
            try {
                if (std::optional<Value> setback = setbackOf(state, [&] { value = arm(); }))
                    value = std::move(*setback);
            } catch (const Unwinding&) {
                value = {};
            }
        };
        if (!runWithin(state, mostSteps, 0.875, attemptArm))
            value = unknownOf(state, "this takes too long to follow");
        if (state.isJumping())
            keepAsExit(state);
        else
            ends.push_back({{.value = std::move(value)}, state.journal.mark()});
    }
    if (!ends.empty())
        return mergeEnds(state, std::move(ends));
    // Every arm has jumped, so one of the jumps is under way for certain.
    state.jump = {Jump::Kind::Panic};
    if (std::vector<Exit>& exits = state.frame->exits; exits.size() > firstExit) {
        state.journal.restore(exits.back().mark);
        state.jump = std::move(exits.back().jump);
        exits.pop_back();
    }
    return {};
}

Value arrive(State& state, std::size_t firstExit, const std::function<bool(const Jump&)>& leadsHere, Value value) {
    if (state.isJumping() && leadsHere(state.jump))
        value = std::exchange(state.jump, {}).value;
    std::vector<Exit>& exits = state.frame->exits;
    if (exits.size() <= firstExit)
        return value;
    const auto arriving = std::stable_partition(exits.begin() + static_cast<std::ptrdiff_t>(firstExit), exits.end(),
                                                [&](const Exit& exit) { return !leadsHere(exit.jump); });
    std::vector<Exit> ends(std::make_move_iterator(arriving), std::make_move_iterator(exits.end()));
    exits.erase(arriving, exits.end());
    if (ends.empty())
        return value;
    if (state.isJumping())
        keepAsExit(state);
    else
        ends.push_back({{.value = std::move(value)}, state.journal.mark()});
    return mergeEnds(state, std::move(ends));
}

}  // namespace ember::rust::language
