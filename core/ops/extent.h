#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace ember {

/// A whole number as inference knows it: exactly, as a formula over symbols such as "2·batch + 1", or not at all.
/// Symbols stand for sizes, so none is negative. Whatever overflows or grows too long to read becomes unknown.
class Extent {
public:
    /// Unknown.
    Extent() = default;
    Extent(std::int64_t number) : m_number(number) {}
    static Extent symbol(std::string name);
    /// A size that has no name, and that equals only itself. It lets a later division cancel it.
    static Extent nameless(std::uint64_t serial);

    bool isUnknown() const { return !m_number && !m_formula; }
    /// Whether there is nothing to tell a reader: it is unknown, or depends on a nameless size.
    bool isNameless() const;
    const std::optional<std::int64_t>& number() const { return m_number; }
    bool is(std::int64_t number) const { return m_number == number; }
    /// These three hold only where they do for every value of the symbols.
    bool equals(const Extent& other) const;
    bool differsFrom(const Extent& other) const;
    bool isNonNegative() const;
    /// Whether this is `lesser(other, n)` for some number.
    bool isCapOf(const Extent& other) const;

    /// The value with each symbol taken as 1, and 1 for what is unknown.
    double estimate() const;
    std::string text() const;  ///< "12", "batch·heads", "(height + 1) / 2", "?"

    friend Extent operator+(const Extent& a, const Extent& b);
    friend Extent operator-(const Extent& a, const Extent& b);
    friend Extent operator*(const Extent& a, const Extent& b);
    /// Rounds down. Unknown for a divisor of zero.
    friend Extent operator/(const Extent& a, const Extent& b);
    friend Extent lesser(const Extent& a, const Extent& b);

    struct Formula;

private:
    explicit Extent(Formula formula);
    Formula formula() const;
    /// The formula with no divisor, which a product needs.
    Formula polynomial() const;

    std::optional<std::int64_t> m_number;
    std::shared_ptr<const Formula> m_formula;
};

using Extents = std::vector<Extent>;

Extent greater(const Extent& a, const Extent& b);
Extent divideRoundingUp(const Extent& a, const Extent& b);
Extent productOf(const Extents& extents, std::size_t first = 0, std::size_t end = SIZE_MAX);
std::string formatExtents(const Extents& shape);  ///< "batch × 3 × ?", "scalar"

}  // namespace ember
