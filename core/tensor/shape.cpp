#include "core/tensor/shape.h"

#include "core/base/limits.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

namespace ember {

std::uint64_t elementCount(const Shape& shape) {
    limits::rank.check(shape.size());
    std::uint64_t product = 1;
    for (const std::uint64_t length : shape) {
        // Empty axes are left out here, so that the strides of an empty tensor cannot overflow either.
        if (__builtin_mul_overflow(product, std::max<std::uint64_t>(length, 1), &product))
            product = UINT64_MAX;
        limits::elements.check(product);
    }
    return std::ranges::find(shape, 0) == shape.end() ? product : 0;
}

Shape rowMajorStrides(const Shape& shape) {
    Shape strides(shape.size(), 1);
    for (std::size_t axis = shape.size(); axis > 1; --axis)
        strides[axis - 2] = strides[axis - 1] * shape[axis - 1];
    return strides;
}

Shape indexAt(const Shape& shape, std::uint64_t position) {
    Shape index(shape.size());
    for (std::size_t axis = shape.size(); axis-- > 0 && position > 0;) {
        index[axis] = position % shape[axis];
        position /= shape[axis];
    }
    return index;
}

std::string formatShape(const Shape& shape) {
    return shape.empty() ? "scalar" : fmt::format("{}", fmt::join(shape, " × "));
}

std::string formatIndex(const Shape& index) {
    return fmt::format("[{}]", fmt::join(index, ", "));
}

}  // namespace ember
