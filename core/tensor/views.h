#pragma once

#include "core/tensor/convert.h"
#include "core/tensor/tensor.h"

#include <atomic>

namespace ember {

// Lazy tensors made from other tensors or from bytes. Making one reads nothing.

/// Learns of the damage that a cast does, as its elements are read.
struct CastWitness {
    std::atomic<bool> overflow = false;
    std::atomic<bool> underflow = false;
};

/// The values in another dtype. An encoded tensor becomes a plain one.
Tensor cast(const Tensor& tensor, DType to, std::shared_ptr<CastWitness> witness = nullptr);
/// The tensor that `tensor` is a cast of, through any number of casts; else `tensor` itself.
Tensor beforeCasts(const Tensor& tensor);

Tensor reshaped(const Tensor& tensor, Shape shape);
/// The elements of `base` at `offset` plus each index times its stride, all counted in elements. Fails with Corrupt
/// when one lies outside `base`.
Tensor strided(const Tensor& base, Shape shape, Shape strides, std::uint64_t offset);
/// Axis `i` of the result is axis `axes[i]` of `tensor`.
Tensor permuted(const Tensor& tensor, const std::vector<std::size_t>& axes);
/// `length` entries along `axis`, from `start`.
Tensor sliced(const Tensor& tensor, std::size_t axis, std::uint64_t start, std::uint64_t length);

/// A tensor that owns a copy of `values`, converted to `dtype`.
Tensor tensorOf(DType dtype, Shape shape, const std::vector<double>& values);

}  // namespace ember
