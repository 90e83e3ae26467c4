#include "core/frontends/rust/tensors/open_tensor.h"

#include "core/base/text.h"
#include "core/frontends/rust/language/interpreter.h"

#include <fmt/format.h>

#include <utility>

namespace ember::rust::tensors {
namespace {

std::string_view kindName(DType kind) {
    return kind == DType::F32 ? "floats" : kind == DType::I64 ? "integers" : "bools";
}

void requireAgreement(const TensorType& found, const TensorType& wanted) {
    if (found.rank && wanted.rank && found.rank != wanted.rank)
        fail(ErrorCode::Unsupported, fmt::format("this needs a tensor of {}, and has one of {}",
                                                 counted(*wanted.rank, "axis", "axes"), *found.rank));
    if (found.kind && wanted.kind && found.kind != wanted.kind)
        fail(ErrorCode::Unsupported, fmt::format("this needs a tensor of {}, and has one of {}", kindName(*wanted.kind),
                                                 kindName(*found.kind)));
}

Value made(Interpreter& interpreter, const TensorValue& tensor) {
    const OpenTensor& open = *tensor.open;
    const bool isDraft = open.hasDraft && (!open.type.kind || open.type.kind == wireIn(tensor).dtype());
    Value result = tensorValue(isDraft ? tensor.traced : open.make(interpreter, open.type));
    requireAgreement(typeOfValue(result), open.type);
    return result;
}

}  // namespace

TensorType typeIn(const KnownType& type) {
    if (type.name != "Tensor")
        return {};
    const std::string& kind = type.argument(1).name;
    return {type.argument(0).number, kind == "Float"  ? std::optional(DType::F32)
                                     : kind == "Int"  ? std::optional(DType::I64)
                                     : kind == "Bool" ? std::optional(DType::Bool)
                                                      : std::nullopt};
}

const Wire& wireIn(const TensorValue& tensor) {
    const Wire* wire = tensor.traced.item.first().as<Wire>();
    if (wire == nullptr)
        fail(ErrorCode::Internal, "a tensor is " + tensor.traced.item.describe());
    return *wire;
}

TensorType typeOfValue(const Value& value) {
    const TensorValue* tensor = value.tensor();
    if (tensor == nullptr)
        return {};
    return tensor->open ? tensor->open->type : TensorType{wireIn(*tensor).rank(), wireIn(*tensor).dtype()};
}

Value openTensor(Traced draft, OpenTensor open) {
    constexpr std::size_t mostSteps = 200;
    if (open.steps > mostSteps)
        fail(ErrorCode::Unsupported,
             fmt::format("the type of what {} gives is still open after {} operations", open.origin, mostSteps),
             "Write the tensor's type where it is made.");
    return std::make_shared<const TensorValue>(
        TensorValue{std::move(draft), std::make_shared<const OpenTensor>(std::move(open))});
}

Value narrowed(Interpreter& interpreter, const Value& value, const TensorType& type) {
    const TensorValue* tensor = value.tensor();
    requireAgreement(typeOfValue(value), type);
    if (tensor == nullptr || !tensor->open)
        return value;
    tensor->open->type = tensor->open->type | type;
    return tensor->open->type.isWhole() ? made(interpreter, *tensor) : value;
}

Value closed(Interpreter& interpreter, const Value& value, const TensorType& type) {
    Value result = narrowed(interpreter, value, type);
    const TensorValue* tensor = result.tensor();
    if (tensor == nullptr || !tensor->open)
        return result;
    const OpenTensor& open = *tensor->open;
    if (open.type.rank)
        return made(interpreter, *tensor);
    if (open.wanted)
        throw Undecided(*open.wanted, interpreter.here());
    fail(ErrorCode::Unsupported,
         fmt::format("this needs the rank of what {} gives, and only a later use tells it", open.origin),
         fmt::format("Write the rank there, as in {}::<4>().", open.origin));
}

}  // namespace ember::rust::tensors
