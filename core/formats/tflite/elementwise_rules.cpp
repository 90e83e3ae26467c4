#include "core/formats/tflite/rules.h"

namespace ember::tflite {
namespace {

using enum Order;

/// Operators that work element by element, on `x` and perhaps on more.
using Formula = std::function<std::string(Lowering&, const ValueNames& x)>;

Rule elementwise(std::size_t operands, const Formula& formula, bool hasActivation = false) {
    return [=](Lowering& step) {
        step.input(operands - 1);
        const Order order = step.orderOfInputs();
        const std::string result = formula(step, allInputs(step, order));
        hasActivation ? giveActivated(step, result, 0, order) : step.give(result, order);
    };
}

Formula plainly(std::string_view op) {
    return [=](Lowering& step, const ValueNames& x) { return step.apply(op, x); };
}

Formula clipping(double low, double high) {
    return [=](Lowering& step, const ValueNames& x) { return clipped(step, x[0], low, high); };
}

Formula followedBy(std::string_view first, std::string_view second) {
    return [=](Lowering& step, const ValueNames& x) { return step.apply(second, {step.apply(first, x)}); };
}

bool isOfIntegers(const Lowering& step) {
    return isInteger(step.input(0).element) && !step.input(0).isQuantised();
}

std::string flooredQuotient(Lowering& step, const ValueNames& x) {
    if (!isOfIntegers(step))
        return step.apply("Floor", {step.apply("Div", x)});
    return step.apply("Div", {step.apply("Sub", {x[0], step.apply("Mod", x)}), x[1]});
}

std::string flooredRemainder(Lowering& step, const ValueNames& x) {
    if (isOfIntegers(step))
        return step.apply("Mod", x);
    return step.apply("Sub", {x[0], step.apply("Mul", {flooredQuotient(step, x), x[1]})});
}

void choose(Lowering& step) {
    // The first version lines a vector of conditions up with the first axis.
    if (step.op().name == "SELECT" && step.input(0).rank() == 1 && step.input(1).rank() > 1)
        refuse("a condition for each row");
    elementwise(3, plainly("Where"))(step);
}

void dequantise(Lowering& step) {
    const Order order = step.orderOfInputs();
    if (step.input(0).isQuantised() && !step.input(0).constant)
        return step.give(step.dequantised(0, order), order);
    step.give(step.apply("Cast", {step.real(0, order)}, {{"to", idOf(step.output().element)}}), order);
}

}  // namespace

void addElementwise(Rules& rules) {
    for (const auto& [name, op] : std::initializer_list<Twin>{{"ABS", "Abs"},
                                                              {"CEIL", "Ceil"},
                                                              {"COS", "Cos"},
                                                              {"ELU", "Elu"},
                                                              {"EXP", "Exp"},
                                                              {"LOG", "Log"},
                                                              {"FLOOR", "Floor"},
                                                              {"NEG", "Neg"},
                                                              {"LOGISTIC", "Sigmoid"},
                                                              {"LOGICAL_NOT", "Not"},
                                                              {"RELU", "Relu"},
                                                              {"ROUND", "Round"},
                                                              {"SIGN", "Sign"},
                                                              {"SIN", "Sin"},
                                                              {"HARD_SWISH", "HardSwish"},
                                                              {"SQRT", "Sqrt"},
                                                              {"TANH", "Tanh"},
                                                              {"ADD_N", "Sum"}})
        rules[name] = elementwise(1, plainly(op));
    for (const auto& [name, op] : std::initializer_list<Twin>{{"EQUAL", "Equal"},
                                                              {"GREATER", "Greater"},
                                                              {"GREATER_EQUAL", "GreaterOrEqual"},
                                                              {"LESS", "Less"},
                                                              {"LESS_EQUAL", "LessOrEqual"},
                                                              {"LOGICAL_AND", "And"},
                                                              {"LOGICAL_OR", "Or"},
                                                              {"MAXIMUM", "Max"},
                                                              {"MINIMUM", "Min"},
                                                              {"POW", "Pow"},
                                                              {"PRELU", "PRelu"}})
        rules[name] = elementwise(2, plainly(op));
    for (const auto& [name, op] : {Twin{"ADD", "Add"}, {"SUB", "Sub"}, {"MUL", "Mul"}, {"DIV", "Div"}})
        rules[name] = elementwise(2, plainly(op), true);
    rules["RELU6"] = elementwise(1, clipping(0, 6));
    rules["RELU_0_TO_1"] = elementwise(1, clipping(0, 1));
    rules["RELU_N1_TO_1"] = elementwise(1, clipping(-1, 1));
    rules["RSQRT"] = elementwise(1, followedBy("Sqrt", "Reciprocal"));
    rules["NOT_EQUAL"] = elementwise(2, followedBy("Equal", "Not"));
    rules["FLOOR_DIV"] = elementwise(2, flooredQuotient);
    rules["FLOOR_MOD"] = elementwise(2, flooredRemainder);
    rules["SQUARE"] =
        elementwise(1, [](Lowering& step, const ValueNames& x) { return step.apply("Mul", {x[0], x[0]}); });
    rules["SQUARED_DIFFERENCE"] = elementwise(
        2, [](Lowering& step, const ValueNames& x) { return step.apply("Mul", ValueNames(2, step.apply("Sub", x))); });
    rules["LEAKY_RELU"] = elementwise(1, [](Lowering& step, const ValueNames& x) {
        return step.apply("LeakyRelu", x, {{"alpha", step.options().real(0)}});
    });
    rules["GELU"] = elementwise(1, [](Lowering& step, const ValueNames& x) {
        return step.apply("Gelu", x, {word("approximate", step.options().flag(0) ? "tanh" : "none")});
    });
    rules["QUANTIZE"] = elementwise(1, [](Lowering& /*step*/, const ValueNames& x) { return x[0]; });
    rules["DEQUANTIZE"] = dequantise;
    rules["SELECT"] = rules["SELECT_V2"] = choose;
    rules["CAST"] = [](Lowering& step) {
        step.giveAllBy({.op = "Cast", .inputs = {step.stored(0)}, .attributes = {{"to", idOf(step.output().element)}}});
    };
}

}  // namespace ember::tflite
