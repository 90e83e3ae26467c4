#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace ember::torchscript {

/// A whole number that only a run will tell.
struct Symbol {
    std::string name;                     ///< Only an axis of an input has one.
    std::uint64_t roots = 0;              ///< A bit for each axis of the inputs that it depends on.
    std::shared_ptr<const Symbol> capOf;  ///< It is the lesser of that axis and some positive number.
};

/// The length of an axis, or a number computed from such: a factor times some symbols. That is enough to see through
/// the reshapes of attention; any other formula becomes a new symbol.
struct Size {
    std::int64_t factor = 1;
    std::vector<std::shared_ptr<const Symbol>> symbols;  ///< Sorted.

    Size(std::int64_t number = 1) : factor(number) {}
    explicit Size(Symbol symbol) : symbols{std::make_shared<const Symbol>(std::move(symbol))} {}

    bool isFixed() const { return symbols.empty(); }
    /// The symbol, if this is nothing else.
    const Symbol* lone() const { return factor == 1 && symbols.size() == 1 ? symbols[0].get() : nullptr; }
    std::uint64_t roots() const;
    /// Equal for every input; two sizes that are not may still agree in a run.
    bool operator==(const Size&) const = default;
};
using Sizes = std::vector<Size>;

/// A new symbol that depends on both.
Size derivedFrom(const Size& a, const Size& b = {});
Size operator*(const Size& a, const Size& b);
Size operator+(const Size& a, const Size& b);
/// The quotient, where there is never a remainder.
std::optional<Size> exactQuotient(const Size& a, const Size& b);
Size productOf(const Sizes& sizes, std::size_t first = 0, std::size_t end = SIZE_MAX);
/// Fails where the shapes cannot be broadcast.
Sizes broadcast(const Sizes& a, const Sizes& b);

/// Fails with Unsupported: the code asks for something that no graph of ours would compute alike.
[[noreturn]] void refuse(std::string cause);

}  // namespace ember::torchscript
