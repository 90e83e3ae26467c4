#include "core/frontends/rust/language/state.h"

#include <algorithm>

namespace ember::rust {

using namespace language;

void Interpreter::State::step(std::uint64_t count) {
    // Copying an element costs much less than evaluating an expression.
    constexpr std::uint64_t copiesInAStep = 4;
    steps += std::min(count, limit::steps.most + 1) + std::exchange(journal.copied, 0) / copiesInAStep;
    if (steps > deadline && deadline < limit::steps.most)
        throw Exhausted();
    limit::steps.check(steps);
    if (progress.isCancelled())
        progress.checkCancelled();
    const auto position = reinterpret_cast<std::uintptr_t>(__builtin_frame_address(0));
    limit::stack.check(stackBase > position ? stackBase - position : 0);
}

void Interpreter::State::spend(std::uint64_t count) {
    step(count);
    elements += count;
    limit::elements.check(elements);
}

void Interpreter::State::refuse(std::string cause) const {
    fail(blamed({.code = ErrorCode::Unsupported, .cause = std::move(cause)}));
}

void Interpreter::State::panic(const std::string& cause) const {
    fail(blamed({.code = ErrorCode::InvalidArgument, .cause = "the code panics here: " + cause}));
}

Error Interpreter::State::blamed(Error error) const {
    if (error.code == ErrorCode::Cancelled || here.file == nullptr || (!error.file.empty() && error.span))
        return error;
    Error place = errorAt(here, {});
    error.file = std::move(place.file);
    error.span = place.span;
    error.place.clear();
    return error;
}

}  // namespace ember::rust

namespace ember::rust::language {

Context contextOf(const Callee& callee) {
    return {callee, callee.function, callee.function->module, isOfLibrary(*callee.function)};
}

Context contextOf(const Item& within) {
    return {{}, &within, within.module, isOfLibrary(within)};
}

const Local* Frame::find(std::string_view name) const {
    const auto local = std::ranges::find(locals.rbegin(), locals.rend(), name, &Local::name);
    return local != locals.rend() ? &*local : nullptr;
}

Site::Site(State& state, Location where) : m_state(state) {
    if (where.file == nullptr || where.file->isLibrary())
        return;
    state.here = where;
    if (state.tracer.calls.empty() || state.tracer.calls.back() != where) {
        m_where = where;
        state.tracer.calls.push_back(where);
    }
}

Site::~Site() {
    if (m_where.file == nullptr)
        return;
    m_state.tracer.calls.pop_back();
    // An error that passes through keeps its place.
    if (std::uncaught_exceptions() == 0)
        m_state.here = m_where;
}

bool runWithin(State& state, std::uint64_t mostSteps, double share, const std::function<void()>& work) {
    // Work that is given up costs what comes after it little, up to a point.
    constexpr std::uint64_t mostForgiven = 600'000;
    if (!state.isExploring()) {
        work();
        return true;
    }
    state.step();
    const std::uint64_t start = state.steps;
    const auto fair = static_cast<std::uint64_t>(static_cast<double>(state.deadline - start) * share);
    const std::uint64_t allowed = std::min(mostSteps, fair);
    try {
        const Override deadline(state.deadline, start + allowed);
        work();
        return true;
    } catch (const Exhausted&) {
        const std::uint64_t forgiven = std::min(allowed - allowed / 10, mostForgiven - state.forgiven);
        state.forgiven += forgiven;
        state.steps = start + allowed - forgiven;
        state.jump = {};
        return false;
    }
}

}  // namespace ember::rust::language
