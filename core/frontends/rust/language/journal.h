#pragma once

#include "core/frontends/rust/language/value.h"

#include <functional>
#include <unordered_map>

namespace ember::rust::language {

/// The earlier values of variables, so that the arms of an undecided branch can start from the same state, and their
/// ends can be merged. It records nothing before the first mark.
class Journal {
public:
    /// While this lives, `Reference::change` tells this journal of what it changes on this thread.
    class Listening {
    public:
        explicit Listening(Journal& journal);
        Listening(const Listening&) = delete;
        ~Listening();

    private:
        Journal* m_outer;
    };

    using Mark = std::size_t;

    /// Null where none listens.
    static Journal* current();

    /// The elements that were copied because they were shared. The interpreter charges them as work.
    std::uint64_t copied = 0;

    Mark mark();
    void willChange(const std::shared_ptr<Value>& variable);
    void restore(Mark mark);
    /// Gives each variable that has changed since the mark what `merge` makes of its value now and its value then.
    void join(Mark mark, const std::function<Value(const Value&, const Value&)>& merge);

private:
    struct Entry {
        std::weak_ptr<Value> variable;
        Value before;
        std::optional<std::size_t> earlier;  ///< The same variable's entry before this one.
    };

    std::vector<Entry> m_entries;
    std::unordered_map<const Value*, std::size_t> m_latest;
    std::optional<Mark> m_lastMark;
};

}  // namespace ember::rust::language
