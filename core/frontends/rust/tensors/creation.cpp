// New tensors. Whatever follows their last argument here is a device, or options with one.
#include "core/frontends/rust/tensors/operation.h"

#include "core/base/limits.h"
#include "core/frontends/rust/tensors/tensors.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

namespace ember::rust::tensors {
namespace {

using Make = std::function<Traced(const Operands&, DType)>;

/// By the type that is written or expected, or by a last argument such as `(&device, DType::I32)`.
TensorType statedType(const Invocation& call) {
    const Value& options = call[call.arguments.size() - 1];
    const Value& dtype = options.items() != nullptr && !options.items()->empty() ? options.items()->back() : options;
    const bool isStated = dtype.object() != nullptr && dtype.object()->type->name == "DType";
    const TensorType written = typeIn(call.owner) | typeIn(call.expected);
    // Generated code makes the Params of a checkpoint in half precision so.
    if (call.name == "zeros" && call.interpreter.tracer().isConstructing && (dtype.is("F16") || dtype.is("BF16")))
        return written | TensorType{{}, DType::F32};
    return isStated ? written | TensorType{{}, kindOfDType(dtype)} : written;
}

/// `make` gets the first arguments, and the kind that the call or a later use gives the tensor.
Value ofAnyKind(Invocation& call, Values arguments, DType likeliest, Make make) {
    Interpreter& interpreter = call.interpreter;
    const TensorType type = statedType(call);
    Traced draft = make({interpreter, {}, arguments, {}}, type.kind.value_or(likeliest));
    const Value tensor = tensorValue(draft);
    if (type.kind)
        return narrowed(interpreter, tensor, type);
    auto later = [arguments = std::move(arguments), make = std::move(make)](Interpreter& then,
                                                                            const TensorType& settled) {
        return make({then, {}, arguments, {}}, settled.kind.value());
    };
    return openTensor(std::move(draft), {.make = std::move(later),
                                         .type = {typeOfValue(tensor).rank, {}},
                                         .origin = std::string(call.name),
                                         .hasDraft = true});
}

bool isUnknown(const Value& value) {
    return value.unknown() != nullptr;
}

/// An Unknown, where the shape or the value that fills it is not known.
std::optional<Value> unknownOfShape(Invocation& call, const Value& shape, const Value& filling = {}) {
    if (isUnknown(shape))
        return fromUnknown(shape);
    const Values sizes = sizesIn(call.interpreter, shape);
    limits::rank.check(sizes.size());
    const auto open = std::ranges::find_if(sizes, isUnknown);
    if (open == sizes.end() && !isUnknown(filling))
        return std::nullopt;
    const Value& cause = open != sizes.end() ? *open : filling;
    if (!call.interpreter.tracer().isConstructing)
        return fromUnknown(cause);
    Unknown unknown = *unknownTensor(call.interpreter, {}, sizes).unknown();
    unknown.why = cause.unknown()->why;
    return unknownValue(std::move(unknown));
}

Traced filled(const Operands& operands, DType kind) {
    const Value& value = operands[1];
    const SymbolicDim whole = dimIn(value);
    if (whole.is(0) || whole.is(1))
        return operands.call(whole.is(0) ? "zeros" : "ones", {operands.traced(0)}, {{"dtype", tracedKind(kind)}});
    return operands.call("full", {operands.traced(0), elementOf(operands.interpreter, value, kind)},
                         {{"dtype", tracedKind(kind)}});
}

Value fillingOf(Invocation& call) {
    return call.name.starts_with("full") ? call[1] : integerValue(call.name.starts_with("ones") ? 1 : 0);
}

/// `zeros`, `ones`, `full`, and `empty`, which may hold anything.
Value fill(Invocation& call) {
    const Value value = fillingOf(call);
    if (std::optional<Value> unknown = unknownOfShape(call, call[0], tensorBehind(value) != nullptr ? Value() : value))
        return std::move(*unknown);
    return ofAnyKind(call, {listValue(sizesIn(call.interpreter, call[0])), value},
                     value.flag() != nullptr ? DType::Bool : DType::F32, filled);
}

Value fillLike(Operands& operands) {
    const Value shape = listValue(shapeOf(operands.interpreter, operands[0]).value_or(Values()));
    const Value value = operands.name == "full_like" ? operands[1] : integerValue(operands.name == "ones_like" ? 1 : 0);
    return tensorValue(filled({operands.interpreter, operands.name, {shape, value}, {}}, operands.wire().dtype()));
}

Traced drawn(const Operands& operands, DType kind) {
    const Value& distribution = operands[1];
    if (distribution.object() == nullptr)
        fail(ErrorCode::Unsupported, "this needs a Distribution, not " + distribution.describe());
    std::vector<Traced> given{operands.traced(0)};
    for (const Value& field : distribution.object()->fields)
        given.push_back(tracedOf(operands.interpreter, field));
    if (distribution.is("Bernoulli")) {
        const Traced hits =
            operands.interpreter.tracer().sign("<", operands.call("random_uniform", {given.front()}), given.back());
        return kind == DType::Bool ? hits : operands.call(kind == DType::F32 ? "float" : "int", {hits});
    }
    if (kind != DType::F32 && !distribution.is("Uniform"))
        fail(ErrorCode::Unsupported, "backends draw integers differently from this distribution",
             "Use Distribution::Uniform.");
    const Traced values = operands.call(distribution.is("Normal") ? "random_normal" : "random_uniform", given);
    return kind == DType::F32 ? values : operands.call("int", {operands.call("floor", {values})});
}

Value random(Invocation& call) {
    Interpreter& interpreter = call.interpreter;
    const bool isLike = call.name == "random_like";
    const std::optional<Values> like = isLike ? shapeOf(interpreter, call[0]) : std::nullopt;
    const Value shape = like ? listValue(*like) : call[0];
    if (interpreter.tracer().isConstructing && !isUnknown(shape))
        return unknownTensor(interpreter,
                             "this random tensor is drawn when the model is made, and is not in the checkpoint",
                             sizesIn(interpreter, shape));
    if (std::optional<Value> unknown = unknownOfShape(call, shape, call[1]))
        return std::move(*unknown);
    // An open tensor would be drawn anew for each use.
    const DType kind = statedType(call).kind.value_or(DType::F32);
    return tensorValue(drawn({interpreter, call.name, {listValue(sizesIn(interpreter, shape)), call[1]}, {}}, kind));
}

Value arange(Invocation& call) {
    Interpreter& interpreter = call.interpreter;
    Tracer& tracer = interpreter.tracer();
    const bool hasStep = call.name.starts_with("arange_step");
    if (isUnknown(call[0]))
        return fromUnknown(call[0]);
    if (!call[0].is("Range"))
        fail(ErrorCode::Unsupported, "arange needs a range, not " + call[0].describe());
    const Values& bounds = call[0].object()->fields;
    for (const Value& part : {bounds[0], bounds[1], hasStep ? call[1] : Value()}) {
        if (isUnknown(part))
            return fromUnknown(part);
    }
    const Traced start = tracedOf(interpreter, bounds[0]);
    const std::int64_t step = hasStep ? interpreter.integer(call[1]) : 1;
    Traced count = tracedOf(interpreter, bounds[1]);
    if (!dimIn(bounds[0]).is(0))
        count = tracer.sign("-", count, start);
    if (step != 1)
        count = tracer.sign("/", tracer.sign("+", count, tracedInteger(step - 1)), tracedInteger(step));
    Traced result = tracer.call("arange", {{"", count}});
    if (step != 1)
        result = tracer.sign("*", result, tracedInteger(step));
    return tensorValue(dimIn(bounds[0]).is(0) ? result : tracer.sign("+", result, start));
}

Value identity(Invocation& call) {
    if (std::optional<Value> unknown = unknownOfShape(call, listValue({call[0], call[0]})))
        return std::move(*unknown);
    return ofAnyKind(call, {call[0]}, DType::F32, [](const Operands& operands, DType kind) {
        return operands.call("eye", {operands.traced(0)}, {{"dtype", tracedKind(kind)}});
    });
}

/// Burn gives the axes before the last two a size of 1, whatever the shape says.
Value triangleMask(Invocation& call) {
    Interpreter& interpreter = call.interpreter;
    if (std::optional<Value> unknown = unknownOfShape(call, call[0], call[1]))
        return std::move(*unknown);
    const Values sizes = sizesIn(interpreter, call[0]);
    if (sizes.size() < 2)
        fail(ErrorCode::Unsupported, fmt::format("{} needs at least two axes", call.name));
    const Operands operands{interpreter, call.name, {sizes[sizes.size() - 2], sizes.back(), call[1]}, {}};
    const Value mask =
        operands.tensor(call.name, {operands.traced(0), operands.traced(1)}, {{"offset", operands.traced(2)}});
    return closed(interpreter, interpreter.callMethod("unsqueeze", {mask}), {std::ssize(sizes), {}});
}

Traced literal(const Operands& operands, DType kind) {
    // A sketch's lists are no longer than this.
    constexpr std::size_t longestList = 10'000;
    const Values& values = *operands[0].items();
    operands.interpreter.spend(values.size());
    std::vector<Traced> pieces;
    for (std::size_t start = 0; start < values.size() || pieces.empty(); start += longestList) {
        std::vector<Traced> piece;
        for (std::size_t index = start; index < std::min(start + longestList, values.size()); ++index) {
            const Value& value = values[index];
            const bool isNumber = value.integer() != nullptr || value.real() != nullptr;
            piece.push_back(kind == DType::Bool && isNumber ? tracedFlag(operands.interpreter.real(value) != 0)
                                                            : elementOf(operands.interpreter, value, kind));
        }
        const bool hasShape = values.size() <= longestList && operands[1].items()->size() > 1;
        pieces.push_back(operands.call(
            "tensor", {tracedList(piece)},
            {{"shape", hasShape ? operands.traced(1) : Traced{{}, "none"}}, {"dtype", tracedKind(kind)}}));
    }
    if (pieces.size() == 1)
        return pieces.front();
    return operands.call("reshape", {operands.call("cat", {tracedList(pieces), tracedInteger(0)}), operands.traced(1)});
}

/// `from_data`, and those that name the kind.
Value fromData(Invocation& call) {
    Interpreter& interpreter = call.interpreter;
    const DType named = call.name == "from_floats" ? DType::F32 : call.name == "from_ints" ? DType::I64 : DType::Bool;
    const bool isNamed = call.name == "from_floats" || call.name == "from_ints" || call.name.starts_with("from_bool");
    const auto ofKind = [&](const Value& tensor) {
        return isNamed ? closed(interpreter, tensor, {{}, named}) : tensor;
    };
    if (call[0].tensor() != nullptr)
        return call[0];
    if (const Value* tensor = tensorBehind(call[0])) {
        return ofKind(
            ofAnyKind(call, {*tensor}, wireIn(*tensor->tensor()).dtype(), [](const Operands& operands, DType kind) {
                return operands.call(kind == DType::F32   ? "float"
                                     : kind == DType::I64 ? "int"
                                                          : "bool",
                                     {operands.traced(0)});
            }));
    }
    if (isUnknown(call[0]))
        return fromUnknown(call[0]);
    const Value data = call[0].object() != nullptr ? call[0] : dataOf(interpreter, call[0]);
    if (!data.is("TensorData"))
        fail(ErrorCode::Unsupported, "a tensor cannot be made of " + data.describe());
    const Value& given = data.object()->fields[0];
    const Value& shape = data.object()->fields[1];
    const Values values = isUnknown(given) ? Values{given} : interpreter.elements(given);
    const auto open = std::ranges::find_if(values, isUnknown);
    if (std::optional<Value> unknown = unknownOfShape(call, shape, open != values.end() ? *open : Value()))
        return std::move(*unknown);
    Values sizes = sizesIn(interpreter, shape);
    SymbolicDim count = 1;
    for (Value& size : sizes) {
        size = integerValue(interpreter.integer(size));
        count = count * dimIn(size);
    }
    if (!count.is(std::ssize(values)))
        fail(ErrorCode::Unsupported,
             fmt::format("a tensor of {} elements cannot be made of {} values", count.text(), values.size()));
    const DType likeliest = isNamed                                              ? named
                            : values.empty() || values.front().real() != nullptr ? DType::F32
                            : values.front().flag() != nullptr                   ? DType::Bool
                                                                                 : DType::I64;
    return ofKind(ofAnyKind(call, {listValue(values), listValue(std::move(sizes))}, likeliest, literal));
}

}  // namespace

void addCreation(Builtins& builtins) {
    const auto add = [&](std::string_view names, Value (*run)(Invocation&)) {
        addBuiltin(builtins, "Tensor", names, run, Builtin::TakesUnknown);
    };
    add("zeros ones full empty zeros_device ones_device full_device empty_device", fill);
    add("random random_device random_like", random);
    add("arange arange_step arange_device arange_step_device", arange);
    add("eye diagonal", identity);
    add("tril_mask triu_mask diag_mask", triangleMask);
    add("from from_data from_data_device from_data_dtype from_floats from_ints from_bool from_bool_device", fromData);
    addOperations(builtins, "Tensor", {{"zeros_like ones_like empty_like full_like", "ss>s", fillLike}});
}

}  // namespace ember::rust::tensors
