#include "core/runtime/input_check.h"

#include "core/base/error.h"
#include "core/base/text.h"
#include "core/base/transformed.h"
#include "core/runtime/engine/array.h"
#include "core/tensor/legend.h"

#include <fmt/format.h>

#include <algorithm>

namespace ember::runtime {
namespace {

bool hasShape(const Tensor& tensor, const ValueType& type) {
    return !type.shape ||
           std::ranges::equal(*type.shape, tensor.shape(), [](const Dimension& axis, std::uint64_t size) {
               return axis.size.value_or(size) == size;
           });
}

/// No file format but ONNX's own has types of less than a byte, so those may come widened.
bool hasElement(const Tensor& tensor, const ValueType& type) {
    const Tensor* keys = keysOf(tensor);
    if (type.form == ValueType::Form::Map)
        return keys != nullptr && elementTypeOf(*keys) == type.element && !type.inner.empty() &&
               hasElement(valuesOfMaps(tensor), type.inner[0]);
    if (keys != nullptr || type.form == ValueType::Form::Sequence)
        return false;
    if (type.element == ElementType::String || elementTypeOf(tensor) == ElementType::String)
        return type.element == elementTypeOf(tensor) || type.element == ElementType::Unknown;
    return tensor.hasValues() &&
           (type.element == ElementType::Unknown || tensor.dtype() == describeArray(type.element, {}).dtype);
}

std::string describe(const std::vector<Value>& values) {
    std::vector<std::string> parts = transformed(
        values, [&](const Value& value) { return fmt::format("'{}' ({})", value.name, formatType(value.type)); });
    return parts.empty() ? "nothing" : join(parts, ", ");
}

}  // namespace

void checkInputTypes(const Graph& graph, const Inputs& inputs) {
    for (const auto& [name, tensor] : inputs) {
        const auto input = std::ranges::find(graph.inputs, name, &Value::name);
        if (input == graph.inputs.end())
            fail(ErrorCode::InvalidArgument, fmt::format("the graph has no input '{}'", name),
                 fmt::format("It takes {}.", describe(graph.requiredInputs())));
        if (!hasElement(tensor, input->type) || !hasShape(tensor, input->type))
            fail(ErrorCode::InvalidArgument,
                 fmt::format("the input '{}' must be {}, but {} {} was given", name, formatType(input->type),
                             tensor.typeName(), formatShape(tensor.shape())),
                 hasShape(tensor, input->type) ? "Convert the tensor to that dtype." : "Give a tensor of that shape.");
    }
    std::vector<Value> missing = graph.requiredInputs();
    std::erase_if(missing, [&](const Value& input) { return inputs.contains(input.name); });
    if (!missing.empty())
        fail(ErrorCode::InvalidArgument, "no value was given for " + describe(missing), "Give every input a value.");
}

std::string disagreementOf(const Graph& graph, const Inputs& inputs) {
    std::map<std::string, std::pair<std::uint64_t, std::string>> seen;
    for (const Value& input : graph.inputs) {
        const auto given = inputs.find(input.name);
        if (given == inputs.end() || !input.type.shape || !hasShape(given->second, input.type))
            continue;
        for (std::size_t axis = 0; axis < given->second.rank(); ++axis) {
            const std::string& symbol = (*input.type.shape)[axis].symbol;
            const std::uint64_t size = given->second.shape()[axis];
            const auto& [first, owner] = seen.try_emplace(symbol, size, input.name).first->second;
            if (!symbol.empty() && first != size)
                return fmt::format("the axis '{}' is {} in '{}' and {} in '{}'", symbol, first, owner, size,
                                   input.name);
        }
    }
    return {};
}

}  // namespace ember::runtime
