// What Rust reads of a tensor, and TensorData.
#include "core/frontends/rust/tensors/operation.h"

#include "core/base/limits.h"
#include "core/base/text.h"
#include "core/frontends/rust/tensors/tensors.h"

#include <fmt/format.h>

#include <algorithm>
#include <span>
#include <utility>

namespace ember::rust::tensors {
namespace {

constexpr int dataHasPlainShape = 14;
constexpr int dataHasShapeAgain = 21;

Value dims(Invocation& call) {
    const std::optional<std::int64_t> rank = call.expected.name == "[]" ? call.expected.number : std::nullopt;
    std::optional<Values> sizes = shapeOf(call.interpreter, narrowed(call.interpreter, call[0], {rank, {}}));
    if (!sizes && call[0].unknown() != nullptr)
        return fromUnknown(call[0]);
    if (!sizes)
        fail(ErrorCode::Unsupported, fmt::format("{} needs a tensor, not {}", call.name, call[0].describe()));
    if (call.name == "rank")
        return integerValue(std::ssize(*sizes));
    const Value list = listValue(std::move(*sizes));
    return call.name == "shape" ? call.interpreter.make("Shape", "", {list}) : list;
}

/// A few integers become sizes, which the graph computes. That is how generated code reads a shape from a tensor.
std::optional<Values> valuesOf(const Operands& operands, bool isScalar) {
    constexpr std::int64_t mostSizes = 8;
    const Wire& x = operands.wire();
    Values values;
    if (x.isFloat()) {
        for (const double real : x.info.reals.value_or(std::vector<double>()))
            values.emplace_back(Real{static_cast<float>(real), true});
        return x.info.reals ? std::optional(values) : std::nullopt;
    }
    const std::int64_t count = productOf(x.shape()).number().value_or(isScalar ? 1 : INT64_MAX);
    if (!x.info.integers && count > mostSizes)
        return std::nullopt;
    for (const SymbolicDim& element : x.info.integers ? *x.info.integers : SymbolicShape(count)) {
        if (element.number()) {
            values.push_back(x.dtype() == DType::Bool ? Value(!element.is(0)) : integerValue(*element.number(), ""));
            continue;
        }
        if (x.dtype() == DType::Bool)
            return std::nullopt;
        Traced one = operands.traced(0);
        if (count != 1) {
            one = operands.call("reshape", {one, tracedList({tracedInteger(-1)})});
            one = operands.call("take", {one, tracedInteger(0), tracedInteger(std::ssize(values))});
        }
        values.push_back(sizeValue(operands.call("as_size", {one})));
    }
    return values;
}

Value makeData(Interpreter& interpreter, Value values, const Value& sizes) {
    const bool isPlain = interpreter.since(dataHasPlainShape) && !interpreter.since(dataHasShapeAgain);
    return interpreter.make("TensorData", "",
                            {std::move(values), isPlain ? sizes : interpreter.make("Shape", "", {sizes})});
}

Value asElement(Interpreter& interpreter, const Value& value, const KnownType& type) {
    return type.isKnown() && value.unknown() == nullptr ? interpreter.callMethod("elem", {value}, type) : value;
}

Value asElements(Interpreter& interpreter, const Value& values, const KnownType& type) {
    if (values.unknown() != nullptr || !type.isKnown())
        return values;
    Values converted = interpreter.elements(values);
    for (Value& value : converted)
        value = asElement(interpreter, value, type);
    return listValue(std::move(converted));
}

/// `into_scalar`, `into_data` and their variants.
Value read(Invocation& call) {
    Interpreter& interpreter = call.interpreter;
    const Operands operands{interpreter, call.name, {closed(interpreter, call[0])}, {}};
    const auto mentions = [&](std::string_view part) { return call.name.find(part) != std::string_view::npos; };
    for (const SymbolicDim& size : mentions("scalar") ? operands.wire().shape() : SymbolicShape())
        interpreter.tracer().expectEqual(size, 1);
    const std::optional<Values> values = valuesOf(operands, mentions("scalar"));
    if (!values) {
        // Only what keeps the tensor's own values still stands for it.
        const bool isFloat =
            operands.wire().isFloat() && (call.generics.empty() || call.generics.front().name == "f32");
        const bool isPlain = call.name == "into_data" || call.name == "to_data" ||
                             (call.name == "into_scalar" && isFloat &&
                              (!call.expected.isKnown() || isInWordList(call.expected.name, "f32 f64 Tensor")));
        Value unread = unreadValues(interpreter, operands[0], call.name);
        return isPlain ? unread : fromUnknown(unread);
    }
    const KnownType type = !call.generics.empty()       ? call.generics.front()
                           : call.name == "into_scalar" ? call.expected
                                                        : KnownType();
    Value result = asElements(interpreter, listValue(*values), type);
    if (mentions("scalar")) {
        result = Value(result.items()->front());
    } else if (!mentions("vec")) {
        result = makeData(interpreter, result, listValue(shapeOf(interpreter, operands[0]).value()));
    }
    return mentions("try_") ? interpreter.make("Result", "Ok", {result}) : result;
}

void flattenInto(Values& values, std::span<const Value> sizes, const Value& nested) {
    const Values* items = nested.items();
    if (sizes.empty() != (items == nullptr) || (items != nullptr && !dimIn(sizes.front()).is(std::ssize(*items))))
        fail(ErrorCode::Unsupported, "a tensor cannot be made of rows of different lengths");
    if (items == nullptr) {
        values.push_back(nested.plain());
        return;
    }
    for (const Value& item : *items)
        flattenInto(values, sizes.subspan(1), item);
}

Value elementsOfData(Invocation& call) {
    Interpreter& interpreter = call.interpreter;
    const Object& data = *call[0].object();
    const Value values =
        asElements(interpreter, data.fields[0], call.generics.empty() ? KnownType() : call.generics.front());
    if (call.name == "convert")
        return interpreter.make("TensorData", "", {values, data.fields[1]});
    return call.name == "iter" ? interpreter.callMethod("into_iter", {values})
                               : interpreter.make("Result", "Ok", {values});
}

Value dtype(Operands& operands) {
    const DType kind = operands.wire().dtype();
    if (kind == DType::Bool)
        return operands.interpreter.make("DType", "Bool", operands.interpreter.since(21) ? Values{Value()} : Values());
    return operands.interpreter.make("DType", kind == DType::F32 ? "F32" : "I64", {});
}

/// `elem::<f32>()` leaves a float that `into_scalar` has read as it is.
Value unreadElement(Invocation& call) {
    const bool isFloat = !call.generics.empty() && isInWordList(call.generics.front().name, "f32 f64");
    return isFloat ? call[0] : fromUnknown(call[0]);
}

Value device(Invocation& call) {
    Unknown unknown = *call.interpreter.unknown("a device is only known in a run").unknown();
    unknown.type.name = "Device";
    return unknownValue(std::move(unknown));
}

Value inPlace(Invocation& call) {
    Value changed = call.interpreter.call(call[1], {call[0]});
    call.change() = std::move(changed);
    return {};
}

}  // namespace

Value dataOf(Interpreter& interpreter, const Value& nested) {
    constexpr Limit mostValues{"values in a tensor that Rust code writes out", std::uint64_t{1} << 23};
    std::uint64_t count = 1;
    Values sizes;
    for (const Values* items = nested.items(); items != nullptr;
         items = items->empty() ? nullptr : items->front().items()) {
        sizes.push_back(integerValue(std::ssize(*items)));
        mostValues.check(count *= std::max<std::size_t>(items->size(), 1));
    }
    limits::rank.check(sizes.size());
    interpreter.spend(count);
    Values values;
    flattenInto(values, sizes, nested);
    return makeData(interpreter, listValue(std::move(values)), listValue(std::move(sizes)));
}

void addData(Builtins& builtins) {
    addBuiltin(builtins, "Tensor", "dims shape rank", dims, Builtin::TakesUnknown);
    addBuiltin(builtins, "TensorElement", "elem", unreadElement, Builtin::TakesUnknown);
    addBuiltin(builtins, "Tensor", "device", device, Builtin::TakesUnknown);
    addBuiltin(
        builtins, "Tensor",
        "to_device fork detach inner from_inner require_grad set_require_grad no_grad without_autodiff dequantize "
        "to_full_precision into_full_precision from_full_precision",
        [](Invocation& call) { return call[0]; }, Builtin::TakesUnknown);
    addBuiltin(builtins, "Tensor", "is_require_grad", [](Invocation&) { return Value(false); }, Builtin::TakesUnknown);
    addBuiltin(builtins, "Tensor", "inplace", inPlace, Builtin::Changes);
    addBuiltin(builtins, "Tensor",
               "into_scalar try_into_scalar into_data to_data try_into_data try_to_data into_data_as to_data_as "
               "try_into_data_as try_to_data_as try_into_vec_as try_to_vec_as",
               read);
    addOperations(builtins, "Tensor", {{"dtype", "s>.", dtype}});
    addBuiltin(builtins, "TensorData", "from",
               [](Invocation& call) { return call[0].is("TensorData") ? call[0] : dataOf(call.interpreter, call[0]); });
    addBuiltin(
        builtins, "TensorData", "new",
        [](Invocation& call) {
            return makeData(call.interpreter, call[0],
                            call[1].is("Shape") ? call[1].object()->fields.front() : call[1]);
        },
        Builtin::TakesUnknown);
    addBuiltin(builtins, "TensorData",
               "convert iter to_vec into_vec as_slice try_to_vec try_into_vec try_to_vec_as try_into_vec_as",
               elementsOfData);
}

}  // namespace ember::rust::tensors
