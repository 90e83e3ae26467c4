#include "core/frontends/torchscript/control_flow.h"
#include "core/frontends/torchscript/operators.h"

namespace ember::torchscript {
namespace {

using Type = Datum::Type;

/// A tensor of one element as a number.
Wire numberOf(ScriptGraph& graph, const Wire& x, DType dtype) {
    Wire number = graph.cast(x.rank() == 0 ? x : graph.view(x, {}), dtype);
    number.isNumber = true;
    return number;
}

Datum rangeLength(Call& c) {
    const std::int64_t step = c.integer(2);
    if (step == 0 || step == INT64_MIN)
        refuse("a range's step is out of range");
    const Wire span = binary(c.graph, "Sub", c[step > 0 ? 1 : 0], c[step > 0 ? 0 : 1]);
    const Wire rounded = binary(c.graph, "Add", span, integerLiteral(std::abs(step) - 1));
    return binary(c.graph, "Div", binary(c.graph, "Max", rounded, integerLiteral(0)), integerLiteral(std::abs(step)));
}

/// Of two numbers, or of a list of them.
Wire extremeOfNumbers(Call& c, std::string_view op) {
    const Wires numbers = c.has(1) ? Wires{c[0], c[1]} : c.wires(0);
    if (numbers.empty())
        refuse("the list is empty");
    Wire best = numbers[0];
    for (const Wire& number : std::span(numbers).subspan(1))
        best = binary(c.graph, op, best, number);
    return best;
}

bool isSame(const Call& c) {
    if (c.has(0) && c.has(1))
        refuse("only a comparison with None is supported");
    return c.has(0) == c.has(1);
}

}  // namespace

void addBuiltins(Operators& table) {
    for (const auto& [names, dtype] : {std::pair{"int Int IntImplicit", DType::I64},
                                       {"float Float FloatImplicit", DType::F64},
                                       {"bool Bool", DType::Bool}})
        table.add(names, "a", [dtype](Call& c) { return numberOf(c.graph, c[0], dtype); });
    table.add("number item ScalarImplicit _local_scalar_dense", "a", [](Call& c) {
        return numberOf(c.graph, c[0],
                        c[0].isFloat()                ? DType::F64
                        : c[0].dtype() == DType::Bool ? DType::Bool
                                                      : DType::I64);
    });
    table.add("prim.NumToTensor", "a", [](Call& c) {
        Wire tensor = c[0];
        tensor.isNumber = false;
        return tensor;
    });
    table.add("size sym_size", "self dim",
              [](Call& c) { return c.has(1) ? Datum(c.graph.sizeOf(c[0], c.integer(1))) : c.graph.sizesOf(c[0]); });
    table.add("dim", "self", [](Call& c) { return integerLiteral(c[0].rank()); });
    table.add("numel sym_numel", "self", [](Call& c) { return productOf(c.graph, c.graph.sizesOf(c[0])); });
    table.add("prim.dtype", "a", [](Call& c) { return integerLiteral(scalarTypeOf(c[0].dtype())); });
    table.add("device prim.device", "a", [](Call&) { return Datum(Type::Device, std::string()); });
    table.add("__is__", "self obj", [](Call& c) { return boolLiteral(isSame(c)); });
    table.add("__isnot__", "self obj", [](Call& c) { return boolLiteral(!isSame(c)); });
    table.add("is_floating_point", "self", [](Call& c) { return boolLiteral(c[0].isFloat()); });
    table.add("prim.is_nested", "a", [](Call& c) { return boolLiteral(c.arguments[0].type == Type::Nested); });
    table.add("prim.is_cuda", "a", [](Call&) { return boolLiteral(false); });
    table.add("__range_length", "lo hi step", rangeLength);
    table.add("__derive_index", "index start step",
              [](Call& c) { return binary(c.graph, "Add", binary(c.graph, "Mul", c[0], c[2]), c[1]); });
    for (const auto& [name, op] : {std::pair{"prim.min", "Min"}, {"prim.max", "Max"}})
        table.add(name, "a b", [op](Call& c) { return extremeOfNumbers(c, op); });
    // Only a message can use the result, whose fields stay empty.
    table.add("format", "self a b c d e f", [](Call& c) { return Datum(Type::Global, c.arguments[0].text); });
    table.add("warn", "message stacklevel", [](Call&) { return Datum(); });
    table.add("prim.RaiseException", "msg cls", [](Call& c) -> Datum { raiseException(c.arguments[0].text); });
}

}  // namespace ember::torchscript
