#include "core/frontends/torchscript/operators.h"

#include <fmt/format.h>

#include <cmath>

namespace ember::torchscript {
namespace {

/// Functions of real numbers take integers as f32.
Wire asFloats(Call& c) {
    return c.graph.cast(c[0], c[0].isFloat() ? c[0].dtype() : c[0].isNumber ? DType::F64 : DType::F32);
}

Wire clamp(ScriptGraph& graph, const Wire& x, const Datum& least, const Datum& most) {
    Wires operands{x};
    for (const Datum* bound : {&least, &most}) {
        if (!bound->isNone())
            operands.push_back(bound->wire());
    }
    const DType dtype = promoted(operands);
    if (dtype == DType::Bool)
        refuse("bools cannot be clamped");
    const auto side = [&](const Datum& bound) { return bound.isNone() ? Wire() : graph.cast(bound.wire(), dtype); };
    // Clip's missing bound is the largest finite number, which would cut off an infinity.
    if (operands.size() == 3 && operands[1].rank() == 0 && operands[2].rank() == 0)
        return graph.apply("Clip", {graph.cast(x, dtype), side(least), side(most)});
    Wire result = graph.cast(x, dtype);
    if (!least.isNone())
        result = graph.combine("Max", {result, side(least)});
    return most.isNone() ? result : graph.combine("Min", {result, side(most)});
}

Datum softplus(Call& c) {
    const Wire beta = realLiteral(c.real(1, 1));
    const Wire x = beta.number() == 1 ? floats(c[0]) : binary(c.graph, "Mul", floats(c[0]), beta);
    const Wire plain = c.graph.apply("Softplus", {x});
    const Wire soft = beta.number() == 1 ? plain : binary(c.graph, "Div", plain, beta);
    return where(c.graph, binary(c.graph, "Greater", x, realLiteral(c.real(2, 20))), c[0], soft);
}

/// Both are computed in f64, as f32 would lose the digits of a small argument.
void addShiftedFunctions(Operators& table) {
    table.add("log1p", "self", [](Call& c) {
        const Wire sum = binary(c.graph, "Add", c.graph.cast(c[0], DType::F64), realLiteral(1));
        return c.graph.cast(c.graph.apply("Log", {sum}), asFloats(c).dtype());
    });
    table.add("expm1", "self", [](Call& c) {
        const Wire power = c.graph.apply("Exp", {c.graph.cast(c[0], DType::F64)});
        return c.graph.cast(binary(c.graph, "Sub", power, realLiteral(1)), asFloats(c).dtype());
    });
}

void addFunctions(Operators& table) {
    addShiftedFunctions(table);
    for (const auto& [name, base] : {std::pair{"log2", 2}, {"log10", 10}}) {
        table.add(name, "self", [base](Call& c) {
            return binary(c.graph, "Div", c.graph.apply("Log", {asFloats(c)}), realLiteral(std::log(base)));
        });
    }
    table.add("sign", "self",
              [](Call& c) { return c[0].dtype() == DType::Bool ? c[0] : c.graph.apply("Sign", {c[0]}); });
    table.add("round", "self", [](Call& c) { return c[0].isFloat() ? c.graph.apply("Round", {c[0]}) : c[0]; });
    table.add("isinf", "self", [](Call& c) { return c.graph.apply("IsInf", {asFloats(c)}); });
    table.add("isfinite", "self", [](Call& c) {
        return binary(c.graph, "Less", c.graph.apply("Abs", {asFloats(c)}), realLiteral(INFINITY));
    });
    for (const auto& [name, op] : {std::pair{"exp", "Exp"},
                                   {"log", "Log"},
                                   {"sqrt", "Sqrt"},
                                   {"erf", "Erf"},
                                   {"sin", "Sin"},
                                   {"cos", "Cos"},
                                   {"tan", "Tan"},
                                   {"asin", "Asin"},
                                   {"acos", "Acos"},
                                   {"atan", "Atan"},
                                   {"sinh", "Sinh"},
                                   {"cosh", "Cosh"},
                                   {"tanh", "Tanh"},
                                   {"sigmoid", "Sigmoid"},
                                   {"reciprocal", "Reciprocal"}}) {
        table.add(name, "self", [op](Call& c) {
            if (std::string_view(op) == "Sqrt" && c[0].isNumber && c[0].isKnown())
                return realLiteral(std::sqrt(c[0].number()));
            Wire result = c.graph.apply(op, {asFloats(c)});
            result.isNumber = c[0].isNumber;
            return result;
        });
    }
    table.add("rsqrt", "self",
              [](Call& c) { return c.graph.apply("Reciprocal", {c.graph.apply("Sqrt", {asFloats(c)})}); });
    for (const auto& [name, op] : {std::pair{"floor", "Floor"}, {"ceil", "Ceil"}}) {
        table.add(name, "self", [op](Call& c) {
            Wire result = c[0].isFloat() ? c.graph.apply(op, {c[0]}) : c[0];
            if (c[0].isNumber)  // math.floor gives an int
                result = c.graph.cast(result, DType::I64);
            result.isNumber = c[0].isNumber;
            return result;
        });
    }
    table.add("abs", "self", [](Call& c) { return c[0].dtype() == DType::Bool ? c[0] : c.graph.apply("Abs", {c[0]}); });
    table.add("isnan", "self", [](Call& c) { return c.graph.apply("IsNaN", {asFloats(c)}); });
    table.add("clamp clip clamp_min", "self min max",
              [](Call& c) { return clamp(c.graph, c[0], c.arguments[1], c.arguments[2]); });
    table.add("clamp_max", "self max", [](Call& c) { return clamp(c.graph, c[0], {}, c.arguments[1]); });
}

}  // namespace

void addActivations(Operators& table) {
    addFunctions(table);
    table.add("relu", "self", [](Call& c) {
        return c[0].isFloat() ? c.graph.apply("Relu", {c[0]}) : clamp(c.graph, c[0], integerLiteral(0), {});
    });
    for (const auto& [name, op] : {std::pair{"selu", "Selu"}, {"mish", "Mish"}, {"hardswish", "HardSwish"}})
        table.add(name, "self", [op](Call& c) { return c.graph.apply(op, {floats(c[0])}); });
    table.add("silu", "self", [](Call& c) { return layers::silu(c.graph, floats(c[0])); });
    table.add("gelu", "self * approximate", [](Call& c) {
        const std::string form = c.text(1, "none");
        if (form != "none" && form != "tanh")
            refuse(fmt::format("the approximation '{}' is not known", form));
        return layers::gelu(c.graph, floats(c[0]), form == "tanh");
    });
    table.add("hardsigmoid", "self",
              [](Call& c) { return c.graph.apply("HardSigmoid", {floats(c[0])}, {{"alpha", 1.0F / 6}}); });
    table.add("relu6", "self", [](Call& c) { return clamp(c.graph, c[0], integerLiteral(0), integerLiteral(6)); });
    table.add("hardtanh", "self min_val max_val", [](Call& c) {
        return clamp(c.graph, floats(c[0]), realLiteral(c.real(1, -1)), realLiteral(c.real(2, 1)));
    });
    table.add("leaky_relu", "self negative_slope", [](Call& c) {
        return c.graph.apply("LeakyRelu", {floats(c[0])}, {{"alpha", static_cast<float>(c.real(1, 0.01))}});
    });
    table.add("elu", "self alpha scale input_scale", [](Call& c) {
        if (c.real(3, 1) != 1)
            refuse("a scale of the input is not supported");
        const Wire plain = c.graph.apply("Elu", {floats(c[0])}, {{"alpha", static_cast<float>(c.real(1, 1))}});
        return c.real(2, 1) == 1 ? plain : binary(c.graph, "Mul", plain, c[2]);
    });
    table.add("prelu", "self weight", [](Call& c) {
        Wire slope = ofRank(c[1], 1, 1);
        while (slope.rank() < ofRank(c[0], 1, INT64_MAX).rank() - 1)
            slope = c.graph.unsqueeze(slope, -1);
        return c.graph.apply("PRelu", {floats(c[0], {slope}), slope});
    });
    table.add("log_sigmoid", "self", [](Call& c) {
        const Wire tail = c.graph.apply("Softplus", {c.graph.apply("Neg", {c.graph.apply("Abs", {floats(c[0])})})});
        return c.graph.apply("Sub", {clamp(c.graph, c[0], {}, integerLiteral(0)), tail});
    });
    table.add("glu", "self dim", [](Call& c) {
        const std::int64_t axis = c.integer(1, -1);
        const Wire half = binary(c.graph, "Div", c.graph.sizeOf(floats(c[0]), axis), integerLiteral(2));
        const Wire gate = c.graph.apply("Sigmoid", {c.graph.slice(c[0], axis, half, integerLiteral(INT64_MAX))});
        return c.graph.apply("Mul", {c.graph.slice(c[0], axis, integerLiteral(0), half), gate});
    });
    for (const auto& [name, op] : {std::pair{"_softmax", "Softmax"}, {"_log_softmax", "LogSoftmax"}}) {
        table.add(name, "self dim half_to_float", [op](Call& c) {
            const Wire x = c.graph.cast(floats(c[0]), c.flag(2) ? DType::F32 : c[0].dtype());
            return c.graph.apply(op, {x}, {{"axis", x.axis(c.integer(1))}});
        });
    }
    table.add("softplus", "self beta threshold", softplus);
    for (const auto& [name, op] : {std::pair{"softmax", "Softmax"}, {"log_softmax", "LogSoftmax"}}) {
        table.add(name, "self dim dtype", [op](Call& c) {
            const Wire x = c.graph.cast(c[0], c.dtype(2, c[0].dtype()));
            return c.graph.apply(op, {floats(x)}, {{"axis", x.axis(c.integer(1))}});
        });
    }
}

}  // namespace ember::torchscript
