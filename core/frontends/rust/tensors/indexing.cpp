// Parts of a tensor, by ranges or by indices.
#include "core/frontends/rust/tensors/operation.h"

#include "core/base/text.h"
#include "core/frontends/rust/tensors/tensors.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

namespace ember::rust::tensors {
namespace {

constexpr int oneHotMended = 16;

/// Burn's Slice. A negative bound counts from the end.
struct Cut {
    Value start = integerValue(0);
    std::optional<Value> end;
    std::int64_t step = 1;
};

std::optional<Value> after(Interpreter& interpreter, const Value& last) {
    if (dimIn(last).is(-1) || dimIn(last).is(INT64_MAX))
        return std::nullopt;
    // It could be -1.
    if (last.size() != nullptr && dimIn(last).isUnknown())
        throw Undecided(last, interpreter.here());
    return interpreter.apply("+", last, integerValue(1, ""));
}

Cut cutOf(Interpreter& interpreter, const Value& value) {
    if (value.integer() != nullptr || value.size() != nullptr || value.unknown() != nullptr)
        return {value, after(interpreter, value)};
    if (const Values* pair = value.items(); pair != nullptr && pair->size() == 2) {
        if (pair->front().object() == nullptr && !std::get<Sequence>(value.plain()).isTuple)
            fail(ErrorCode::Unsupported, "this needs a range, not " + value.describe());
        return {pair->front(), pair->back()};
    }
    const Object* object = value.object();
    if (value.is("None") || value.is("Some"))
        return value.is("None") ? Cut() : cutOf(interpreter, object->fields.front());
    if (value.is("Slice")) {
        const Value& end = object->fields[1];
        return {object->fields[0],
                end.is("None") ? std::nullopt : std::optional(end.is("Some") ? end.object()->fields.front() : end),
                interpreter.integer(object->fields[2])};
    }
    if (object == nullptr || !object->type->name.starts_with("Range"))
        fail(ErrorCode::Unsupported, "this needs a range, not " + value.describe());
    Cut cut;
    if (const Value* start = object->find("start"))
        cut.start = *start;
    if (const Value* end = object->find("end"))
        cut.end = object->type->name.ends_with("Inclusive") ? after(interpreter, *end) : *end;
    return cut;
}

Value sliceValue(Interpreter& interpreter, const Cut& cut) {
    const Value end = cut.end ? interpreter.make("Option", "Some", {*cut.end}) : interpreter.make("Option", "None", {});
    return interpreter.make("Slice", "", {cut.start, end, integerValue(cut.step, "isize")});
}

/// `s![…]`, in which an entry with a step is a pair.
Value sliceMacro(Invocation& call) {
    Values slices;
    for (const Value& entry : call.arguments) {
        const bool hasStep = entry.items() != nullptr && entry.items()->size() == 2;
        Cut cut = cutOf(call.interpreter, hasStep ? entry.items()->front() : entry);
        cut.step = hasStep ? call.interpreter.integer(entry.items()->back()) : cut.step;
        slices.push_back(sliceValue(call.interpreter, cut));
    }
    return slices.size() == 1 ? slices.front() : listValue(std::move(slices));
}

std::vector<Cut> cutsOf(const Operands& operands) {
    const auto* list = std::get_if<Sequence>(&operands[1].plain());
    if (list == nullptr || list->isTuple)
        return {cutOf(operands.interpreter, operands[1])};
    std::vector<Cut> cuts;
    for (const Value& entry : *list->items)
        cuts.push_back(cutOf(operands.interpreter, entry));
    if (std::ssize(cuts) > operands.wire().rank())
        fail(ErrorCode::Unsupported,
             fmt::format("there are {} ranges for {}", cuts.size(), counted(operands.wire().rank(), "axis", "axes")));
    return cuts;
}

/// The start, and the end unless it is that of the axis.
std::vector<Traced> boundsOf(const Operands& operands, std::int64_t axis, const Cut& cut) {
    const auto bound = [&](const Value& value) {
        return value.integer() != nullptr
                   ? tracedInteger(std::clamp<std::int64_t>(value.integer()->value, -INT32_MAX, INT32_MAX))
                   : tracedOf(operands.interpreter, value);
    };
    if (!cut.end || dimIn(*cut.end).number().value_or(0) >= INT32_MAX ||
        (dimIn(*cut.end) - operands.wire().dim(axis)).isNonNegative())
        return {bound(cut.start)};
    return {bound(cut.start), bound(*cut.end)};
}

Traced sliced(const Operands& operands, const Traced& x, std::int64_t axis, const Cut& cut) {
    std::vector<Traced> given = boundsOf(operands, axis, cut);
    if (given.size() == 1 && dimIn(cut.start).is(0) && cut.step == 1)
        return x;
    given.insert(given.begin(), {x, tracedInteger(axis)});
    return operands.call("slice_dim", given, {{"step", tracedInteger(cut.step)}});
}

Value slice(Operands& operands) {
    Traced result = operands.traced(0);
    for (std::int64_t axis = 0; const Cut& cut : cutsOf(operands))
        result = sliced(operands, result, axis++, cut);
    return tensorValue(std::move(result));
}

Value sliceAssign(Operands& operands) {
    std::vector<Traced> ranges;
    for (const Cut& cut : cutsOf(operands)) {
        std::vector<Traced> range = boundsOf(operands, std::ssize(ranges), cut);
        if (cut.step != 1) {
            range.resize(2, {{}, "none"});
            range.push_back(tracedInteger(cut.step));
        }
        range.resize(range.size() == 1 && dimIn(cut.start).is(0) ? 0 : range.size());
        ranges.push_back(tracedList(range));
    }
    return operands.tensor("slice_assign", {operands.traced(0), tracedList(ranges), operands.element(2)});
}

Value narrow(Operands& operands) {
    const bool isWhole = dimIn(operands[2]).is(0) && dimIn(operands[3]).equals(operands.wire().dim(operands.axis(1)));
    return isWhole ? operands[0] : word()(operands);
}

/// `scatter` and its like, whose last argument is an IndexingUpdateOp from 0.20.
Value update(Operands& operands) {
    std::vector<Setting> settings;
    if (const Object* how = operands.values.back().object(); how != nullptr && how->variant != nullptr) {
        settings.push_back({"mode", tracedWord(toLowerAscii(how->variant->name))});
        operands.values.pop_back();
    }
    std::vector<Traced> given;
    given.reserve(operands.values.size());
    for (std::size_t index = 0; index < operands.values.size(); ++index)
        given.push_back(operands.traced(index));
    return operands.tensor(operands.name, given, settings);
}

Value oneHot(Operands& operands) {
    Interpreter& interpreter = operands.interpreter;
    if (operands.name == "one_hot_fill")
        return operands.tensor(
            "one_hot", {operands.traced(0), operands.traced(1)},
            {{"on", operands.element(2)}, {"off", operands.element(3)}, {"dim", operands.traced(4)}});
    // Burn 0.15 takes the number of samples for that of the classes.
    return operands.tensor("one_hot", {operands.traced(0), interpreter.since(oneHotMended)
                                                               ? operands.traced(1)
                                                               : tracedOf(interpreter, operands.size(0))});
}

/// Up to 0.16, `Tensor::one_hot(index, classes, device)` makes one row.
Builtin orOneRow(Builtin method) {
    method.run = [run = std::move(method.run)](Invocation& call) {
        if (call[0].integer() == nullptr)
            return run(call);
        const Operands operands{call.interpreter, call.name, {call[0], call[1]}, {}};
        const Traced index = operands.call("tensor", {operands.traced(0)});
        const Value row = operands.tensor("one_hot", {index, operands.traced(1)});
        return narrowed(call.interpreter, call.interpreter.callMethod("unsqueeze", {row}),
                        typeIn(call.owner) | typeIn(call.expected));
    };
    return method;
}

}  // namespace

void addIndexing(Builtins& builtins) {
    addOperations(builtins, "Tensor", {{"one_hot", "s.>k", oneHot}});
    builtins.back() = orOneRow(builtins.back());
    addOperations(builtins, "Tensor",
                  {
                      {"one_hot_fill", "s>k", oneHot},
                      {"slice", "s.>r", slice},
                      {"slice_dim", "s..>r",
                       [](Operands& operands) {
                           return tensorValue(sliced(operands, operands.traced(0), operands.axis(1),
                                                     cutOf(operands.interpreter, operands[2])));
                       }},
                      {"slice_assign slice_fill", "s.s>r", sliceAssign},
                      {"narrow", "s...>r", narrow},
                      {"select", "s.v>r", word()},
                      {"take", "s.j>k", word("select")},
                      {"gather", "s.i>r", word()},
                      {"gather_nd", "sj>k", word()},
                      {"select_assign", "s.vs>r", update},
                      {"scatter", "s.is>r", update},
                      {"scatter_nd", "sjk>r", update},
                      {"triu tril", "s.>s", word()},
                      {"argwhere", "b>.", word()},
                  });
    addBuiltin(builtins, "!", "s", sliceMacro, Builtin::TakesUnknown);
    addBuiltin(builtins, "Slice", "from",
               [](Invocation& call) { return sliceValue(call.interpreter, cutOf(call.interpreter, call[0])); });
}

}  // namespace ember::rust::tensors
