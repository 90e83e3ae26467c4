#include "core/formats/format.h"

#include "core/base/error.h"
#include "core/base/text.h"

#include <algorithm>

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

ByteSpan headOf(ByteSpan file) {
    return file.first(std::min(file.size(), headSize));
}

WritePlan Format::plan(const Model& /*model*/, const std::filesystem::path& /*target*/,
                       const ExportOptions& /*options*/, Progress& /*progress*/) const {
    fail(ErrorCode::Unsupported, info().title + " files can be read but not written", "Choose another format.");
}

}  // namespace ember
