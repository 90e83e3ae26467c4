#include "core/frontends/rust/tensors/tensors.h"

#include "core/base/text.h"
#include "core/frontends/rust/tensors/operation.h"

#include <fmt/format.h>

#include <cmath>
#include <memory>
#include <utility>

namespace ember::rust {
namespace {

using namespace tensors;

/// Marks an Unknown whose first operand is its shape.
struct StatedShape final : Native {
    std::string_view typeName() const override { return "StatedShape"; }
};

KnownType knownTypeOf(const TensorType& type) {
    const char* kind = !type.kind ? "" : type.kind == DType::F32 ? "Float" : type.kind == DType::I64 ? "Int" : "Bool";
    return {"Tensor", nullptr, {{.name = type.rank ? "const" : "", .number = type.rank}, {.name = kind}}};
}

/// `word(name, (arguments…), ((setting, value)…))`, for our library.
Value applyWord(Invocation& call) {
    Interpreter& interpreter = call.interpreter;
    std::vector<Setting> settings;
    for (const Value& given : interpreter.elements(call[1]))
        settings.push_back({"", tracedOf(interpreter, given)});
    const Values named = call.arguments.size() > 2 ? interpreter.elements(call[2]) : Values();
    for (const Value& pair : named)
        settings.push_back({*pair.items()->front().text(), tracedOf(interpreter, pair.items()->back())});
    return tensorValue(interpreter.tracer().call(interpreter.text(call[0]), settings));
}

/// Burn holds a scalar as a vector of one.
Value einsum(Invocation& call) {
    const Value tensors =
        listValue(call[1].tensor() == nullptr ? call.interpreter.elements(call[1])
                                              : Values(call.arguments.begin() + 1, call.arguments.end()));
    const Operands operands{call.interpreter, call.name, {call[0], tensors}, {}};
    const Value result = operands.tensor("einsum", {operands.traced(0), operands.traced(1)});
    return typeOfValue(result).rank != 0
               ? result
               : operands.tensor("reshape", {result.tensor()->traced, tracedList({tracedInteger(1)})});
}

/// `assert_shape!(x, [batch, _, 8])` only tells which inputs the code takes.
Value assertShape(Invocation& call) {
    const std::optional<Values> found = shapeOf(call.interpreter, call[0]);
    const Values* wanted = call[1].items();
    for (std::size_t axis = 0; found && wanted != nullptr && axis < found->size() && found->size() == wanted->size();
         ++axis)
        call.interpreter.tracer().expectEqual(dimIn((*found)[axis]), dimIn((*wanted)[axis]));
    return {};
}

}  // namespace

Value settle(Interpreter& interpreter, const Value& tensor, const KnownType& type) {
    return narrowed(interpreter, tensor, typeIn(type));
}

KnownType typeOfTensor(const TensorValue& tensor) {
    return knownTypeOf(tensor.open ? tensor.open->type : TensorType{wireIn(tensor).rank(), wireIn(tensor).dtype()});
}

Traced tracedOf(Interpreter& interpreter, const Value& value) {
    if (value.tensor() != nullptr)
        return closed(interpreter, value).tensor()->traced;
    if (const Integer* integer = value.integer())
        return tracedInteger(integer->value);
    if (const Real* real = value.real()) {
        // 0.1f32 is written as 0.1, which a graph in f32 rounds to the same number.
        const bool isShortened = real->isSingle && std::isnormal(static_cast<float>(real->value));
        return tracedNumber(isShortened
                                ? parseNumber<double>(fmt::format("{}", static_cast<float>(real->value))).value()
                                : real->value);
    }
    if (value.size() != nullptr)
        return value.size()->traced;
    if (value.flag() != nullptr)
        return tracedFlag(*value.flag());
    if (value.text() != nullptr)
        return tracedWord(*value.text());
    if (value.is("None"))
        return {{}, "none"};
    if (value.is("Some") || value.is("Shape"))
        return tracedOf(interpreter, value.object()->fields.front());
    if (value.unknown() != nullptr)
        throw Undecided(value.plain(), interpreter.here());
    if (value.items() == nullptr)
        fail(ErrorCode::Unsupported, "this needs a tensor or a number, not " + value.describe());
    interpreter.spend(value.items()->size());
    std::vector<Traced> items;
    for (const Value& item : *value.items())
        items.push_back(tracedOf(interpreter, item));
    return tracedList(items);
}

std::optional<Values> shapeOf(Interpreter& interpreter, const Value& tensor) {
    if (const Unknown* unknown = tensor.unknown()) {
        const bool isStated =
            unknown->operands.size() == 2 && unknown->operands.back().native<StatedShape>() != nullptr;
        return isStated ? std::optional(*unknown->operands.front().items()) : std::nullopt;
    }
    if (tensor.tensor() == nullptr)
        return std::nullopt;
    const Operands operands{interpreter, "dims", {closed(interpreter, tensor)}, {}};
    Values sizes;
    for (std::int64_t axis = 0; axis < operands.wire().rank(); ++axis)
        sizes.push_back(operands.size(axis));
    return sizes;
}

Value unknownTensor(Interpreter& interpreter, std::string cause, Values sizes) {
    Unknown unknown = *interpreter.unknown(std::move(cause), sizes).unknown();
    unknown.type = knownTypeOf({std::ssize(sizes), {}});
    unknown.operands = {listValue(std::move(sizes)), NativePtr(std::make_shared<StatedShape>())};
    return unknownValue(std::move(unknown));
}

Builtins tensorBuiltins() {
    Builtins builtins;
    addArithmetic(builtins);
    addCreation(builtins);
    addData(builtins);
    addIndexing(builtins);
    addLayout(builtins);
    addBuiltin(builtins, "intrinsic", "word", applyWord);
    addBuiltin(builtins, "intrinsic", "refuse_operation",
               [](Invocation& call) -> Value { fail(ErrorCode::Unsupported, call.interpreter.text(call[0])); });
    addBuiltin(builtins, "Tensor", "einsum", einsum);
    addBuiltin(builtins, "!", "einsum", einsum);
    addBuiltin(builtins, "!", "assert_shape debug_assert_shape", assertShape, Builtin::TakesUnknown);
    return builtins;
}

}  // namespace ember::rust
