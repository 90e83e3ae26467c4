#include "core/frontends/rust/language/journal.h"

#include <utility>

namespace ember::rust::language {
namespace {

thread_local Journal* listener = nullptr;

}  // namespace

Journal::Listening::Listening(Journal& journal) : m_outer(std::exchange(listener, &journal)) {}

Journal::Listening::~Listening() {
    listener = m_outer;
}

Journal* Journal::current() {
    return listener;
}

Journal::Mark Journal::mark() {
    m_lastMark = m_entries.size();
    return *m_lastMark;
}

void Journal::willChange(const std::shared_ptr<Value>& variable) {
    if (!m_lastMark)
        return;
    const auto [latest, isNew] = m_latest.try_emplace(variable.get(), m_entries.size());
    if (!isNew && latest->second >= *m_lastMark)
        return;
    const std::size_t earlier = std::exchange(latest->second, m_entries.size());
    m_entries.push_back({variable, *variable, isNew ? std::nullopt : std::optional(earlier)});
}

void Journal::restore(Mark mark) {
    join(mark, [](const Value&, const Value& then) { return then; });
}

void Journal::join(Mark mark, const std::function<Value(const Value&, const Value&)>& merge) {
    const std::size_t end = m_entries.size();
    copied += end - mark;
    for (std::size_t index = mark; index < end; ++index) {
        const std::shared_ptr<Value> variable = m_entries[index].variable.lock();
        if (variable == nullptr || m_entries[index].earlier >= mark)
            continue;
        Value merged = merge(*variable, Value(m_entries[index].before));
        willChange(variable);
        *variable = std::move(merged);
    }
}

}  // namespace ember::rust::language
