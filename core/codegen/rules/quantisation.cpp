#include "core/codegen/rules/rules.h"

#include <fmt/format.h>

namespace ember::codegen {
namespace {

DType codesIn(const ValueInfo& info) {
    const std::optional<DType> dtype = dtypeOf(info.element);
    if (!dtype || kindOf(*dtype) != Kind::Int)
        refuse(
            fmt::format("it is generated only for integer codes of 8 bits or more, and has {}", nameOf(info.element)));
    return *dtype;
}

/// A scale or a zero point as an operand of that kind: one number, a vector along the axis, or one for each block.
Expr parameter(Emitter& step, std::size_t input, Kind kind, std::size_t rank, std::int64_t along) {
    if (const std::optional<double> value = step.number(input))
        return literalOf(*value, kind);
    const Term given = step.tensor(input).as(kind);
    if (productOf(step.shape(input)).is(1))
        return given.raisedTo(rank).expr;
    const std::size_t axis = resolveAxis(along, rank);
    if (const std::int64_t block = step.integer("block_size", 0); block > 0) {
        const Term blocks = positionsAlong(step.sizeOf(0, axis), 0, 1).with("/", integer(block));
        return step.keep(given.then("select", {index(axis), blocks.expr}), "spread").expr;
    }
    return (given.rank == 1 ? laidAlong(given, axis, rank) : given.raisedTo(rank)).expr;
}

/// The codes of an input less their zero point.
Term centred(Emitter& step, std::size_t input, std::size_t zeroPoint, std::int64_t along) {
    codesIn(step.info(input));
    Term codes = step.tensor(input);
    if (!step.given(zeroPoint) || step.number(zeroPoint) == 0)
        return codes;
    return codes.with("-", parameter(step, zeroPoint, Kind::Int, codes.rank, along));
}

/// Rounds halves to even, as ONNX does.
Term quantised(Emitter& step, const Term& steps, std::size_t zeroPoint, std::int64_t along) {
    const DType dtype = codesIn(step.outputInfo());
    if (sizeOf(dtype) > 2)
        refuse("it is generated only for codes of 8 or 16 bits");
    const auto span = static_cast<double>(1 << (8 * sizeOf(dtype)));
    const double least = isSignedInteger(dtype) ? -span / 2 : 0;
    Term codes = step.keep(steps.then("round"), "rounded");
    if (step.given(zeroPoint) && step.number(zeroPoint) != 0)
        codes = codes.with("+", parameter(step, zeroPoint, Kind::Float, codes.rank, along));
    return codes.then("clamp", {real(least), real(least + span - 1)}).as(Kind::Int);
}

void quantise(Emitter& step) {
    const std::int64_t axis = step.integer("axis", 1);
    const Term x = step.tensor(0).as(Kind::Float);
    step.give(quantised(step, x.with("/", parameter(step, 1, Kind::Float, x.rank, axis)), 2, axis));
}

void dequantise(Emitter& step) {
    const std::int64_t axis = step.integer("axis", 1);
    const Term x = centred(step, 0, 2, axis).as(Kind::Float);
    step.give(x.with("*", parameter(step, 1, Kind::Float, x.rank, axis)));
}

void quantiseDynamically(Emitter& step) {
    const Term x = step.keep(step.tensor(0), "x");
    const Term low = step.keep({x.expr.method("min").method("clamp_max", {real(0)})}, "low");
    const Term high = step.keep({x.expr.method("max").method("clamp_min", {real(0)})}, "high");
    const Term width = step.keep(high.with("-", low.expr).with("/", real(255)), "width");
    const Term scale =
        step.keep(width.then("mask_fill", {width.expr.method("equal_elem", {real(0)}), real(1)}), "scale");
    const Term zero = step.keep(low.then("neg").with("/", scale.expr).then("round"), "zero_point");
    const Term rounded = step.keep(x.with("/", scale.raisedTo(x.rank).expr).then("round"), "rounded");
    step.give(rounded.with("+", zero.raisedTo(x.rank).expr).then("clamp", {real(0), real(255)}).as(Kind::Int));
    step.give(scale, 1);
    step.give(zero.as(Kind::Int), 2);
}

/// A vector of zero points has one for each row on the left, and for each column on the right.
Term integerProduct(Emitter& step, std::size_t right, std::size_t leftZero, std::size_t rightZero) {
    const Term a = step.keep(centred(step, 0, leftZero, -2), "left");
    const Term b = step.keep(centred(step, right, rightZero, -1), "right");
    return matrixProduct(a, b);
}

void quantisedProduct(Emitter& step) {
    Term product = step.keep(integerProduct(step, 3, 2, 5).as(Kind::Float), "product");
    if (step.number(1) && step.number(4) && step.number(6)) {
        const float factor =
            static_cast<float>(*step.number(1) * *step.number(4)) / static_cast<float>(*step.number(6));
        return step.give(quantised(step, product.with("*", real(factor)), 7, -2));
    }
    product = product.with("*", parameter(step, 1, Kind::Float, product.rank, -2));
    product = product.with("*", parameter(step, 4, Kind::Float, product.rank, -1));
    step.give(quantised(step, product.with("/", parameter(step, 6, Kind::Float, product.rank, -2)), 7, -2));
}

}  // namespace

void addQuantisationRules(Rules& rules) {
    rules["QuantizeLinear"] = modernOnly(quantise);
    rules["DequantizeLinear"] = modernOnly(dequantise);
    rules["DynamicQuantizeLinear"] = modernOnly(quantiseDynamically);
    rules["MatMulInteger"] = modernOnly([](Emitter& step) { step.give(integerProduct(step, 1, 2, 3)); });
    rules["QLinearMatMul"] = modernOnly(quantisedProduct);
}

}  // namespace ember::codegen
