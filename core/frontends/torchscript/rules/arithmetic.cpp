#include "core/base/text.h"
#include "core/frontends/torchscript/operators.h"

#include <fmt/format.h>

namespace ember::torchscript {
namespace {

using Type = Datum::Type;

int categoryOf(DType dtype) {
    return kindOf(dtype) == Kind::Float ? 2 : kindOf(dtype) == Kind::Int ? 1 : 0;
}

DType commonType(DType a, DType b) {
    if (categoryOf(a) != categoryOf(b))
        return categoryOf(a) > categoryOf(b) ? a : b;
    if (a == b || sizeOf(a) != sizeOf(b))
        return sizeOf(a) > sizeOf(b) ? a : b;
    return kindOf(a) == Kind::Float ? DType::F32 : DType::I16;  // f16 with bf16, u8 with i8
}

bool isComparison(std::string_view op) {
    return op == "Equal" || op.starts_with("Less") || op.starts_with("Greater");
}

template <typename T>
bool compare(std::string_view op, T a, T b) {
    return (op.ends_with("Equal") && a == b) || (op.starts_with("Less") && a < b) ||
           (op.starts_with("Greater") && a > b);
}

std::optional<Wire> folded(std::string_view op, const Wire& a, const Wire& b) {
    if (a.isNumber && b.isNumber && isComparison(op) && !a.isFloat() && a.integer().equals(b.integer()))
        return boolLiteral(op.ends_with("Equal"));
    if (!a.isKnown() || !b.isKnown())
        return std::nullopt;
    if (isComparison(op) && a.dtype() == DType::F64)
        return boolLiteral(compare(op, a.number(), b.number()));
    if (isComparison(op) && !a.isFloat())
        return boolLiteral(compare(op, a.integer().number(), b.integer().number()));
    if (a.dtype() == DType::Bool && (op == "And" || op == "Or"))
        return boolLiteral(a.number() + b.number() >= (op == "And" ? 2 : 1));
    if (a.dtype() == DType::F64 && (op == "Add" || op == "Sub"))
        return realLiteral(op == "Add" ? a.number() + b.number() : a.number() - b.number());
    if (a.dtype() == DType::F64 && (op == "Mul" || op == "Div"))
        return realLiteral(op == "Mul" ? a.number() * b.number() : a.number() / b.number());
    return std::nullopt;
}

Wire asNumberIf(bool isNumber, Wire wire) {
    wire.isNumber = isNumber;
    return wire;
}

Wire negation(ScriptGraph& graph, const Wire& x) {
    const Wire truth = graph.cast(x, DType::Bool);
    return asNumberIf(x.isNumber, truth.isKnown() ? boolLiteral(truth.number() == 0) : graph.apply("Not", {truth}));
}

Wire scaled(Call& c, const Wire& x, std::size_t alpha) {
    return !c.has(alpha) || (c[alpha].isKnown() && c[alpha].number() == 1) ? x : binary(c.graph, "Mul", x, c[alpha]);
}

Wire trueQuotient(ScriptGraph& graph, const Wire& a, const Wire& b) {
    const bool areNumbers = a.isNumber && b.isNumber;
    DType dtype = promoted({a, b});
    if (kindOf(dtype) != Kind::Float)
        dtype = areNumbers ? DType::F64 : DType::F32;
    const Wire divisor = asNumberIf(areNumbers, graph.cast(b, dtype));
    return binary(graph, "Div", asNumberIf(areNumbers, graph.cast(a, dtype)), divisor);
}

/// Div or Mod. For floats, PyTorch corrects their rounding in ways that no plain formula follows.
Wire onIntegers(ScriptGraph& graph, std::string_view op, const Wire& a, const Wire& b) {
    if (kindOf(promoted({a, b})) != Kind::Int)
        refuse("only integers are supported");
    return binary(graph, op, a, b);
}

Wire flooredQuotient(ScriptGraph& graph, const Wire& a, const Wire& b) {
    if (a.isNumber && b.isNumber && a.integer().isNonNegative() && b.integer().isNonNegative())
        return onIntegers(graph, "Div", a, b);
    return binary(graph, "Div", binary(graph, "Sub", a, onIntegers(graph, "Mod", a, b)), b);
}

Datum divide(Call& c) {
    const std::string mode = c.text(2);
    const bool hasTensor = !c[0].isNumber || !c[1].isNumber;
    if (mode.empty() && hasTensor && c.graph.archiveVersion < 4 && kindOf(promoted({c[0], c[1]})) != Kind::Float)
        return binary(c.graph, "Div", c[0], c[1]);  // up to PyTorch 1.5, integers stayed integers
    if (mode.empty())
        return trueQuotient(c.graph, c[0], c[1]);
    return mode == "trunc" ? onIntegers(c.graph, "Div", c[0], c[1]) : flooredQuotient(c.graph, c[0], c[1]);
}

Datum add(Call& c) {
    // As `assert` puts its own words before a message.
    if (c.arguments[0].type == Type::Text && c.arguments[1].type == Type::Global)
        return {Type::Global, shortened(c.arguments[0].text) + c.arguments[1].text};
    if (c.arguments[0].type != Type::List)
        return binary(c.graph, "Add", c[0], scaled(c, c[1], 2));
    return joinedLists(c.graph, c.arguments[0], c.arguments[1]);
}

Wire equal(Call& c) {
    if (c.arguments[0].type == Type::Text)
        return boolLiteral(c.text(0) == c.text(1));
    if (c.arguments[0].type == Type::List)
        return areEqualLists(c.graph, c.arguments[0], c.arguments[1]);
    return binary(c.graph, "Equal", c[0], c[1]);
}

Datum power(Call& c) {
    constexpr double mostFactors = 8;
    const DType dtype = promoted({c[0], c[1]});
    if (kindOf(dtype) == Kind::Float)
        return binary(c.graph, "Pow", c[0], c[1]);
    if (!c[1].isKnown() || c[1].number() < 1 || c[1].number() > mostFactors)
        refuse("of the powers of integers, only the first eight are supported");
    const Wire base = asNumberIf(c[0].isNumber, c.graph.cast(c[0], dtype));
    return productOf(c.graph, Wires(c.integer(1), base));
}

/// `to` has forms with a dtype, a device or a tensor in second place.
Datum convert(Call& c) {
    if (c.has(1) && c.arguments[1].type != Type::Device)
        return c.graph.cast(c[0], c[1].isNumber ? c.dtype(1, c[0].dtype()) : c[1].dtype());
    const bool hasDtype = c.has(2) && c[2].dtype() != DType::Bool;
    return c.graph.cast(c[0], c.dtype(hasDtype ? 2 : 6, c[0].dtype()));
}

void addLogic(Operators& table) {
    table.add("eq", "self other", equal);
    table.add("ne", "self other", [](Call& c) { return negation(c.graph, equal(c)); });
    for (const auto& [name, op] :
         {std::pair{"lt", "Less"}, {"le", "LessOrEqual"}, {"gt", "Greater"}, {"ge", "GreaterOrEqual"}})
        table.add(name, "self other", [op](Call& c) { return binary(c.graph, op, c[0], c[1]); });
    for (const auto& [names, op] :
         {std::pair{"__and__ bitwise_and", "And"}, {"__or__ bitwise_or", "Or"}, {"__xor__ bitwise_xor", "Xor"}}) {
        table.add(names, "self other", [op](Call& c) {
            if (c[0].isFloat() || c[1].isFloat())
                refuse("floats have no bits to combine");
            const std::string prefix = promoted({c[0], c[1]}) == DType::Bool ? "" : "Bitwise";
            return binary(c.graph, prefix + op, c[0], c[1]);
        });
    }
    for (const auto& [name, op] : {std::pair{"logical_and", "And"}, {"logical_or", "Or"}, {"logical_xor", "Xor"}}) {
        table.add(name, "self other", [op](Call& c) {
            return c.graph.combine(op, {c.graph.cast(c[0], DType::Bool), c.graph.cast(c[1], DType::Bool)});
        });
    }
    table.add("logical_not __not__", "self", [](Call& c) { return negation(c.graph, c[0]); });
    table.add("bitwise_not", "self", [](Call& c) {
        if (c[0].isFloat())
            refuse("floats have no bits to invert");
        return c.graph.apply(c[0].dtype() == DType::Bool ? "Not" : "BitwiseNot", {c[0]});
    });
    table.add("where", "condition self other", [](Call& c) { return where(c.graph, c[0], c[1], c[2]); });
    table.add("masked_fill", "self mask value",
              [](Call& c) { return where(c.graph, c[1], c.graph.cast(c[2], c[0].dtype()), c[0]); });
}

}  // namespace

DType promoted(const Wires& operands) {
    // Numbers yield to tensors of no axes, and those to the others, unless they are of a higher category.
    std::optional<DType> tiers[3];
    for (const Wire& each : operands) {
        scalarTypeOf(each.dtype());
        std::optional<DType>& tier = tiers[each.isNumber ? 2 : each.rank() == 0 ? 1 : 0];
        tier = commonType(tier.value_or(each.dtype()), each.dtype());
    }
    if ((tiers[0] || tiers[1]) && tiers[2] == DType::F64)
        tiers[2] = DType::F32;
    std::optional<DType> result;
    for (const auto& tier : tiers) {
        if (tier && (!result || categoryOf(*tier) > categoryOf(*result)))
            result = tier;
    }
    return result.value_or(DType::F32);
}

Wire binary(ScriptGraph& graph, std::string_view op, const Wire& a, const Wire& b) {
    DType dtype = promoted({a, b});
    if (dtype == DType::Bool && (op == "Add" || op == "Max" || op == "Mul" || op == "Min"))
        op = op == "Add" || op == "Max" ? "Or" : "And";
    if (dtype == DType::Bool && isComparison(op) && op != "Equal")
        dtype = DType::I64;
    if (dtype == DType::Bool && op != "Equal" && op != "And" && op != "Or" && op != "Xor")
        refuse(fmt::format("{} does not take bools", op));
    if (kindOf(dtype) == Kind::Float && sizeOf(dtype) < 4 && a.dtype() != b.dtype() && (op == "Mul" || op == "Div")) {
        // PyTorch does not round a factor to half precision, where it might overflow.
        return graph.cast(graph.combine(op, {graph.cast(a, DType::F32), graph.cast(b, DType::F32)}), dtype);
    }
    const Wire left = graph.cast(a, dtype);
    const Wire right = graph.cast(b, dtype);
    std::optional<Wire> result = folded(op, left, right);
    if (!result) {
        const bool changesNothing = dtype == DType::I64 && (op == "Add" || op == "Sub") && right.integer().is(0);
        result = changesNothing ? left : graph.combine(op, {left, right});
        if (const auto known = result->integer().number(); known && result->dtype() == DType::I64)
            result = integerLiteral(*known);
    }
    return asNumberIf(a.isNumber && b.isNumber, *result);
}

Wire where(ScriptGraph& graph, const Wire& condition, const Wire& a, const Wire& b) {
    const Wire truth = graph.cast(condition, DType::Bool);
    DType dtype = promoted({a, b});
    if (a.isNumber && b.isNumber && dtype == DType::F64)
        dtype = DType::F32;
    const DType carrier = dtype == DType::Bool ? DType::I32 : dtype;  // onnxruntime has no Where on bools
    return graph.cast(graph.combine("Where", {truth, graph.cast(a, carrier), graph.cast(b, carrier)}), dtype);
}

void addArithmetic(Operators& table) {
    table.add("add", "self other * alpha", add);
    table.add("sub", "self other * alpha", [](Call& c) { return binary(c.graph, "Sub", c[0], scaled(c, c[1], 2)); });
    table.add("rsub", "self other alpha", [](Call& c) { return binary(c.graph, "Sub", c[1], scaled(c, c[0], 2)); });
    for (const auto& [name, op] : {std::pair{"mul", "Mul"}, {"maximum", "Max"}, {"minimum", "Min"}})
        table.add(name, "self other", [op](Call& c) { return binary(c.graph, op, c[0], c[1]); });
    table.add("addcmul", "self tensor1 tensor2 * value",
              [](Call& c) { return binary(c.graph, "Add", c[0], scaled(c, binary(c.graph, "Mul", c[1], c[2]), 3)); });
    table.add("lerp", "self end weight", [](Call& c) {
        return binary(c.graph, "Add", c[0], binary(c.graph, "Mul", binary(c.graph, "Sub", c[1], c[0]), c[2]));
    });
    table.add("outer", "self vec2", [](Call& c) {
        return binary(c.graph, "Mul", c.graph.unsqueeze(ofRank(c[0], 1, 1), 1), ofRank(c[1], 1, 1));
    });
    table.add("fmod", "self other", [](Call& c) {
        const DType dtype = promoted({c[0], c[1]});
        return c.graph.apply("Mod", {c.graph.cast(c[0], dtype), c.graph.cast(c[1], dtype)},
                             {{"fmod", std::int64_t{1}}});
    });
    table.add("div", "self other * rounding_mode", divide);
    table.add("true_divide", "self other", [](Call& c) { return trueQuotient(c.graph, c[0], c[1]); });
    table.add("floor_divide floordiv", "self other", [](Call& c) { return flooredQuotient(c.graph, c[0], c[1]); });
    table.add("remainder", "self other", [](Call& c) { return onIntegers(c.graph, "Mod", c[0], c[1]); });
    table.add("pow", "self exponent", power);
    table.add("square", "self", [](Call& c) {
        const Wire x = c.graph.cast(c[0], promoted({c[0], integerLiteral(2)}));
        return binary(c.graph, "Mul", x, x);
    });
    table.add("neg", "self", [](Call& c) {
        const bool isSigned = c[0].isFloat() && !c[0].isNumber;
        return isSigned ? c.graph.apply("Neg", {c[0]}) : binary(c.graph, "Mul", c[0], integerLiteral(-1));
    });
    constexpr auto conversion = "self a b c d e * dtype layout device pin_memory non_blocking copy memory_format";
    table.add("to", conversion, convert, Aliasing::SameOrCast);
    table.add("_to_copy", conversion, convert);
    table.add("type_as", "self other", [](Call& c) { return c.graph.cast(c[0], c[1].dtype()); }, Aliasing::SameOrCast);
    addLogic(table);
}

}  // namespace ember::torchscript
