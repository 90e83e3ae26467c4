#include "core/frontends/torchscript/operators.h"
#include "core/frontends/torchscript/sequences.h"

namespace ember::torchscript {
namespace {

using Type = Datum::Type;

Datum changeable(const Datum& container, Type type) {
    if (container.type != type || container.isReadOnly)
        refuse("only a list or a dict that the code has made, whatever the inputs are, can be changed");
    return container;
}

Datum setItem(Call& c) {
    if (c.arguments[0].type == Type::List) {
        const Datum list = changeable(c.arguments[0], Type::List);
        const std::int64_t count = std::ssize(list.list());
        const std::int64_t index = c.integer(1);
        if (index < -count || index >= count || !c.arguments[2].cell)
            refuse("only an item that is there can be set, and only to a tensor or a number");
        (*list.items)[index < 0 ? index + count : index] = c.arguments[2];
        return list;
    }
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

Datum contains(Call& c) {
    Wire found = boolLiteral(false);
    for (const Datum& item : c.arguments[0].list()) {
        found = binary(c.graph, "Or", found,
                       item.type == Type::Text ? boolLiteral(item.text == c.text(1))
                                               : binary(c.graph, "Equal", item.wire(), c[1]));
    }
    return found;
}

}  // namespace

void extendList(ScriptGraph& graph, const Datum& list, const Datum& more) {
    // NOLINTNEXTLINE(modernize-loop-convert): the two may be one list
    for (std::size_t index = 0, count = more.list().size(); index < count; ++index)
        sequences::append(graph, changeable(list, Type::List), Datum(more.list()[index]));
}

Datum joinedLists(ScriptGraph& graph, const Datum& a, const Datum& b) {
    if (a.sequence() != nullptr) {
        Datum result(Type::List, *a.items);
        extendList(graph, result, b);
        return result;
    }
    std::vector<Datum> items = a.list();
    items.insert(items.end(), b.list().begin(), b.list().end());
    return {Type::List, std::move(items)};
}

Wire areEqualLists(ScriptGraph& graph, const Datum& a, const Datum& b) {
    Wire all = boolLiteral(a.list().size() == b.list().size());
    for (std::size_t index = 0; index < a.list().size() && a.list().size() == b.list().size(); ++index)
        all = binary(graph, "And", all, binary(graph, "Equal", a.list()[index].wire(), b.list()[index].wire()));
    return all;
}

void addLists(Operators& table) {
    table.add("len", "a", [](Call& c) {
        return c.arguments[0].cell ? c.graph.sizeOf(c[0], 0) : sequences::lengthOf(c.graph, c.arguments[0]);
    });
    table.add("list", "l", [](Call& c) { return joinedLists(c.graph, c.arguments[0], Wires()); });
    table.add("dict", "self", [](Call& c) {
        if (c.has(0))
            refuse("only an empty dict is supported");
        return Datum(Type::Dict, std::vector<Datum>());
    });
    table.add("_set_item", "l idx v", setItem);
    table.add("__contains__", "l item", contains);
    table.add("append", "self el", [](Call& c) {
        sequences::append(c.graph, changeable(c.arguments[0], Type::List), c.arguments[1]);
        return c.arguments[0];
    });
    table.add("extend", "self other", [](Call& c) {
        extendList(c.graph, c.arguments[0], c.arguments[1]);
        return Datum();
    });
}

}  // namespace ember::torchscript
