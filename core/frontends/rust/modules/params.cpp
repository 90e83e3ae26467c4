#include "core/frontends/rust/modules/params.h"

#include "core/frontends/rust/tensors/tensors.h"
#include "core/model/tree.h"

#include <fmt/format.h>

namespace ember::rust::modules {
namespace {

bool readsPlace(const Value& value, const Node* node, bool mayBeTransposed);

bool fieldsReadPlace(const Object& object, const Node* node, bool mayBeTransposed) {
    if (object.variant != nullptr && node != nullptr && node->find(object.variant->name) != nullptr)
        node = node->find(object.variant->name);
    const bool isWrapper = object.variant != nullptr || object.type->name == "RunningState";
    for (std::size_t index = 0; index < object.fields.size(); ++index) {
        const Node* inner = isWrapper || node == nullptr ? node : node->find(object.declared()[index].name);
        if (!readsPlace(object.fields[index], inner, mayBeTransposed))
            return false;
    }
    return true;
}

bool readsPlace(const Value& value, const Node* node, bool mayBeTransposed) {
    if (const Object* param = asBurns(value, "Param"))
        return param->part && param->part->node == node && fieldOf(*param, "held").is("None") &&
               fieldOf(*param, "on_load").is("None") && (mayBeTransposed || !isTransposed(*param));
    const Object* object = value.object();
    if (object != nullptr && (value.is("Some") || object->type->derives("Module")))
        return fieldsReadPlace(*object, node, false);
    return node == nullptr || !holdsTensors(*node);
}

Value unloadedValue(Interpreter& interpreter, const Object& param) {
    const Value& sizes = fieldOf(param, "sizes");
    const char* cause = "this reads a parameter that has no value from the checkpoint yet";
    if (sizes.items() == nullptr)
        return interpreter.unknown(cause);
    return unknownTensor(interpreter, cause, *sizes.items());
}

}  // namespace

bool isBurns(const Item& type) {
    return type.where.file != nullptr && type.where.file->isLibrary();
}

const Object* asBurns(const Value& value, std::string_view type) {
    const Object* object = value.object();
    return object != nullptr && object->type->name == type && isBurns(*object->type) ? object : nullptr;
}

const Value& fieldOf(const Object& object, std::string_view name) {
    const Value* field = object.find(name);
    if (field == nullptr)
        fail(ErrorCode::Internal, fmt::format("{} has no field '{}'", object.type->name, name));
    return *field;
}

bool isSkipped(const Field& field) {
    return findAttribute(field.attributes, "module", "skip") != nullptr;
}

Value newParam(Interpreter& interpreter, Value sizes) {
    const Value none = interpreter.make("Option", "None", {});
    return interpreter.make("Param", "", {interpreter.make("ParamId", "", {}), std::move(sizes), none, false, none});
}

Value sizesOf(Interpreter& interpreter, const Value& value) {
    if (value.items() != nullptr)
        return value.plain();
    if (const Object* shape = asBurns(value, "Shape"))
        return shape->fields.front();
    if (std::optional<Values> sizes = shapeOf(interpreter, value))
        return listValue(std::move(*sizes));
    return interpreter.unknown("the source does not say this parameter's shape");
}

Value valueOf(Interpreter& interpreter, const Object& param) {
    if (!param.part)
        return unloadedValue(interpreter, param);
    Tracer& tracer = interpreter.tracer();
    Traced tensor = tracer.weight(*param.part);
    // Old releases saved integers as floats, and some backends save bools as integers.
    const std::string kind = param.arguments.empty() ? "" : param.arguments.front().argument(1).name;
    const Kind stored = param.part->tensor().kind();
    if ((kind == "Int" && stored != Kind::Int) || (kind == "Bool" && stored != Kind::Bool))
        tensor = tracer.call(kind == "Int" ? "int" : "bool", {{"", tensor}});
    if (isTransposed(param))
        tensor = tracer.call("transpose", {{"", tensor}});
    const Value& mapper = fieldOf(param, "on_load");
    const Value value = tensorValue(std::move(tensor));
    return mapper.is("Some") ? interpreter.call(mapper.object()->fields.front(), {value}) : value;
}

bool isTransposed(const Object& param) {
    const bool* flag = fieldOf(param, "is_transposed").flag();
    return flag != nullptr && *flag;
}

void forEachParam(Interpreter& interpreter, const Value& module, const std::function<void(const Value&)>& visit) {
    interpreter.spend(1);
    const Object* object = module.object();
    if (const Unknown* unknown = module.unknown()) {
        const std::string& type = unknown->type.name;
        // The names of numbers and of bool are in small letters.
        if (type.empty() || type.front() < 'a')
            visit(module);
    } else if (asBurns(module, "Param") != nullptr) {
        visit(module);
    } else if (const Values* items = module.items()) {
        for (const Value& item : *items)
            forEachParam(interpreter, item, visit);
    } else if (object != nullptr && asBurns(module, "Ignored") == nullptr) {
        for (std::size_t index = 0; index < object->fields.size(); ++index) {
            if (!isSkipped(object->declared()[index]))
                forEachParam(interpreter, object->fields[index], visit);
        }
    }
}

bool isAsLoaded(const Object& module) {
    return module.part && fieldsReadPlace(module, module.part->node, module.type->name == "Linear");
}

}  // namespace ember::rust::modules
