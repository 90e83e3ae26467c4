#pragma once

#include "core/base/progress.h"
#include "core/tensor/views.h"

#include <functional>

namespace ember {

// Lazy tensors whose values are worked out from those of others.

/// Changes `values` in place. They are the elements from row-major position `first`.
using ValueChange = std::function<void(std::uint64_t first, std::span<double> values)>;

/// Results are rounded to the tensor's dtype once. An element that `change` leaves alone keeps its bits.
Tensor withValuesChanged(const Tensor& tensor, ValueChange change, std::shared_ptr<CastWitness> witness = nullptr);
/// The sum of each tensor times its weight, in the dtype of the first. All have one shape.
Tensor weightedSum(std::vector<Tensor> tensors, std::vector<double> weights, std::shared_ptr<CastWitness> witness);
/// `element` is a tensor of one element of the same dtype.
Tensor withElement(const Tensor& tensor, std::uint64_t position, const Tensor& element);
/// Exactly `count` of the elements nearest to zero become zero; among equals, the first ones. Reads the tensor.
Tensor withSmallestZeroed(const Tensor& tensor, std::uint64_t count, Progress& progress);
/// The mean of the entries along `axis`, which keeps a length of one. Reads the tensor.
Tensor meanAlong(const Tensor& tensor, std::size_t axis, Progress& progress);

/// Reads the tensor.
bool isAllZero(const Tensor& tensor, Progress& progress);

/// Whether so many value edits lie on top of each other that the outcome should be stored. Each read repeats them all.
bool isDueForStoring(const Tensor& tensor);
/// The same values, computed once into one spill.
std::vector<Tensor> stored(const std::vector<Tensor>& tensors, Progress& progress);

/// Computes every element and keeps none, so that the witnesses on the way learn what happens.
void rehearse(const Tensor& tensor, Progress& progress);

}  // namespace ember
