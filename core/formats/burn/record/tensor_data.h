#pragma once

#include "core/base/diagnostic.h"
#include "core/formats/burn/record/envelope.h"
#include "core/formats/burn/record/quantised.h"

namespace ember::burn {

/// The tensor for Burn's `{bytes, shape, dtype}`. Fails with Corrupt when the sizes disagree.
Tensor tensorFrom(const Bytes& bytes, const Shape& shape, const NodePtr& dtype);

/// The `dtype` and `bytes` for a release. An encoded tensor must be one that `storedEncoding` accepts.
StoredTensor storedTensor(const Tensor& tensor, BurnRelease release);

/// The tree with every tensor in a form that the release can hold: dequantised or widened where it has to be.
NodePtr withTensorsFor(const NodePtr& tree, BurnRelease release, Diagnostics& diagnostics);

/// The tensor as the numbers of a value list, in which f16 and bf16 are their bit patterns.
Tensor asListedNumbers(const Tensor& tensor);
/// The same bits under another dtype of the same size.
Tensor reinterpreted(const Tensor& tensor, DType dtype);

}  // namespace ember::burn
