#pragma once

#include "core/base/bytes.h"
#include "core/tensor/dtype.h"

namespace ember {

// The SIMD loops behind statistics and comparison. They check nothing: NaN, overflow and cancellation show in the
// sums, and the caller then takes a slower path. Elements may be unaligned.

/// The most elements of one call. A block stays in cache, so that a second look at it is cheap.
inline constexpr std::size_t kernelBlockLength = 16384;
/// The single-precision kernels take whole multiples of this many elements.
inline constexpr std::size_t kernelStep = 256;

struct BlockSums {
    double min = 0;
    double max = 0;
    double sum = 0;
    double absSum = 0;
    double squares = 0;
    std::uint64_t zeros = 0;
};

struct PairSums {
    double aa = 0;
    double bb = 0;
    double ab = 0;
    double dd = 0;  ///< Of (b − a)².
    double maxAbs = 0;
    std::uint64_t changed = 0;
};

bool hasSingleKernels(DType dtype);
/// These add in single precision over runs of at most 64 values, and the runs in double.
BlockSums sumInSingle(DType dtype, ByteSpan elements);
PairSums compareInSingle(DType dtype, ByteSpan a, ByteSpan b);

/// `sum` and `squares` are of the values less `shift`.
BlockSums sumInDouble(std::span<const double> values, double shift);
PairSums compareInDouble(std::span<const double> a, std::span<const double> b, double absolute, double relative);

/// Converts elements of any dtype into `room`, and returns the part of it that they fill.
std::span<double> widenToDoubles(DType dtype, ByteSpan elements, std::span<double> room);

}  // namespace ember
