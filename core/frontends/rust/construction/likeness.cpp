#include "core/frontends/rust/construction/likeness.h"

#include "core/frontends/rust/construction/open_values.h"

#include <algorithm>
#include <functional>

namespace ember::rust {

bool isSame(const Value& one, const Value& other) {
    const auto areSame = [](const Values& a, const Values& b) { return &a == &b || std::ranges::equal(a, b, isSame); };
    if (one.plain().index() != other.plain().index())
        return false;
    if (const Object* object = one.object())
        return object->type == other.object()->type && object->variant == other.object()->variant &&
               areSame(object->fields, other.object()->fields);
    if (const Values* items = one.items())
        return areSame(*items, *other.items());
    if (const NativePtr* native = std::get_if<NativePtr>(&one.plain()))
        return *native == std::get<NativePtr>(other.plain());
    if (one.integer() != nullptr)
        return one.integer()->value == other.integer()->value;
    if (one.real() != nullptr)
        return one.real()->value == other.real()->value;
    if (one.flag() != nullptr || one.text() != nullptr)
        return one.flag() != nullptr ? *one.flag() == *other.flag() : *one.text() == *other.text();
    return one.tensor() == other.tensor() && one.unknown() == other.unknown();
}

bool sharesAField(const Object& one, const Object& other) {
    for (std::size_t index = 0; one.variant == other.variant && index < one.fields.size(); ++index) {
        const Value& a = one.fields[index];
        const Value& b = other.fields[index];
        if ((a.object() != nullptr && a.object() == b.object()) || (a.items() != nullptr && a.items() == b.items()))
            return true;
    }
    return false;
}

bool isReweighted(Interpreter& interpreter, const Value& one, const Value& other) {
    const Object* a = one.object();
    const Object* b = other.object();
    if (a == nullptr || b == nullptr || a->type != b->type || a->variant != b->variant) {
        const auto isAlike = [&](const Value& x, const Value& y) { return isReweighted(interpreter, x, y); };
        return one.items() != nullptr && other.items() != nullptr
                   ? std::ranges::equal(*one.items(), *other.items(), isAlike)
                   : isSame(one, other);
    }
    for (std::size_t index = 0; a != b && index < a->fields.size(); ++index) {
        const KnownType type = interpreter.typeOfField(*a, index);
        const bool isParam = type.name == "Param" || type.argument(0).name == "Param";
        if (b->fields[index].unknown() != nullptr && holdsTensors(interpreter, type) && type.name != "Tensor" &&
            type.argument(0).name != "Tensor")
            continue;
        if (isParam ? a->made != b->made : !isReweighted(interpreter, a->fields[index], b->fields[index]))
            return false;
    }
    return true;
}

bool hasOtherParams(const Value& before, const Value& now) {
    const Object* object = before.object();
    if (object != nullptr && object->type->name == "Param")
        return object != now.object();
    const bool isAlike = object != nullptr && now.object() != nullptr && object->type == now.object()->type;
    const Values* a = isAlike ? &object->fields : before.items();
    const Values* b = isAlike ? &now.object()->fields : now.items();
    return a != nullptr && b != nullptr && a != b && !std::ranges::equal(*a, *b, std::not_fn(hasOtherParams));
}

}  // namespace ember::rust
