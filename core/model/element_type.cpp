#include "core/model/element_type.h"

#include "core/base/text.h"

#include <algorithm>

namespace ember {
namespace {

constexpr std::string_view unlistedPrefix = "onnx_";

struct Row {
    std::string_view name;
    unsigned bits = 0;
    std::optional<DType> dtype;
    std::optional<Packed> packing;
};

/// In the order of ElementType.
constexpr Row rows[] = {
    {""},
    {"f32", 32, DType::F32},
    {"u8", 8, DType::U8},
    {"i8", 8, DType::I8},
    {"u16", 16, DType::U16},
    {"i16", 16, DType::I16},
    {"i32", 32, DType::I32},
    {"i64", 64, DType::I64},
    {"string"},
    {"bool", 8, DType::Bool},
    {"f16", 16, DType::F16},
    {"f64", 64, DType::F64},
    {"u32", 32, DType::U32},
    {"u64", 64, DType::U64},
    {"c64", 64},
    {"c128", 128},
    {"bf16", 16, DType::BF16},
    {"f8e4m3", 8, DType::F8E4M3},
    {"f8e4m3fnuz", 8, DType::F8E4M3FNUZ},
    {"f8e5m2", 8, DType::F8E5M2},
    {"f8e5m2fnuz", 8, DType::F8E5M2FNUZ},
    {"u4", 4, {}, Packed::U4},
    {"i4", 4, {}, Packed::I4},
    {"f4e2m1", 4, {}, Packed::F4E2M1},
    {"f8e8m0", 8, DType::F8E8M0},
    {"u2", 2, {}, Packed::U2},
    {"i2", 2, {}, Packed::I2},
    {"f6e2m3", 6, {}, Packed::F6E2M3},
    {"f6e3m2", 6, {}, Packed::F6E3M2},
};
static_assert(std::ssize(rows) == idOf(ElementType::F6E3M2) + 1);

const Row& rowOf(ElementType type) {
    return rows[isListed(type) ? idOf(type) : 0];
}

ElementType typeIn(const Row* row) {
    return row != std::end(rows) ? static_cast<ElementType>(row - rows) : ElementType::Unknown;
}

}  // namespace

bool isListed(ElementType type) {
    return idOf(type) > 0 && idOf(type) < std::ssize(rows);
}

bool isInteger(ElementType type) {
    return rowOf(type).name.starts_with('i') || rowOf(type).name.starts_with('u');
}

unsigned bitsOf(ElementType type) {
    return rowOf(type).bits;
}

std::string nameOf(ElementType type) {
    if (isListed(type) || type == ElementType::Unknown)
        return std::string(rowOf(type).name);
    return std::string(unlistedPrefix) + std::to_string(idOf(type));
}

ElementType elementTypeNamed(std::string_view name) {
    if (name.starts_with(unlistedPrefix))
        return static_cast<ElementType>(parseIndex(name.substr(unlistedPrefix.size())).value_or(0));
    return typeIn(std::ranges::find(rows, name, &Row::name));
}

ElementType elementTypeOf(DType dtype) {
    return typeIn(std::ranges::find_if(rows, [dtype](const Row& row) { return row.dtype == dtype; }));
}

ElementType elementTypeOf(const Tensor& tensor) {
    if (!tensor.encoding())
        return elementTypeOf(tensor.dtype());
    const ElementType stored = elementTypeNamed(tensor.typeName());
    return stored == ElementType::Unknown && tensor.hasValues() ? elementTypeOf(tensor.dtype()) : stored;
}

std::optional<DType> dtypeOf(ElementType type) {
    return rowOf(type).dtype;
}

std::optional<Packed> packingOf(ElementType type) {
    return rowOf(type).packing;
}

}  // namespace ember
