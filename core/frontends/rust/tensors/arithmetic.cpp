// What works on each element, and what reduces an axis.
#include "core/frontends/rust/tensors/operation.h"

#include <cmath>
#include <utility>

namespace ember::rust::tensors {
namespace {

constexpr int gluTakesWrongParts = 19;

auto sign(std::string_view spelling) {
    return [spelling](Operands& operands) {
        const Traced left = operands.element(0);
        Traced right = operands.element(1);
        if (right.item.as<bool>() != nullptr)
            right = operands.call("tensor", {right}, {{"dtype", tracedKind(DType::Bool)}});
        return tensorValue(operands.interpreter.tracer().sign(spelling, left, right));
    };
}

auto prefix(std::string_view spelling) {
    return [spelling](Operands& operands) {
        return tensorValue(operands.interpreter.tracer().sign(spelling, operands.traced(0)));
    };
}

/// The method that takes a scalar has the name of the word, and an ending.
Value withoutEnding(Operands& operands) {
    const std::string_view name = operands.name;
    return word(name.substr(0, name.rfind('_')))(operands);
}

Value power(Operands& operands) {
    if (operands.wire().isFloat() && operands.name == "powi_scalar")
        return operands.tensor("pow", {operands.traced(0), elementOf(operands.interpreter, operands[1], DType::I64)});
    if (operands.wire().isFloat() && operands.name == "powi")
        return operands.tensor("pow", {operands.traced(0), operands.call("trunc", {operands.traced(1)})});
    // Backends do not agree on a fractional power of integers.
    const bool isWhole = operands.name.starts_with("powi") || operands[1].real() == nullptr ||
                         operands[1].real()->value == std::trunc(operands[1].real()->value);
    return operands.tensor("pow", {operands.traced(0), isWhole ? operands.element(1) : operands.traced(1)});
}

Value clampOneSide(Operands& operands) {
    return operands.tensor("clamp", {operands.traced(0)},
                           {{operands.name.substr(operands.name.find('_') + 1), operands.element(1)}});
}

Value converted(Operands& operands, DType kind) {
    if (operands.wire().dtype() == kind)
        return operands[0];
    return operands.tensor(kind == DType::F32 ? "float" : kind == DType::I64 ? "int" : "bool", {operands.traced(0)});
}

/// `sum_dims` and its like.
Value alongSeveral(Operands& operands) {
    const Integers axes = operands.integers(1);
    const std::string_view name = operands.name.substr(0, operands.name.size() - 1);
    return axes.empty() ? operands[0] : operands.tensor(name, {operands.traced(0), tracedIntegers(axes)});
}

Value variance(Operands& operands) {
    return operands.tensor("var", {operands.traced(0), operands.traced(1)},
                           {{"correction", tracedInteger(operands.name == "var" ? 1 : 0)}});
}

/// `sort`, `argsort`, `topk` and their variants.
Value ranked(Operands& operands) {
    const std::string_view name = operands.name;
    Values both =
        name.find("topk") != std::string_view::npos
            ? operands.tensors("topk", {operands.traced(0), operands.traced(1), operands.traced(2)})
            : operands.tensors("sort", {operands.traced(0), operands.traced(1)},
                               {{"descending", tracedFlag(name.find("descending") != std::string_view::npos)}});
    return name.ends_with("indices") ? tupleValue(std::move(both)) : both[name.starts_with("arg") ? 1 : 0];
}

Value glu(Operands& operands) {
    if (operands.interpreter.tracer().release().minor == gluTakesWrongParts)
        fail(ErrorCode::Unsupported, "glu of Burn 0.19 cuts the wrong axes, and is not followed",
             "Use a later release.");
    return word()(operands);
}

}  // namespace

void addArithmetic(Builtins& builtins) {
    addOperations(
        builtins, "Tensor",
        {
            {"add add_scalar", "ss>s", sign("+")},
            {"sub sub_scalar", "ss>s", sign("-")},
            {"mul mul_scalar", "ss>s", sign("*")},
            {"div div_scalar", "ss>s", sign("/")},
            {"fmod fmod_scalar", "ff>s", sign("%")},
            {"rem remainder remainder_scalar", "ss>s", word("remainder")},
            {"neg", "s>s", prefix("-")},
            {"equal equal_elem equal_scalar", "ss>m", sign("==")},
            {"not_equal not_equal_elem not_equal_scalar", "ss>m", sign("!=")},
            {"lower lower_elem lower_scalar", "ss>m", sign("<")},
            {"lower_equal lower_equal_elem lower_equal_scalar", "ss>m", sign("<=")},
            {"greater greater_elem greater_scalar", "ss>m", sign(">")},
            {"greater_equal greater_equal_elem greater_equal_scalar", "ss>m", sign(">=")},
            {"not bool_not", "b>s", prefix("!")},
            {"bitand bool_and", "bb>s", word("bool_and")},
            {"bitor bool_or", "bb>s", word("bool_or")},
            {"bitxor bool_xor", "bb>s", word("bool_xor")},
            {"bitwise_and bitwise_or bitwise_xor bitwise_left_shift bitwise_right_shift", "nn>s", word()},
            {"bitwise_and_scalar bitwise_or_scalar bitwise_xor_scalar bitwise_left_shift_scalar "
             "bitwise_right_shift_scalar",
             "nn>s", withoutEnding},
            {"exp log log1p sqrt recip erf sin cos tan sinh cosh tanh asin acos atan asinh acosh atanh floor "
             "ceil round trunc",
             "f>s", word()},
            {"atan2", "ff>s", word()},
            {"abs sign", "s>s", word()},
            {"is_nan is_inf", "f>m", word()},
            {"powf powf_scalar powi powi_scalar", "ss>s", power},
            {"clamp", "sss>s", word()},
            {"clamp_min clamp_max", "ss>s", clampOneSide},
            {"min_pair max_pair", "ss>s", word()},
            {"mask_where mask_fill", "sms>s", word("mask_where")},
            {"matmul", "ss>r", word()},
            {"float", "s>f", [](Operands& operands) { return converted(operands, DType::F32); }},
            {"int", "s>i", [](Operands& operands) { return converted(operands, DType::I64); }},
            {"bool", "s>m", [](Operands& operands) { return converted(operands, DType::Bool); }},
            {"cast", "s.>.", [](Operands& operands) { return converted(operands, kindOfDType(operands[1])); }},
            {"sum mean prod max min", "s>k", word()},
            {"any all", "s>.", word()},
            {"sum_dim mean_dim prod_dim max_dim min_dim cumsum cumprod cummax cummin", "s.>r", word()},
            {"sum_dims mean_dims prod_dims max_dims min_dims", "s.>r", alongSeveral},
            {"any_dim all_dim", "s.>m", word()},
            {"argmax argmin", "s.>i", word()},
            {"var var_bias", "f.>r", variance},
            {"sort sort_descending topk", "s>r", ranked},
            {"argsort argsort_descending argtopk", "s>i", ranked},
            {"sort_with_indices sort_descending_with_indices topk_with_indices", "s>.", ranked},
        });
    addOperations(
        builtins, "activation",
        {
            {"relu gelu gelu_approximate sigmoid log_sigmoid tanh silu mish selu elu celu leaky_relu hard_sigmoid "
             "hard_swish softplus softsign thresholded_relu hard_shrink soft_shrink shrink softmax log_softmax "
             "softmin quiet_softmax",
             "f>s", word()},
            {"glu", "f>r", glu},
        });
}

}  // namespace ember::rust::tensors
