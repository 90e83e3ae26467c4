#pragma once

#include <cstdint>
#include <span>

// Arithmetic on runs of floats, in SIMD. An element's result does not depend on where its run starts.
namespace ember {

void scaleFloats(std::span<float> values, float factor);
/// Adds `factors[k]` times the run at `rows + k * stride` to `sums`, for each k.
void addRows(std::span<float> sums, std::span<const float> factors, const float* rows, std::size_t stride);
inline void addScaled(std::span<float> sums, float factor, const float* values) {
    addRows(sums, {&factor, 1}, values, 0);
}

struct DotProducts {
    double aa = 0;
    double ab = 0;
    double bb = 0;
};
DotProducts dotProductsOf(std::span<const float> a, const float* b);
double sumOfMagnitudes(std::span<const float> values);

/// Zeroes the values whose magnitude is below `limit`.
void zeroBelow(std::span<float> values, float limit);
/// Keeps each value with the probability `density`, by a hash of `key` and of its position, counted from `first`.
void zeroAtRandom(std::span<float> values, std::uint64_t first, std::uint64_t key, double density);
/// Like `addRows` for rows that follow each other, but takes only the terms that have the sign of their sum. With
/// `normalises` it divides them by the weights of those terms. What is left is multiplied by `factor`.
void addAgreeing(std::span<float> sums, std::span<const float> weights, const float* rows, bool normalises,
                 float factor);

}  // namespace ember
