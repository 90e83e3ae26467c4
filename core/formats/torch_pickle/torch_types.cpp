#include "core/formats/torch_pickle/rebuild.h"

#include <algorithm>

namespace ember::pytorch {
namespace {

constexpr TorchType types[] = {
    {"float64", "DoubleStorage", 8, DType::F64},
    {"float32", "FloatStorage", 4, DType::F32},
    {"float16", "HalfStorage", 2, DType::F16},
    {"bfloat16", "BFloat16Storage", 2, DType::BF16},
    {"float8_e4m3fn", "", 1, DType::F8E4M3},
    {"float8_e5m2", "", 1, DType::F8E5M2},
    {"float8_e4m3fnuz", "", 1, DType::F8E4M3FNUZ},
    {"float8_e5m2fnuz", "", 1, DType::F8E5M2FNUZ},
    {"float8_e8m0fnu", "", 1, DType::F8E8M0},
    {"int64", "LongStorage", 8, DType::I64},
    {"int32", "IntStorage", 4, DType::I32},
    {"int16", "ShortStorage", 2, DType::I16},
    {"int8", "CharStorage", 1, DType::I8},
    {"uint64", "", 8, DType::U64},
    {"uint32", "", 4, DType::U32},
    {"uint16", "", 2, DType::U16},
    {"uint8", "ByteStorage", 1, DType::U8},
    {"bool", "BoolStorage", 1, DType::Bool},
    {"qint8", "QInt8Storage", 1, DType::I8},
    {"quint8", "QUInt8Storage", 1, DType::U8},
    {"qint32", "QInt32Storage", 4, DType::I32},
    {"quint4x2", "QUInt4x2Storage", 1, {}},
    {"quint2x4", "QUInt2x4Storage", 1, {}},
    {"complex64", "ComplexFloatStorage", 8, {}},
    {"complex128", "ComplexDoubleStorage", 16, {}},
};

const TorchType* find(std::string_view global, std::string_view TorchType::* field) {
    const std::string_view name = global.substr(global.rfind('.') + 1);
    const auto* found = std::ranges::find(types, name, field);
    return !name.empty() && found != std::end(types) ? found : nullptr;
}

}  // namespace

const TorchType* typeNamed(std::string_view global) {
    return find(global, &TorchType::name);
}

const TorchType* typeOfStorage(std::string_view global) {
    return global.ends_with(".UntypedStorage") ? &torchTypeOf(DType::U8) : find(global, &TorchType::storage);
}

const TorchType& torchTypeOf(DType dtype) {
    return *std::ranges::find_if(types, [dtype](const TorchType& type) { return type.dtype == dtype; });
}

}  // namespace ember::pytorch
