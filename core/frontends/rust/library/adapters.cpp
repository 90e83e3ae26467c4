#include "core/frontends/rust/library/iterator.h"

#include "core/base/transformed.h"

#include <algorithm>
#include <limits>
#include <utility>

namespace ember::rust::standard {
namespace {

bool holds(Interpreter& interpreter, const Value& predicate, const Value& item) {
    return interpreter.flag(interpreter.call(predicate, {item}));
}

struct Map {
    Value source;
    Value function;
    bool keepsItem = false;

    Next next(Interpreter& interpreter, End end) {
        Next item = advance(interpreter, source, end);
        if (!item)
            return item;
        Value result = interpreter.call(function, {*item});
        return keepsItem ? item : result;
    }
    Length length() const { return lengthOf(source); }
};

struct Cloned {
    Value source;

    Next next(Interpreter& interpreter, End end) {
        const Next item = advance(interpreter, source, end);
        return item ? cloned(interpreter, *item) : item;
    }
    Length length() const { return lengthOf(source); }
};

struct Filter {
    enum class Kind { Keep, Map, TakeWhile, MapWhile, SkipWhile };

    Value source;
    Value function;
    Kind kind = Kind::Keep;
    bool isOver = false;

    Next next(Interpreter& interpreter, End end) {
        if (isOver)
            return kind == Kind::SkipWhile ? advance(interpreter, source) : std::nullopt;
        while (Next item = advance(interpreter, source, end)) {
            if (kind == Kind::Map || kind == Kind::MapWhile) {
                item = payloadOf(interpreter, interpreter.call(function, {*item}));
                if (item || kind == Kind::MapWhile)
                    return item;
            } else if (holds(interpreter, function, *item)) {
                if (kind != Kind::SkipWhile)
                    return item;
            } else if (kind != Kind::Keep) {
                isOver = true;
                return kind == Kind::SkipWhile ? item : std::nullopt;
            }
        }
        return std::nullopt;
    }
};

struct Scan {
    Value source;
    Value state;
    Value function;

    Next next(Interpreter& interpreter, End /*end*/) {
        Next item = advance(interpreter, source);
        if (!item)
            return item;
        const auto variable = std::make_shared<Value>(std::move(state));
        const Value result = interpreter.call(function, {Reference{variable, {}}, *item});
        state = *variable;
        return payloadOf(interpreter, result);
    }
};

struct Enumerate {
    Value source;
    std::size_t index = 0;

    Next next(Interpreter& interpreter, End end) {
        Next item = advance(interpreter, source, end);
        if (!item)
            return item;
        return tupleValue({countValue(end == End::Front ? index++ : index + exactLength(source)), std::move(*item)});
    }
    Length length() const { return lengthOf(source); }
};

struct Zip {
    Values sources;

    Next next(Interpreter& interpreter, End end) {
        const std::size_t common = end == End::Back ? length().value_or(0) : 0;
        Values items;
        for (Value& source : sources) {
            Next item = advanceBy(interpreter, source, end == End::Back ? exactLength(source) - common : 0, end);
            if (!item)
                return item;
            items.push_back(std::move(*item));
        }
        return tupleValue(std::move(items));
    }
    Length length() const {
        Length least = std::numeric_limits<std::size_t>::max();
        for (const Value& source : sources)
            least = std::min(least, lengthOf(source));
        return least;
    }
};

/// Gives nothing ever again once its source has ended.
Next fusedNext(Interpreter& interpreter, Next& source, End end) {
    Next item = source ? advance(interpreter, *source, end) : std::nullopt;
    if (!item)
        source.reset();
    return item;
}

struct Chain {
    Next first;
    Next second;

    Next next(Interpreter& interpreter, End end) {
        const Next item = fusedNext(interpreter, end == End::Front ? first : second, end);
        return item ? item : fusedNext(interpreter, end == End::Front ? second : first, end);
    }
    Length length() const {
        const Length one = first ? lengthOf(*first) : 0;
        const Length other = second ? lengthOf(*second) : 0;
        return one && other ? Length(std::max({*one, *other, *one + *other})) : std::nullopt;
    }
};

struct Reversed {
    Value source;

