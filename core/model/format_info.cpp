#include "core/model/format_info.h"

namespace ember {

std::string_view nameOf(Precision precision) {
    constexpr std::string_view names[] = {"half", "bf16", "full", "double"};
    return names[static_cast<std::size_t>(precision)];
}

std::optional<Precision> precisionNamed(std::string_view name) {
    for (const Precision precision : {Precision::Half, Precision::BF16, Precision::Full, Precision::Double}) {
        if (name == nameOf(precision))
            return precision;
    }
    return std::nullopt;
}

DType floatTypeOf(Precision precision) {
    constexpr DType dtypes[] = {DType::F16, DType::BF16, DType::F32, DType::F64};
    return dtypes[static_cast<std::size_t>(precision)];
}

}  // namespace ember
