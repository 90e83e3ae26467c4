#include "core/frontends/rust/language/doubts.h"
#include "core/frontends/rust/language/effects.h"
#include "core/frontends/rust/language/evaluation.h"
#include "core/frontends/rust/language/lookahead.h"
#include "core/frontends/rust/language/patterns.h"
#include "core/frontends/rust/language/types.h"
#include "core/frontends/rust/language/unknowns.h"

#include <algorithm>

namespace ember::rust::language {
namespace {

const KnownType anyType;

/// The line on which a statement's value is complete: that of the last step of a chain.
Location endOf(const Expression& value) {
    return value.form == Form::MethodCall && value.head.file != nullptr ? value.head : value.where;
}

/// While sketching, the tensor that a statement was to replace goes on, marked as a guess.
Value guessFor(State& state, const Expression& statement, const Value& setback) {
    if (state.mode != Mode::Sketching)
        return setback;
    const std::set<std::string_view>& names = effectsOf(state, statement).names;
    const std::vector<Local>& locals = state.frame->locals;
    const auto latest = std::find_if(locals.rbegin(), locals.rend(), [&](const Local& local) {
        return local.variable->tensor() != nullptr && names.contains(local.name);
    });
    return latest != locals.rend() ? standInFor(state, setback, std::span(latest->variable.get(), 1)) : setback;
}

void leaveOutChanges(State& state, const Expression& statement, const Value& setback) {
    std::vector<std::pair<std::shared_ptr<Value>, Value>> tensors;
    for (const Local& local : state.mode == Mode::Sketching ? std::span(state.frame->locals) : std::span<Local>()) {
        if (local.isMutable && local.variable->tensor() != nullptr)
            tensors.emplace_back(local.variable, local.variable->plain());
    }
    forgetEffects(state, statement, setback);
    for (const auto& [variable, before] : tensors) {
        if (variable->unknown() != nullptr)
            Reference{variable}.change() = standInFor(state, setback, std::span(&before, 1));
    }
}

bool mayReturnError(const Expression& code) {
    return code.form == Form::Try || code.form == Form::Macro || code.form == Form::Return ||
           (code.form != Form::Closure && std::ranges::any_of(code.operands, mayReturnError));
}

/// What follows a statement that was left out may not run at all.
void leaveOutJumps(State& state, const Expression& statement, const Value& setback) {
    if (mayReturnError(statement))
        noteDoubt(state, setback);
    if (!hasJump(statement))
        return;
    if (state.isExploring())
        state.frame->exits.push_back({{Jump::Kind::Return, {}, setback}, state.journal.mark()});
    else
        state.frame->skippedJump = setback;
}

/// A statement that fails is left out, and what it would have given or changed is unknown.
Value runLeniently(State& state, const Expression& statement, const KnownType& expected, bool givesValue) {
    Value value;
    const std::size_t variables = state.frame->locals.size();
    const std::optional<Value> setback = setbackOf(state, [&] { value = run(state, statement, expected); });
    if (!setback)
        return value;
    state.frame->locals.resize(variables);
    const bool isLet = statement.form == Form::Let;
    const bool isReturn = statement.form == Form::Return;
    if (isLet || isReturn || givesValue) {
        KnownType type = isReturn ? state.frame->result : expected;
        if (isLet)
            setbackOf(state, [&] { type = knownType(state, statement.type, state.context()); });
        const bool isWhole = !isLet || statement.patterns.front().form == Pattern::Form::Name;
        value = unknownFrom(state, {*setback}, isWhole ? type : anyType);
        if (isWhole)
            value = guessFor(state, statement, value);
    }
    leaveOutChanges(state, statement, *setback);
    if (!isReturn && !givesValue)
        leaveOutJumps(state, statement, *setback);
    if (isLet)
        bindAll(state, statement.patterns.front(), std::exchange(value, {}));
    else if (isReturn)
        state.jump = {Jump::Kind::Return, {}, std::exchange(value, {})};
    return value;
}

Value runStatements(State& state, const Expression& block, const KnownType& expected) {
    const Scope scope(state);
    const Override module(state.frame->context.module,
                          block.scope != nullptr ? block.scope.get() : state.context().module);
    for (const Expression& statement : block.operands) {
        const bool isTail = &statement == &block.operands.back() && !statement.isStatement;
        state.reach(statement.where);
        const bool isLet = statement.form == Form::Let;
        const KnownType later =
            isLet && !state.context().isLibrary ? typeFromLaterUse(state, block, statement, expected) : anyType;
        const KnownType& type = isTail && !isLet ? expected : later;
        // Our library's functions fail as a whole.
        const bool isStrict = state.mode == Mode::Strict || state.context().isLibrary;
        Value value = isStrict ? run(state, statement, type) : runLeniently(state, statement, type, isTail);
        if (state.isJumping())
            break;
        if (!isTail)
            continue;
        if (value.tensor() != nullptr && value.tensor()->open != nullptr && expected.name == "Tensor")
            meet(state, value, expected);
        if (statement.form != Form::If && statement.form != Form::Match && statement.form != Form::Block)
            noteResult(state, &statement.head, endOf(statement), value);
        return value;
    }
    return {};
}

/// The `else` of a `let` whose pattern may or may not match.
void runUndecidedElse(State& state, const Expression& otherwise, const Value& condition, Scope& bindings) {
    if (const Failing failure = failureOf(otherwise); failure != Failing::No) {
        if (failure != Failing::Panics)
            noteDoubt(state, condition);
        return assume(state, condition, true);
    }
    if (!state.isExploring())
        throw Undecided(condition, state.here);
    const std::vector<Local> bound(bindings.locals().begin(), bindings.locals().end());
    bindings.close();
    exploreArms(state, {[&] { return run(state, otherwise); }, [] { return Value(); }});
    state.frame->locals.insert(state.frame->locals.end(), bound.begin(), bound.end());
}

void bindOrElse(State& state, const Expression& let, const Scrutinee& scrutinee) {
    std::vector<Local> bound;
    {
        Scope bindings(state);
        const Value matches = matchPattern(state, let.patterns.front(), scrutinee);
        if (matches.flag() == nullptr) {
            runUndecidedElse(state, let.operands[1], matches, bindings);
        } else if (!*matches.flag()) {
            bindings.close();
            run(state, let.operands[1]);
            if (!state.isJumping())
                state.refuse("the else of this let does not leave the block");
        }
        bound.assign(bindings.locals().begin(), bindings.locals().end());
    }
    state.frame->locals.insert(state.frame->locals.end(), bound.begin(), bound.end());
}

}  // namespace

Value runBlock(State& state, const Expression& block, const KnownType& expected) {
    if (block.text.empty())
        return runStatements(state, block, expected);
    const std::size_t firstExit = state.frame->exits.size();
    Value value;
    try {
        value = runStatements(state, block, expected);
    } catch (const Unwinding&) {
        value = {};
    }
    const auto leadsHere = [&](const Jump& jump) { return jump.kind == Jump::Kind::Break && jump.label == block.text; };
    return arrive(state, firstExit, leadsHere, std::move(value));
}

Value runLet(State& state, const Expression& let, const KnownType& later) {
    const Pattern& pattern = let.patterns.front();
    const Expression& initial = let.operands[0];
    const std::size_t first = state.frame->locals.size();
    if (initial.isAbsent()) {
        bindAll(state, pattern, {}, true);
        if (pattern.form == Pattern::Form::Name)
            state.frame->locals.back().written = &let.type;
        return {};
    }
    const KnownType type = knownType(state, let.type, state.context());
    KnownType expected = type.isKnown() ? type : typeOfPattern(pattern);
    refine(expected, later);
    Scrutinee scrutinee = evaluateScrutinee(state, initial, let.patterns, expected);
    {
        const Site site(state, endOf(initial));
        meet(state, scrutinee.value, type, conversionsIn(state.context()));
    }
    if (initial.form != Form::If && initial.form != Form::Match && initial.form != Form::Block)
        noteResult(state, &let, endOf(initial), scrutinee.value);
    if (!let.operands[1].isAbsent())
        bindOrElse(state, let, scrutinee);
    else if (scrutinee.isLent)
        matchPattern(state, pattern, scrutinee);
    else
        bindPattern(state, pattern, std::move(scrutinee.value), &let.type);
    if (later.isKnown() && pattern.isMutable && state.frame->locals.size() > first)
        state.frame->locals.back().inferred = std::make_shared<const KnownType>(later);
    for (std::size_t index = first; !state.context().isLibrary && index < state.frame->locals.size(); ++index) {
        const Local& local = state.frame->locals[index];
        // Hygiene adds to the names of a macro's variables.
        const std::string_view name = local.name.substr(0, local.name.find('\''));
        if (const TensorValue* tensor = local.variable->tensor(); tensor != nullptr && tensor->open == nullptr)
            state.tracer.name(tensor->traced, name);
        else if (const Size* size = local.variable->size())
            state.tracer.name(size->traced, name);
    }
    return {};
}

}  // namespace ember::rust::language
