#include "core/frontends/torchscript/operators.h"

#include "core/base/transformed.h"

namespace ember::torchscript {
namespace {

Wire filled(ScriptGraph& graph, const Wires& sizes, const Wire& value, DType dtype) {
    Wire element = graph.cast(ofRank(value, 0, 0), dtype);
    element.isNumber = false;
    return sizes.empty() ? element : graph.expand(element, sizes);
}

Datum full(Call& c) {
    const bool givesFloats = c[1].isFloat() || c.graph.archiveVersion < 5;  // up to PyTorch 1.5 it always did
    return filled(c.graph, c.wires(0), c[1], c.dtype(2, givesFloats ? DType::F32 : c[1].dtype()));
}

Datum fromNumbers(Call& c) {
    Wires numbers = c.arguments[0].cell ? Wires{c[0]} : c.wires(0);
    if (numbers.empty() || !numbers[0].isNumber)
        refuse("only a number or a list of numbers is supported");
    const DType dtype = c.dtype(1, numbers[0].isFloat() ? DType::F32 : numbers[0].dtype());
    if (c.arguments[0].cell)
        return filled(c.graph, {}, c[0], dtype);
    for (Wire& number : numbers)
        number = filled(c.graph, {integerLiteral(1)}, number, dtype);
    return c.graph.concat(numbers, 0);
}

Datum arange(Call& c) {
    const Wires bounds{c.has(1) ? c[0] : integerLiteral(0), c[c.has(1) ? 1 : 0], c.has(2) ? c[2] : integerLiteral(1)};
    const bool isReal = bounds[0].isFloat() || bounds[1].isFloat() || bounds[2].isFloat();
    const DType dtype = isReal ? DType::F64 : DType::I64;  // as PyTorch counts the elements
    Wires inputs = transformed(bounds, [&](const Wire& bound) { return c.graph.cast(ofRank(bound, 0, 0), dtype); });
    return c.graph.cast(c.graph.apply("Range", inputs), c.dtype(3, isReal ? DType::F32 : DType::I64));
}

}  // namespace

void addGenerators(Operators& table) {
    constexpr auto sized = "size * dtype layout device pin_memory";
    constexpr auto like = "self * dtype layout device pin_memory memory_format";
    constexpr auto fresh = "self size * dtype layout device pin_memory";
    for (const int value : {0, 1}) {
        const Wire element = integerLiteral(value);
        table.add(value == 0 ? "zeros" : "ones", sized,
                  [element](Call& c) { return filled(c.graph, c.wires(0), element, c.dtype(1, DType::F32)); });
        table.add(value == 0 ? "zeros_like empty_like zero" : "ones_like", like, [element](Call& c) {
            return filled(c.graph, c.graph.sizesOf(c[0]), element, c.dtype(1, c[0].dtype()));
        });
        table.add(value == 0 ? "new_zeros new_empty" : "new_ones", fresh,
                  [element](Call& c) { return filled(c.graph, c.wires(1), element, c.dtype(2, c[0].dtype())); });
    }
    const auto empty = [](Call& c) { return filled(c.graph, c.wires(0), integerLiteral(0), c.dtype(2, DType::F32)); };
    table.add("empty", "size * names dtype layout device pin_memory memory_format", empty);
    table.add("empty_permuted empty_strided", "size stride * dtype layout device pin_memory", empty,
              Aliasing::Scattered);
    table.add("tensor as_tensor", "data * dtype device requires_grad", fromNumbers);
    table.add("full", "size fill_value * dtype layout device pin_memory", full);
    table.add("full_like fill", "self fill_value * dtype layout device pin_memory memory_format",
              [](Call& c) { return filled(c.graph, c.graph.sizesOf(c[0]), c[1], c.dtype(2, c[0].dtype())); });
    table.add("new_full", "self size fill_value * dtype layout device pin_memory",
              [](Call& c) { return filled(c.graph, c.wires(1), c[2], c.dtype(3, c[0].dtype())); });
    table.add("scalar_tensor", "s * dtype layout device pin_memory",
              [](Call& c) { return filled(c.graph, {}, c[0], c.dtype(1, DType::F32)); });
    table.add("arange", "start end step * dtype layout device pin_memory", arange);
}

}  // namespace ember::torchscript
