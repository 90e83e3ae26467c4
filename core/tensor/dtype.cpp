#include "core/tensor/dtype.h"

#include <array>

namespace ember {
namespace {

struct Traits {
    DType dtype;
    std::string_view name;
    std::size_t size;
    Kind kind;
    bool isSigned;
    int digits;          ///< Significant bits.
    int topExponent;     ///< Every value is below 2 to this power.
    int bottomExponent;  ///< Every value is a multiple of 2 to this power.
};

constexpr std::array table{
    Traits{DType::F64, "f64", 8, Kind::Float, true, 53, 1024, -1074},
    Traits{DType::F32, "f32", 4, Kind::Float, true, 24, 128, -149},
    Traits{DType::F16, "f16", 2, Kind::Float, true, 11, 16, -24},
    Traits{DType::BF16, "bf16", 2, Kind::Float, true, 8, 128, -133},
    Traits{DType::F8E4M3, "f8e4m3", 1, Kind::Float, true, 4, 9, -9},
    Traits{DType::F8E5M2, "f8e5m2", 1, Kind::Float, true, 3, 16, -16},
    Traits{DType::F8E4M3FNUZ, "f8e4m3fnuz", 1, Kind::Float, true, 4, 8, -10},
    Traits{DType::F8E5M2FNUZ, "f8e5m2fnuz", 1, Kind::Float, true, 3, 16, -17},
    Traits{DType::F8E8M0, "f8e8m0", 1, Kind::Float, false, 1, 128, -127},
    Traits{DType::I64, "i64", 8, Kind::Int, true, 63, 63, 0},
    Traits{DType::I32, "i32", 4, Kind::Int, true, 31, 31, 0},
    Traits{DType::I16, "i16", 2, Kind::Int, true, 15, 15, 0},
    Traits{DType::I8, "i8", 1, Kind::Int, true, 7, 7, 0},
    Traits{DType::U64, "u64", 8, Kind::Int, false, 64, 64, 0},
    Traits{DType::U32, "u32", 4, Kind::Int, false, 32, 32, 0},
    Traits{DType::U16, "u16", 2, Kind::Int, false, 16, 16, 0},
    Traits{DType::U8, "u8", 1, Kind::Int, false, 8, 8, 0},
    Traits{DType::Bool, "bool", 1, Kind::Bool, false, 1, 1, 0},
};

constexpr auto dtypes = [] {
    std::array<DType, table.size()> all{};
    for (std::size_t index = 0; index < table.size(); ++index)
        all[index] = table[index].dtype;
    return all;
}();

const Traits& traitsOf(DType dtype) {
    return table[static_cast<std::size_t>(dtype)];
}

}  // namespace

std::span<const DType> allDTypes() {
    return dtypes;
}

std::size_t sizeOf(DType dtype) {
    return traitsOf(dtype).size;
}

Kind kindOf(DType dtype) {
    return traitsOf(dtype).kind;
}

std::string_view nameOf(DType dtype) {
    return traitsOf(dtype).name;
}

std::string_view nameOf(Kind kind) {
    return kind == Kind::Float ? "float" : kind == Kind::Int ? "int" : "bool";
}

std::optional<DType> dtypeNamed(std::string_view name) {
    for (const Traits& traits : table) {
        if (traits.name == name)
            return traits.dtype;
    }
    return std::nullopt;
}

bool isSignedInteger(DType dtype) {
    return kindOf(dtype) == Kind::Int && traitsOf(dtype).isSigned;
}

bool holdsExactly(DType to, DType from) {
    const Traits& wide = traitsOf(to);
    const Traits& narrow = traitsOf(from);
    if (to == DType::F8E8M0)  // it has no zero
        return from == to;
    return (wide.isSigned || !narrow.isSigned) && wide.digits >= narrow.digits &&
           wide.topExponent >= narrow.topExponent && wide.bottomExponent <= narrow.bottomExponent;
}

}  // namespace ember
