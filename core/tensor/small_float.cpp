#include "core/tensor/small_float.h"

#include <algorithm>
#include <cmath>
#include <limits>

namespace ember {
namespace {

struct BitLayout {
    int mantissaBits;
    int bias;
    unsigned signBit;
    unsigned largest;   ///< The bits of the largest finite value.
    unsigned overflow;  ///< Infinity, or the same as `nan` where there is none.
    unsigned nan;
};

BitLayout layoutOf(DType dtype) {
    switch (dtype) {
    case DType::BF16: return {7, 127, 0x8000, 0x7f7f, 0x7f80, 0x7fc0};
    case DType::F8E4M3: return {3, 7, 0x80, 0x7e, 0x7f, 0x7f};
    case DType::F8E5M2: return {2, 15, 0x80, 0x7b, 0x7c, 0x7f};
    case DType::F8E4M3FNUZ: return {3, 8, 0x80, 0x7f, 0x80, 0x80};
    case DType::F8E5M2FNUZ: return {2, 16, 0x80, 0x7f, 0x80, 0x80};
    default: return {10, 15, 0x8000, 0x7bff, 0x7c00, 0x7e00};
    }
}

constexpr double notANumber = std::numeric_limits<double>::quiet_NaN();
constexpr int powerOfTwoBias = 127;
constexpr std::uint16_t powerOfTwoNan = 0xff;

std::uint16_t encodePowerOfTwo(double value) {
    if (!std::isfinite(value) || value < 0)
        return powerOfTwoNan;
    if (value == 0)
        return 0;
    int exponent = 0;
    if (std::frexp(value, &exponent) < 0.75)
        --exponent;
    return std::clamp<int>(exponent + powerOfTwoBias, 0, powerOfTwoNan);
}

}  // namespace

double decodeSmallFloat(DType dtype, std::uint16_t bits) {
    if (dtype == DType::F8E8M0)
        return bits == powerOfTwoNan ? notANumber : std::ldexp(1.0, bits - powerOfTwoBias);
    const BitLayout layout = layoutOf(dtype);
    const unsigned magnitude = bits & (layout.signBit - 1);
    const double sign = (bits & layout.signBit) != 0 ? -1 : 1;
    if (magnitude == layout.overflow && layout.overflow != layout.nan)
        return sign * std::numeric_limits<double>::infinity();
    if (magnitude > layout.largest || bits == layout.nan)
        return notANumber;
    const int exponent = static_cast<int>(magnitude >> layout.mantissaBits);
    const unsigned one = 1U << layout.mantissaBits;
    const unsigned mantissa = (magnitude & (one - 1)) | (exponent > 0 ? one : 0);
    return sign * std::ldexp(mantissa, std::max(exponent, 1) - layout.bias - layout.mantissaBits);
}

std::uint16_t encodeSmallFloat(DType dtype, double value) {
    if (dtype == DType::F8E8M0)
        return encodePowerOfTwo(value);
    const BitLayout layout = layoutOf(dtype);
    const unsigned sign = std::signbit(value) ? layout.signBit : 0;
    if (std::isnan(value))
        return layout.nan;
    if (std::isinf(value))
        return sign | layout.overflow;

    const int lowest = 1 - layout.bias;
    const int exponent = value == 0 ? lowest : std::max(std::ilogb(value), lowest);
    const auto steps =
        static_cast<unsigned>(std::nearbyint(std::ldexp(std::abs(value), layout.mantissaBits - exponent)));
    // The leading one of `steps` lands in the exponent field, and so does a carry from rounding.
    const unsigned magnitude = (static_cast<unsigned>(exponent - lowest) << layout.mantissaBits) + steps;
    if (magnitude > layout.largest)
        return sign | layout.overflow;
    const bool hasNegativeZero = layout.nan != layout.signBit;
    return magnitude == 0 && !hasNegativeZero ? 0 : sign | magnitude;
}

}  // namespace ember
