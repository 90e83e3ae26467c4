#include "core/formats/onnx/schema.h"

#include "core/base/text.h"

#include <algorithm>

namespace ember::onnx {
namespace {

using namespace TensorProto;

constexpr std::string_view unknownPrefix = "onnx_";
constexpr ElementType types[] = {
    {1, "f32", Floats, 32},
    {2, "u8", Int32s, 8},
    {3, "i8", Int32s, 8},
    {4, "u16", Int32s, 16},
    {5, "i16", Int32s, 16},
    {6, "i32", Int32s, 32},
    {7, "i64", Int64s, 64},
    {8, "string", Strings, 0},
    {9, "bool", Int32s, 8},
    {10, "f16", Int32s, 16},
    {11, "f64", Doubles, 64},
    {12, "u32", Uint64s, 32},
    {13, "u64", Uint64s, 64},
    {14, "c64", Floats, 64},
    {15, "c128", Doubles, 128},
    {16, "bf16", Int32s, 16},
    {17, "f8e4m3", Int32s, 8},
    {18, "f8e4m3fnuz", Int32s, 8},
    {19, "f8e5m2", Int32s, 8},
    {20, "f8e5m2fnuz", Int32s, 8},
    {21, "u4", Int32s, 4, Packed::U4},
    {22, "i4", Int32s, 4, Packed::I4},
    {23, "f4e2m1", Int32s, 4, Packed::F4E2M1},
    {24, "f8e8m0", Int32s, 8},
    {25, "u2", Int32s, 2, Packed::U2},
    {26, "i2", Int32s, 2, Packed::I2},
    {27, "f6e2m3", Int32s, 6, Packed::F6E2M3},
    {28, "f6e3m2", Int32s, 6, Packed::F6E3M2},
};

}  // namespace

const ElementType* elementTypeWithId(std::int64_t id) {
    const auto* found = std::ranges::find(types, id, &ElementType::id);
    return found != std::end(types) ? found : nullptr;
}

const ElementType* elementTypeNamed(std::string_view name) {
    const auto* found = std::ranges::find(types, name, &ElementType::name);
    return found != std::end(types) ? found : nullptr;
}

std::string elementName(std::int64_t id) {
    const ElementType* type = elementTypeWithId(id);
    return type != nullptr ? std::string(type->name) : std::string(unknownPrefix) + std::to_string(id);
}

std::int64_t elementId(std::string_view name) {
    if (const ElementType* type = elementTypeNamed(name))
        return type->id;
    return name.starts_with(unknownPrefix) ? parseIndex(name.substr(unknownPrefix.size())).value_or(0) : 0;
}

}  // namespace ember::onnx
