#include "core/frontends/rust/library/iterator.h"

#include <algorithm>
#include <limits>
#include <utility>

namespace ember::rust::standard {
namespace {

/// A `&mut` can lead an iterator back to itself, which its depth does not show.
class Nested {
public:
    Nested() {
        mostAdapters.check(s_depth + 1);
        ++s_depth;
    }
    ~Nested() { --s_depth; }
    Nested(const Nested&) = delete;
    Nested& operator=(const Nested&) = delete;

private:
    static inline thread_local std::size_t s_depth = 0;
};

struct Counter {
    std::int64_t first = 0;
    std::uint64_t count = 0;
    std::string_view type;

    void skip(std::uint64_t steps, End end) {
        steps = std::min(steps, count);
        count -= steps;
        if (end == End::Front)
            first = offset(steps);
    }
    Next next(Interpreter& /*interpreter*/, End end) {
        if (count == 0)
            return std::nullopt;
        const std::int64_t value = end == End::Front ? first : offset(count - 1);
        skip(1, end);
        return Integer{value, type};
    }
    Length length() const { return count; }
    std::int64_t offset(std::uint64_t steps) const {
        return static_cast<std::int64_t>(static_cast<std::uint64_t>(first) + steps);
    }
};

struct Elements {
    Items items;
    std::size_t front = 0;
    std::size_t back = 0;

    Next next(Interpreter& /*interpreter*/, End end) {
        return front == back ? Next() : items[end == End::Front ? front++ : --back];
    }
    Length length() const { return back - front; }
};

struct Places {
    Slice slice;

    Next next(Interpreter& /*interpreter*/, End end) {
        return slice.size() == 0 ? Next() : Value(partOf(slice.whole, end == End::Front ? slice.begin++ : --slice.end));
    }
    Length length() const { return slice.size(); }
};

/// A type of the project that implements Iterator, or a `&mut` of one.
struct Custom {
    Value object;

    Next next(Interpreter& interpreter, End end) {
        const Reference self = referenceTo(object);
        const Value result = interpreter.callMethod(end == End::Front ? "next" : "next_back", {self});
        if (!std::holds_alternative<Reference>(object))
            object = *self.variable;
        return payloadOf(interpreter, result);
    }
};

struct Repeated {
    Value value;
    Length count;
    bool isCalled = false;

    Next next(Interpreter& interpreter, End /*end*/) {
        if (count == 0U)
            return std::nullopt;
        if (count)
            --*count;
        return isCalled ? interpreter.call(value, {}) : cloned(interpreter, value);
    }
    Length length() const { return count.value_or(std::numeric_limits<std::size_t>::max()); }
};

struct FromFunction {
    Value function;

    Next next(Interpreter& interpreter, End /*end*/) const {
        return payloadOf(interpreter, interpreter.call(function, {}));
    }
};

struct Successors {
    Next coming;
    Value function;

