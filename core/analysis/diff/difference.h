#pragma once

#include "core/base/progress.h"
#include "core/tensor/tensor.h"

namespace ember {

// Compares the values of two tensors of one shape and any dtypes. Two NaNs are equal, as are the two zeros.

/// An element has changed when |b − a| > absolute + relative × |a|.
struct Tolerance {
    double absolute = 0;
    double relative = 0;
};

/// The figures cover the places where both values are finite, whatever the tolerance.
struct Difference {
    std::uint64_t elements = 0;
    std::uint64_t changed = 0;    ///< Past the tolerance, `nonFinite` included.
    std::uint64_t nonFinite = 0;  ///< Places where NaN or an infinity stands against something else.
    double maxAbs = 0;
    double rms = 0;
    double relL2 = 0;   ///< ‖B − A‖ / ‖A‖; infinite where only A is all zero.
    double cosine = 1;  ///< Of equal tensors 1; NaN where just one is all zero.
    /// The values differ, but each on the narrower side is the other side's value rounded to that dtype.
    bool roundingOnly = false;
};

using TensorPair = std::pair<Tensor, Tensor>;

/// Advances `progress` by elements.
Difference differenceOf(const Tensor& a, const Tensor& b, Tolerance tolerance, Progress& progress);
/// The same for many pairs, which keeps all threads busy however small they are. Begins a stage of `progress`.
std::vector<Difference> differencesOf(std::span<const TensorPair> pairs, Tolerance tolerance, Progress& progress);

/// B − A, lazily: f32 where that holds both sides exactly, else f64. It is zero wherever the two are equal, and not
/// finite where NaN or an infinity stands against something else.
Tensor subtracted(const Tensor& a, const Tensor& b);

struct ElementChange {
    std::uint64_t position = 0;  ///< Row-major; see indexAt, and Tensor::elementText for the exact values.
    double a = 0;
    double b = 0;
    double delta = 0;  ///< B − A, taken before rounding to double.
};

/// At most `most` changed elements: those that are not finite first, then by falling |B − A|, then by position.
std::vector<ElementChange> largestChanges(const Tensor& a, const Tensor& b, std::size_t most, Tolerance tolerance,
                                          Progress& progress);

}  // namespace ember