    Next next(Interpreter& interpreter, End end) {
        return advance(interpreter, source, end == End::Front ? End::Back : End::Front);
    }
    Length length() const { return lengthOf(source); }
};

/// Leaves out `skipped` items, and then gives every `step`th.
struct Stride {
    Value source;
    std::size_t skipped = 0;
    std::size_t step = 1;

    Next next(Interpreter& interpreter, End end) {
        if (end == End::Front)
            return advanceBy(interpreter, source, std::exchange(skipped, step - 1));
        const std::size_t left = exactLength(source);
        return left > skipped ? advanceBy(interpreter, source, (left - skipped - 1) % step, end) : std::nullopt;
    }
    Length length() const {
        const Length left = lengthOf(source);
        if (!left)
            return left;
        return *left > skipped ? (*left - skipped - 1) / step + 1 : 0;
    }
};

struct Take {
    Value source;
    std::size_t count = 0;

    Next next(Interpreter& interpreter, End end) {
        if (count == 0)
            return std::nullopt;
        const std::size_t wanted = count--;
        if (end == End::Front)
            return advance(interpreter, source);
        return advanceBy(interpreter, source, std::max(exactLength(source), wanted) - wanted, end);
    }
    Length length() const { return std::min(lengthOf(source), Length(count)); }
};

struct Flatten {
    Value source;
    Next front;
    Next back;

    Next next(Interpreter& interpreter, End end) {
        Next& near = end == End::Front ? front : back;
        while (true) {
            if (Next item = fusedNext(interpreter, near, end))
                return item;
            const Next inner = advance(interpreter, source, end);
            if (!inner)
                return fusedNext(interpreter, end == End::Front ? back : front, end);
            near = iteratorOf(interpreter, *inner);
        }
    }
};

struct Cycle {
    Value start;
    Value source;

    Next next(Interpreter& interpreter, End /*end*/) {
        if (Next item = advance(interpreter, source))
            return item;
        source = start;
        return advance(interpreter, source);
    }
};

struct Peekable {
    Value source;
    Next held;
    bool hasPeeked = false;

