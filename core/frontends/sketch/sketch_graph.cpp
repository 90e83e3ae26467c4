#include "core/frontends/sketch/sketch_graph.h"

#include "core/base/error.h"
#include "core/model/tree.h"
#include "core/tensor/views.h"

#include <fmt/format.h>

namespace ember::sketch {

SketchGraph::SketchGraph(const Model& checkpoint)
    : GraphBuilder({.opset = 20,
                    .nodes = {"nodes made by a sketch", 200'000},
                    .constantElements = {"elements in the constants of a sketch", 1 << 24},
                    .notesTies = true}),
      release(checkpoint.origin.writerRelease().value_or(burn::newestKnown)) {
    for (Child& entry : tensorsOf(checkpoint.tree))
        reserve(std::move(entry.name));
}

Wire SketchGraph::read(const Part& tensor) {
    const Tensor& stored = tensor.tensor();
    const DType dtype = stored.kind() == Kind::Float ? DType::F32 : stored.dtype();
    Wire wire = weight({tensor.path, stored.hasValues() ? ember::cast(stored, dtype) : stored, tensor.node->tensorId});
    wire.info.element = elementTypeOf(dtype);
    return stored.kind() == Kind::Int ? cast(wire, DType::I64) : wire;
}

Item SketchGraph::size(const Wire& x, std::int64_t axis) {
    if (const auto& fixed = x.dim(axis).number())
        return wholeNumber(*fixed);
    Wire open = apply("Gather", {apply("Shape", {x}), listLiteral({x.axis(axis)})});
    open.isNumber = true;
    return open;
}

Wire SketchGraph::sizes(const std::vector<Item>& items) {
    Wires numbers;
    for (const Item& item : items) {
        if (const Number* number = item.as<Number>(); number != nullptr && number->isWhole)
            numbers.push_back(integerLiteral(static_cast<std::int64_t>(number->value)));
        else if (const Wire* wire = item.as<Wire>(); wire != nullptr && wire->isNumber)
            numbers.push_back(*wire);
        else
            fail(ErrorCode::InvalidArgument, "a size is a whole number, not " + item.describe());
    }
    return constant(list(numbers));
}

Wire SketchGraph::sizeAsScalar(const Item& size) {
    const Number* number = size.as<Number>();
    return number != nullptr && number->isWhole ? scalar(number->value, DType::I64)
                                                : apply("Squeeze", {sizes({size}), listLiteral({0})});
}

Wire SketchGraph::count(const Item& size) {
    return apply("Range", {scalar(0, DType::I64), sizeAsScalar(size), scalar(1, DType::I64)});
}

Wire SketchGraph::take(const Wire& x, std::int64_t axis, std::int64_t index) {
    if (const auto& entries = x.dim(axis).number(); entries && (index < -*entries || index >= *entries))
        fail(ErrorCode::InvalidArgument, fmt::format("an axis of {} has no entry {}", *entries, index));
    return gather(x, axis, integerLiteral(index));
}

}  // namespace ember::sketch
