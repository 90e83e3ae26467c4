#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

namespace ember {

/// A whole number as inference knows it: exactly, as a formula over symbols such as "2·batch + 1", or not at all.
/// Symbols stand for sizes, so none is negative. Whatever overflows or grows too long to read becomes unknown.
class SymbolicDim {
public:
    /// Unknown.
    SymbolicDim() = default;
    SymbolicDim(std::int64_t number) : m_number(number) {}
    static SymbolicDim symbol(std::string name);
    /// A size that has no name, and that equals only itself. It lets a later division cancel it.
    static SymbolicDim nameless(std::uint64_t serial, const std::vector<SymbolicDim>& dependsOn = {});

    bool isUnknown() const { return !m_number && !m_formula; }
    /// Whether there is nothing to tell a reader: it is unknown, or depends on a nameless size.
    bool isNameless() const;
    const std::optional<std::int64_t>& number() const { return m_number; }
    bool is(std::int64_t number) const { return m_number == number; }
    /// These three hold only where they do for every value of the symbols.
    bool equals(const SymbolicDim& other) const;
    bool differsFrom(const SymbolicDim& other) const;
    bool isNonNegative() const;
    /// Whether this is `lesser(other, n)` for some number.
    bool isCapOf(const SymbolicDim& other) const;

    /// The named symbols that its value depends on.
    std::set<std::string> symbols() const;
    /// The value with each symbol taken as 1, and 1 for what is unknown.
    double estimate() const;
    std::string text() const;  ///< "12", "batch·heads", "(height + 1) / 2", "?"

    friend SymbolicDim operator+(const SymbolicDim& a, const SymbolicDim& b);
    friend SymbolicDim operator-(const SymbolicDim& a, const SymbolicDim& b);
    friend SymbolicDim operator*(const SymbolicDim& a, const SymbolicDim& b);
    /// Rounds down. Unknown for a divisor of zero.
    friend SymbolicDim operator/(const SymbolicDim& a, const SymbolicDim& b);
    friend SymbolicDim lesser(const SymbolicDim& a, const SymbolicDim& b);

    struct Formula;

private:
    explicit SymbolicDim(Formula formula);
    /// One factor that stands for a part which is no polynomial.
    static SymbolicDim opaque(std::string text, const std::vector<SymbolicDim>& dependsOn);
    Formula formula() const;
    /// The formula with no divisor, which a product needs.
    Formula polynomial() const;

    std::optional<std::int64_t> m_number;
    std::shared_ptr<const Formula> m_formula;
};

using SymbolicShape = std::vector<SymbolicDim>;

SymbolicDim greater(const SymbolicDim& a, const SymbolicDim& b);
SymbolicDim divideRoundingUp(const SymbolicDim& a, const SymbolicDim& b);
/// The quotient, where the divisor is positive and there is never a remainder.
std::optional<SymbolicDim> exactQuotient(const SymbolicDim& a, const SymbolicDim& b);
SymbolicDim productOf(const SymbolicShape& dims, std::size_t first = 0, std::size_t end = SIZE_MAX);
std::string formatShape(const SymbolicShape& shape);  ///< "batch × 3 × ?", "scalar"

}  // namespace ember
