#include "core/frontends/torchscript/size.h"

#include "core/base/error.h"
#include "core/base/limits.h"

#include <fmt/core.h>

#include <algorithm>

namespace ember::torchscript {
namespace {

Size broadcastAxis(const Size& a, const Size& b) {
    if (a == b || b == 1)
        return a;
    if (a == 1)
        return b;
    if (a.isFixed() && b.isFixed())
        refuse(fmt::format("axes of {} and {} do not broadcast", a.factor, b.factor));
    const auto isCap = [](const Size& cap, const Size& of) {
        return cap.lone() != nullptr && of.lone() != nullptr && cap.lone()->capOf.get() == of.lone();
    };
    if (a.isFixed() || isCap(b, a))
        return a;
    return b.isFixed() || isCap(a, b) ? b : derivedFrom(a, b);
}

}  // namespace

void refuse(std::string cause) {
    fail(ErrorCode::Unsupported, std::move(cause));
}

std::uint64_t Size::roots() const {
    std::uint64_t all = 0;
    for (const auto& symbol : symbols)
        all |= symbol->roots;
    return all;
}

Size derivedFrom(const Size& a, const Size& b) {
    return Size(Symbol{.roots = a.roots() | b.roots()});
}

Size operator*(const Size& a, const Size& b) {
    Size product;
    if (__builtin_mul_overflow(a.factor, b.factor, &product.factor))
        refuse("a size overflows");
    if (a.symbols.size() + b.symbols.size() > limits::rank.most)
        return derivedFrom(a, b);
    if (product.factor != 0)
        std::ranges::merge(a.symbols, b.symbols, std::back_inserter(product.symbols));
    return product;
}

Size operator+(const Size& a, const Size& b) {
    if (a == 0 || b == 0)
        return a == 0 ? b : a;
    if (a.symbols != b.symbols)
        return derivedFrom(a, b);
    Size sum = a;
    if (__builtin_add_overflow(a.factor, b.factor, &sum.factor))
        refuse("a size overflows");
    return sum.factor == 0 ? Size(0) : sum;
}

std::optional<Size> exactQuotient(const Size& a, const Size& b) {
    if (b.factor <= 0 || a.factor % b.factor != 0 || !std::ranges::includes(a.symbols, b.symbols))
        return std::nullopt;
    Size quotient(a.factor / b.factor);
    std::ranges::set_difference(a.symbols, b.symbols, std::back_inserter(quotient.symbols));
    return quotient;
}

Size productOf(const Sizes& sizes, std::size_t first, std::size_t end) {
    Size product;
    for (std::size_t axis = first; axis < std::min(end, sizes.size()); ++axis)
        product = product * sizes[axis];
    return product;
}

Sizes broadcast(const Sizes& a, const Sizes& b) {
    if (a.size() < b.size())
        return broadcast(b, a);
    Sizes result = a;
    for (std::size_t axis = 0, lead = a.size() - b.size(); axis < b.size(); ++axis)
        result[lead + axis] = broadcastAxis(a[lead + axis], b[axis]);
    return result;
}

}  // namespace ember::torchscript
