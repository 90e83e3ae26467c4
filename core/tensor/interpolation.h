#pragma once

#include <cmath>

namespace ember {

// The weight of a sample at a distance from the point that is wanted.

inline double linearWeight(double distance) {
    return std::fmax(1 - std::abs(distance), 0);
}

/// Keys's cubic, whose slope at a distance of 1 is `a`.
inline double cubicWeight(double distance, double a = -0.75) {
    const double x = std::abs(distance);
    return x <= 1 ? ((a + 2) * x - (a + 3)) * x * x + 1 : x < 2 ? (((x - 5) * x + 8) * x - 4) * a : 0;
}

}  // namespace ember
