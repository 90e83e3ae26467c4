#include "core/frontends/rust/library/iterator.h"

#include <fmt/format.h>

namespace ember::rust::standard {
namespace {

bool isFallible(const KnownType& type) {
    return type.name == "Option" || type.name == "Result";
}

Value succeeded(Interpreter& interpreter, std::string_view type, Value value) {
    return type == "Option" ? some(interpreter, std::move(value)) : ok(interpreter, std::move(value));
}

using Gather = Value (*)(Interpreter&, Value, const KnownType&);

/// `gather` on what the Somes or the Oks hold, or else the first None or Err.
Value gatheredFallibly(Interpreter& interpreter, Value iterator, const KnownType& type, Gather gather) {
    Values items;
    while (const Next item = advance(interpreter, iterator)) {
        Next payload = payloadOf(interpreter, *item);
        if (!payload)
            return *item;
        allocate(interpreter, 1, items.size());
        items.push_back(std::move(*payload));
    }
    return succeeded(interpreter, type.name, gather(interpreter, iteratorOver(std::move(items)), type.argument(0)));
}

Value collected(Interpreter& interpreter, Value iterator, const KnownType& type);

Value collectedEach(Interpreter& interpreter, std::vector<Values> columns, const KnownType& type) {
    Values results;
    for (Values& column : columns)
        results.push_back(collected(interpreter, iteratorOver(std::move(column)), type.argument(results.size())));
    return tupleValue(std::move(results));
}

/// A width of zero is that of the first row.
Value unzipped(Interpreter& interpreter, Value iterator, const KnownType& type, std::size_t width) {
    const Values rows = drain(interpreter, std::move(iterator));
    if (width == 0 && !rows.empty())
        width = itemsOf(interpreter, rows.front()).size();
    std::vector<Values> columns(width);
    for (const Value& row : rows) {
        const Items parts = itemsOf(interpreter, row);
        if (parts.size() != width)
            refuse(interpreter, row, fmt::format("a tuple of {}", width));
        allocate(interpreter, width);
        for (std::size_t index = 0; index < width; ++index)
            columns[index].push_back(parts[index]);
    }
    return collectedEach(interpreter, std::move(columns), type);
}

Value collected(Interpreter& interpreter, Value iterator, const KnownType& type) {
    if (isFallible(type))
        return gatheredFallibly(interpreter, std::move(iterator), type, collected);
    if (type.name == "()" && !type.arguments.empty())
        return unzipped(interpreter, std::move(iterator), type, type.arguments.size());
    if (type.item != nullptr)
        return interpreter.callAssociated(type, "from_iter", {std::move(iterator)});

    Value list = listValue(drain(interpreter, std::move(iterator)));
    if (type.name == "()")
        return {};
    if (type.name == "String") {
        std::string text;
        for (const Value& part : *list.items()) {
            text += textOf(interpreter, part);
            mostText.check(text.size());
        }
        return textValue(interpreter, std::move(text));
    }
    if (type.isKnown() && type.name != "Vec" && type.name != "VecDeque" && type.name != "[]")
        return interpreter.unknown(fmt::format("collecting into a {} is not supported", type.name), {list});
    return interpreter.settled(std::move(list), type);
}

template <bool isSum>
Value total(Interpreter& interpreter, Value iterator, const KnownType& type) {
    if (isFallible(type))
        return gatheredFallibly(interpreter, std::move(iterator), type, total<isSum>);
    Next result;
    while (Next item = advance(interpreter, iterator)) {
        if (item->object() != nullptr)
            refuse(interpreter, *item, "a number or a tensor");
        Value term = interpreter.settled(item->plain(), type);
        result = result ? interpreter.apply(isSum ? "+" : "*", *result, term) : std::move(term);
    }
    if (result)
        return *result;
    if (isRealName(type.name))
        return realValue(isSum ? -0.0 : 1.0, type.name == "f32");
    return Integer{isSum ? 0 : 1, integerType(type.name)};
}

/// The types of the two collections of `unzip::<_, _, A, B>`.
KnownType typeOfPair(const Invocation& call) {
    if (call.generics.size() != 4)
        return call.expected;
    return {.name = "()", .arguments = {call.generics[2], call.generics[3]}};
}

Value partition(Invocation& call) {
    std::vector<Values> halves(2);
    Value source = sourceOf(call);
    while (Next item = advance(call.interpreter, source)) {
        Values& half = halves[call.interpreter.flag(call.interpreter.call(call[1], {*item})) ? 0 : 1];
        allocate(call.interpreter, 1, half.size());
        half.push_back(std::move(*item));
    }
    const KnownType& type = call.generics.empty() ? call.expected.argument(0) : call.generics.front();
    return collectedEach(call.interpreter, std::move(halves), {.name = "()", .arguments = {type, type}});
}

Value fold(Invocation& call) {
    Value source = sourceOf(call);
    Value result = call.interpreter.settled(passed(call, 1), call.expected);
    while (Next item = advance(call.interpreter, source, call.name == "rfold" ? End::Back : End::Front)) {
        // A list of braces would keep a copy, and each change of the result would then copy it all.
        Values arguments;
        arguments.push_back(std::move(result));
        arguments.push_back(std::move(*item));
        result = call.interpreter.call(call[2], std::move(arguments), call.expected);
    }
    return result;
}

Value tryFold(Invocation& call) {
    Interpreter& interpreter = call.interpreter;
    const bool carries = call.name == "try_fold";
    Value source = sourceOf(call);
    Value result = carries ? passed(call, 1) : Value();
    std::string type = call.expected.name;
    while (const Next item = advance(interpreter, source)) {
        Value outcome = carries ? interpreter.call(call[2], {result, *item}, call.expected)
                                : interpreter.call(call[1], {*item}, call.expected);
        Next payload = payloadOf(interpreter, outcome);
        if (!payload)
            return outcome;
        result = std::move(*payload);
        type = outcome.object()->type->name;
    }
    return succeeded(interpreter, type, std::move(result));
}

/// Rust gives the last of several greatest items, and the first of several least.
Value extremeItem(Invocation& call) {
    Interpreter& interpreter = call.interpreter;
    const bool isMax = call.name.starts_with("max");
    Value source = sourceOf(call);
    Next best;
    Value bestKey;
    while (Next item = advance(interpreter, source)) {
        if (call.arguments.size() == 1) {
            best = best ? extreme(interpreter, *best, *item, isMax) : item;
            continue;
        }
        const bool hasKey = call.name.ends_with("key");
        Value key = hasKey ? interpreter.call(call[1], {*item}) : *item;
        if (best) {
            const int sign = hasKey ? order(interpreter, bestKey, key)
                                    : signOf(interpreter, interpreter.call(call[1], {bestKey, key}));
            if ((sign <= 0) != isMax)
                continue;
        }
        best = std::move(item);
        bestKey = std::move(key);
    }
    return optionOf(interpreter, std::move(best));
}

Value next(Invocation& call) {
    Value source = sourceOf(call);
    const std::size_t skipped = call.name.starts_with("nth") ? countOf(call.interpreter, call[1]) : 0;
    return optionOf(call.interpreter,
                    advanceBy(call.interpreter, source, skipped, call.name.ends_with("back") ? End::Back : End::Front));
}

Value length(Invocation& call) {
    const Value& self = call[0];
    if (isStandard(self, "Range") && self.object()->fields.at(1).integer() == nullptr) {
        const Values& bounds = self.object()->fields;
        return call.interpreter.apply("-", extreme(call.interpreter, bounds[0], bounds[1], true), bounds[0]);
    }
    return countValue(exactLength(iteratorOf(call.interpreter, self)));
}

}  // namespace

void addConsumers(Builtins& builtins) {
    const Table iterator(builtins, "Iterator");
    iterator.add("next next_back nth nth_back", next, changes);
    iterator.add("len", length);
    iterator.add("fold rfold", fold, takesUnknown);
    iterator.add("try_fold try_for_each", tryFold, changes | takesUnknown);
    iterator.add("max min max_by min_by max_by_key min_by_key", extremeItem);
    iterator.add("partition", partition);
    iterator.add("collect", [](Invocation& call) {
        // `collect::<Vec<_>>()` says less than the expected type may.
        return call.interpreter.settled(collected(call.interpreter, sourceOf(call), resultType(call)), call.expected);
    });
    iterator.add("sum",
                 [](Invocation& call) { return total<true>(call.interpreter, sourceOf(call), resultType(call)); });
    iterator.add("product",
                 [](Invocation& call) { return total<false>(call.interpreter, sourceOf(call), resultType(call)); });
    iterator.add("unzip",
                 [](Invocation& call) { return unzipped(call.interpreter, sourceOf(call), typeOfPair(call), 2); });
    iterator.add("multiunzip", [](Invocation& call) {
        const KnownType& type = resultType(call);
        return unzipped(call.interpreter, sourceOf(call), type, type.arguments.size());
    });
    iterator.add("collect_vec", [](Invocation& call) { return listValue(drain(call.interpreter, sourceOf(call))); });
    iterator.add("collect_tuple", [](Invocation& call) {
        Values items = drain(call.interpreter, sourceOf(call));
        const std::size_t wanted = call.expected.argument(0).arguments.size();
        return wanted != 0 && wanted != items.size() ? none(call.interpreter)
                                                     : some(call.interpreter, tupleValue(std::move(items)));
    });
    Table(builtins, "itertools").add("multiunzip all any cloned fold join max min rev sorted", [](Invocation& call) {
        Value source = iteratorOf(call.interpreter, receiver(call));
        call.arguments.front() = std::move(source);
        return call.interpreter.callMethod(call.name, call.arguments, call.expected);
    });
    Table(builtins, "Vec String").add("from_iter", [](Invocation& call) {
        return collected(call.interpreter, iteratorOf(call.interpreter, receiver(call)), call.owner);
    });
}

}  // namespace ember::rust::standard
