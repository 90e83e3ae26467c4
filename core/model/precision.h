#pragma once

#include "core/tensor/dtype.h"

#include <optional>
#include <string_view>

namespace ember {

enum class Precision { Half, BF16, Full, Double };

std::string_view nameOf(Precision precision);  ///< "half", "bf16", "full", "double"
std::optional<Precision> precisionNamed(std::string_view name);
DType floatTypeOf(Precision precision);

}  // namespace ember
