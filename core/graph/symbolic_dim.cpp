#include "core/graph/symbolic_dim.h"

#include "core/base/text.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <compare>
#include <map>
#include <numeric>

namespace ember {
namespace {

/// A symbol, or a part that is no polynomial. Its text tells it from others.
struct Factor {
    std::string text;
    std::shared_ptr<const std::set<std::string>> symbols;  ///< Those inside; null for a symbol.

    bool operator==(const Factor& other) const { return text == other.text; }
    std::strong_ordering operator<=>(const Factor& other) const { return text <=> other.text; }
};
using Factors = std::vector<Factor>;  ///< Sorted.

/// Higher degrees first, which long division relies on, and so the constant last.
struct ByDegree {
    bool operator()(const Factors& a, const Factors& b) const {
        return a.size() != b.size() ? a.size() > b.size() : a < b;
    }
};
using Terms = std::map<Factors, std::int64_t, ByDegree>;

constexpr char namelessMark = '\x01';
constexpr std::size_t mostTerms = 8;
constexpr std::size_t mostFactors = 8;
constexpr std::size_t longestFactor = 120;

/// Coefficients stay clear of INT64_MIN, so that they can be negated.
bool addProduct(Terms& terms, const Factors& factors, std::int64_t a, std::int64_t b) {
    std::int64_t product = 0;
    std::int64_t& sum = terms[factors];
    if (__builtin_mul_overflow(a, b, &product) || __builtin_add_overflow(sum, product, &sum) || sum == INT64_MIN)
        return false;
    if (sum == 0)
        terms.erase(factors);
    return true;
}

bool addProduct(Terms& terms, const Terms& a, const Terms& b) {
    for (const auto& [leftFactors, left] : a) {
        for (const auto& [rightFactors, right] : b) {
            Factors factors;
            std::ranges::merge(leftFactors, rightFactors, std::back_inserter(factors));
            if (factors.size() > mostFactors || !addProduct(terms, factors, left, right))
                return false;
        }
    }
    return true;
}

std::optional<Terms> divideTerms(Terms rest, const Terms& divisor) {
    const auto& [leading, coefficient] = *divisor.begin();
    Terms quotient;
    while (!rest.empty()) {
        const auto [factors, count] = *rest.begin();
        if (quotient.size() == mostTerms || count % coefficient != 0 || !std::ranges::includes(factors, leading))
            return std::nullopt;
        Factors remaining;
        std::ranges::set_difference(factors, leading, std::back_inserter(remaining));
        quotient[remaining] = count / coefficient;
        if (!addProduct(rest, {{remaining, -(count / coefficient)}}, divisor))
            return std::nullopt;
    }
    return quotient;
}

std::int64_t floorDivide(std::int64_t a, std::int64_t b) {
    return a / b - (a % b != 0 && (a < 0) != (b < 0) ? 1 : 0);
}

std::string textOf(const Terms& terms) {
    std::string text;
    for (const auto& [factors, coefficient] : terms) {
        text += text.empty() ? (coefficient < 0 ? "-" : "") : (coefficient < 0 ? " - " : " + ");
        std::vector<std::string> parts;
        if (std::abs(coefficient) != 1 || factors.empty())
            parts.push_back(std::to_string(std::abs(coefficient)));
        const bool isAlone = terms.size() == 1 && factors.size() == 1 && coefficient == 1;
        for (const auto& [factor, symbols] : factors) {
            const bool isCompound = factor.find(' ') != std::string::npos && !factor.starts_with("min(");
            parts.push_back(isCompound && !isAlone ? "(" + factor + ")" : factor);
        }
        text += join(parts, "·");
    }
    return text.empty() ? "0" : text;
}

std::string bracketed(const Terms& terms, bool productsToo = false) {
    const std::string text = textOf(terms);
    const bool isProduct = productsToo && text.find("·") != std::string::npos;
    return isProduct || text.find(' ') != std::string::npos ? "(" + text + ")" : text;
}

}  // namespace

/// A polynomial, divided by a positive number and rounded down.
struct SymbolicDim::Formula {
    Terms terms;
    std::int64_t divisor = 1;
    std::optional<Terms> uncapped;  ///< The x of "min(x, n)".
};

SymbolicDim::SymbolicDim(Formula formula) {
    std::int64_t common = formula.divisor;
    for (const auto& [factors, coefficient] : formula.terms)
        common = factors.empty() ? common : std::gcd(common, coefficient);
    for (auto& [factors, coefficient] : formula.terms)
        coefficient = floorDivide(coefficient, common);
    formula.divisor /= common;
    std::erase_if(formula.terms, [](const auto& term) { return term.second == 0; });
    if (formula.terms.empty() || formula.terms.begin()->first.empty())
        m_number = formula.terms.empty() ? 0 : formula.terms.begin()->second;
    else if (formula.terms.size() <= mostTerms)
        m_formula = std::make_shared<const Formula>(std::move(formula));
}

SymbolicDim SymbolicDim::symbol(std::string name) {
    Formula formula;
    formula.terms[{Factor{std::move(name), nullptr}}] = 1;
    return SymbolicDim(std::move(formula));
}

SymbolicDim SymbolicDim::nameless(std::uint64_t serial, const SymbolicShape& dependsOn) {
    return opaque(namelessMark + std::to_string(serial), dependsOn);
}

SymbolicDim SymbolicDim::opaque(std::string text, const SymbolicShape& dependsOn) {
    if (text.size() > longestFactor)
        return {};
    auto inside = std::make_shared<std::set<std::string>>();
    for (const SymbolicDim& part : dependsOn)
        inside->merge(part.symbols());
    Formula formula;
    formula.terms[{Factor{std::move(text), std::move(inside)}}] = 1;
    return SymbolicDim(std::move(formula));
}

std::set<std::string> SymbolicDim::symbols() const {
    std::set<std::string> all;
    if (!m_formula)
        return all;
    for (const auto& [factors, coefficient] : m_formula->terms) {
        for (const Factor& factor : factors) {
            if (factor.symbols)
                all.insert(factor.symbols->begin(), factor.symbols->end());
            else
                all.insert(factor.text);
        }
    }
    return all;
}

SymbolicDim::Formula SymbolicDim::formula() const {
    if (m_formula)
        return {m_formula->terms, m_formula->divisor};
    Formula constant;
    if (!is(0))
        constant.terms[{}] = std::max(*m_number, -INT64_MAX);
    return constant;
}

SymbolicDim::Formula SymbolicDim::polynomial() const {
    if (!m_formula || m_formula->divisor == 1)
        return formula();
    Formula single;
    single.terms[{Factor{fmt::format("{} / {}", bracketed(m_formula->terms), m_formula->divisor),
                         std::make_shared<const std::set<std::string>>(symbols())}}] = 1;
    return single;
}

bool SymbolicDim::isNameless() const {
    if (!m_formula)
        return !m_number;
    const auto isMarked = [](const Factor& factor) { return factor.text.find(namelessMark) != std::string::npos; };
    return std::ranges::any_of(m_formula->terms,
                               [&](const auto& term) { return std::ranges::any_of(term.first, isMarked); });
}

bool SymbolicDim::equals(const SymbolicDim& other) const {
    if (!m_formula || !other.m_formula)
        return m_number && m_number == other.m_number;
    return m_formula == other.m_formula || polynomial().terms == other.polynomial().terms;
}

bool SymbolicDim::differsFrom(const SymbolicDim& other) const {
    if (m_number && other.m_number)
        return m_number != other.m_number;
    return (*this - other - 1).isNonNegative() || (other - *this - 1).isNonNegative();
}

bool SymbolicDim::isNonNegative() const {
    if (!m_formula)
        return m_number && *m_number >= 0;
    return std::ranges::all_of(m_formula->terms, [](const auto& term) { return term.second > 0; });
}

bool SymbolicDim::isCapOf(const SymbolicDim& other) const {
    return m_formula && other.m_formula && m_formula->uncapped == other.polynomial().terms;
}

double SymbolicDim::estimate() const {
    if (!m_formula)
        return static_cast<double>(m_number.value_or(1));
    double sum = 0;
    for (const auto& [factors, coefficient] : m_formula->terms)
        sum += static_cast<double>(coefficient);
    return std::max(1.0, std::floor(sum / static_cast<double>(m_formula->divisor)));
}

std::string SymbolicDim::text() const {
    if (m_number)
        return std::to_string(*m_number);
    return isNameless() ? "?" : textOf(polynomial().terms);
}

SymbolicDim operator+(const SymbolicDim& a, const SymbolicDim& b) {
    if (a.isUnknown() || b.isUnknown())
        return {};
    if (std::int64_t sum = 0; a.m_number && b.m_number)
        return __builtin_add_overflow(*a.m_number, *b.m_number, &sum) ? SymbolicDim() : SymbolicDim(sum);
    if (a.m_number)
        return b + a;
    if (b.is(0))
        return a;
    SymbolicDim::Formula sum = b.m_number ? a.formula() : a.polynomial();
    return addProduct(sum.terms, b.polynomial().terms, {{Factors(), sum.divisor}}) ? SymbolicDim(std::move(sum))
                                                                                   : SymbolicDim();
}

SymbolicDim operator-(const SymbolicDim& a, const SymbolicDim& b) {
    return a + b * -1;
}

SymbolicDim operator*(const SymbolicDim& a, const SymbolicDim& b) {
    if (a.is(0) || b.is(1))
        return a;
    if (b.is(0) || a.is(1))
        return b;
    if (a.isUnknown() || b.isUnknown())
        return {};
    if (std::int64_t product = 0; a.m_number && b.m_number)
        return __builtin_mul_overflow(*a.m_number, *b.m_number, &product) ? SymbolicDim() : SymbolicDim(product);
    SymbolicDim::Formula product;
    return addProduct(product.terms, a.polynomial().terms, b.polynomial().terms) ? SymbolicDim(std::move(product))
                                                                                 : SymbolicDim();
}

SymbolicDim operator/(const SymbolicDim& a, const SymbolicDim& b) {
    if (a.isUnknown() || b.isUnknown() || b.is(0) || b.is(INT64_MIN))
        return {};
    if (b.is(1))
        return a;
    if (b.m_number && *b.m_number < 0)
        return (a * -1) / -*b.m_number;
    if (a.m_number && b.m_number)
        return floorDivide(*a.m_number, *b.m_number);
    if (b.m_number) {
        SymbolicDim::Formula quotient = a.formula();
        const bool overflows = __builtin_mul_overflow(quotient.divisor, *b.m_number, &quotient.divisor);
        return overflows ? SymbolicDim() : SymbolicDim(std::move(quotient));
    }
    const Terms dividend = a.polynomial().terms;
    Terms divisor = b.polynomial().terms;
    std::int64_t common = 0;
    for (const auto& [factors, coefficient] : divisor)
        common = std::gcd(common, coefficient);
    for (auto& [factors, coefficient] : divisor)
        coefficient /= common;
    if (auto quotient = divideTerms(dividend, divisor))
        return SymbolicDim(SymbolicDim::Formula{std::move(*quotient), common});
    return SymbolicDim::opaque(bracketed(dividend) + " / " + bracketed(b.polynomial().terms, true), {a, b});
}

SymbolicDim lesser(const SymbolicDim& a, const SymbolicDim& b) {
    if (a.m_number && b.m_number)
        return std::min(*a.m_number, *b.m_number);
    if (a.isUnknown() || b.isUnknown())
        return {};
    if ((b - a).isNonNegative() || a.isCapOf(b))
        return a;
    if ((a - b).isNonNegative() || b.isCapOf(a))
        return b;
    if (a.m_number)
        return lesser(b, a);
    const Terms first = a.polynomial().terms;
    SymbolicDim least =
        SymbolicDim::opaque(fmt::format("min({}, {})", textOf(first), textOf(b.polynomial().terms)), {a, b});
    if (least.isUnknown() || !b.m_number)
        return least;
    return SymbolicDim(SymbolicDim::Formula{least.formula().terms, 1, first});
}

SymbolicDim greater(const SymbolicDim& a, const SymbolicDim& b) {
    if (a.number() && b.number())
        return std::max(*a.number(), *b.number());
    return (a - b).isNonNegative() ? a : (b - a).isNonNegative() ? b : SymbolicDim();
}

SymbolicDim divideRoundingUp(const SymbolicDim& a, const SymbolicDim& b) {
    if (b.number() && *b.number() < 0)
        return divideRoundingUp(a * -1, b * -1);
    return (a + (b - 1)) / b;
}

std::optional<SymbolicDim> exactQuotient(const SymbolicDim& a, const SymbolicDim& b) {
    const SymbolicDim quotient = a / b;
    return b.number().value_or(1) > 0 && (quotient * b).equals(a) ? std::optional(quotient) : std::nullopt;
}

SymbolicDim productOf(const SymbolicShape& dims, std::size_t first, std::size_t end) {
    SymbolicDim product = 1;
    for (std::size_t axis = first; axis < std::min(end, dims.size()); ++axis)
        product = product * dims[axis];
    return product;
}

std::string formatShape(const SymbolicShape& shape) {
    std::vector<std::string> axes(shape.size());
    std::ranges::transform(shape, axes.begin(), &SymbolicDim::text);
    return axes.empty() ? "scalar" : join(axes, " × ");
}

}  // namespace ember
