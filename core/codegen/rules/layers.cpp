#include "core/codegen/rules/rules.h"
#include "core/tensor/views.h"

#include <algorithm>

namespace ember::codegen {
namespace {

/// `weight` is [in, out].
Term linear(Emitter& step, const Term& x, const Tensor& weight, const Tensor* bias) {
    Module module("Linear<B>", "linear",
                  {setting("d_input", weight.shape()[0]), setting("d_output", weight.shape()[1])});
    module.set("bias", atom("false"), bias == nullptr);
    module.params = {{"weight", weight}};
    if (bias != nullptr)
        module.params.emplace_back("bias", reshaped(*bias, {bias->elementCount()}));
    return step.apply(std::move(module), x);
}

void matMul(Emitter& step) {
    if (const Tensor* weight = step.constant(1);
        weight != nullptr && weight->rank() == 2 && step.kind(1) == Kind::Float)
        return step.give(linear(step, step.tensor(0), *weight, step.constant(2)));
    if (step.kind(0) != Kind::Float)
        step.requireModern("a product of integer matrices");
    const Term left = step.tensor(0);
    step.give(matrixProduct(left, step.tensor(1)));
}

void gemm(Emitter& step) {
    if (step.kind(0) != Kind::Float || step.rank(0) != 2)
        refuse("Gemm is generated only for matrices of floats");
    const auto matrix = [&](std::size_t input, std::string_view transposed) {
        return step.flag(transposed) ? step.tensor(input).swapped(0, 1) : step.tensor(input);
    };
    const auto scaled = [&](const Term& term, std::string_view factor) {
        return step.real(factor, 1) == 1 ? term : term.with("*", real(step.real(factor, 1)));
    };
    Term product = matrix(0, "transA");
    bool addsC = step.given(2) && step.real("beta", 1) != 0;
    if (const Tensor* stored = step.constant(1)) {
        const Tensor weight = step.flag("transB") ? permuted(*stored, {1, 0}) : *stored;
        const Tensor* bias = step.constant(2);
        const bool isBias = bias != nullptr && bias->rank() > 0 && bias->shape().back() == weight.shape()[1] &&
                            bias->elementCount() == weight.shape()[1] && step.real("alpha", 1) == 1 &&
                            step.real("beta", 1) == 1;
        product = linear(step, product, weight, isBias ? bias : nullptr);
        addsC = addsC && !isBias;
    } else {
        product = product.then("matmul", {matrix(1, "transB").expr});
    }
    product = scaled(product, "alpha");
    step.give(addsC ? step.keep(product, "product").with("+", scaled(step.tensor(2, 2), "beta").expr) : product);
}

void parametricRelu(Emitter& step) {
    const Term x = step.keep(step.tensor(0), "x");
    const Tensor* slope = step.constant(1);
    const std::uint64_t count = slope != nullptr ? slope->elementCount() : 0;
    const bool isPerChannel = slope != nullptr && x.rank >= 2 && slope->rank() + 1 >= x.rank &&
                              slope->shape()[slope->rank() + 1 - x.rank] == count;
    if (x.kind != Kind::Float || choosesByProducts(step, x.kind) || (count != 1 && !isPerChannel)) {
        const Expr zero = literalOf(0, x.kind);
        const Term below = x.then("clamp_max", {zero}).with("*", step.tensor(1, x.rank).expr);
        return step.give(x.then("clamp_min", {zero}).with("+", step.keep(below, "below_zero").expr));
    }
    Module module("PRelu<B>", "prelu", {});
    module.set("num_parameters", setting("channels", count), count != 1);
    module.params = {{"alpha", reshaped(*slope, {count})}};
    step.give(step.apply(std::move(module), x));
}

void dropout(Emitter& step) {
    if (step.given(2) && step.number(2) != 0)
        refuse("Burn's Dropout trains when the backend does, and not by an input");
    const std::optional<double> ratio = step.given(1) ? step.number(1) : step.real("ratio", 0.5F);
    const Term x = step.tensor(0);
    if (step.wants(1)) {  // the mask of inference, with which the layer cannot train
        step.give(created("ones", {shapeOf(step.sizesOf(0))}, Kind::Int, x.rank).as(step.outputKind(1)), 1);
        return step.give(x);
    }
    step.give(ratio > 0 && ratio < 1 ? step.apply(Module("Dropout", "dropout", {real(*ratio)}), x) : x);
}

void determinant(Emitter& step) {
    const std::size_t rank = step.rank(0);
    const Term matrices = rank == 2 ? step.tensor(0).raisedTo(3) : step.tensor(0).flattened(0, rank - 3);
    const Term all{call("determinants", {matrices.expr})};
    Sizes sizes = step.sizesOf(0);
    sizes.erase(sizes.end() - 2, sizes.end());
    step.give(rank <= 3 ? all : all.reshaped(shapeOf(sizes)));
}

}  // namespace

Term matrixProduct(const Term& left, const Term& right) {
    // A vector is a row on the left and a column on the right, and that axis is dropped from the product.
    const std::size_t rank = std::max({left.rank, right.rank, std::size_t{2}});
    Axes added;
    if (left.rank == 1)
        added.push_back(rank - 2);
    if (right.rank == 1)
        added.push_back(rank - 1);
    const Term columns = right.rank == 1 ? right.unsqueezed({1}) : right;
    return left.raisedTo(rank).then("matmul", {columns.raisedTo(rank).expr}).squeezed(added);
}

void addLayerRules(Rules& rules) {
    rules["MatMul"] = matMul;
    rules["Gemm"] = gemm;
    rules["Det"] = modernOnly(determinant);
    rules["PRelu"] = parametricRelu;
    rules["Dropout"] = dropout;
}

}  // namespace ember::codegen
