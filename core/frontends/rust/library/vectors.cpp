#include "core/frontends/rust/library/iterator.h"

#include <fmt/format.h>

#include <algorithm>
#include <iterator>
#include <utility>

// What makes a Vec, a VecDeque or an array, or changes a length.

namespace ember::rust::standard {
namespace {

Values& selfToChange(Invocation& call) {
    return itemsToChange(call.interpreter, call.change());
}

std::size_t sizeOf(const Invocation& call) {
    return itemsOf(call.interpreter, call[0]).size();
}

std::size_t positionBelow(const Invocation& call, std::size_t limit) {
    const std::size_t position = countOf(call.interpreter, call[1]);
    if (position >= limit)
        panic(fmt::format("the index is {}, but the length is {}", position, sizeOf(call)));
    return position;
}

/// Puts `added` in place of the items from `begin` to `end`, and gives those.
Values splice(Invocation& call, std::size_t begin, std::size_t end, Values added = {}) {
    deepen(referenceTo(receiver(call)), added);
    Values& items = selfToChange(call);
    end = std::min(end, items.size());
    begin = std::min(begin, end);
    allocate(call.interpreter, added.size(), items.size());
    call.interpreter.spend(end - begin + (items.size() - end) / 16);
    Values removed(std::make_move_iterator(items.begin() + begin), std::make_move_iterator(items.begin() + end));
    items.insert(items.erase(items.begin() + begin, items.begin() + end), std::make_move_iterator(added.begin()),
                 std::make_move_iterator(added.end()));
    return removed;
}

Value insertAt(Invocation& call, std::size_t position, Values added) {
    splice(call, position, position, std::move(added));
    return {};
}

Value push(Invocation& call) {
    return insertAt(call, call.name == "push_front" ? 0 : sizeOf(call), {passed(call, 1)});
}

Value pop(Invocation& call) {
    const std::size_t size = sizeOf(call);
    if (size == 0)
        return none(call.interpreter);
    const std::size_t position = call.name == "pop_front" ? 0 : size - 1;
    return some(call.interpreter, splice(call, position, position + 1).front());
}

Value remove(Invocation& call) {
    const std::size_t position = positionBelow(call, sizeOf(call));
    if (call.name == "remove")
        return splice(call, position, position + 1).front();
    Values& items = selfToChange(call);
    std::swap(items[position], items.back());
    return splice(call, items.size() - 1, items.size()).front();
}

Value extend(Invocation& call) {
    Interpreter& interpreter = call.interpreter;
    Values added;
    if (call.name == "append") {
        added = std::exchange(itemsToChange(interpreter, call.change(1)), {});
    } else {
        const Value source = call.name == "extend" ? passed(call, 1) : cloned(interpreter, call[1]);
        added = drain(interpreter, iteratorOf(interpreter, source));
    }
    return insertAt(call, sizeOf(call), std::move(added));
}

Value resize(Invocation& call) {
    const std::size_t size = sizeOf(call);
    const std::size_t wanted = call.name == "clear" ? 0 : countOf(call.interpreter, call[1]);
    Values added;
    if (call.name.starts_with("resize") && wanted > size) {
        allocate(call.interpreter, wanted - size, size);
        added.resize(wanted - size);
        for (Value& item : added)
            item = call.name == "resize" ? cloned(call.interpreter, call[2]) : call.interpreter.call(call[2], {});
    }
    splice(call, wanted, size, std::move(added));
    return {};
}

Value removeRange(Invocation& call) {
    Values added;
    if (call.name == "splice")
        added = drain(call.interpreter, iteratorOf(call.interpreter, passed(call, 2)));
    const auto [begin, end] = boundsWithin(call.interpreter, call[1], sizeOf(call));
    return iteratorOver(splice(call, begin, end, std::move(added)));
}

Value retain(Invocation& call) {
    Interpreter& interpreter = call.interpreter;
    Values kept;
    for (const Value& item : itemsOf(interpreter, call[0])) {
        const Reference place{std::make_shared<Value>(item), {}};
        const auto keyOf = [&](const Value& of) { return call.name == "dedup" ? of : interpreter.call(call[1], {of}); };
        if (call.name.starts_with("retain")
                ? interpreter.flag(interpreter.call(call[1], {call.name == "retain" ? item : place}))
                : kept.empty() || !areEqual(interpreter, keyOf(item), keyOf(kept.back())))
            kept.push_back(*place.variable);
    }
    call.change() = listValue(std::move(kept));
    return {};
}

Value fromFunction(Invocation& call) {
    std::optional<std::int64_t> length = call.expected.number;
    if (call.generics.size() > 1 && call.generics[1].number)
        length = call.generics[1].number;
    if (!length)
        fail(ErrorCode::Unsupported, "the length of this array is not written nearby", "Give the variable a type.");
    allocate(call.interpreter, static_cast<std::size_t>(*length));
    Values items;
    for (std::int64_t index = 0; index < *length; ++index)
        items.push_back(call.interpreter.call(call[0], {integerValue(index)}, call.expected.argument(0)));
    return listValue(std::move(items));
}

Value map(Invocation& call) {
    Values results;
    for (const Value& item : itemsOf(call.interpreter, call[0]))
        results.push_back(call.interpreter.call(call[1], {item}, call.expected.argument(0)));
    return listValue(std::move(results));
}

}  // namespace

void addVectors(Builtins& builtins) {
    const Table vector(builtins, "Vec");
    vector.add("new with_capacity default", [](Invocation&) { return listValue({}); }, takesUnknown);
    vector.add("reserve reserve_exact shrink_to_fit shrink_to", [](Invocation&) { return Value(); }, takesUnknown);
    vector.add("push push_back push_front", push, changes | takesUnknown);
    vector.add(
        "insert",
        [](Invocation& call) { return insertAt(call, positionBelow(call, sizeOf(call) + 1), {passed(call, 2)}); },
        changes | takesUnknown);
    vector.add("pop pop_back pop_front", pop, changes);
    vector.add("remove swap_remove", remove, changes);
    vector.add("extend extend_from_slice append", extend, changes);
    vector.add("clear truncate resize resize_with", resize, changes | takesUnknown);
    vector.add("drain splice", removeRange, changes);
    vector.add("retain retain_mut dedup dedup_by_key", retain, changes);
    vector.add(
        "split_off",
        [](Invocation& call) { return listValue(splice(call, positionBelow(call, sizeOf(call) + 1), sizeOf(call))); },
        changes);
    vector.add("map", map);

    Table(builtins, "array").add("from_fn", fromFunction);
    Table(builtins, "array slice").add("from_ref", [](Invocation& call) { return listValue({call[0]}); }, takesUnknown);
}

}  // namespace ember::rust::standard