    const Next& peek(Interpreter& interpreter) {
        if (!hasPeeked)
            held = advance(interpreter, source);
        hasPeeked = true;
        return held;
    }
    Next next(Interpreter& interpreter, End end) {
        Next item = hasPeeked && (end == End::Front || !held) ? std::nullopt : advance(interpreter, source, end);
        return item || !std::exchange(hasPeeked, false) ? item : held;
    }
    Length length() const {
        const Length left = lengthOf(source);
        return left && hasPeeked && held ? Length(*left + 1) : left;
    }
};

Value peek(Invocation& call) {
    Interpreter& interpreter = call.interpreter;
    Value source = sourceOf(call);
    const auto peekable = std::dynamic_pointer_cast<IteratorOf<Peekable>>(iteratorToChange(interpreter, source));
    if (peekable == nullptr)
        refuse(interpreter, source, "a Peekable");
    const Next item = peekable->state.peek(interpreter);
    if (call.name == "peek" || !item)
        return optionOf(interpreter, item);
    const bool isTaken =
        call.name == "next_if" ? holds(interpreter, call[1], *item) : areEqual(interpreter, *item, call[1]);
    return optionOf(interpreter, isTaken ? peekable->state.next(interpreter, End::Front) : std::nullopt);
}

template <Filter::Kind kind>
Value filter(Invocation& call) {
    return iteratorValue(Filter{sourceOf(call), call[1], kind}, call.arguments);
}

Value map(Invocation& call) {
    return iteratorValue(Map{sourceOf(call), call[1], call.name == "inspect"}, call.arguments);
}

Value zipAll(Interpreter& interpreter, std::span<const Value> iterables) {
    Zip zip;
    for (const Value& iterable : iterables)
        zip.sources.push_back(iteratorOf(interpreter, iterable));
    return iteratorValue(std::move(zip), iterables);
}

Value zip(Invocation& call) {
    return zipAll(call.interpreter, call.arguments);
}

Value product(Invocation& call) {
    std::vector<Values> rows(1);
    for (const Value& iterable : call.arguments) {
        const Values items = drain(call.interpreter, iteratorOf(call.interpreter, iterable));
        std::vector<Values> longer;
        for (const Values& row : rows) {
            allocate(call.interpreter, items.size() * (row.size() + 1));
            for (const Value& item : items)
                longer.emplace_back(row).push_back(item);
        }
        rows = std::move(longer);
    }
    return iteratorOver(transformed(rows, tupleValue));
}

Value chain(Invocation& call) {
    return iteratorValue(
        Chain{iteratorOf(call.interpreter, receiver(call)), iteratorOf(call.interpreter, passed(call, 1))},
        call.arguments);
}

Value stepBy(Invocation& call) {
    const std::size_t step = countOf(call.interpreter, call[1]);
    if (step == 0)
        panic("the step is zero");
    return iteratorValue(Stride{sourceOf(call), 0, step}, call.arguments);
}

}  // namespace

void addAdapters(Builtins& builtins) {
    const Table iterator(builtins, "Iterator");
    iterator.add("map inspect", map);
    iterator.add("filter", filter<Filter::Kind::Keep>);
    iterator.add("filter_map", filter<Filter::Kind::Map>);
    iterator.add("take_while", filter<Filter::Kind::TakeWhile>);
    iterator.add("map_while", filter<Filter::Kind::MapWhile>);
    iterator.add("skip_while", filter<Filter::Kind::SkipWhile>);
    iterator.add("step_by", stepBy);
    iterator.add("peek next_if next_if_eq", peek, changes);
    iterator.add("by_ref", [](Invocation& call) { return receiver(call); }, changes);
    iterator.add("cloned copied",
                 [](Invocation& call) { return iteratorValue(Cloned{sourceOf(call)}, call.arguments); });
    iterator.add("rev", [](Invocation& call) { return iteratorValue(Reversed{sourceOf(call)}, call.arguments); });
    iterator.add("fuse", [](Invocation& call) { return iteratorValue(Chain{sourceOf(call), {}}, call.arguments); });
    iterator.add("peekable",
                 [](Invocation& call) { return iteratorValue(Peekable{sourceOf(call), {}}, call.arguments); });
    iterator.add("flatten",
                 [](Invocation& call) { return iteratorValue(Flatten{sourceOf(call), {}, {}}, call.arguments); });
    iterator.add("flat_map flat_map_iter",
                 [](Invocation& call) { return iteratorValue(Flatten{map(call), {}, {}}, call.arguments); });
    iterator.add("cycle",
                 [](Invocation& call) { return iteratorValue(Cycle{sourceOf(call), sourceOf(call)}, call.arguments); });
    iterator.add("skip", [](Invocation& call) {
        return iteratorValue(Stride{sourceOf(call), countOf(call.interpreter, call[1])}, call.arguments);
    });
    iterator.add("take", [](Invocation& call) {
        return iteratorValue(Take{sourceOf(call), countOf(call.interpreter, call[1])}, call.arguments);
    });
    iterator.add(
        "scan",
        [](Invocation& call) { return iteratorValue(Scan{sourceOf(call), passed(call, 1), call[2]}, call.arguments); },
        takesUnknown);

    const Table functions(builtins, "Iterator iter itertools");
    functions.add("zip zip_eq", zip);
    functions.add("chain", chain);
    functions.add("enumerate", [](Invocation& call) {
        return iteratorValue(Enumerate{iteratorOf(call.interpreter, receiver(call))}, call.arguments);
    });
    Table(builtins, "!").add("izip", zip);
    Table(builtins, "!").add("iproduct", product);
    Table(builtins, "itertools").add("multizip", [](Invocation& call) {
        return zipAll(call.interpreter, itemsOf(call.interpreter, call[0]));
    });
}

}  // namespace ember::rust::standard
