#pragma once

#include "core/frontends/rust/language/interpreter.h"
#include "core/frontends/rust/language/journal.h"
#include "core/frontends/rust/language/library.h"
#include "core/frontends/rust/language/limits.h"

#include <set>
#include <utility>

namespace ember::rust::language {

using State = Interpreter::State;
using Mode = Interpreter::Mode;
using Form = Expression::Form;

struct Local {
    std::string_view name;
    std::shared_ptr<Value> variable;
    bool isMutable = false;
    const Type* written = nullptr;
    std::shared_ptr<const KnownType> inferred;  ///< From its later uses.
};

/// Control on its way out of loops and blocks.
struct Jump {
    /// A panic is a jump only while exploring, where it ends one arm or one call.
    enum class Kind { None, Break, Continue, Return, Panic };

    Kind kind = Kind::None;
    std::string_view label;
    Value value;
};

/// A jump that an undecided branch may have taken, with the variables as they were then.
struct Exit {
    Jump jump;
    Journal::Mark mark = 0;
};

/// What gives names their meaning.
struct Context {
    Callee callee;
    const Item* within = nullptr;  ///< Whose generic parameters, and whose owner's, are in reach.
    const Module* module = nullptr;
    bool isLibrary = false;
};
Context contextOf(const Callee& callee);
Context contextOf(const Item& within);

/// One call of a function or a closure.
struct Frame {
    Context context;
    std::vector<Local> locals;
    KnownType result;    ///< As it is declared.
    KnownType expected;  ///< With what the caller expects.
    std::vector<Exit> exits;
    std::optional<Value> doubt;        ///< Why it may have given an error by now.
    std::optional<Value> skippedJump;  ///< While sketching: why a statement with a jump was left out.

    const Local* find(std::string_view name) const;
};

/// Carries a jump out of an operand. Among statements, `State::jump` alone does that.
struct Unwinding {};
/// Ends a call or a loop that has used up its share of the steps while exploring.
struct Exhausted {};

/// What the parts of the interpreter have worked out about the source. Each is defined where it is used.
struct NameCache;
struct TypeCache;
struct MemberCache;
struct EffectCache;
struct LookaheadCache;

}  // namespace ember::rust::language

namespace ember::rust {

struct Interpreter::State {
    Interpreter& interpreter;
    const Project& project;
    const language::Library& library;
    Tracer& tracer;
    Progress& progress;
    Mode mode;
    Observer observer;

    language::Frame* frame = nullptr;
    language::Jump jump;
    Location here;
    std::vector<const Item*> active;  ///< The functions that are under way; null for a closure.
    language::Journal journal;

    std::uint64_t steps = 0;
    std::uint64_t deadline = language::limit::steps.most;
    std::uint64_t forgiven = 0;  ///< The steps of work that was given up, which no longer count.
    std::uint64_t elements = 0;
    std::uintptr_t stackBase = 0;
    std::size_t foreignCalls = 0;
    std::size_t undecidedArms = 0;  ///< That are under way.
    std::set<const void*> givenUp;  ///< Functions and loops.

    std::set<const Expression*> unwrapped;  ///< Calls whose errors nothing catches on the spot.
    std::map<const Item*, Value> constants;
    std::map<std::shared_ptr<Value>, std::shared_ptr<Value>> cells;
    /// The expressions whose results have been noted in `Tracer::lines`, and the lines that have run again.
    std::set<const void*> noted;
    std::set<std::pair<const SourceFile*, std::size_t>> repeatedLines;

    std::shared_ptr<language::NameCache> names;
    std::shared_ptr<language::TypeCache> types;
    std::shared_ptr<language::MemberCache> members;
    std::shared_ptr<language::EffectCache> effects;
    std::shared_ptr<language::LookaheadCache> lookahead;

    bool isExploring() const { return mode == Mode::Exploring; }
    bool isJumping() const { return jump.kind != language::Jump::Kind::None; }
    const language::Context& context() const { return frame->context; }
    /// Moves `here`, unless the place is in our library.
    void reach(Location where) {
        if (where.file != nullptr && !where.file->isLibrary())
            here = where;
    }
    /// Counts work. Fails past a limit, also that of the stack, and when it is cancelled.
    void step(std::uint64_t count = 1);
    void spend(std::uint64_t count);
    /// Fails at the user's line.
    [[noreturn]] void refuse(std::string cause) const;
    [[noreturn]] void panic(const std::string& cause) const;
    /// The error at the user's line, unless it has a place there already.
    Error blamed(Error error) const;
};

}  // namespace ember::rust

namespace ember::rust::language {

template <typename Cache>
Cache& cached(std::shared_ptr<Cache>& cache) {
    if (cache == nullptr)
        cache = std::make_shared<Cache>();
    return *cache;
}

/// Gives a variable another value for as long as this lives.
template <typename T>
class Override {
public:
    Override(T& variable, std::type_identity_t<T> value)
        : m_variable(variable), m_outer(std::exchange(variable, std::move(value))) {}
    Override(const Override&) = delete;
    ~Override() { m_variable = std::move(m_outer); }

private:
    T& m_variable;
    T m_outer;
};

/// The variables that are declared while this lives end with it.
class Scope {
public:
    explicit Scope(State& state) : m_locals(state.frame->locals), m_count(m_locals.size()) {}
    Scope(const Scope&) = delete;
    ~Scope() { close(); }

    std::span<Local> locals() const { return std::span(m_locals).subspan(m_count); }
    void close() { m_locals.resize(m_count); }

private:
    std::vector<Local>& m_locals;
    std::size_t m_count;
};

/// An operation of the user's source that is under way: errors are blamed on it, and new nodes come from it.
class Site {
public:
    Site(State& state, Location where);
    Site(const Site&) = delete;
    ~Site();

private:
    State& m_state;
    Location m_where;
};

/// While exploring, runs `work` with a share of the steps that are left. False where it was given up.
bool runWithin(State& state, std::uint64_t mostSteps, double share, const std::function<void()>& work);

}  // namespace ember::rust::language
