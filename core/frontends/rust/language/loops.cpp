#include "core/frontends/rust/language/effects.h"
#include "core/frontends/rust/language/evaluation.h"
#include "core/frontends/rust/language/patterns.h"
#include "core/frontends/rust/language/types.h"
#include "core/frontends/rust/language/unknowns.h"

#include <algorithm>

namespace ember::rust::language {
namespace {

// While exploring, a loop is given up past these. One that keeps calling other crates builds no model: it trains one.
constexpr std::uint64_t mostSteps = 200'000;
constexpr std::size_t mostForeignCalls = 48;
constexpr std::size_t longestSweep = 16;

class Loop {
public:
    Loop(State& state, const Expression& loop) : m_state(state), m_loop(loop), m_firstExit(state.frame->exits.size()) {}

    Value run(const KnownType& expected) {
        if (m_loop.form == Form::For)
            m_iterable = evaluate(m_state, m_loop.operands.front());
        if (!m_state.isExploring() || m_state.context().isLibrary) {
            while (turn(false)) {
            }
        } else {
            explore();
        }
        if (m_open && m_loop.operands.front().isAbsent() && !m_state.isJumping())
            m_value = unknownFrom(m_state, {*m_open}, expected);
        return arrive(m_state, m_firstExit, leadsTo(Jump::Kind::Break), std::move(m_value));
    }

private:
    std::function<bool(const Jump&)> leadsTo(Jump::Kind kind) const {
        return [this, kind](const Jump& jump) {
            return jump.kind == kind && (jump.label.empty() || jump.label == m_loop.text);
        };
    }

    /// A bool, or the Unknown that it depends on. Binds the turn's variables.
    Value enter() {
        const Expression& head = m_loop.operands.front();
        if (m_loop.form == Form::While)
            return head.isAbsent() ? Value(true) : evaluateCondition(m_state, head);
        std::optional<Value> item;
        const auto advance = [&] {
            const Site site(m_state, head.where);
            if (m_iterable.unknown() != nullptr)
                throw Undecided(m_iterable, m_state.here);
            if (!m_next)
                m_next = iterate(m_state.interpreter, m_iterable);
            item = m_next();
        };
        std::optional<Value> setback;
        if (!m_state.isExploring())
            advance();
        else if (m_iterable.unknown() != nullptr)
            setback = m_iterable.plain();
        else
            setback = setbackOf(m_state, advance);
        if (setback) {
            const KnownType type = typeOfValue(m_state, m_iterable);
            const bool isOfElements = type.name == "Vec" || type.name == "[]" || type.name.starts_with("Range");
            item = unknownFrom(m_state, {*setback}, isOfElements ? type.argument(0) : KnownType());
        }
        if (item)
            bindPattern(m_state, m_loop.patterns.front(), std::move(*item));
        return setback.value_or(item.has_value());
    }

    /// Whether there may be another.
    bool turn(bool takesUndecided) {
        m_state.step();
        const Scope scope(m_state);
        const Value goesOn = enter();
        if (goesOn.flag() != nullptr && !*goesOn.flag())
            return false;
        if (goesOn.flag() == nullptr) {
            m_state.reach(m_loop.operands.front().where);
            if (!takesUndecided)
                throw Undecided(goesOn, m_state.here);
            m_open = goesOn;
            exploreArms(m_state, {[this] { return runBody(); }, [] { return Value(); }});
            return false;
        }
        runBody();
        return !m_state.isJumping();
    }

    Value runBody() {
        const std::size_t firstExit = m_state.frame->exits.size();
        runToJump(m_state, m_loop.operands[1]);
        if (m_state.isJumping() || m_state.frame->exits.size() > firstExit)
            arrive(m_state, firstExit, leadsTo(Jump::Kind::Continue), {});
        return {};
    }

    void explore() {
        const Journal::Mark start = m_state.journal.mark();
        const std::size_t foreignCalls = m_state.foreignCalls;
        const bool wasGivenUp = m_state.givenUp.contains(&m_loop);
        // A short list is a sweep over settings.
        const bool isShort = m_iterable.items() != nullptr && m_iterable.items()->size() <= longestSweep;
        bool isCut = false;
        const bool isWithin = runWithin(m_state, mostSteps, 0.5, [&] {
            for (std::size_t turns = 1; !isCut && turn(true); ++turns) {
                const bool mayHaveEnded = std::ranges::any_of(std::span(m_state.frame->exits).subspan(m_firstExit),
                                                              leadsTo(Jump::Kind::Break), &Exit::jump);
                isCut = wasGivenUp || mayHaveEnded ||
                        (!isShort && turns > 1 && m_state.foreignCalls - foreignCalls > mostForeignCalls);
            }
        });
        if (!isWithin)
            m_state.givenUp.insert(&m_loop);
        if (isCut || !isWithin) {
            m_state.reach(m_loop.head);
            m_open = unknownOf(m_state, "this loop is not followed to its end");
            joinWith(m_state, start);
        }
        // Later turns may do what the first ones did not.
        if (m_open && isWithin) {
            forgetAssigned(m_state, m_loop, *m_open);
            forgetBorrowed(m_state, m_loop.operands.front(), *m_open);
        }
        if (isCut || !isWithin)
            forgetEffects(m_state, m_loop, *m_open);
        if (m_open && !m_state.isJumping() && (isCut || !isWithin || !effectsOf(m_state, m_loop).assigned.empty()))
            exploreLaterTurns();
    }

    /// One more turn, which stands for all that were not run: they may build other models.
    void exploreLaterTurns() {
        const auto anyTurn = [this] {
            const Scope scope(m_state);
            const Expression& head = m_loop.operands.front();
            if (m_loop.form == Form::For)
                bindAll(m_state, m_loop.patterns.front(), *m_open);
            else if (!head.isAbsent())
                evaluateCondition(m_state, head);
            return runBody();
        };
        runWithin(m_state, mostSteps / 2, 0.25, [&] { exploreArms(m_state, {anyTurn, [] { return Value(); }}); });
    }

    State& m_state;
    const Expression& m_loop;
    std::size_t m_firstExit;
    Value m_iterable;
    std::function<std::optional<Value>()> m_next;
    std::optional<Value> m_open;  ///< Why the number of turns is not known.
    Value m_value;
};

}  // namespace

Value runLoop(State& state, const Expression& loop, const KnownType& expected) {
    return Loop(state, loop).run(expected);
}

}  // namespace ember::rust::language
