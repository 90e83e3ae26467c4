#include "core/frontends/rust/library/support.h"

#include "core/base/text.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <numbers>
#include <numeric>

namespace ember::rust::standard {
namespace {

template <typename T>
using Function = T (*)(T, T);

/// Under Rust's names and libm's. One that takes a single argument ignores the second.
template <typename T>
const std::map<std::string_view, Function<T>>& functions() {
    static const std::map<std::string_view, Function<T>> table = {
        {"abs", [](T x, T) { return std::abs(x); }},
        {"acos", [](T x, T) { return std::acos(x); }},
        {"acosh", [](T x, T) { return std::acosh(x); }},
        {"asin", [](T x, T) { return std::asin(x); }},
        {"asinh", [](T x, T) { return std::asinh(x); }},
        {"atan", [](T x, T) { return std::atan(x); }},
        {"atan2", [](T x, T y) { return std::atan2(x, y); }},
        {"atanh", [](T x, T) { return std::atanh(x); }},
        {"cbrt", [](T x, T) { return std::cbrt(x); }},
        {"ceil", [](T x, T) { return std::ceil(x); }},
        {"copysign", [](T x, T y) { return std::copysign(x, y); }},
        {"cos", [](T x, T) { return std::cos(x); }},
        {"cosh", [](T x, T) { return std::cosh(x); }},
        {"div_euclid", [](T x, T y) { return std::trunc(x / y) - (std::fmod(x, y) < 0 ? std::copysign(T{1}, y) : 0); }},
        {"erf", [](T x, T) { return std::erf(x); }},
        {"erfc", [](T x, T) { return std::erfc(x); }},
        {"exp", [](T x, T) { return std::exp(x); }},
        {"exp2", [](T x, T) { return std::exp2(x); }},
        {"exp_m1", [](T x, T) { return std::expm1(x); }},
        {"floor", [](T x, T) { return std::floor(x); }},
        {"fmax", [](T x, T y) { return std::fmax(x, y); }},
        {"fmin", [](T x, T y) { return std::fmin(x, y); }},
        {"fmod", [](T x, T y) { return std::fmod(x, y); }},
        {"fract", [](T x, T) { return x - std::trunc(x); }},
        {"hypot", [](T x, T y) { return std::hypot(x, y); }},
        {"ln", [](T x, T) { return std::log(x); }},
        {"ln_1p", [](T x, T) { return std::log1p(x); }},
        {"log", [](T x, T y) { return std::log(x) / std::log(y); }},
        {"log10", [](T x, T) { return std::log10(x); }},
        {"log2", [](T x, T) { return std::log2(x); }},
        {"midpoint", [](T x, T y) { return std::midpoint(x, y); }},
        {"neg", [](T x, T) { return -x; }},
        {"powf", [](T x, T y) { return std::pow(x, y); }},
        {"recip", [](T x, T) { return 1 / x; }},
        {"rem_euclid", [](T x, T y) { return std::fmod(x, y) < 0 ? std::fmod(x, y) + std::abs(y) : std::fmod(x, y); }},
        {"round", [](T x, T) { return std::round(x); }},
        {"round_ties_even", [](T x, T) { return std::nearbyint(x); }},
        {"signum", [](T x, T) { return std::isnan(x) ? x : std::copysign(T{1}, x); }},
        {"sin", [](T x, T) { return std::sin(x); }},
        {"sinh", [](T x, T) { return std::sinh(x); }},
        {"sqrt", [](T x, T) { return std::sqrt(x); }},
        {"tan", [](T x, T) { return std::tan(x); }},
        {"tanh", [](T x, T) { return std::tanh(x); }},
        {"tgamma", [](T x, T) { return std::tgamma(x); }},
        {"to_degrees", [](T x, T) { return x * static_cast<T>(180 / std::numbers::pi); }},
        {"to_radians", [](T x, T) { return x * (std::numbers::pi_v<T> / 180); }},
        {"trunc", [](T x, T) { return std::trunc(x); }},
    };
    return table;
}

bool isSingle(const Invocation& call) {
    if (isRealName(call.owner.name))
        return call.owner.name == "f32";
    return std::ranges::any_of(call.arguments,
                               [](const Value& value) { return value.real() != nullptr && value.real()->isSingle; });
}

double operand(const Invocation& call, std::size_t index) {
    const double value = call.interpreter.real(call[index]);
    return isSingle(call) ? static_cast<float>(value) : value;
}

Value evaluated(const Invocation& call, std::string_view name, bool inSingle) {
    const double x = call.interpreter.real(call[0]);
    const double y = call.arguments.size() > 1 ? call.interpreter.real(call[1]) : 0;
    if (inSingle)
        return Real{functions<float>().at(name)(static_cast<float>(x), static_cast<float>(y)), true};
    return Real{functions<double>().at(name)(x, y), false};
}

Value method(Invocation& call) {
    return evaluated(call, call.name, isSingle(call));
}

Value ofLibm(Invocation& call) {
    static const std::map<std::string_view, std::string_view> renamed = {
        {"fabs", "abs"}, {"log", "ln"},       {"log1p", "ln_1p"},
        {"pow", "powf"}, {"expm1", "exp_m1"}, {"rint", "round_ties_even"}};
    const bool inSingle = call.name.ends_with('f') && call.name != "erf";
    const std::string_view name = call.name.substr(0, call.name.size() - static_cast<std::size_t>(inSingle));
    const auto other = renamed.find(name);
    return evaluated(call, other != renamed.end() ? other->second : name, inSingle);
}

/// By repeated squaring, so that it rounds as Rust's does.
template <typename T>
T integerPower(T base, std::int64_t exponent) {
    T whole = 1;
    for (std::int64_t rest = exponent; rest != 0; rest /= 2) {
        if (rest % 2 != 0)
            whole *= base;
        base *= base;
    }
    return exponent < 0 ? 1 / whole : whole;
}

Value powi(Invocation& call) {
    const double base = operand(call, 0);
    const std::int64_t exponent = call.interpreter.integer(call[1]);
    return isSingle(call) ? Real{integerPower(static_cast<float>(base), exponent), true}
                          : Real{integerPower(base, exponent), false};
}

Value mulAdd(Invocation& call) {
    if (!isSingle(call))
        return Real{std::fma(operand(call, 0), operand(call, 1), operand(call, 2)), false};
    const auto single = [&](std::size_t index) { return static_cast<float>(operand(call, index)); };
    return Real{std::fma(single(0), single(1), single(2)), true};
}

Value classify(Invocation& call) {
    const double x = operand(call, 0);
    if (call.name == "is_normal")
        return isSingle(call) ? std::isnormal(static_cast<float>(x)) : std::isnormal(x);
    if (call.name.starts_with("is_sign"))
        return std::signbit(x) == (call.name == "is_sign_negative");
    return call.name == "is_nan" ? std::isnan(x) : call.name == "is_finite" ? std::isfinite(x) : std::isinf(x);
}

Value totalOrder(Invocation& call) {
    const auto key = [&](std::size_t index) {
        const auto bits = std::bit_cast<std::int64_t>(operand(call, index));
        return bits < 0 ? bits ^ std::numeric_limits<std::int64_t>::max() : bits;
    };
    return orderingOf(call.interpreter, static_cast<int>(key(0) > key(1)) - static_cast<int>(key(0) < key(1)));
}

template <typename T>
double limitOf(std::string_view name) {
    using Limits = std::numeric_limits<T>;
    static const std::map<std::string_view, T> limits = {
        {"=EPSILON", Limits::epsilon()},  {"=MAX", Limits::max()},           {"=MIN", Limits::lowest()},
        {"=MIN_POSITIVE", Limits::min()}, {"=INFINITY", Limits::infinity()}, {"=NEG_INFINITY", -Limits::infinity()},
        {"=NAN", Limits::quiet_NaN()}};
    return limits.at(name);
}

const std::map<std::string_view, double>& constants() {
    using namespace std::numbers;
    static const std::map<std::string_view, double> table = {{"=PI", pi},
                                                             {"=TAU", 2 * pi},
                                                             {"=E", e},
                                                             {"=SQRT_2", sqrt2},
                                                             {"=LN_2", ln2},
                                                             {"=LN_10", ln10},
                                                             {"=LOG2_E", log2e},
                                                             {"=LOG10_E", log10e},
                                                             {"=LOG2_10", std::log2(10.0)},
                                                             {"=LOG10_2", std::log10(2.0)},
                                                             {"=FRAC_PI_2", pi / 2},
                                                             {"=FRAC_PI_3", 1.0471975511965979},
                                                             {"=FRAC_PI_4", pi / 4},
                                                             {"=FRAC_PI_6", 0.5235987755982989},
                                                             {"=FRAC_PI_8", pi / 8},
                                                             {"=FRAC_1_PI", inv_pi},
                                                             {"=FRAC_2_PI", 2 * inv_pi},
                                                             {"=FRAC_1_SQRT_2", sqrt2 / 2},
                                                             {"=FRAC_2_SQRT_PI", 2 * inv_sqrtpi}};
    return table;
}

}  // namespace

bool isRealName(std::string_view name) {
    return name == "f32" || name == "f64";
}

Value realValue(double value, bool isSingle) {
    return Real{isSingle ? static_cast<float>(value) : value, isSingle};
}

void addReals(Builtins& builtins) {
    const Table real(builtins, "Real Float");
    for (const auto& [name, function] : functions<double>())
        real.add(name, method);
    real.add("powi", powi);
    real.add("mul_add", mulAdd);
    real.add("is_nan is_finite is_infinite is_normal is_sign_positive is_sign_negative", classify);
    real.add("total_cmp", totalOrder);
    real.add("sin_cos", [](Invocation& call) {
        return tupleValue({evaluated(call, "sin", isSingle(call)), evaluated(call, "cos", isSingle(call))});
    });
    real.add("=EPSILON =MAX =MIN =MIN_POSITIVE =INFINITY =NEG_INFINITY =NAN", [](Invocation& call) -> Value {
        return Real{isSingle(call) ? limitOf<float>(call.name) : limitOf<double>(call.name), isSingle(call)};
    });
    real.add("to_bits", [](Invocation& call) {
        if (isSingle(call))
            return integerValue(std::bit_cast<std::uint32_t>(static_cast<float>(operand(call, 0))), "u32");
        const auto bits = std::bit_cast<std::int64_t>(operand(call, 0));
        return bits >= 0 ? integerValue(bits, "u64")
                         : call.interpreter.unknown("a whole number of more than 63 bits is not supported");
    });
    real.add("from_bits", [](Invocation& call) -> Value {
        const std::int64_t bits = call.interpreter.integer(call[0]);
        return isSingle(call) ? Real{std::bit_cast<float>(static_cast<std::uint32_t>(bits)), true}
                              : Real{std::bit_cast<double>(bits), false};
    });

    for (const auto& [name, value] : constants()) {
        Table(builtins, "consts").add(name, [](Invocation& call) {
            return realValue(constants().at(call.name), isSingle(call));
        });
    }
    Table(builtins, "libm")
        .add("acos acosf asin asinf atan atanf atan2 atan2f cbrt cbrtf ceil ceilf cos cosf cosh coshf erf erff erfc "
             "erfcf exp expf exp2 exp2f expm1 expm1f fabs fabsf floor floorf fmax fmaxf fmin fminf fmod fmodf hypot "
             "hypotf log logf log10 log10f log1p log1pf log2 log2f pow powf rint rintf round roundf sin sinf sinh "
             "sinhf sqrt sqrtf tan tanf tanh tanhf tgamma tgammaf trunc truncf",
             ofLibm);
}

}  // namespace ember::rust::standard
