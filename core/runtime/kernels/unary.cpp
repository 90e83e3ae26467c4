#include "core/base/text.h"
#include "core/runtime/kernels/formula.h"
#include "core/runtime/kernels/toolkit.h"

#include <algorithm>
#include <cmath>

namespace ember::runtime {
namespace {

template <double (*Function)(double)>
double simply(double x, double /*first*/, double /*second*/) {
    return Function(x);
}

template <Eltwise::Kind Kind>
double likeEltwise(double x, double alpha, double /*second*/) {
    return Eltwise{Kind, alpha}(x);
}

double softplus(double x) {
    return x > 0 ? x + std::log1p(std::exp(-x)) : std::log1p(std::exp(x));
}

constexpr UnaryFunction functions[] = {
    {"Abs", simply<std::fabs>},
    {"Acos", simply<std::acos>},
    {"Acosh", simply<std::acosh>},
    {"Asin", simply<std::asin>},
    {"Asinh", simply<std::asinh>},
    {"Atan", simply<std::atan>},
    {"Atanh", simply<std::atanh>},
    {"Ceil", simply<std::ceil>},
    {"Cos", simply<std::cos>},
    {"Cosh", simply<std::cosh>},
    {"Erf", simply<std::erf>},
    {"Expm1", simply<std::expm1>},
    {"Floor", simply<std::floor>},
    {"Log", simply<std::log>},  // oneDNN's gives -1.4e-6 for 1
    {"Log1p", simply<std::log1p>},
    {"Round", simply<std::nearbyint>},
    {"Sin", simply<std::sin>},
    {"Sinh", simply<std::sinh>},
    {"Softplus", simply<softplus>},
    {"Tan", simply<std::tan>},
    {"Neg", [](double x, double, double) { return -x; }},
    {"Not", [](double x, double, double) { return x == 0 ? 1.0 : 0.0; }},
    {"Reciprocal", [](double x, double, double) { return 1 / x; }},
    {"Sign", [](double x, double, double) { return x > 0   ? 1
                                                   : x < 0 ? -1
                                                           : x; }},
    {"IsNaN", [](double x, double, double) { return std::isnan(x) ? 1.0 : 0.0; }},
    {"Mish", [](double x, double, double) { return x * std::tanh(softplus(x)); }},
    {"Softsign", [](double x, double, double) { return x / (1 + std::abs(x)); }},
    {"Celu", [](double x, double a, double) { return x < 0 ? a * std::expm1(x / a) : x; }, {"alpha", 1}},
    {"ThresholdedRelu", [](double x, double a, double) { return x > a ? x : 0; }, {"alpha", 1}},
    {"HardSigmoid",
     [](double x, double a, double b) { return std::clamp(a * x + b, 0.0, 1.0); },
     {"alpha", 0.2F},
     {"beta", 0.5F}},
    {"Selu",
     [](double x, double a, double g) { return g * (x > 0 ? x : a * std::expm1(x)); },
     {"alpha", 1.67326319F},
     {"gamma", 1.05070102F}},
    {"Shrink",
     [](double x, double b, double l) { return x < -l  ? x + b
                                               : x > l ? x - b
                                                       : 0; },
     {"bias", 0},
     {"lambd", 0.5F}},
};

/// Recurrent layers name these too. As operators they are Eltwise, or do not exist.
constexpr UnaryFunction gateFunctions[] = {
    {"Relu", likeEltwise<Eltwise::Kind::Relu>},
    {"Sigmoid", likeEltwise<Eltwise::Kind::Sigmoid>},
    {"Tanh", likeEltwise<Eltwise::Kind::Tanh>},
    {"LeakyRelu", likeEltwise<Eltwise::Kind::Relu>, {"alpha", 0.01F}},
    {"Elu", likeEltwise<Eltwise::Kind::Elu>, {"alpha", 1}},
    {"Affine", [](double x, double a, double b) { return a * x + b; }, {"alpha", 1}, {"beta", 0}},
    {"ScaledTanh", [](double x, double a, double b) { return a * std::tanh(b * x); }, {"alpha", 1}, {"beta", 1}},
};

/// A double cannot hold every 64-bit integer.
void mapIntegers(Call& call, const std::function<Index(Index)>& function) {
    const Array result = call.copied(call.as(0, DType::I64));
    std::transform(result.integers(), result.integers() + result.count(), result.integers(), function);
    call.give(result);
}

Index negated(Index x) {
    return static_cast<Index>(0 - static_cast<std::uint64_t>(x));
}

void unary(Call& call) {
    const std::string_view op = call.step().kernel->op;
    if (!call.stored(0).isFloat() && op == "Neg")
        return mapIntegers(call, negated);
    if (!call.stored(0).isFloat() && op == "Abs")
        return mapIntegers(call, [&](Index x) { return x < 0 && call.dtype() != DType::U64 ? negated(x) : x; });
    if (const auto vectorised = simd::functionOf(call.node());
        vectorised && computeTypeOf(call.dtype()) == DType::F32) {
        call.input(0);
        return call.give(applied(call, *vectorised, call.takeFloats(0)));
    }
    const UnaryFunction& function = *std::ranges::find(functions, op, &UnaryFunction::name);
    const double first = call.attributes().real(function.first.name, function.first.fallback);
    const double second = call.attributes().real(function.second.name, function.second.fallback);
    call.give(
        call.mapped(call.input(0), call.expected().dtype, [&](double x) { return function.ofReal(x, first, second); }));
}

void isInfinite(Call& call) {
    const bool negative = call.attributes().flag("detect_negative", true);
    const bool positive = call.attributes().flag("detect_positive", true);
    call.give(call.mapped(call.input(0), DType::Bool,
                          [&](double x) { return std::isinf(x) && (x < 0 ? negative : positive) ? 1 : 0; }));
}

void activate(Call& call, const Eltwise& function, bool isFixed = true) {
    // Feature maps keep their layout.
    if (call.stored(0).blocking && isFixed) {
        const Array source = call.floats(0);
        // oneDNN's exponential never reaches zero or infinity.
        const float bound = function.kind == Eltwise::Kind::Exp ? 80 : 1e12F;
        auto* primitive = primitiveFor(call, [&] { return onednn::eltwise(function, source); });
        if (primitive != nullptr && staysWithin(call, source, bound))
            return call.give(primitive->run(call.memory(), {{Role::Source, source}}));
    }
    call.setImplementation({});
    const bool isSingle = computeTypeOf(call.input(0).dtype) == DType::F32;
    call.give(isSingle ? applied(call, function, call.takeFloats(0))
                       : call.mapped(call.input(0), call.dtype(), function));
}

void eltwise(Call& call) {
    if (!call.stored(0).isFloat() && call.node().op == "Relu")
        return mapIntegers(call, [](Index x) { return std::max<Index>(x, 0); });
    activate(call, *eltwiseOf(call.node()));
}

void clip(Call& call) {
    if (!call.stored(0).isFloat()) {
        const Index flip = call.dtype() == DType::U64 ? INT64_MIN : 0;
        const Index low = call.integer(1, INT64_MIN ^ flip) ^ flip;
        const Index high = call.integer(2, INT64_MAX ^ flip) ^ flip;
        return mapIntegers(call, [&](Index x) { return std::min(std::max(x ^ flip, low), high) ^ flip; });
    }
    const auto bound = [&](std::size_t index) { return call.has(index) ? &call.input(index) : nullptr; };
    activate(call, clipOf(call.node(), bound(1), bound(2)), call.isConstant(1) && call.isConstant(2));
}

}  // namespace

const Kernel fusedActivation{"activation", [](Call& call) { activate(call, *call.fusion().activation); }};

bool staysWithin(Workspace& workspace, const Array& floats, float bound) {
    const std::span<const float> values = onednn::storedFloats(floats);
    std::atomic<bool> stays = true;
    workspace.parallel(std::ssize(values), 1, [&](Index begin, Index end) {
        if (!(simd::largestMagnitude(values.subspan(begin, end - begin)) <= bound))
            stays = false;
    });
    return stays;
}

const UnaryFunction* unaryFunctionNamed(std::string_view name) {
    for (const auto table : {std::span<const UnaryFunction>(functions), {gateFunctions}}) {
        for (const UnaryFunction& function : table) {
            if (toLowerAscii(function.name) == toLowerAscii(name))
                return &function;
        }
    }
    return nullptr;
}

Kernels unaryKernels() {
    Kernels kernels{
        {"BitwiseNot", [](Call& call) { mapIntegers(call, std::bit_not()); }}, {"Clip", clip}, {"IsInf", isInfinite}};
    for (const UnaryFunction& function : functions)
        kernels.push_back({function.name, unary});
    for (const char* op : {"Elu", "Exp", "Gelu", "HardSwish", "LeakyRelu", "Relu", "Sigmoid", "Sqrt", "Swish", "Tanh"})
        kernels.push_back({op, eltwise});
    return kernels;
}

}  // namespace ember::runtime
