#pragma once

#include "core/tensor/legend.h"

// NumPy's arrays of the type "<U5": UTF-32, padded with zeros to one length.
namespace ember::numpy {

StringList decodeStrings(const Bytes& elements, std::uint64_t count, std::uint64_t characters);
/// A tensor without values, which the writers of .npy and .npz store as an array of these strings.
Tensor asStringArray(const Tensor& strings);

}  // namespace ember::numpy
