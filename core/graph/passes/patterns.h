#pragma once

#include "core/graph/attributes.h"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace ember {

/// A layer that exporters spell out in several nodes.
enum class SpelledOut { GeluErf, GeluTanh, Swish, HardSwish, LayerNorm };

/// Recognises such layers, from their last step backwards. A pattern holds only if nothing outside it reads a value
/// inside. The runtime's plans and the generator's steps each derive from it, to say how they are linked.
template <typename Step, typename Value>
class PatternMatcher {
public:
    /// The steps that a pattern covers.
    using Parts = std::vector<const Step*>;

    /// A product of values and a number, however the graph has ordered its Mul, Div and Pow nodes.
    struct Product {
        double coefficient = 1;
        std::vector<Value> factors;

        /// Exporters round their constants to a few digits.
        bool hasCoefficient(double wanted) const { return std::abs(coefficient - wanted) <= 2e-5 * std::abs(wanted); }
    };

    struct Match {
        SpelledOut layer;
        Value input;
        double parameter = 0;  ///< Swish's alpha, or LayerNorm's epsilon.
        Parts parts;           ///< The last step first.
    };

    virtual ~PatternMatcher() = default;

    /// The step that gives a value which just `readers` steps read. Null unless its operator is `op`, if that is given.
    const Step* maker(const Value& value, std::string_view op = {}, std::size_t readers = 1) const {
        const Step* step = makerOf(value, readers);
        return step != nullptr && (op.empty() || opOf(*step) == op) ? step : nullptr;
    }
    /// The value of a constant with one element.
    virtual std::optional<double> scalarOf(const Value& value) const = 0;

    Product productOf(const Value& value, Parts& parts) const {
        constexpr std::size_t mostParts = 24;
        if (const auto scalar = scalarOf(value))
            return {*scalar};
        const Step* step = maker(value);
        return step != nullptr && parts.size() < mostParts && multiplies(*step) ? productOf(*step, parts)
                                                                                : Product{1, {value}};
    }

    /// It has no factors where the step is no product.
    Product productOf(const Step& step, Parts& parts) const {
        if (!multiplies(step))
            return {};
        parts.push_back(&step);
        const std::vector<Value>& inputs = inputsOf(step);
        if (opOf(step) == "Pow")
            return {1, std::vector(static_cast<std::size_t>(*scalarOf(inputs[1])), inputs[0])};
        Product product = productOf(inputs[0], parts);
        const Product other = opOf(step) == "Div" ? Product{1 / *scalarOf(inputs[1])} : productOf(inputs[1], parts);
        product.coefficient *= other.coefficient;
        product.factors.insert(product.factors.end(), other.factors.begin(), other.factors.end());
        return product;
    }

    /// A value times a function of itself.
    std::optional<Match> activationEndingAt(const Step& step) const {
        Parts parts;
        const Product product = productOf(step, parts);
        for (std::size_t side = 0; side < 2 && product.factors.size() == 2; ++side) {
            const Step* gate = maker(product.factors[1 - side]);
            Match match{.input = product.factors[side], .parts = parts};
            if (gate != nullptr && isGate(*gate, product.coefficient, match))
                return match;
        }
        return std::nullopt;
    }

