#include "core/frontends/rust/language/journal.h"
#include "core/frontends/rust/language/limits.h"
#include "core/frontends/rust/language/value.h"

#include <algorithm>

namespace ember::rust {
namespace {

/// Code that rustc would refuse can make a reference lead to itself.
void countHop(std::size_t& hops) {
    language::limit::valueDepth.check(++hops);
}

const Value& partAt(const Value& whole, std::size_t step) {
    const Values* parts = whole.object() != nullptr ? &whole.object()->fields : whole.items();
    if (parts == nullptr || step >= parts->size())
        fail(ErrorCode::Unsupported, "a reference leads to a part that is no longer there");
    return (*parts)[step];
}

const Value& read(const Reference& reference, bool stopsAtPlace, std::size_t& hops) {
    countHop(hops);
    const Value* value = reference.variable.get();
    for (std::size_t index = 0;; ++index) {
        const bool isLast = index == reference.steps.size();
        if (const Reference* further = std::get_if<Reference>(value); further != nullptr && !(isLast && stopsAtPlace))
            value = &read(*further, false, hops);
        if (isLast || value->unknown() != nullptr)
            return *value;
        value = &partAt(*value, reference.steps[index]);
    }
}

/// The parts of a sequence or an object, which nothing else shares from now on. It is at least `depth` deep.
Values& ownParts(Value& whole, std::size_t depth) {
    const auto unshare = []<typename T>(std::shared_ptr<const T>& shared, std::size_t count) -> T& {
        if (shared.use_count() > 1) {
            shared = std::make_shared<T>(*shared);
            if (language::Journal* journal = language::Journal::current())
                journal->copied += count;
        }
        return const_cast<T&>(*shared);
    };
    if (Sequence* sequence = std::get_if<Sequence>(&whole)) {
        sequence->depth = std::max(sequence->depth, depth);
        return unshare(sequence->items, sequence->items->size());
    }
    Object& object = unshare(std::get<ObjectPtr>(whole), whole.object()->fields.size());
    object.depth = std::max(object.depth, depth);
    return object.fields;
}

/// `depth` is that of what will be put there.
Value& write(const Reference& reference, bool stopsAtPlace, std::size_t depth, std::size_t& hops) {
    countHop(hops);
    language::limit::valueDepth.check(depth + reference.steps.size());
    if (language::Journal* journal = language::Journal::current())
        journal->willChange(reference.variable);
    Value* value = reference.variable.get();
    for (std::size_t index = 0;; ++index) {
        const std::size_t left = reference.steps.size() - index;
        if (const Reference* further = std::get_if<Reference>(value);
            further != nullptr && !(left == 0 && stopsAtPlace))
            value = &write(*further, false, depth + left, hops);
        if (left == 0)
            return *value;
        // A whole that has become unknown stays so, whatever happens to a part of it.
        if (value->unknown() != nullptr) {
            thread_local Value lost;
            return lost = *value;
        }
        partAt(*value, reference.steps[index]);
        value = &ownParts(*value, depth + left)[reference.steps[index]];
    }
}

}  // namespace

const Value& Reference::get() const {
    std::size_t hops = 0;
    return read(*this, false, hops);
}

const Value& Reference::held() const {
    std::size_t hops = 0;
    return read(*this, true, hops);
}

Value& Reference::change() const {
    std::size_t hops = 0;
    return write(*this, false, 0, hops);
}

void Reference::assign(Value value) const {
    std::size_t hops = 0;
    const std::size_t depth = depthOf(value);
    write(*this, true, depth, hops) = std::move(value);
}

void Reference::deepen(std::size_t depth) const {
    if (depth <= depthOf(get()))
        return;
    std::size_t hops = 0;
    Value& value = write(*this, false, depth, hops);
    if (value.items() != nullptr || value.object() != nullptr)
        ownParts(value, depth);
}

}  // namespace ember::rust
