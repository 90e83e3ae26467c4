#pragma once

#include "core/frontends/rust/library/support.h"

namespace ember::rust::standard {

inline constexpr Limit mostAdapters{"iterators within each other", 200};

enum class End { Front, Back };
using Next = std::optional<Value>;
using Length = std::optional<std::size_t>;

/// It is copied before a step wherever it is shared, so each copy of its Value goes on by itself.
struct Iterator : Native {
    std::string_view typeName() const override { return "Iterator"; }
    virtual std::shared_ptr<Iterator> copy() const = 0;
    /// One that Rust cannot reverse ignores `end`.
    virtual Next next(Interpreter& interpreter, End end) = 0;
    /// Nothing where Rust does not know it either.
    virtual Length length() const = 0;
};

/// `State` has `next`, and may have `length`.
template <typename State>
struct IteratorOf final : Iterator {
    explicit IteratorOf(State first) : state(std::move(first)) {}

    std::shared_ptr<Iterator> copy() const override { return std::make_shared<IteratorOf>(*this); }
    Next next(Interpreter& interpreter, End end) override { return state.next(interpreter, end); }
    Length length() const override {
        if constexpr (requires { state.length(); })
            return state.length();
        else
            return std::nullopt;
    }

    State state;
};

/// One more than that of the deepest of the values. Fails past the limit.
std::size_t depthAround(std::span<const Value> values);

template <typename State>
Value iteratorValue(State state, std::span<const Value> madeFrom = {}) {
    auto iterator = std::make_shared<IteratorOf<State>>(std::move(state));
    iterator->depth = depthAround(madeFrom);
    return NativePtr(std::move(iterator));
}

/// As `into_iter`. `&mut` of an iterator stays that.
Value iteratorOf(Interpreter& interpreter, const Value& iterable);
/// The receiver of one of Iterator's methods.
Value sourceOf(const Invocation& call);
Value iteratorOver(Values items);

/// The iterator itself, unshared.
std::shared_ptr<Iterator> iteratorToChange(Interpreter& interpreter, Value& iterator);
Next advance(Interpreter& interpreter, Value& iterator, End end = End::Front);
/// As `nth`.
Next advanceBy(Interpreter& interpreter, Value& iterator, std::size_t skipped, End end = End::Front);
Length lengthOf(const Value& iterator);
/// Fails where it is not known.
std::size_t exactLength(const Value& iterator);
/// All that is left.
Values drain(Interpreter& interpreter, Value iterator);

}  // namespace ember::rust::standard
