#pragma once

#include "core/tensor/tensor.h"

namespace ember {

// Lazy tensors over bytes that are not plain little-endian elements.

/// Over row-major bytes whose elements are big-endian.
Tensor bigEndianTensor(DType dtype, Shape shape, const Bytes& bytes);
/// A tensor that lists its type and shape and has no values. `description` says why.
Tensor undecodedTensor(std::string typeName, std::string description, Shape shape, Bytes stored);

/// Types of less than a byte, packed from the lowest bit up.
enum class Packed { I4, U4, F4E2M1, I2, U2, F6E2M3, F6E3M2 };
/// Gives i8, u8 or f32 elements. Fails with Corrupt unless the number of bytes fits the shape.
Tensor packedTensor(Packed type, Shape shape, const Bytes& bytes);

}  // namespace ember
