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

Datum changeable(const Datum& container, Type type) {
    if (container.type != type || container.object != nullptr)
        refuse("only a list or a dict that the code has made can be changed");
    return container;
}

Datum setItem(Call& c) {
    const Datum dict = changeable(c.arguments[0], Type::Dict);
    const std::string key = c.text(1);
    for (std::size_t index = 0; index < dict.items->size(); index += 2) {
        if ((*dict.items)[index].text == key && c.arguments[2].cell) {
            (*dict.items)[index + 1] = c.arguments[2];
            return dict;
        }
    }
    dict.append(c.arguments[1]);
    dict.append(c.arguments[2]);
    return dict;
}

bool isSame(const Call& c) {
    if (c.has(0) && c.has(1))
        refuse("only a comparison with None is supported");
    return c.has(0) == c.has(1);
}

}  // namespace

void addBuiltins(Operators& table) {
    for (const auto& [names, dtype] :
         {std::pair{"int Int", DType::I64}, {"float Float", DType::F64}, {"bool Bool", DType::Bool}})
        table.add(names, "a", [dtype](Call& c) { return numberOf(c.graph, c[0], dtype); });
    table.add("number item ScalarImplicit", "a", [](Call& c) {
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
    table.add("size", "self dim",
              [](Call& c) { return c.has(1) ? Datum(c.graph.sizeOf(c[0], c.integer(1))) : c.graph.sizesOf(c[0]); });
    table.add("dim", "self", [](Call& c) { return integerLiteral(c[0].rank()); });
    table.add("numel", "self", [](Call& c) {
        Wire count = integerLiteral(1);
        for (const Wire& size : c.graph.sizesOf(c[0]))
            count = binary(c.graph, "Mul", count, size);
        return count;
    });
    table.add("len", "a", [](Call& c) {
        return c.arguments[0].cell ? c.graph.sizeOf(c[0], 0) : integerLiteral(std::ssize(c.arguments[0].list()));
    });
    table.add("prim.dtype", "a", [](Call& c) { return integerLiteral(scalarTypeOf(c[0].dtype())); });
    table.add("device prim.device", "a", [](Call&) { return Datum(Type::Device, std::string()); });
    table.add("__is__", "self obj", [](Call& c) { return boolLiteral(isSame(c)); });
    table.add("__isnot__", "self obj", [](Call& c) { return boolLiteral(!isSame(c)); });
    table.add("dict", "self", [](Call& c) {
        if (c.has(0))
            refuse("only an empty dict is supported");
        return Datum(Type::Dict, std::vector<Datum>());
    });
    table.add("_set_item", "l idx v", setItem);
    table.add("append", "self el", [](Call& c) {
        changeable(c.arguments[0], Type::List).append(c.arguments[1]);
        return c.arguments[0];
    });
    table.add("format", "self a b c d", [](Call&) { return Datum(Type::Global, std::string("a message")); });
    table.add("prim.RaiseException", "msg cls", [](Call&) -> Datum { refuse("the code raises an exception"); });
}

}  // namespace ember::torchscript
