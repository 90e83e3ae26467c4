#pragma once

#include "core/analysis/health/health.h"

namespace ember {

/// A tensor, with what decides how its values are judged.
struct CheckedTensor {
    std::string path;
    Tensor tensor;
    TensorRole role = TensorRole::Weight;
    bool mayBeInfinite = false;  ///< As a bound, or a value to fill in.
};

/// The findings about the values of one float tensor. Few of them need it to be read again.
Diagnostics checkValues(const CheckedTensor& checked, const Statistics& statistics, Progress& progress);
/// The findings about a tensor whose values cannot be read.
Diagnostics checkUndecoded(const CheckedTensor& checked, Progress& progress);

}  // namespace ember
