#include "core/graph/rules/families.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <utility>

namespace ember::rules {
namespace {

using enum ElementType;

using IntegerRule = SymbolicDim (*)(const SymbolicDim&, const SymbolicDim&);
using RealRule = double (*)(double, double);

void broadcastAll(NodeView& node) {
    if (node.opset < 7 && node.flag("broadcast"))
        return likeInput(node);
    SymbolicShape shape = node.shape(0);
    for (std::size_t index = 1; index < node.inputCount(); ++index)
        shape = broadcast(shape, node.shape(index));
    node.setShape(std::move(shape));
}

void variadic(NodeView& node) {
    node.requireOneElementType();
    if (node.output().element == Unknown)
        node.output().element = node.input(node.inputCount() - 1).element;
    broadcastAll(node);
}

void binary(NodeView& node) {
    node.input(1);
    variadic(node);
}

void compare(NodeView& node) {
    node.output().element = Bool;
    binary(node);
}

/// Elements are followed where each operand is whole or a single number, as it is in the arithmetic of shapes.
template <typename List>
bool spreads(const std::optional<List>& elements, const NodeView& node) {
    return elements &&
           (elements->size() == 1 || productOf(*node.outputs[0].shape).is(static_cast<std::int64_t>(elements->size())));
}

template <typename List, typename Rule>
std::optional<List> combine(const NodeView& node, std::optional<List> ValueInfo::* member, Rule rule) {
    std::optional<List> result;
    for (std::size_t input = 0; input < node.inputCount(); ++input) {
        const std::optional<List>& next = node.input(input).*member;
        if (!spreads(next, node))
            return std::nullopt;
        if (!result) {
            result = next;
            continue;
        }
        List combined(result->size() == 1 ? next->size() : result->size());
        for (std::size_t index = 0; index < combined.size(); ++index)
            combined[index] = rule((*result)[index % result->size()], (*next)[index % next->size()]);
        result = std::move(combined);
    }
    return result;
}

/// Drops what the output's type would round or wrap in a way that is not followed here.
void fitToType(ValueInfo& info) {
    if (info.reals && info.element == F32)
        std::ranges::for_each(*info.reals, [](double& real) { real = static_cast<float>(real); });
    else if (info.element != F64)
        info.reals.reset();
    if (info.element != I64 && info.element != I32 && info.element != Bool)
        info.integers.reset();
    if (!info.integers || info.element != I32)
        return;
    for (SymbolicDim& element : *info.integers) {
        if (element.number() && !std::in_range<std::int32_t>(*element.number()))
            element = {};
    }
}

void follow(NodeView& node, IntegerRule onIntegers, RealRule onReals = nullptr) {
    node.output().integers = combine(node, &ValueInfo::integers, onIntegers);
    if (onReals != nullptr)
        node.output().reals = combine(node, &ValueInfo::reals, onReals);
    fitToType(node.output());
}

template <typename Operation>
void arithmetic(NodeView& node) {
    const IntegerRule onIntegers = [](const SymbolicDim& a, const SymbolicDim& b) { return Operation()(a, b); };
    binary(node);
    follow(node, onIntegers, [](double a, double b) { return Operation()(a, b); });
}

bool isNegative(const SymbolicDim& dim) {
    return (SymbolicDim(-1) - dim).isNonNegative() || (!dim.number() && (dim * -1).isNonNegative());
}

SymbolicDim quotientTowardsZero(const SymbolicDim& a, const SymbolicDim& b) {
    return isNegative(a) == isNegative(b) ? a / b : ((a * -1) / b) * -1;
}

void divide(NodeView& node) {
    binary(node);
    follow(node, quotientTowardsZero, [](double a, double b) { return a / b; });
}

void modulo(NodeView& node) {
    binary(node);
    if (node.flag("fmod"))
        follow(node, [](const SymbolicDim& a, const SymbolicDim& b) { return a - quotientTowardsZero(a, b) * b; });
    else
        follow(node, [](const SymbolicDim& a, const SymbolicDim& b) { return a - (a / b) * b; });
}

void minimum(NodeView& node) {
    variadic(node);
    follow(node, [](const SymbolicDim& a, const SymbolicDim& b) { return lesser(a, b); });
}

void maximum(NodeView& node) {
    variadic(node);
    follow(node, greater);
}

SymbolicDim truth(bool surelyTrue, bool surelyFalse) {
    return surelyTrue ? SymbolicDim(1) : surelyFalse ? SymbolicDim(0) : SymbolicDim();
}
SymbolicDim isEqual(const SymbolicDim& a, const SymbolicDim& b) {
    return truth(a.equals(b), a.differsFrom(b));
}
SymbolicDim isLess(const SymbolicDim& a, const SymbolicDim& b) {
    return truth((b - a - 1).isNonNegative(), (a - b).isNonNegative());
}
SymbolicDim isGreater(const SymbolicDim& a, const SymbolicDim& b) {
    return isLess(b, a);
}
SymbolicDim isAtMost(const SymbolicDim& a, const SymbolicDim& b) {
    return 1 - isLess(b, a);
}
SymbolicDim isAtLeast(const SymbolicDim& a, const SymbolicDim& b) {
    return 1 - isLess(a, b);
}
SymbolicDim both(const SymbolicDim& a, const SymbolicDim& b) {
    return truth(a.is(1) && b.is(1), a.is(0) || b.is(0));
}
SymbolicDim any(const SymbolicDim& a, const SymbolicDim& b) {
    return truth(a.is(1) || b.is(1), a.is(0) && b.is(0));
}

template <IntegerRule Rule>
void decide(NodeView& node) {
    compare(node);
    follow(node, Rule);
}

void mapElements(NodeView& node, SymbolicDim (*onInteger)(const SymbolicDim&), double (*onReal)(double)) {
    ValueInfo& output = node.output() = node.input(0);
    if (output.integers)
        std::ranges::transform(*output.integers, output.integers->begin(), onInteger);
    if (output.reals)
        std::ranges::transform(*output.reals, output.reals->begin(), onReal);
    fitToType(output);
}

SymbolicDim unchanged(const SymbolicDim& a) {
    return a;
}
void negate(NodeView& node) {
    mapElements(node, [](const SymbolicDim& a) { return a * -1; }, [](double a) { return -a; });
}
void absolute(NodeView& node) {
    mapElements(node, [](const SymbolicDim& a) { return greater(a, a * -1); }, [](double a) { return std::abs(a); });
}
void invert(NodeView& node) {
    mapElements(node, [](const SymbolicDim& a) { return 1 - a; }, [](double a) { return a; });
}
void roundDown(NodeView& node) {
    mapElements(node, unchanged, [](double a) { return std::floor(a); });
}
void roundUp(NodeView& node) {
    mapElements(node, unchanged, [](double a) { return std::ceil(a); });
}
void squareRoot(NodeView& node) {
    node.requireFloats(0);
    mapElements(node, unchanged, [](double a) { return std::sqrt(a); });
}

void where(NodeView& node) {
    node.output().element = node.input(1).element == Unknown ? node.input(2).element : node.input(1).element;
    node.requireOneElementType(1);
    broadcastAll(node);
    const auto& condition = node.input(0).integers;
    const auto& chosen = node.input(1).integers;
    const auto& other = node.input(2).integers;
    if (!spreads(condition, node) || !spreads(chosen, node) || !spreads(other, node))
        return;
    SymbolicShape result(*productOf(*node.output().shape).number());
    for (std::size_t index = 0; index < result.size(); ++index) {
        const SymbolicDim& test = (*condition)[index % condition->size()];
        const SymbolicDim& a = (*chosen)[index % chosen->size()];
        const SymbolicDim& b = (*other)[index % other->size()];
        result[index] = test.is(1) || a.equals(b) ? a : test.is(0) ? b : SymbolicDim();
    }
    node.output().integers = std::move(result);
}

void castTo(NodeView& node, ElementType element) {
    const ValueInfo& input = node.input(0);
    ValueInfo& output = node.output() = tensorInfo(element, input.shape);
    if (!input.integers && !input.reals)
        return;
    if (output.element == Bool) {
        if (input.integers) {
            output.integers = input.integers;
            for (SymbolicDim& each : *output.integers)
                each = 1 - isEqual(each, 0);
        }
    } else if (isInteger(output.element)) {
        output.integers = node.elements(0);
    } else if (input.reals) {
        output.reals = input.reals;
    } else if (std::ranges::all_of(*input.integers,
                                   [](const SymbolicDim& each) { return each.number().has_value(); })) {
        const Integers numbers = node.numbers(0);
        output.reals.emplace(numbers.begin(), numbers.end());
    }
    fitToType(output);
}

void cast(NodeView& node) {
    node.output().element = Unknown;
    castTo(node, node.elementType("to"));
}

void castLike(NodeView& node) {
    castTo(node, node.input(1).element);
}

void test(NodeView& node) {
    node.output() = tensorInfo(Bool, node.input(0).shape);
}

void clip(NodeView& node) {
    likeInput(node);
    node.requireOneElementType();
}

void alongAxis(NodeView& node) {
    likeFloatInput(node);
    // Before opset 13 the axis is where the input is cut into a matrix, which may be at its very end.
    if (node.opset >= 13 || node.integer("axis", 1) != std::ssize(node.shape(0)))
        node.axis(node.opset >= 13 ? -1 : 1, node.shape(0).size());
}

void gelu(NodeView& node) {
    likeFloatInput(node);
    node.choice("approximate", {"none", "tanh"});
}

void dropout(NodeView& node) {
    likeInput(node);
    node.outputs[1] = tensorInfo(node.opset >= 10 ? Bool : node.input(0).element, node.input(0).shape);
}

void quantise(NodeView& node) {
    node.output() =
        tensorInfo(node.given(2) ? node.input(2).element : node.elementType("output_dtype", U8), node.input(0).shape);
}

void dequantise(NodeView& node) {
    const bool isChosen = node.integer("output_dtype", 0) != 0;
    node.output() =
        tensorInfo(isChosen ? node.elementType("output_dtype") : node.input(1).element, node.input(0).shape);
}

void quantiseDynamically(NodeView& node) {
    node.outputs[0] = tensorInfo(U8, node.input(0).shape);
    node.outputs[1] = tensorInfo(F32, SymbolicShape());
    node.outputs[2] = tensorInfo(U8, SymbolicShape());
}

void splitStrings(NodeView& node) {
    node.outputs[1] = tensorInfo(I64, node.input(0).shape);
    node.setShape(node.shape(0));
    node.output().shape->emplace_back();
}

double perOperand(const NodeView& node) {
    return static_cast<double>(node.inputCount() - 1) * perOutput<1>(node);
}

}  // namespace

void registerElementwise(Registry& all) {
    constexpr auto legacyBroadcast = "axis:i@-6 broadcast:i@-6";
    all.tableFor(OpFamily::Arithmetic) = {
        {"Abs", 1, "The magnitude of each element.", absolute, perOutput<1>},
        {"Acos", 7, "The arccosine of each element.", likeFloatInput, perOutput<1>},
        {"Acosh", 9, "The inverse hyperbolic cosine of each element.", likeFloatInput, perOutput<1>},
        {"Add", 1, "Adds two tensors, with broadcasting.", arithmetic<std::plus<>>, perOutput<1>, legacyBroadcast},
        {"Asin", 7, "The arcsine of each element.", likeFloatInput, perOutput<1>},
        {"Asinh", 9, "The inverse hyperbolic sine of each element.", likeFloatInput, perOutput<1>},
        {"Atan", 7, "The arctangent of each element.", likeFloatInput, perOutput<1>},
        {"Atanh", 9, "The inverse hyperbolic tangent of each element.", likeFloatInput, perOutput<1>},
        {"Ceil", 1, "Rounds each element up.", roundUp, perOutput<1>},
        {"Cos", 7, "The cosine of each element.", likeFloatInput, perOutput<1>},
        {"Cosh", 9, "The hyperbolic cosine of each element.", likeFloatInput, perOutput<1>},
        {"Div", 1, "Divides one tensor by another; integers round towards zero.", divide, perOutput<1>,
         legacyBroadcast},
        {"Erf", 9, "The error function of each element.", likeInput, perOutput<1>},
        {"Exp", 1, "Raises e to each element.", likeFloatInput, perOutput<1>},
        {"Floor", 1, "Rounds each element down.", roundDown, perOutput<1>},
        {"Log", 1, "The natural logarithm of each element.", likeFloatInput, perOutput<1>},
        {"Max", 1, "The largest of the inputs at each position.", maximum, perOperand},
        {"Mean", 1, "The average of the inputs at each position.", variadic, perOperand},
        {"Min", 1, "The smallest of the inputs at each position.", minimum, perOperand},
        {"Mod", 10, "The remainder of a division.", modulo, perOutput<1>, "fmod:i"},
        {"Mul", 1, "Multiplies two tensors element by element, with broadcasting.", arithmetic<std::multiplies<>>,
         perOutput<1>, legacyBroadcast},
        {"Neg", 1, "Flips the sign of each element.", negate, perOutput<1>},
        {"Pow", 1, "Raises one tensor to the powers in another.", broadcastAll, perOutput<1>, legacyBroadcast},
        {"Reciprocal", 1, "One divided by each element.", likeFloatInput, perOutput<1>},
        {"Round", 11, "Rounds to the nearest integer, and halves to the even one.", likeFloatInput, perOutput<1>},
        {"Sign", 9, "Gives -1, 0 or 1 for each element.", likeInput, perOutput<1>},
        {"Sin", 7, "The sine of each element.", likeFloatInput, perOutput<1>},
        {"Sinh", 9, "The hyperbolic sine of each element.", likeFloatInput, perOutput<1>},
        {"Sqrt", 1, "The square root of each element.", squareRoot, perOutput<1>},
        {"Sub", 1, "Subtracts one tensor from another, with broadcasting.", arithmetic<std::minus<>>, perOutput<1>,
         legacyBroadcast},
        {"Sum", 1, "Adds any number of tensors.", variadic, perOperand},
        {"Tan", 7, "The tangent of each element.", likeFloatInput, perOutput<1>},
    };
    all.tableFor(OpFamily::Logic) = {
        {"And", 1, "True where both inputs are.", decide<both>, perOutput<1>, legacyBroadcast},
        {"BitShift", 11, "Shifts the bits of integers left or right.", binary, perOutput<1>, "direction:s!"},
        {"BitwiseAnd", 18, "The bits that both integers have.", binary, perOutput<1>},
        {"BitwiseNot", 18, "Flips every bit.", likeInput, perOutput<1>},
        {"BitwiseOr", 18, "The bits that either integer has.", binary, perOutput<1>},
        {"BitwiseXor", 18, "The bits in which two integers differ.", binary, perOutput<1>},
        {"Equal", 1, "True where the inputs are equal.", decide<isEqual>, perOutput<1>, legacyBroadcast},
        {"Greater", 1, "True where the first input is the larger.", decide<isGreater>, perOutput<1>, legacyBroadcast},
        {"GreaterOrEqual", 12, "True where the first is at least the second.", decide<isAtLeast>, perOutput<1>},
        {"IsInf", 10, "True where an element is infinite.", test, perOutput<1>, "detect_negative:i detect_positive:i"},
        {"IsNaN", 9, "True where an element is NaN.", test, perOutput<1>},
        {"Less", 1, "True where the first input is the smaller.", decide<isLess>, perOutput<1>, legacyBroadcast},
        {"LessOrEqual", 12, "True where the first is at most the second.", decide<isAtMost>, perOutput<1>},
        {"Not", 1, "Swaps true and false.", invert, perOutput<1>},
        {"Or", 1, "True where either input is.", decide<any>, perOutput<1>, legacyBroadcast},
        {"Where", 9, "Picks each element from one of two tensors, by a condition.", where, perOutput<1>},
        {"Xor", 1, "True where exactly one input is.", compare, perOutput<1>, legacyBroadcast},
    };
    all.tableFor(OpFamily::Activation) = {
        {"Celu", 12, "An ELU whose slope is continuous for any alpha.", likeFloatInput, perOutput<4>, "alpha:f"},
        {"Clip", 1, "Limits each element to a range.", clip, perOutput<2>, "max:f@-10 min:f@-10"},
        {"Dropout", 1, "Zeroes random elements in training, and passes all on otherwise.", dropout, nullptr,
         "is_test:i@-6 ratio:f@-11 seed:i@12-"},
        {"Elu", 1, "Keeps positive elements and bends negative ones towards -alpha.", likeFloatInput, perOutput<3>,
         "alpha:f"},
        {"Gelu", 20, "Weights each element by the normal distribution's share below it.", gelu, perOutput<5>,
         "approximate:s"},
        {"HardSigmoid", 1, "A straight line, clipped to between 0 and 1.", likeFloatInput, perOutput<4>,
         "alpha:f beta:f"},
        {"HardSwish", 14, "Each element times its hard sigmoid.", likeFloatInput, perOutput<5>},
        {"Hardmax", 1, "1 at the first maximum along an axis, and 0 elsewhere.", alongAxis, perOutput<1>, "axis:i"},
        {"LeakyRelu", 1, "Scales negative elements by alpha.", likeFloatInput, perOutput<2>, "alpha:f"},
        {"LogSoftmax", 1, "The logarithm of the softmax along an axis.", alongAxis, perOutput<5>, "axis:i"},
        {"Mish", 18, "Each element times the tanh of its softplus.", likeFloatInput, perOutput<5>},
        {"PRelu", 1, "Scales negative elements by learned slopes.", clip, perOutput<2>},
        {"Relu", 1, "Sets negative elements to zero.", likeInput, perOutput<1>},
        {"Selu", 1, "An ELU scaled so that activations keep their variance.", likeFloatInput, perOutput<4>,
         "alpha:f gamma:f"},
        {"Shrink", 9, "Zeroes small elements and moves the others towards zero.", likeInput, perOutput<2>,
         "bias:f lambd:f"},
        {"Sigmoid", 1, "Squashes each element to between 0 and 1.", likeFloatInput, perOutput<3>},
        {"Softmax", 1, "Turns scores along an axis into probabilities.", alongAxis, perOutput<5>, "axis:i"},
        {"Softplus", 1, "A smooth ReLU: log(1 + exp(x)).", likeFloatInput, perOutput<3>},
        {"Softsign", 1, "Squashes each element as x / (1 + |x|).", likeFloatInput, perOutput<3>},
        {"Swish", 24, "Each element times its sigmoid.", likeFloatInput, perOutput<4>, "alpha:f"},
        {"Tanh", 1, "Squashes each element to between -1 and 1.", likeFloatInput, perOutput<1>},
        {"ThresholdedRelu", 10, "Zeroes the elements up to alpha.", likeFloatInput, perOutput<1>, "alpha:f"},
    };
    all.tableFor(OpFamily::Layout) = {
        {"Cast", 1, "Converts the elements to another type.", cast, nullptr,
         "round_mode:s@24- saturate:i@19- to:i!@6- to:s!@-5"},
        {"CastLike", 15, "Converts the elements to the type of another tensor.", castLike, nullptr,
         "round_mode:s@24- saturate:i@19-"},
    };
    all.tableFor(OpFamily::Quantisation) = {
        {"DequantizeLinear", 10, "Turns codes into floats by a scale and a zero point.", dequantise, perOutput<2>,
         "axis:i@13- block_size:i@21- output_dtype:i@23-"},
        {"DynamicQuantizeLinear", 11, "Quantises to u8 over the input's own range.", quantiseDynamically, perOutput<4>},
        {"QuantizeLinear", 10, "Turns floats into codes by a scale and a zero point.", quantise, perOutput<2>,
         "axis:i@13- block_size:i@21- output_dtype:i@21- precision:i@23- saturate:i@19-"},
    };
    all.tableFor(OpFamily::Other) = {
        {"RegexFullMatch", 20, "True where a whole string matches a pattern.", test, nullptr, "pattern:s"},
        {"StringConcat", 20, "Joins the strings of two tensors pairwise.", binary},
        {"StringSplit", 20, "Cuts each string at a delimiter.", splitStrings, nullptr, "delimiter:s maxsplit:i"},
    };
}

}  // namespace ember::rules
