#include "core/base/limits.h"
#include "core/frontends/sketch/operators.h"
#include "core/frontends/sketch/rules/families.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>
#include <utility>

namespace ember::sketch {
namespace {

Wire spread(const Call& call, const Wire& value) {
    const std::vector<Item>& shape = call.list("shape");
    limits::rank.check(shape.size());
    if (std::ranges::any_of(shape, [](const Item& size) { return dimOf(size).number().value_or(0) < 0; }))
        call.refuse("shape", "sizes of 0 or more");
    return call.graph().apply("Expand", {value, call.graph().sizes(shape)});
}

auto filled(double value) {
    return [value](Call& call) -> Item { return spread(call, call.graph().scalar(value, call.dtype())); };
}

Item literal(Call& call) {
    SketchGraph& graph = call.graph();
    const DType dtype = call.dtype();
    const List* list = call.item("values").as<List>();
    if (list == nullptr)
        return call.operand("values", dtype);
    const std::vector<Item>& values = *list->items;
    Integers sizes{std::ssize(values)};
    if (call.has("shape"))
        sizes = call.integers("shape", call.list("shape").size(), 0);
    limits::rank.check(sizes.size());
    if (!productOf({sizes.begin(), sizes.end()}).is(std::ssize(values)))
        call.refuse("shape", "as many elements as there are values");
    if (std::ranges::any_of(values, [](const Item& value) { return value.as<Wire>() != nullptr; })) {
        const Wire vector = graph.cast(graph.sizes(values), dtype);
        // One size by itself would still count as a number.
        return graph.reshape(vector, sizes);
    }
    return graph.constant(dtype, {sizes.begin(), sizes.end()}, [&](std::int64_t index) -> double {
        const Number* number = values[index].as<Number>();
        if (const bool* truth = values[index].as<bool>())
            return *truth ? 1 : 0;
        if (number == nullptr || (dtype != DType::F32 && !number->isWhole))
            call.refuse("values", dtype == DType::F32 ? "numbers" : "whole numbers");
        return number->value;
    });
}

/// Compares each row's index, plus an offset, with each column's.
Wire compared(SketchGraph& graph, const Item& rows, const Item& columns, const Item& offset, std::string_view sign) {
    Item left = graph.unsqueeze(graph.count(rows), 1);
    if (!dimOf(offset).is(0))
        left = applySign(graph, "+", left, offset);
    return *applySign(graph, sign, left, graph.count(columns)).as<Wire>();
}

auto outside(std::string_view sign) {
    return [sign](Call& call) -> Item {
        return compared(call.graph(), call.item("rows"), call.item("columns"), call.item("offset"), sign);
    };
}

Item identity(Call& call) {
    SketchGraph& graph = call.graph();
    return graph.cast(compared(graph, call.item("size"), call.item("size"), wholeNumber(0), "=="), call.dtype());
}

auto drawn(std::string_view op, std::pair<const char*, const char*> first, std::pair<const char*, const char*> second) {
    return [=](Call& call) -> Item {
        return call.graph().apply(
            op, {spread(call, call.graph().scalar(0))},
            {call.realSetting(first.first, first.second), call.realSetting(second.first, second.second)});
    };
}

}  // namespace

Rules creationFunctions() {
    return {
        {"zeros", "shape, dtype=f32", "A tensor of zeros", filled(0)},
        {"ones", "shape, dtype=f32", "A tensor of ones", filled(1)},
        {"full", "shape, value, dtype=f32", "A tensor of one value",
         [](Call& call) { return spread(call, call.operand("value", call.dtype())); }},
        {"tensor", "values, shape=none, dtype=f32", "A tensor of the numbers in a list, row by row", literal},
        {"arange", "count", "The i64 tensor 0, 1, … count - 1",
         [](Call& call) { return call.graph().count(call.item("count")); }},
        {"eye", "size, dtype=f32", "The identity matrix", identity},
        {"tril_mask", "rows, columns, offset=0", "True outside the lower triangle", outside("<")},
        {"triu_mask", "rows, columns, offset=0", "True outside the upper triangle", outside(">")},
        {"diag_mask", "rows, columns, offset=0", "True outside a diagonal", outside("!=")},
        {"random_uniform", "shape, low=0, high=1", "Draws evenly from a range, anew in each run",
         drawn("RandomUniformLike", {"low", "low"}, {"high", "high"})},
        {"random_normal", "shape, mean=0, std=1", "Draws from a normal distribution, anew in each run",
         drawn("RandomNormalLike", {"mean", "mean"}, {"std", "scale"})},
        {"infinity", "", "The number above all others", [](Call&) { return Number{HUGE_VAL, false}; }},
        {"nan", "", "Not a number", [](Call&) { return Number{std::numeric_limits<double>::quiet_NaN(), false}; }},
    };
}

}  // namespace ember::sketch
