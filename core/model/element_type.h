#pragma once

#include "core/tensor/stored_tensors.h"

namespace ember {

/// The type of the elements of a graph's value. The numbers are ONNX's, and one that is newer than this list is kept.
enum class ElementType : std::int64_t {
    Unknown,
    F32,
    U8,
    I8,
    U16,
    I16,
    I32,
    I64,
    String,
    Bool,
    F16,
    F64,
    U32,
    U64,
    C64,
    C128,
    BF16,
    F8E4M3,
    F8E4M3FNUZ,
    F8E5M2,
    F8E5M2FNUZ,
    U4,
    I4,
    F4E2M1,
    F8E8M0,
    U2,
    I2,
    F6E2M3,
    F6E3M2,
};

/// The number that an attribute such as Cast's `to` holds.
constexpr std::int64_t idOf(ElementType type) {
    return static_cast<std::int64_t>(type);
}
/// Whether the list above has it. False for Unknown.
bool isListed(ElementType type);
bool isInteger(ElementType type);
/// Zero for strings, and for a type that is not listed.
unsigned bitsOf(ElementType type);

/// As Tensor::typeName: "f32", "i4", "string", and "onnx_99" for one that is not listed. Empty for Unknown.
std::string nameOf(ElementType type);
/// Unknown for any other name.
ElementType elementTypeNamed(std::string_view name);

ElementType elementTypeOf(DType dtype);
/// The type that it is stored in. For an encoding that graphs lack, such as q4_k, the type of its dequantised values.
ElementType elementTypeOf(const Tensor& tensor);
/// Nothing for Unknown, strings, complex numbers, and types of less than a byte.
std::optional<DType> dtypeOf(ElementType type);
/// For a type of less than a byte.
std::optional<Packed> packingOf(ElementType type);

}  // namespace ember
