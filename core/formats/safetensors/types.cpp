#include "core/base/text.h"
#include "core/tensor/stored_tensors.h"
#include "core/formats/safetensors/source.h"

#include <algorithm>

namespace ember::safetensors {
namespace {

struct Spelling {
    std::string_view name;
    DType dtype;
};
constexpr Spelling spellings[] = {
    {"F64", DType::F64},
    {"F32", DType::F32},
    {"F16", DType::F16},
    {"BF16", DType::BF16},
    {"F8_E4M3", DType::F8E4M3},
    {"F8_E5M2", DType::F8E5M2},
    {"F8_E4M3FNUZ", DType::F8E4M3FNUZ},
    {"F8_E5M2FNUZ", DType::F8E5M2FNUZ},
    {"F8_E8M0", DType::F8E8M0},
    {"I64", DType::I64},
    {"I32", DType::I32},
    {"I16", DType::I16},
    {"I8", DType::I8},
    {"U64", DType::U64},
    {"U32", DType::U32},
    {"U16", DType::U16},
    {"U8", DType::U8},
    {"BOOL", DType::Bool},
};

}  // namespace

Tensor tensorOfType(const std::string& type, Shape shape, const Bytes& bytes) {
    if (const auto* known = std::ranges::find(spellings, type, &Spelling::name); known != std::end(spellings))
        return {known->dtype, std::move(shape), bytes};
    if (type == "F4")
        return packedTensor(Packed::F4E2M1, std::move(shape), bytes);
    return undecodedTensor(toLowerAscii(type), "values of this type are not available", std::move(shape), bytes);
}

bool staysEncoded(const Tensor& tensor) {
    return tensor.encoding() && (!tensor.hasValues() || tensor.typeName() == "f4e2m1");
}

std::string typeOf(const Tensor& tensor) {
    if (!staysEncoded(tensor))
        return std::string(std::ranges::find(spellings, tensor.dtype(), &Spelling::dtype)->name);
    return tensor.hasValues() ? "F4" : toUpperAscii(tensor.typeName());
}

}  // namespace ember::safetensors
