#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace ember {

using Shape = std::vector<std::uint64_t>;

/// The product of the axes. Fails past the limits on rank and elements, so it cannot overflow.
std::uint64_t elementCount(const Shape& shape);
/// Steps in elements along each axis of a row-major tensor.
Shape rowMajorStrides(const Shape& shape);
/// The index along each axis of the element at a row-major position.
Shape indexAt(const Shape& shape, std::uint64_t position);

std::string formatShape(const Shape& shape);  ///< "768 × 3072", "scalar"
std::string formatIndex(const Shape& index);  ///< "[3, 0, 17]"

}  // namespace ember
