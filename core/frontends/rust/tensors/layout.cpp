// What gives a tensor's elements another shape or order.
#include "core/frontends/rust/tensors/operation.h"

#include "core/base/limits.h"
#include "core/frontends/rust/tensors/tensors.h"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>
#include <utility>

namespace ember::rust::tensors {
namespace {

constexpr int repeatTakesList = 14;
constexpr int lastAxesStack = 16;
constexpr int squeezeTakesAll = 19;
constexpr int repeatsNoTimes = 20;
constexpr int rollsTowardsEnd = 22;

Value withAxes(const Operands& operands, std::string_view word, const Integers& axes) {
    return axes.empty() ? operands[0] : operands.tensor(word, {operands.traced(0), tracedIntegers(axes)});
}

/// Open sizes that the input has anyway become 0 and -1, which saves the nodes that would compute them.
Value reshape(Operands& operands) {
    const SymbolicShape& from = operands.wire().shape();
    Values sizes = sizesIn(operands.interpreter, operands[1]);
    limits::rank.check(sizes.size());
    SymbolicShape to;
    std::vector<std::size_t> open;
    for (std::size_t axis = 0; axis < sizes.size(); ++axis) {
        const bool isKept = axis < from.size() && (dimIn(sizes[axis]).is(0) || dimIn(sizes[axis]).equals(from[axis]));
        to.push_back(isKept ? from[axis] : dimIn(sizes[axis]));
        if (sizes[axis].size() != nullptr && isKept)
            sizes[axis] = integerValue(0);
        else if (sizes[axis].size() != nullptr)
            open.push_back(axis);
    }
    if (std::ranges::equal(from, to, &SymbolicDim::equals))
        return operands[0];
    if (open.size() == 1 && productOf(from).equals(productOf(to)) && !productOf(from).is(0))
        sizes[open.front()] = integerValue(-1, "i64");
    return operands.tensor("reshape",
                           {operands.traced(0), tracedOf(operands.interpreter, listValue(std::move(sizes)))});
}

Value expand(Operands& operands) {
    const Wire& x = operands.wire();
    Values sizes = sizesIn(operands.interpreter, operands[1]);
    limits::rank.check(sizes.size());
    bool changes = std::ssize(sizes) != x.rank();
    for (std::int64_t back = 1; back <= std::min(x.rank(), std::ssize(sizes)); ++back) {
        Value& size = sizes[sizes.size() - back];
        if (size.size() != nullptr && dimIn(size).equals(x.dim(-back)))
            size = integerValue(-1, "i64");
        changes = changes || (!dimIn(size).is(-1) && !dimIn(size).equals(x.dim(-back)));
    }
    return changes ? operands.tensor("expand",
                                     {operands.traced(0), tracedOf(operands.interpreter, listValue(std::move(sizes)))})
                   : operands[0];
}

Value flatten(Operands& operands) {
    return operands.axis(1) == operands.axis(2) ? operands[0] : word()(operands);
}

/// Runs `make` once the rank of the result is known.
Value onceRanked(const Operands& operands, Value (*make)(const Operands&, std::int64_t),
                 std::optional<Value> wanted = {}) {
    if (operands.result.rank)
        return make(operands, *operands.result.rank);
    const auto later = [values = operands.values, name = operands.name, make](Interpreter& interpreter,
                                                                              const TensorType& type) {
        return tracedOf(interpreter, make({interpreter, name, values, type}, type.rank.value()));
    };
    return openTensor(operands.traced(0),
                      {later, {{}, operands.wire().dtype()}, std::string(operands.name), std::move(wanted)});
}

Value unsqueezeTo(const Operands& operands, std::int64_t rank) {
    if (rank < operands.wire().rank())
        fail(ErrorCode::Unsupported, fmt::format("unsqueeze cannot make {} axes of {}", rank, operands.wire().rank()));
    limits::rank.check(rank);
    Integers axes(rank - operands.wire().rank());
    std::iota(axes.begin(), axes.end(), 0);
    return withAxes(operands, "unsqueeze", axes);
}

/// The axes of 1, and the first one that is open.
std::pair<Integers, std::optional<std::int64_t>> unitAxesOf(const Wire& x) {
    std::pair<Integers, std::optional<std::int64_t>> found;
    for (std::int64_t axis = 0; axis < x.rank(); ++axis) {
        if (x.dim(axis).is(1))
            found.first.push_back(axis);
        else if (!x.dim(axis).number() && !found.second)
            found.second = axis;
    }
    return found;
}

/// Where the axes that are surely 1 lead to the rank, the code only works if the open ones are not.
Value squeezeTo(const Operands& operands, std::int64_t rank) {
    const auto [ones, open] = unitAxesOf(operands.wire());
    if (open && operands.wire().rank() - std::ssize(ones) > rank)
        throw Undecided(operands.size(*open), operands.interpreter.here());
    return closed(operands.interpreter, withAxes(operands, "squeeze", ones), {rank, {}});
}

Value squeezeAll(const Operands& operands) {
    const auto [ones, open] = unitAxesOf(operands.wire());
    if (!open)
        return squeezeTo(operands, operands.result.rank.value_or(operands.wire().rank() - std::ssize(ones)));
    return onceRanked(operands, squeezeTo, operands.size(*open));
}

Value squeeze(Operands& operands) {
    if (operands.name == "squeeze" && operands.interpreter.since(squeezeTakesAll) && !operands.has(1))
        return squeezeAll(operands);
    Integers axes = operands.wire().axes(operands.integers(1));
    std::ranges::sort(axes);
    axes.erase(std::unique(axes.begin(), axes.end()), axes.end());
    return axes.empty() ? squeezeAll(operands) : withAxes(operands, "squeeze", axes);
}

/// From 0.16, each negative axis counts from before the previous one.
Value unsqueezeSeveral(Operands& operands) {
    Integers axes = operands.integers(1);
    std::int64_t end = operands.wire().rank() + std::ssize(axes);
    for (std::int64_t& axis : axes) {
        if (axis < 0)
            axis += operands.interpreter.since(lastAxesStack) ? end-- : end;
    }
    std::ranges::sort(axes);
    for (std::size_t index = 1; index < axes.size(); ++index)
        axes[index] = std::max(axes[index], axes[index - 1] + 1);
    return withAxes(operands, "unsqueeze", axes);
}

Value moveAxes(Operands& operands) {
    const Integers sources = operands.wire().axes(operands.integers(1));
    const Integers targets = operands.wire().axes(operands.integers(2));
    if (sources.size() != targets.size())
        fail(ErrorCode::Unsupported, "movedim needs as many destinations as sources");
    std::vector<Traced> order;
    for (std::int64_t next = 0; std::ssize(order) < operands.wire().rank();) {
        const auto moved = std::ranges::find(targets, std::ssize(order));
        while (moved == targets.end() && std::ranges::count(sources, next) > 0)
            ++next;
        order.push_back(tracedInteger(moved != targets.end() ? sources[moved - targets.begin()] : next++));
    }
    return operands.tensor("permute", {operands.traced(0), tracedList(order)});
}

Value repeat(Operands& operands) {
    if (operands.name == "repeat_dim" || (!operands.interpreter.since(repeatTakesList) && operands.has(2)))
        return dimIn(operands[2]).is(1) ? operands[0] : word("repeat_dim")(operands);
    Traced result = operands.traced(0);
    for (std::int64_t axis = 0; const Value& times : sizesIn(operands.interpreter, operands[1])) {
        if (!dimIn(times).is(1) && (!dimIn(times).is(0) || operands.interpreter.since(repeatsNoTimes)))
            result = operands.call("repeat_dim", {result, tracedInteger(axis), tracedOf(operands.interpreter, times)});
        ++axis;
    }
    return tensorValue(std::move(result));
}

Value concatenate(Operands& operands) {
    Values parts = operands.interpreter.elements(operands[0]);
    const std::int64_t axis = operands.integer(1);
    const auto isEmpty = [&](const Value& part) {
        return part.tensor() != nullptr && wireIn(*part.tensor()).dim(axis).is(0);
    };
    if (!std::ranges::all_of(parts, isEmpty))
        std::erase_if(parts, isEmpty);
    if (parts.size() == 1)
        return parts.front();
    return operands.tensor("cat", {tracedOf(operands.interpreter, listValue(std::move(parts))), tracedInteger(axis)});
}

Value splitInto(const Operands& operands, std::int64_t axis, const Values& sizes) {
    if (sizes.size() < 2)
        return listValue(Values(sizes.size(), operands[0]));
    return listValue(operands.tensors(
        "split", {operands.traced(0), tracedOf(operands.interpreter, listValue(sizes)), tracedInteger(axis)}));
}

Value splitEvenly(const Operands& operands, std::int64_t axis, std::int64_t length) {
    constexpr Limit mostParts{"parts that a tensor is split into", 10'000};
    const std::int64_t size = operands.interpreter.integer(operands.size(axis));
    if (length < 1)
        fail(ErrorCode::Unsupported, "a tensor cannot be split into parts of no length");
    mostParts.check(size / length);
    Values sizes(size / length, integerValue(length));
    if (size % length != 0)
        sizes.push_back(integerValue(size % length));
    return splitInto(operands, axis, sizes);
}

Value chunk(Operands& operands) {
    constexpr std::int64_t mostEqualChunks = 1024;
    const std::int64_t axis = operands.axis(2);
    const std::int64_t chunks = operands.integer(1);
    if (chunks < 1)
        fail(ErrorCode::Unsupported, "a tensor cannot be split into no chunks");
    if (chunks == 1)
        return listValue({operands[0]});
    const SymbolicDim& whole = operands.wire().dim(axis);
    if (chunks <= mostEqualChunks && !whole.is(0) && exactQuotient(whole, chunks))
        return listValue(operands.tensors("chunk", {operands.traced(0), tracedInteger(chunks), tracedInteger(axis)}));
    const std::int64_t size = operands.interpreter.integer(operands.size(axis));
    const std::int64_t length = size / chunks + (size % chunks != 0 || size == 0 ? 1 : 0);
    if (size > chunks && (size + length - 1) / length != chunks)
        fail(ErrorCode::Unsupported,
             fmt::format("Burn's backends panic, or differ, where {} is cut into {} chunks", size, chunks));
    return splitEvenly(operands, axis, length);
}

Value iterateAxis(Operands& operands) {
    return operands.interpreter.callMethod("into_iter", {splitEvenly(operands, operands.axis(1), 1)});
}

Value pad(Operands& operands) {
    Interpreter& interpreter = operands.interpreter;
    const Object* mode = operands[2].object();
    std::vector<Setting> settings;
    if (operands[2].is("Reflect") || operands[2].is("Edge"))
        settings.push_back({"mode", tracedWord(operands[2].is("Edge") ? "edge" : "reflect")});
    else
        settings.push_back(
            {"value", elementOf(interpreter, operands[2].is("Constant") ? mode->fields.at(0) : operands[2],
                                operands.wire().dtype())});
    const Values sides = interpreter.elements(operands[1]);
    if (!sides.empty() && sides.front().items() == nullptr)
        return operands.tensor("pad", {operands.traced(0), operands.traced(1)}, settings);
    Traced result = operands.traced(0);
    for (std::int64_t axis = -std::ssize(sides); const Value& side : sides) {
        const Values pair = interpreter.elements(side);
        if (pair.size() != 2)
            fail(ErrorCode::Unsupported, "pad needs pairs of sizes, not " + side.describe());
        if (!dimIn(pair[0]).is(0) || !dimIn(pair[1]).is(0))
            result = operands.call(
                "pad_dim",
                {result, tracedInteger(axis), tracedOf(interpreter, pair[0]), tracedOf(interpreter, pair[1])},
                settings);
        ++axis;
    }
    return tensorValue(std::move(result));
}

Value roll(Operands& operands) {
    const Traced shift = operands.interpreter.since(rollsTowardsEnd)
                             ? operands.traced(1)
                             : operands.interpreter.tracer().sign("-", operands.traced(1));
    return operands.tensor("roll", {operands.traced(0), shift, operands.traced(2)});
}

/// The shape of an Unknown is worth keeping, since a Param may be made of it.
Builtin keepingShape(Builtin reshaping) {
    reshaping.run = [run = std::move(reshaping.run)](Invocation& call) {
        if (call[0].unknown() == nullptr || call[1].unknown() != nullptr)
            return run(call);
        Values sizes = sizesIn(call.interpreter, call[1]);
        if (std::ranges::any_of(sizes, [](const Value& size) { return dimIn(size).number().value_or(1) < 1; }))
            return run(call);
        Unknown result = *unknownTensor(call.interpreter, {}, std::move(sizes)).unknown();
        result.why = call[0].unknown()->why;
        return call.interpreter.tracer().isConstructing ? unknownValue(std::move(result)) : run(call);
    };
    return reshaping;
}

}  // namespace

void addLayout(Builtins& builtins) {
    addOperations(builtins, "Tensor", {{"reshape", "s.>k", reshape}});
    builtins.back() = keepingShape(builtins.back());
    addOperations(
        builtins, "Tensor",
        {
            {"expand", "s.>k", expand},
            {"flatten", "s..>k", flatten},
            {"unsqueeze", "s>k", [](Operands& operands) { return onceRanked(operands, unsqueezeTo); }},
            {"unsqueeze_dim", "s.>k", word("unsqueeze")},
            {"unsqueeze_dims", "s.>k", unsqueezeSeveral},
            {"squeeze squeeze_dim squeeze_dims", "s.>k", squeeze},
            {"transpose t", "s>r", word("transpose")},
            {"swap_dims permute", "s>r", word()},
            {"movedim", "s..>r", moveAxes},
            {"flip", "s.>s", [](Operands& operands) { return withAxes(operands, "flip", operands.integers(1)); }},
            {"roll_dim", "s..>s", roll},
            {"repeat repeat_dim", "s>r", repeat},
            {"cat", "s.>r", concatenate},
            {"stack", "s.>k", word()},
            {"chunk", "s..>.", chunk},
            {"split", "s..>.",
             [](Operands& operands) { return splitEvenly(operands, operands.axis(2), operands.integer(1)); }},
            {"split_with_sizes", "s..>.",
             [](Operands& operands) {
                 return splitInto(operands, operands.axis(2), operands.interpreter.elements(operands[1]));
             }},
            {"iter_dim", "s.>.", iterateAxis},
            {"pad", "s..>r", pad},
            {"unfold", "s...>k", word()},
        });
}

}  // namespace ember::rust::tensors
