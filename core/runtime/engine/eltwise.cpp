#include "core/runtime/engine/eltwise.h"

#include <cmath>

namespace ember::runtime {
namespace {

double sigmoid(double x) {
    return 1 / (1 + std::exp(-x));
}

/// NaN stays, and a lower bound above the upper one gives the upper.
double clipped(double x, double low, double high) {
    x = x < low ? low : x;
    return x > high ? high : x;
}

}  // namespace

double Eltwise::operator()(double x) const {
    using namespace std::numbers;
    switch (kind) {
    case Kind::Relu: return x < 0 ? (alpha == 0 ? 0 : alpha * x) : x;
    case Kind::Clip: return clipped(x, alpha, beta);
    case Kind::Sigmoid: return sigmoid(x);
    case Kind::Tanh: return std::tanh(x);
    case Kind::GeluErf: return x * std::erfc(-x / sqrt2) / 2;
    case Kind::GeluTanh: return x * (1 + std::tanh(sqrt2 * inv_sqrtpi * (x + 0.044715 * x * x * x))) / 2;
    case Kind::Swish: return x * sigmoid(alpha * x);
    case Kind::HardSwish: return x * clipped(x / 6 + 0.5, 0, 1);
    case Kind::Elu: return x < 0 ? alpha * std::expm1(x) : x;
    case Kind::Exp: return std::exp(x);

    case Kind::Sqrt: return std::sqrt(x);
    }
    return x;
}

bool Eltwise::hidesNan() const {
    return kind != Kind::GeluErf && kind != Kind::GeluTanh && kind != Kind::Swish && kind != Kind::HardSwish;
}

std::optional<Eltwise> eltwiseOf(const GraphNode& node) {
    using Kind = Eltwise::Kind;
    struct Named {
        std::string_view op;
        Kind kind;
        float alpha = 0;
    };
    static constexpr Named known[] = {{"Relu", Kind::Relu},       {"LeakyRelu", Kind::Relu, 0.01F},
                                      {"Sigmoid", Kind::Sigmoid}, {"Tanh", Kind::Tanh},
                                      {"Gelu", Kind::GeluErf},    {"Swish", Kind::Swish, 1},
                                      {"Elu", Kind::Elu, 1},      {"HardSwish", Kind::HardSwish},
                                      {"Exp", Kind::Exp},         {"Sqrt", Kind::Sqrt}};
    const Attributes attributes(node);
    for (const Named& each : known) {
        if (each.op != node.op)
            continue;
        if (each.kind == Kind::GeluErf && attributes.choice("approximate", {"none", "tanh"}) == "tanh")
            return Eltwise{Kind::GeluTanh};
        return Eltwise{each.kind, each.alpha == 0 ? 0 : attributes.real("alpha", each.alpha)};
    }
    return std::nullopt;
}

Eltwise clipOf(const GraphNode& node, const Array* low, const Array* high) {
    const auto bound = [&](const Array* given, std::string_view name, float open) -> double {
        require(given == nullptr || given->count() == 1, "a bound must be a single value");
        return given != nullptr ? realsOf(*given)[0] : Attributes(node).real(name, open);
    };
    return {Eltwise::Kind::Clip, bound(low, "min", -INFINITY), bound(high, "max", INFINITY)};
}

}  // namespace ember::runtime
