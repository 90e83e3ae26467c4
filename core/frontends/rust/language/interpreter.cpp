#include "core/frontends/rust/language/interpreter.h"

#include "core/frontends/rust/language/doubts.h"
#include "core/frontends/rust/language/evaluation.h"
#include "core/frontends/rust/language/members.h"
#include "core/frontends/rust/language/objects.h"
#include "core/frontends/rust/language/types.h"
#include "core/frontends/rust/language/unknowns.h"

#include <fmt/format.h>

namespace ember::rust {

using namespace language;

namespace {

/// Runs work for a caller outside the interpreter, or for a builtin.
template <typename Work>
auto entered(State& state, const Work& work) {
    if (state.frame != nullptr)
        return work();
    Frame outermost{{.isLibrary = true}};
    const Override frame(state.frame, &outermost);
    const Override stack(state.stackBase, reinterpret_cast<std::uintptr_t>(__builtin_frame_address(0)));
    const Journal::Listening listening(state.journal);
    try {
        return work();
    } catch (const Failure& failure) {
        fail(state.blamed(failure.error()));
    }
}

/// The same for a call, which never fails while exploring.
Value called(State& state, const KnownType& expected, const std::function<Value()>& work) {
    if (state.frame != nullptr)
        return work();
    // Nothing catches an error out here.
    return entered(state, [&] {
        if (!state.isExploring())
            return withoutDoubt(work());
        Value result;
        const Result<std::optional<Value>> setback =
            attempt([&] { return setbackOf(state, [&] { result = withoutDoubt(work()); }); });
        state.progress.checkCancelled();
        if (setback && !*setback)
            return result;
        return unknownValue({.why = setback ? (*setback)->unknown()->why : setback.error(), .type = expected});
    });
}

[[noreturn]] void refuseAs(const State& state, const Value& value, std::string_view wanted) {
    if (value.unknown() != nullptr || value.size() != nullptr)
        throw Undecided(value, state.here);
    state.refuse(fmt::format("this needs {}, not {}", wanted, value.describe()));
}

}  // namespace

Interpreter::Interpreter(const Project& project, Tracer& tracer, Progress& progress, Mode mode, Observer observer)
    : m_state(new State{*this, project, Library::of(tracer.release()), tracer, progress, mode, std::move(observer)}) {}

Interpreter::~Interpreter() = default;

Tracer& Interpreter::tracer() const {
    return m_state->tracer;
}

bool Interpreter::since(int minor) const {
    return m_state->tracer.release().minor >= minor;
}

Location Interpreter::here() const {
    return m_state->here;
}

Value Interpreter::call(const Callee& callee, Values arguments, const KnownType& expected) {
    State& state = *m_state;
    if (state.frame == nullptr)
        state.reach(callee.function->head);
    return called(state, expected, [&] {
        Callee bound = callee;
        if (const Item* owner = callee.function->owner; owner != nullptr && owner->form == Item::Form::Impl)
            bindGenerics(patternOf(state, owner->type, *owner), callee.self, bound.generics);
        return callFunction(state, std::move(bound),
                            {.name = callee.function->name, .values = std::move(arguments), .expected = expected});
    });
}

Value Interpreter::call(const Value& callable, Values arguments, const KnownType& expected) {
    return called(*m_state, expected, [&] {
        return callValue(*m_state, callable, {.values = std::move(arguments), .expected = expected});
    });
}

Value Interpreter::callMethod(std::string_view name, Values arguments, const KnownType& expected) {
    return called(*m_state, expected, [&] {
        return language::callMethod(*m_state, {.name = name, .values = std::move(arguments), .expected = expected});
    });
}

bool Interpreter::implements(const Value& value, std::string_view method) {
    return entered(*m_state, [&] {
        const Members members = findMembers(*m_state, typeOfValue(*m_state, value), method, ownerOf(value));
        return !members.inherent.empty() || !members.ofTraits.empty();
    });
}

Value Interpreter::callAssociated(const KnownType& type, std::string_view name, Values arguments) {
    return called(*m_state, {}, [&] {
        return language::callAssociated(*m_state, type, {.name = name, .values = std::move(arguments)});
    });
}

Value Interpreter::apply(std::string_view sign, const Value& left, const Value& right) {
    return called(*m_state, {}, [&] { return applySign(*m_state, sign, left, right); });
}

Value Interpreter::evaluate(const Expression& expression, const Module& from, const KnownType& expected) {
    return called(*m_state, expected, [&] {
        const bool isLibrary = expression.where.file != nullptr && expression.where.file->isLibrary();
        Value value = evaluateIn(*m_state, {.module = &from, .isLibrary = isLibrary}, expression, expected);
        meet(*m_state, value, expected);
        return value;
    });
}

KnownType Interpreter::typeOf(const Type& written, const Item& within, const Callee& callee) {
    return entered(*m_state, [&] {
        Context context = contextOf(within);
        context.callee = callee;
        if (const Item* owner = within.owner; owner != nullptr && owner->form == Item::Form::Impl)
            bindGenerics(patternOf(*m_state, owner->type, *owner), callee.self, context.callee.generics);
        return knownType(*m_state, written, context);
    });
}

KnownType Interpreter::typeOf(const Value& value) {
    return entered(*m_state, [&] { return typeOfValue(*m_state, value); });
}

KnownType Interpreter::typeOfField(const Object& object, std::size_t index) {
    return entered(*m_state, [&] {
        return language::typeOfField(*m_state, {object.type->name, object.type, object.arguments},
                                     object.declared().at(index));
    });
}

Value Interpreter::settled(Value value, const KnownType& type) {
    return entered(*m_state, [&] {
        meet(*m_state, value, type);
        return std::move(value);
    });
}

Value Interpreter::make(std::string_view type, std::string_view variant, Values fields) {
    return libraryObject(*m_state, type, variant, std::move(fields));
}

Value Interpreter::unknown(std::string cause, Values operands) {
    return entered(*m_state, [&] { return unknownOf(*m_state, std::move(cause), {}, std::move(operands)); });
}

std::shared_ptr<Value> Interpreter::variableOf(const std::shared_ptr<Value>& cell) {
    if (m_state->tracer.isConstructing)
        return cell;
    std::shared_ptr<Value>& own = m_state->cells[cell];
    if (own == nullptr)
        own = std::make_shared<Value>(*cell);
    return own;
}

bool Interpreter::flag(const Value& value) {
    if (value.flag() == nullptr)
        refuseAs(*m_state, value, "a bool");
    return *value.flag();
}

std::int64_t Interpreter::integer(const Value& value) {
    if (value.integer() == nullptr)
        refuseAs(*m_state, value, "a whole number");
    return value.integer()->value;
}

double Interpreter::real(const Value& value) {
    if (value.real() == nullptr && value.integer() == nullptr)
        refuseAs(*m_state, value, "a number");
    return value.real() != nullptr ? value.real()->value : static_cast<double>(value.integer()->value);
}

std::string Interpreter::text(const Value& value) {
    if (value.text() == nullptr)
        refuseAs(*m_state, value, "a text");
    return *value.text();
}

Values Interpreter::elements(const Value& iterable) {
    return entered(*m_state, [&] {
        if (iterable.unknown() != nullptr)
            throw Undecided(iterable, m_state->here);
        Values all;
        for (const auto next = iterate(*this, iterable); std::optional<Value> item = next();) {
            m_state->spend(1);
            all.push_back(std::move(*item));
        }
        return all;
    });
}

void Interpreter::spend(std::uint64_t steps) {
    if (m_state->frame != nullptr)
        return m_state->spend(steps);
    entered(*m_state, [&] { m_state->spend(steps); });
}

}  // namespace ember::rust
