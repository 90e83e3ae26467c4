#include "core/frontends/sketch/sketch_graph.h"

#include "core/base/error.h"
#include "core/graph/decoding.h"
#include "core/mapping/hub/hub_view.h"
#include "core/model/tree.h"
#include "core/tensor/views.h"

#include <fmt/format.h>

namespace ember::sketch {
namespace {

/// The nodes that lead from a GGUF's tensor to transformers'. The runtime folds them, or packs the matrix accordingly.
Wire restored(SketchGraph& graph, const StoredAs& stored, const Shape& shape) {
    Wire wire = graph.read({stored.path, stored.node.get()});
    if (!stored.rows.empty())
        wire = graph.gather(wire, 0, listLiteral(stored.rows));
    if (!stored.columns.empty())
        wire = graph.gather(wire, 1, listLiteral(stored.columns));
    if (stored.isTransposed)
        wire = graph.permute(wire, {1, 0});
    if (stored.offset != 0)
        wire = graph.apply("Add", {wire, graph.scalar(stored.offset)});
    if (stored.isLogOfNegated)
        wire = graph.apply("Log", {graph.apply("Neg", {wire})});
    return fixedShapeOf(wire.info) == shape ? wire : graph.reshape(wire, {shape.begin(), shape.end()});
}

}  // namespace

SketchGraph::SketchGraph(const Model& checkpoint, Layout layout)
    : GraphBuilder({.opset = layout == Layout::Burn ? 20 : 23,
                    .nodes = {"nodes made by a sketch", 200'000},
                    .constantElements = {"elements in the constants of a sketch", 1 << 24},
                    .notesTies = true}),
      release(checkpoint.origin.writerRelease().value_or(burn::newestKnown)), layout(layout) {
    for (Child& entry : tensorsOf(checkpoint.tree))
        reserve(std::move(entry.name));
}

Wire SketchGraph::read(const Part& tensor) {
    const Tensor& stored = tensor.tensor();
    if (const auto* other = dynamic_cast<const StoredAs*>(tensor.node->details.get()))
        return restored(*this, *other, stored.shape());
    const DType dtype = stored.kind() == Kind::Float ? DType::F32 : stored.dtype();
    Wire wire = weight({tensor.path, stored.hasValues() ? ember::cast(stored, dtype) : stored, tensor.node->tensorId});
    wire.info.element = elementTypeOf(dtype);
    return stored.kind() == Kind::Int ? cast(wire, DType::I64) : wire;
}

Wire SketchGraph::sequenceLength(const Wire& positions) {
    if (!options.decodes)
        return apply("Add", {reduce("ReduceMax", reshape(positions, {-1}), {0}), scalar(1, DType::I64)});
    const std::string name(decoding::length);
    if (!shared.contains(name))
        shared.emplace(name, input(name, DType::I64, {1}));
    return shared.at(name);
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