    /// (x − mean) / √(mean((x − mean)²) + epsilon), over the last axis.
    std::optional<Match> layerNormEndingAt(const Step& step) const {
        const auto before = [this](const Step* reader, std::size_t input, std::string_view op, std::size_t reads = 1) {
            return reader != nullptr ? maker(inputsOf(*reader)[input], op, reads) : nullptr;
        };
        const Step* division = opOf(step) == "Div" ? &step : nullptr;
        const Step* root = before(division, 1, "Sqrt");
        const Step* guarded = before(root, 0, "Add");
        const Step* variance = before(guarded, 0, "ReduceMean");
        const Step* centred = before(division, 0, "Sub", 2);
        const Step* mean = before(centred, 1, "ReduceMean");
        if (variance == nullptr || mean == nullptr || !averagesLastAxis(*variance) || !averagesLastAxis(*mean))
            return std::nullopt;
        const std::optional<double> epsilon = scalarOf(inputsOf(*guarded)[1]);
        const Value& x = inputsOf(*centred)[0];
        const Value& deviation = inputsOf(step)[0];
        Parts parts{&step, root, guarded, centred, variance, mean};
        if (!epsilon || inputsOf(*mean)[0] != x ||
            !isMultiple(inputsOf(*variance)[0], 1, {deviation, deviation}, parts))
            return std::nullopt;
        return Match{SpelledOut::LayerNorm, x, *epsilon, std::move(parts)};
    }

protected:
    virtual const Step* makerOf(const Value& value, std::size_t readers) const = 0;
    virtual std::string_view opOf(const Step& step) const = 0;
    virtual const GraphNode& nodeOf(const Step& step) const = 0;
    virtual const std::vector<Value>& inputsOf(const Step& step) const = 0;
    /// Whether a ReduceMean is over the last axis alone, and keeps it.
    virtual bool averagesLastAxis(const Step& mean) const = 0;

private:
    bool multiplies(const Step& step) const {
        const std::string_view op = opOf(step);
        if (op != "Div" && op != "Pow")
            return op == "Mul";
        const double second = scalarOf(inputsOf(step)[1]).value_or(0);
        return op == "Div" ? second != 0 : second == 2 || second == 3;
    }

    bool isMultiple(const Value& value, double coefficient, const std::vector<Value>& factors, Parts& parts) const {
        const Product product = productOf(value, parts);
        return product.hasCoefficient(coefficient) && product.factors == factors;
    }

    /// Whether the value is √(2/π) · (x + 0.044715 x³).
    bool isGeluPolynomial(const Value& value, const Value& x, Parts& parts) const {
        const Product scaled = productOf(value, parts);
        const Step* sum = scaled.factors.size() == 1 ? maker(scaled.factors[0], "Add") : nullptr;
        if (sum == nullptr || !scaled.hasCoefficient(std::numbers::sqrt2 * std::numbers::inv_sqrtpi) ||
            std::ranges::count(inputsOf(*sum), x) != 1)
            return false;
        parts.push_back(sum);
        return isMultiple(inputsOf(*sum)[inputsOf(*sum)[0] == x ? 1 : 0], 0.044715, {x, x, x}, parts);
    }

    /// Completes the match, if `coefficient` · input · `gate` is an activation.
    bool isGate(const Step& gate, double coefficient, Match& match) const {
        const Value& x = match.input;
        const std::vector<Value>& inputs = inputsOf(gate);
        match.parts.push_back(&gate);
        if (opOf(gate) == "Sigmoid" && coefficient == 1) {
            const Product inner = productOf(inputs[0], match.parts);
            match.layer = SpelledOut::Swish;
            match.parameter = inner.coefficient;
            return inner.factors == std::vector{x};
        }
        if (opOf(gate) == "HardSigmoid" && coefficient == 1) {
            const Attributes attributes(nodeOf(gate));
            match.layer = SpelledOut::HardSwish;
            return inputs[0] == x && Product{attributes.real("alpha", 0.2F)}.hasCoefficient(1 / 6.0) &&
                   attributes.real("beta", 0.5F) == 0.5F;
        }
        if (opOf(gate) != "Add" || coefficient != 0.5)
            return false;
        const bool startsWithOne = scalarOf(inputs[0]) == 1;
        const Step* curve = startsWithOne || scalarOf(inputs[1]) == 1 ? maker(inputs[startsWithOne ? 1 : 0]) : nullptr;
        if (curve == nullptr)
            return false;
        match.parts.push_back(curve);
        match.layer = opOf(*curve) == "Erf" ? SpelledOut::GeluErf : SpelledOut::GeluTanh;
        if (match.layer == SpelledOut::GeluErf)
            return isMultiple(inputsOf(*curve)[0], 1 / std::numbers::sqrt2, {x}, match.parts);
        return opOf(*curve) == "Tanh" && isGeluPolynomial(inputsOf(*curve)[0], x, match.parts);
    }
};

}  // namespace ember
