#pragma once

#include "core/base/progress.h"
#include "core/tensor/tensor.h"

namespace ember {

/// A 64-bit hash of the bits of a tensor's first `most` elements, which tells equal content from different. It advances
/// `progress` by elements, and is not stable between builds.
std::uint64_t fingerprintOf(const Tensor& tensor, Progress& progress, std::uint64_t most = UINT64_MAX);

}  // namespace ember
