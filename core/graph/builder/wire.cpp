#include "core/graph/builder/wire.h"

#include "core/base/error.h"
#include "core/tensor/views.h"

#include <fmt/format.h>

#include <algorithm>

namespace ember {
namespace {

Tensor integerTensor(Shape shape, const Integers& values) {
    return {DType::I64, std::move(shape), Bytes::copyOf(std::as_bytes(std::span(values)))};
}

Wire numberOf(DType dtype) {
    return {.info = tensorInfo(elementTypeOf(dtype), SymbolicShape()), .isNumber = true};
}

}  // namespace

DType Wire::dtype() const {
    const std::optional<DType> known = dtypeOf(info.element);
    if (!known)
        fail(ErrorCode::InvalidArgument, fmt::format("a graph cannot compute in {}", nameOf(info.element)));
    return *known;
}

std::int64_t Wire::axis(std::int64_t index, std::int64_t extra) const {
    const std::int64_t count = rank() + extra;
    if (index < -count || index >= count)
        fail(ErrorCode::InvalidArgument, fmt::format("{} has no axis {}", formatType(typeOf(info)), index));
    return index < 0 ? index + count : index;
}

Integers Wire::axes(Integers indices) const {
    for (std::int64_t& index : indices)
        index = axis(index);
    return indices;
}

bool Wire::isKnown() const {
    return name.empty() && isGiven() && rank() == 0 && (info.reals || info.integers);
}

double Wire::number() const {
    return info.reals ? info.reals->front() : static_cast<double>(integer().number().value());
}

SymbolicDim Wire::integer() const {
    return info.integers && (rank() == 0 || isNumber) ? info.integers->front() : SymbolicDim();
}

SymbolicDim Wire::asSize() const {
    if (kindOf(dtype()) != Kind::Int || (rank() != 0 && !isNumber))
        fail(ErrorCode::InvalidArgument, "a size or an index is not an integer");
    return integer();
}

Wire integerLiteral(std::int64_t value) {
    Wire wire = numberOf(DType::I64);
    wire.info.integers = SymbolicShape{value};
    return wire;
}

Wire realLiteral(double value, DType dtype) {
    Wire wire = numberOf(dtype);
    wire.info.reals = std::vector{value};
    return wire;
}

Wire boolLiteral(bool value) {
    Wire wire = numberOf(DType::Bool);
    wire.info.integers = SymbolicShape{value ? 1 : 0};
    return wire;
}

Wire listLiteral(const Integers& values) {
    return tensorLiteral(integerTensor({values.size()}, values));
}

Wire tensorLiteral(const Tensor& tensor) {
    return {.info = infoOf(tensor), .stored = std::make_shared<const Tensor>(tensor)};
}

Tensor tensorOfLiteral(const Wire& literal) {
    if (literal.stored)
        return *literal.stored;
    if (const std::optional<std::int64_t> whole = literal.integer().number(); whole && literal.dtype() == DType::I64)
        return integerTensor({}, {*whole});
    return tensorOf(literal.dtype(), {}, {literal.number()});
}

SymbolicShape shapeFrom(const Wires& sizes) {
    SymbolicShape shape(sizes.size());
    std::ranges::transform(sizes, shape.begin(), &Wire::asSize);
    return shape;
}

}  // namespace ember
