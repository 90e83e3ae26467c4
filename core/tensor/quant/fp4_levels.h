#pragma once

#include <bit>
#include <cstdint>

namespace ember {

/// Twice the values of the four-bit float E2M1, which makes them integers.
inline constexpr std::int8_t doubledFp4Levels[16] = {0, 1, 2, 3, 4, 6, 8, 12, 0, -1, -2, -3, -4, -6, -8, -12};

/// Half of the E8M0 scale 2^(exponent − 127).
inline float halvedPowerOfTwo(std::uint32_t exponent) {
    return std::bit_cast<float>(exponent < 2 ? 1U << (21 + exponent) : (exponent - 1) << 23);
}

}  // namespace ember
