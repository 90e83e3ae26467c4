#pragma once

#include "core/formats/format.h"

namespace ember::numpy {

bool isNpy(ByteSpan head);
/// How an array's elements lie in its file.
struct ArrayStyle {
    bool bigEndian = false;
    bool fortranOrder = false;
};

struct Array {
    Tensor tensor;  ///< Without values if its type is not a plain number.
    ArrayStyle style;
    Bytes file;  ///< Its header and its elements.
};

/// The array that `bytes` start with. One of objects or records is taken to reach to their end.
Array readNpy(const Bytes& bytes);
/// NumPy lacks bf16 and the 8-bit floats, so those are widened to f32.
FileLayout layOutNpy(const Tensor& tensor, ArrayStyle style = {});
bool isWidened(const Tensor& tensor);
/// The elements alone, and their type as NumPy spells it: "<f4".
FileLayout layOutElements(const Tensor& tensor, ArrayStyle style);
std::string descriptorOf(const Tensor& tensor, ArrayStyle style);

/// An array of the type that NumPy spells like "<f4" or "|b1", over the first of `bytes`.
Tensor arrayOf(std::string_view descriptor, Shape shape, bool fortranOrder, const Bytes& bytes);

}  // namespace ember::numpy
