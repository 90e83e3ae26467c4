#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string_view>

namespace ember {

enum class DType {
    F64,
    F32,
    F16,
    BF16,
    F8E4M3,
    F8E5M2,
    F8E4M3FNUZ,
    F8E5M2FNUZ,
    F8E8M0,
    I64,
    I32,
    I16,
    I8,
    U64,
    U32,
    U16,
    U8,
    Bool,
};

/// Burn's three kinds of tensor.
enum class Kind { Float, Int, Bool };

std::span<const DType> allDTypes();
std::size_t sizeOf(DType dtype);
Kind kindOf(DType dtype);
std::string_view nameOf(DType dtype);  ///< "f32", "bf16", "bool"
std::string_view nameOf(Kind kind);    ///< "float", "int", "bool"
std::optional<DType> dtypeNamed(std::string_view name);
bool isSignedInteger(DType dtype);
/// Whether every value of `from` is also one of `to`.
bool holdsExactly(DType to, DType from);

}  // namespace ember
