#include "core/formats/tflite/rules.h"

#include <numeric>

namespace ember::tflite {

using enum Order;

Attribute whole(std::string name, std::int64_t value) {
    return {std::move(name), value};
}

Attribute word(std::string name, std::string value) {
    return {std::move(name), std::move(value)};
}

Integers countTo(std::int64_t count) {
    Integers numbers(count);
    std::iota(numbers.begin(), numbers.end(), 0);
    return numbers;
}

std::int64_t single(const Integers& numbers) {
    if (numbers.size() != 1)
        refuse("several numbers in the place of one");
    return numbers[0];
}

std::int64_t axisIn(const Lowering& step, Order order, std::int64_t axis) {
    constexpr std::int64_t moved[] = {0, 2, 3, 1};
    const std::int64_t rank = step.input(0).rank();
    const std::size_t place = checkedIndex(axis < 0 ? axis + rank : axis, rank, "axis");
    return order == Stored ? static_cast<std::int64_t>(place) : moved[place];
}

ValueNames allInputs(Lowering& step, Order order) {
    return transformed(countTo(std::ssize(step.op().inputs)), [&](std::int64_t at) { return step.real(at, order); });
}

std::string clipped(Lowering& step, const std::string& x, double low, double high) {
    return step.apply("Clip", {x, step.number(low), step.number(high)});
}

void giveActivated(Lowering& step, const std::string& x, unsigned field, Order order) {
    switch (step.options().byte(field)) {
    case 0: return step.give(x, order);
    case 1: return step.give(step.apply("Relu", {x}), order);
    case 2: return step.give(clipped(step, x, -1, 1), order);
    case 3: return step.give(clipped(step, x, 0, 6), order);
    case 4: return step.give(step.apply("Tanh", {x}), order);
    default: refuse("the fused activation SIGN_BIT");
    }
}

void requirePictures(const Lowering& step, std::initializer_list<std::size_t> inputs) {
    if (std::ranges::any_of(inputs, [&](std::size_t input) { return step.input(input).rank() != 4; }))
        refuse("an input without four axes");
}

std::string inTypeOfOutput(Lowering& step, const std::string& indices, std::size_t output) {
    const ElementType element = step.output(output).element;
    return element == ElementType::I64 ? indices : step.apply("Cast", {indices}, {{"to", idOf(element)}});
}

const Rule* ruleFor(std::string_view name) {
    static const Rules rules = [] {
        Rules all;
        for (const auto add : {addElementwise, addLayers, addLayout, addCalls})
            add(all);
        return all;
    }();
    const auto found = rules.find(name);
    return found != rules.end() ? &found->second : nullptr;
}

}  // namespace ember::tflite
