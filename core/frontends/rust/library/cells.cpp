#include "core/frontends/rust/library/support.h"

#include <algorithm>

// What can be changed through a shared reference, and the pointers that share it.

namespace ember::rust::standard {
namespace {

struct Cell final : Native {
    std::string_view kind;  ///< "Cell", "Mutex" or "OnceLock", for all that have the same methods.
    std::shared_ptr<Value> variable;
    bool isShared = false;  ///< It lies behind an Rc or an Arc.

    std::string_view typeName() const override { return kind; }
};

Value cellValue(std::string_view kind, std::shared_ptr<Value> variable, bool isShared = false) {
    auto cell = std::make_shared<Cell>();
    cell->kind = kind;
    cell->depth = depthOf(*variable) + 1;
    limits::nesting.check(cell->depth);
    cell->variable = std::move(variable);
    cell->isShared = isShared;
    return NativePtr(std::move(cell));
}

Reference contentOf(const Invocation& call) {
    const auto* cell = call[0].native<Cell>();
    if (cell == nullptr)
        refuse(call.interpreter, call[0], "a cell");
    return {call.interpreter.variableOf(cell->variable), {}};
}

/// The value with its own cells copied, or else marked as shared. Nothing where it has none.
std::optional<Value> withCells(Interpreter& interpreter, const Value& value, bool shares, std::size_t depth) {
    limits::nesting.check(depth);
    if (const auto* cell = value.native<Cell>(); cell != nullptr && !cell->isShared) {
        if (shares)
            return cellValue(cell->kind, cell->variable, true);
        const Value content = *interpreter.variableOf(cell->variable);
        return cellValue(cell->kind,
                         std::make_shared<Value>(withCells(interpreter, content, false, depth + 1).value_or(content)));
    }
    const Object* object = value.object();
    const Values* parts = object != nullptr ? &object->fields : value.items();
    if (parts == nullptr || parts->empty())
        return std::nullopt;
    const bool isList = object == nullptr && !std::get<Sequence>(value.plain()).isTuple;
    if (isList && (parts->front().integer() != nullptr || parts->front().real() != nullptr))
        return std::nullopt;

    interpreter.spend(parts->size());
    Values changed;
    for (std::size_t index = 0; index < parts->size(); ++index) {
        if (std::optional<Value> part = withCells(interpreter, (*parts)[index], shares, depth + 1)) {
            if (changed.empty())
                changed = *parts;
            changed[index] = std::move(*part);
        }
    }
    if (changed.empty())
        return std::nullopt;
    if (object == nullptr)
        return isList ? listValue(std::move(changed)) : tupleValue(std::move(changed));
    Object copy = *object;
    copy.fields = std::move(changed);
    return objectValue(std::move(copy));
}

Value newCell(Invocation& call) {
    const std::string& type = call.owner.name;
    if (type.starts_with("Once"))
        return cellValue("OnceLock", std::make_shared<Value>(none(call.interpreter)));
    const KnownType& held = (call.owner.arguments.empty() ? call.expected : call.owner).argument(0);
    Value content;
    if (call.name != "default")
        content = call.interpreter.settled(call[0], held);
    else if (type.starts_with("Atomic"))
        content = type == "AtomicBool" ? Value(false) : integerValue(0, "");
    else
        content = defaultValue(call.interpreter, held);
    return cellValue(type == "Mutex" || type == "RwLock" ? "Mutex" : "Cell",
                     std::make_shared<Value>(std::move(content)));
}

Value exchange(Invocation& call) {
    const Reference content = contentOf(call);
    Value next;
    if (call.name == "take")
        next = defaultValue(call.interpreter, call.interpreter.typeOf(content.get()));
    else if (call.name.starts_with("fetch"))
        next = call.interpreter.apply(call.name == "fetch_add" ? "+" : "-", content.get(), call[1]);
    else
        next = call[1];
    Value old = replaceAt(content, std::move(next));
    return call.name == "set" || call.name == "store" ? Value() : old;
}

Value initialize(Invocation& call) {
    Interpreter& interpreter = call.interpreter;
    const Reference content = contentOf(call);
    if (const std::optional<Value> present = payloadOf(interpreter, content.get()))
        return call.name == "set" ? err(interpreter, call[1]) : *present;
    const Value value = call.name == "set" ? call[1] : interpreter.call(call[1], {}, call.expected);
    replaceAt(content, some(interpreter, value));
    return call.name == "set" ? ok(interpreter, {}) : value;
}

Value share(Invocation& call) {
    return withCells(call.interpreter, call[0], true, 0).value_or(call[0]);
}

}  // namespace

Value cloned(Interpreter& interpreter, const Value& value) {
    if (value.native<Slice>() != nullptr)
        return cloned(interpreter, copyOf(interpreter, itemsOf(interpreter, value)));
    return withCells(interpreter, value, false, 0).value_or(value.plain());
}

void addCells(Builtins& builtins) {
    Table(builtins,
          "Cell RefCell Mutex RwLock OnceLock OnceCell AtomicBool AtomicUsize AtomicIsize AtomicU32 AtomicI32 "
          "AtomicU64 AtomicI64")
        .add("new default", newCell, takesUnknown);

    const Table cell(builtins, "Cell");
    cell.add("get borrow load into_inner", [](Invocation& call) { return contentOf(call).get(); }, takesUnknown);
    cell.add("borrow_mut get_mut", [](Invocation& call) -> Value { return contentOf(call); });
    cell.add("set store replace take fetch_add fetch_sub", exchange, takesUnknown);

    const Table lock(builtins, "Mutex");
    lock.add("lock try_lock write get_mut", [](Invocation& call) { return ok(call.interpreter, contentOf(call)); });
    lock.add("read into_inner", [](Invocation& call) { return ok(call.interpreter, contentOf(call).get()); });

    const Table once(builtins, "OnceLock");
    once.add("get into_inner", [](Invocation& call) { return contentOf(call).get(); });
    once.add("set get_or_init", initialize, takesUnknown);
    Table(builtins, "LazyLock LazyCell Lazy").add("new", [](Invocation& call) {
        return call.interpreter.call(call[0], {}, call.expected.argument(0));
    });

    const Table shared(builtins, "Rc Arc");
    shared.add("new from", share, takesUnknown);
    shared.add("clone unwrap_or_clone", [](Invocation& call) { return call[0]; }, takesUnknown);
    Table(builtins, "Box").add("new from leak", [](Invocation& call) { return receiver(call); }, takesUnknown);
    Table(builtins, "Cow").add("Borrowed Owned from", [](Invocation& call) { return call[0]; }, takesUnknown);
}

}  // namespace ember::rust::standard
