#pragma once

#include "core/formats/format.h"

namespace ember::numpy {

bool isNpy(ByteSpan head);
/// An array whose type is not a plain number gives a tensor without values.
Tensor readNpy(const Bytes& file);
/// NumPy lacks bf16 and the 8-bit floats, so those are widened to f32.
Blueprint layOutNpy(const Tensor& tensor);
bool isWidened(const Tensor& tensor);

/// An array of the type that NumPy spells like "<f4" or "|b1", over the first of `bytes`.
Tensor arrayOf(std::string_view descriptor, Shape shape, bool fortranOrder, const Bytes& bytes);

}  // namespace ember::numpy
