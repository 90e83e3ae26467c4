#pragma once

#include "core/base/progress.h"
#include "core/tensor/tensor.h"

namespace ember {

/// The singular values of a tensor, taken as a matrix of its first axis by all the others.
struct Spectrum {
    std::vector<double> values;  ///< Falling. Those below 1e-7 of the first are given as zero.
    std::uint64_t count = 0;     ///< How many the matrix has: the length of its shorter side.
    /// Otherwise `values` has only the first few, as estimates from below, and `effectiveRank` takes the rest for
    /// equal, which makes it an estimate from above.
    bool isExact = true;
    double norm = 0;           ///< Frobenius'.
    double effectiveRank = 0;  ///< The exponential of the entropy of the values, scaled to a sum of 1.
    double stableRank = 0;     ///< The norm over the first value, squared.
    /// How many values hold 90% of the norm's square; nothing where `values` does not reach so far.
    std::optional<std::uint64_t> rank90;
};

/// Whether it has values and at least two axes.
bool hasSpectrum(const Tensor& tensor);
/// Exact up to 1,536 on the shorter side and 4e10 multiplications. Beyond that the time is linear in the tensor's
/// size. Fails where a value is not finite.
Spectrum spectrumOf(const Tensor& tensor, Progress& progress);

std::string describeEffectiveRank(const Spectrum& spectrum);  ///< "412.3 of 576", "≤ 3891 of 4,096"
std::string describeRank90(const Spectrum& spectrum);         ///< "212", "> 64"

}  // namespace ember