    Next next(Interpreter& interpreter, End /*end*/) {
        Next item = std::move(coming);
        coming = item ? payloadOf(interpreter, interpreter.call(function, {*item})) : std::nullopt;
        return item;
    }
};

bool isCounting(const Value& value) {
    return isStandard(value, "Range") || isStandard(value, "RangeInclusive") || isStandard(value, "RangeFrom");
}

Value counterOf(Interpreter& interpreter, const Value& range) {
    const Values& bounds = range.object()->fields;
    Counter counter{.first = interpreter.integer(bounds.at(0))};
    const std::int64_t end =
        bounds.size() > 1 ? interpreter.integer(bounds[1]) : std::numeric_limits<std::int64_t>::max();
    if (end >= counter.first) {
        counter.count = static_cast<std::uint64_t>(end) - static_cast<std::uint64_t>(counter.first);
        if (range.is("RangeInclusive") && counter.count < std::numeric_limits<std::uint64_t>::max())
            ++counter.count;
    }
    for (const Value& bound : bounds) {
        if (counter.type.empty() && bound.integer() != nullptr)
            counter.type = bound.integer()->type;
    }
    return iteratorValue(counter);
}

/// Nothing for a type whose `into_iter` is written in Rust.
std::optional<Value> builtinIterator(Interpreter& interpreter, const Value& iterable) {
    const auto* reference = std::get_if<Reference>(&iterable);
    if (iterable.native<Iterator>() != nullptr)
        return iterable;
    if (isCounting(iterable))
        return reference != nullptr ? iterable : counterOf(interpreter, iterable);
    if (iterable.native<Slice>() != nullptr || (reference != nullptr && iterable.items() != nullptr))
        return iteratorValue(Places{sliceOf(interpreter, iterable)});
    if (iterable.items() != nullptr)
        return iteratorValue(Elements{itemsOf(interpreter, iterable), 0, iterable.items()->size()}, {&iterable, 1});
    if (isStandard(iterable, "Option") || isStandard(iterable, "Result")) {
        const Next item = payloadOf(interpreter, iterable);
        return iteratorOver(item ? Values{reference != nullptr ? Value(partOf(*reference, 0)) : *item} : Values{});
    }
    if (iterable.object() == nullptr && !std::holds_alternative<NativePtr>(iterable.plain()))
        refuse(interpreter, iterable, "something to iterate over");
    return std::nullopt;
}

Value asIterator(Interpreter& interpreter, const Value& value) {
    std::optional<Value> builtin = builtinIterator(interpreter, value);
    return builtin ? std::move(*builtin) : iteratorValue(Custom{value}, {&value, 1});
}

Value intoIterator(Invocation& call) {
    return sourceOf(call);
}

}  // namespace

std::size_t depthAround(std::span<const Value> values) {
    std::size_t depth = 0;
    for (const Value& value : values)
        depth = std::max(depth, depthOf(value));
    mostAdapters.check(depth + 1);
    return depth + 1;
}

Value iteratorOf(Interpreter& interpreter, const Value& iterable) {
    if (std::optional<Value> builtin = builtinIterator(interpreter, iterable))
        return std::move(*builtin);
    const Nested nested;
    return asIterator(interpreter, interpreter.callMethod("into_iter", {iterable}));
}

Value sourceOf(const Invocation& call) {
    return asIterator(call.interpreter, receiver(call));
}

Value iteratorOver(Values items) {
    const auto owner = std::make_shared<const Values>(std::move(items));
    return iteratorValue(Elements{{*owner, owner}, 0, owner->size()}, *owner);
}

std::shared_ptr<Iterator> iteratorToChange(Interpreter& interpreter, Value& iterator) {
    const auto* reference = std::get_if<Reference>(&iterator);
    Value& target = reference != nullptr ? reference->change() : iterator;
    if (isCounting(target))
        target = counterOf(interpreter, target);
    auto* held = std::get_if<NativePtr>(&target);
    const auto* shared = target.native<Iterator>();
    if (held == nullptr || shared == nullptr)
        refuse(interpreter, target, "an iterator");
    if (held->use_count() > 1)
        *held = shared->copy();
    return std::const_pointer_cast<Iterator>(std::static_pointer_cast<const Iterator>(*held));
}

Next advance(Interpreter& interpreter, Value& iterator, End end) {
    const Nested nested;
    interpreter.spend(1);
    return iteratorToChange(interpreter, iterator)->next(interpreter, end);
}

Next advanceBy(Interpreter& interpreter, Value& iterator, std::size_t skipped, End end) {
    if (auto* counter = dynamic_cast<IteratorOf<Counter>*>(iteratorToChange(interpreter, iterator).get()))
        counter->state.skip(std::exchange(skipped, 0), end);
    for (; skipped > 0; --skipped) {
        if (!advance(interpreter, iterator, end))
            return std::nullopt;
    }
    return advance(interpreter, iterator, end);
}

Length lengthOf(const Value& iterator) {
    const Nested nested;
    const auto* native = iterator.native<Iterator>();
    return native != nullptr ? native->length() : std::nullopt;
}

std::size_t exactLength(const Value& iterator) {
    const Length length = lengthOf(iterator);
    if (!length)
        fail(ErrorCode::Unsupported, "the length of this iterator is not known", "Collect it into a Vec first.");
    return *length;
}

Values drain(Interpreter& interpreter, Value iterator) {
    Values items;
    while (Next item = advance(interpreter, iterator)) {
        mostItems.check(items.size() + 1);
        items.push_back(std::move(*item));
    }
    return items;
}

void addSources(Builtins& builtins) {
    const Table iter(builtins, "iter");
    iter.add("empty", [](Invocation&) { return iteratorOver({}); });
    iter.add("once", [](Invocation& call) { return iteratorOver({passed(call, 0)}); }, takesUnknown);
    iter.add("once_with", [](Invocation& call) { return iteratorValue(Repeated{call[0], 1, true}, call.arguments); });
    iter.add(
        "repeat", [](Invocation& call) { return iteratorValue(Repeated{call[0], std::nullopt}, call.arguments); },
        takesUnknown);
    iter.add("repeat_with",
             [](Invocation& call) { return iteratorValue(Repeated{call[0], std::nullopt, true}, call.arguments); });
    iter.add("from_fn", [](Invocation& call) { return iteratorValue(FromFunction{call[0]}, call.arguments); });
    iter.add("successors", [](Invocation& call) {
        return iteratorValue(Successors{payloadOf(call.interpreter, call[0]), call[1]}, call.arguments);
    });
    Table(builtins, "iter itertools")
        .add(
            "repeat_n",
            [](Invocation& call) {
                return iteratorValue(Repeated{call[0], countOf(call.interpreter, call[1])}, call.arguments);
            },
            takesUnknown);

    Table(builtins, "Iterator Vec SliceMut Option Result").add("into_iter into_par_iter par_bridge", intoIterator);
    Table(builtins, "IntoIterator").add("into_iter", [](Invocation& call) {
        return iteratorOf(call.interpreter, receiver(call));
    });
    const Table containers(builtins, "Vec SliceMut Option Result");
    containers.add("iter_mut par_iter_mut", intoIterator, changes);
    containers.add("iter par_iter", [](Invocation& call) {
        if (call[0].native<Slice>() == nullptr)
            return iteratorOf(call.interpreter, call[0]);
        return iteratorOf(call.interpreter, copyOf(call.interpreter, itemsOf(call.interpreter, call[0])));
    });
}

}  // namespace ember::rust::standard

namespace ember::rust {

std::function<std::optional<Value>()> iterate(Interpreter& interpreter, const Value& iterable) {
    return [&interpreter, iterator = standard::iteratorOf(interpreter, iterable)]() mutable {
        return standard::advance(interpreter, iterator);
    };
}

}  // namespace ember::rust
