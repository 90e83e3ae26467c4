#include "core/base/text.h"
#include "core/codegen/rules/rules.h"

#include <algorithm>
#include <cmath>

namespace ember::codegen {
namespace {

std::size_t rankOfOutput(const Emitter& step) {
    return std::max<std::size_t>(step.outputShape().size(), 1);
}

/// With the rank of the output, as Burn broadcasts only between equal ranks.
Term operand(Emitter& step, std::size_t input) {
    const std::size_t rank = rankOfOutput(step);
    Term term = step.tensor(input);
    if (input == 1 && step.opset < 7 && step.flag("broadcast") && step.has("axis") && step.rank(1) > 0) {
        for (const std::size_t axis = step.axis(0); axis + term.rank < rank;)
            term = term.unsqueezed({term.rank});
    }
    return term.raisedTo(rank);
}

/// Burn 0.14's CPU backend broadcasts in arithmetic, and in little else.
Term pairedOperand(Emitter& step, std::size_t input) {
    return step.isModern ? operand(step, input) : broadcastInput(step, input);
}

Size broadcastSize(Emitter& step, std::size_t fromEnd) {
    const SymbolicShape& output = step.outputShape();
    const SymbolicDim& wanted = output[output.size() - 1 - fromEnd];
    if (wanted.number())
        return *wanted.number();
    Size largest = 1;
    for (std::size_t input = 0; input < step.node.inputs.size(); ++input) {
        if (!step.given(input) || step.rank(input) <= fromEnd)
            continue;
        Size size = step.sizeOf(input, step.rank(input) - 1 - fromEnd);
        if (size.dim.equals(wanted))
            return size;
        largest = largest.dim.is(1) ? size : size.dim.is(1) ? largest : combine(largest, "max", size);
    }
    return largest;
}

void arithmetic(Emitter& step, const std::string& op) {
    if (const std::optional<Expr> right = step.scalar(1))
        return step.give(operand(step, 0).with(op, *right));
    const std::optional<Expr> left = step.scalar(0);
    if (!left || (op == "/" && step.kind(1) != Kind::Float)) {
        const Term first = operand(step, 0);
        return step.give(first.with(op, operand(step, 1).expr));
    }
    Term x = operand(step, 1);
    if (op == "/")
        return step.give(step.number(0) == 1 ? x.then("recip") : x.then("recip").with("*", *left));
    if (op == "-")
        x.expr = prefix("-", x.expr);
    step.give(x.with(op == "-" ? "+" : op, *left));
}

void power(Emitter& step) {
    const Kind kind = step.kind(0);
    if (const std::optional<double> exponent = step.number(1)) {
        const bool isWhole = *exponent == std::trunc(*exponent) && std::abs(*exponent) < 1024;
        if (!isWhole && kind != Kind::Float)
            refuse("Burn raises integers only to whole powers");
        return step.give(operand(step, 0).then(isWhole ? "powi_scalar" : "powf_scalar",
                                               {literalOf(*exponent, isWhole ? Kind::Int : Kind::Float)}));
    }
    if (kind != Kind::Float && step.kind(1) == Kind::Float)
        refuse("Burn raises integers only to whole powers");
    const Term base = pairedOperand(step, 0);
    step.give(base.then(kind == Kind::Float ? "powf" : "powi", {pairedOperand(step, 1).as(kind).expr}));
}

void remainder(Emitter& step) {
    const std::optional<Expr> divisor = step.scalar(1);
    const Term x = step.keep(operand(step, 0), "x");
    if (step.flag("fmod") && x.kind == Kind::Int) {
        const Expr by = divisor ? *divisor : step.keep(operand(step, 1), "divisor").expr;
        return step.give(x.with("-", x.with("/", by).with("*", by).expr));
    }
    if (step.flag("fmod") || !divisor)
        step.requireModern("the remainder of floats, or by a tensor,");
    step.give(step.flag("fmod") ? x.then("fmod", {operand(step, 1).expr})
                                : x.with("%", divisor ? *divisor : operand(step, 1).expr));
}

void extreme(Emitter& step, bool isMax) {
    const std::size_t count = step.node.inputs.size();
    std::size_t first = 0;
    while (first + 1 < count && step.scalar(first))
        ++first;
    // Both are made of a mask_where, which keeps the shape of its receiver.
    Term result = broadcastInput(step, first);
    for (std::size_t input = 0; input < count; ++input) {
        if (input == first)
            continue;
        const std::optional<Expr> scalar = step.scalar(input);
        result = step.keep(result, "extreme");
        result = scalar ? result.then(isMax ? "clamp_min" : "clamp_max", {*scalar})
                        : extremeOf(step, result, pairedOperand(step, input), isMax);
    }
    step.give(result);
}

Term sumOfInputs(Emitter& step) {
    constexpr std::size_t mostOnALine = 4;
    Term sum = operand(step, 0);
    for (std::size_t input = 1; input < step.node.inputs.size(); ++input)
        sum = (input % mostOnALine == 0 ? step.keep(sum, "sum") : sum).with("+", operand(step, input).expr);
    return sum;
}

void compare(Emitter& step, const std::string& method, const std::string& mirrored) {
    for (const std::size_t side : {1, 0}) {
        if (const std::optional<Expr> scalar = step.kind(side) == Kind::Bool ? std::nullopt : step.scalar(side))
            return step.give(
                operand(step, 1 - side).then((side == 1 ? method : mirrored) + "_elem", {*scalar}, Kind::Bool));
    }
    const Term left = pairedOperand(step, 0);
    step.give(left.then(method, {pairedOperand(step, 1).expr}, Kind::Bool));
}

void logic(Emitter& step, const char* method, const char* onIntegers) {
    const Term left = operand(step, 0);
    const Term right = operand(step, 1);
    step.give(step.isModern ? left.then(method, {right.expr})
                            : left.as(Kind::Int).with(onIntegers, right.as(Kind::Int).expr).as(Kind::Bool));
}

void bitwise(Emitter& step, const char* method) {
    const Term left = broadcastInput(step, 0);
    step.give(left.then(method, {broadcastInput(step, 1).expr}));
}

void where(Emitter& step) {
    const Term mask = pairedOperand(step, 0);
    const bool fillsTheRest = !step.scalar(1) && step.scalar(2);
    const Kind kind = step.kind(1) == Kind::Bool ? Kind::Int : step.kind(1);
    const Term base = broadcastInput(step, fillsTheRest ? 1 : 2).as(kind);
    if (fillsTheRest || step.scalar(1))
        return step.give(base.then("mask_fill", {fillsTheRest ? mask.then("bool_not").expr : mask.expr,
                                                 *step.scalar(fillsTheRest ? 2 : 1)})
                             .as(step.kind(1)));
    const Exprs arguments{mask.expr, pairedOperand(step, 1).as(kind).expr};
    step.give(
        (choosesByProducts(step, kind) ? base.through("replace_where", arguments) : base.then("mask_where", arguments))
            .as(step.kind(1)));
}

void isInfinite(Emitter& step) {
    const bool above = step.flag("detect_positive", true);
    const bool below = step.flag("detect_negative", true);
    if (!above && !below)
        refuse("it looks for neither infinity");
    const Term x = above && below ? step.tensor(0).then("abs") : step.tensor(0);
    step.give(x.then("equal_elem", {real(above ? INFINITY : -INFINITY)}, Kind::Bool));
}

}  // namespace

bool choosesByProducts(const Emitter& step, Kind kind) {
    return !step.isModern && kind == Kind::Float;
}

Term extremeOf(const Emitter& step, const Term& a, const Term& b, bool isMax) {
    return choosesByProducts(step, a.kind) ? a.through(isMax ? "larger_of" : "smaller_of", {b.expr})
                                           : a.then(isMax ? "max_pair" : "min_pair", {b.expr});
}

Term broadcastInput(Emitter& step, std::size_t input) {
    const SymbolicShape& output = step.outputShape();
    SymbolicShape shape = step.shape(input);
    shape.insert(shape.begin(), output.size() - std::min(output.size(), shape.size()), SymbolicDim(1));
    if (std::ranges::equal(shape, output, &SymbolicDim::equals))
        return operand(step, input);
    Sizes sizes;
    for (std::size_t fromEnd = output.size(); fromEnd-- > 0;)
        sizes.push_back(broadcastSize(step, fromEnd));
    return step.keep(operand(step, input).then("expand", {shapeOf(sizes)}),
                     step.kind(input) == Kind::Bool ? "mask" : "expanded");
}

void addArithmeticRules(Rules& rules) {
    for (const char* op : {"Abs", "Cos", "Erf", "Exp", "Log", "Sign", "Sin", "Sqrt", "Tanh"})
        rules[op] = [op](Emitter& step) {
            const bool takesIntegers = step.node.op == "Abs" || step.node.op == "Sign";
            const Term x = step.tensor(0);
            step.give(x.as(takesIntegers ? x.kind : Kind::Float).then(toLowerAscii(op)).as(x.kind));
        };
    for (const char* op :
         {"Acos", "Acosh", "Asin", "Asinh", "Atan", "Atanh", "Ceil", "Cosh", "Floor", "Round", "Sinh", "Tan"})
        rules[op] = [op](Emitter& step) {
            step.requireModern(op);
            step.give(step.tensor(0).then(toLowerAscii(op)));
        };
    rules["Reciprocal"] = [](Emitter& step) { step.give(step.tensor(0).then("recip")); };
    rules["Not"] = [](Emitter& step) { step.give(step.tensor(0).then("bool_not")); };
    rules["Neg"] = [](Emitter& step) {
        const Term x = step.tensor(0);
        step.give({prefix("-", x.expr), x.kind, x.rank});
    };
    rules["IsNaN"] = [](Emitter& step) {
        const Term x = step.keep(step.tensor(0), "x");
        step.give(step.isModern ? x.then("is_nan", {}, Kind::Bool) : x.then("not_equal", {x.expr}, Kind::Bool));
    };
    rules["IsInf"] = isInfinite;
    rules["Cast"] = rules["CastLike"] = [](Emitter& step) { step.give(step.tensor(0).as(step.outputKind())); };

    rules["Add"] = [](Emitter& step) { arithmetic(step, "+"); };
    rules["Sub"] = [](Emitter& step) { arithmetic(step, "-"); };
    rules["Mul"] = [](Emitter& step) { arithmetic(step, "*"); };
    rules["Div"] = [](Emitter& step) { arithmetic(step, "/"); };
    rules["Pow"] = power;
    rules["Mod"] = remainder;
    rules["Min"] = [](Emitter& step) { extreme(step, false); };
    rules["Max"] = [](Emitter& step) { extreme(step, true); };
    rules["Sum"] = [](Emitter& step) { step.give(sumOfInputs(step)); };
    rules["Mean"] = [](Emitter& step) {
        step.give(sumOfInputs(step).with("/", real(static_cast<double>(step.node.inputs.size()))));
    };

    rules["Equal"] = [](Emitter& step) { compare(step, "equal", "equal"); };
    rules["Greater"] = [](Emitter& step) { compare(step, "greater", "lower"); };
    rules["GreaterOrEqual"] = [](Emitter& step) { compare(step, "greater_equal", "lower_equal"); };
    rules["Less"] = [](Emitter& step) { compare(step, "lower", "greater"); };
    rules["LessOrEqual"] = [](Emitter& step) { compare(step, "lower_equal", "greater_equal"); };
    rules["And"] = [](Emitter& step) { logic(step, "bool_and", "*"); };
    rules["Or"] = [](Emitter& step) { logic(step, "bool_or", "+"); };
    rules["Xor"] = [](Emitter& step) { logic(step, "bool_xor", "-"); };
    rules["BitwiseAnd"] = modernOnly([](Emitter& step) { bitwise(step, "bitwise_and"); });
    rules["BitwiseOr"] = modernOnly([](Emitter& step) { bitwise(step, "bitwise_or"); });
    rules["BitwiseXor"] = modernOnly([](Emitter& step) { bitwise(step, "bitwise_xor"); });
    rules["BitwiseNot"] = modernOnly([](Emitter& step) { step.give(step.tensor(0).then("bitwise_not")); });
    rules["BitShift"] = modernOnly([](Emitter& step) {
        bitwise(step,
                step.choice("direction", {"LEFT", "RIGHT"}) == "LEFT" ? "bitwise_left_shift" : "bitwise_right_shift");
    });
    rules["Where"] = where;
}

}  // namespace ember::codegen
