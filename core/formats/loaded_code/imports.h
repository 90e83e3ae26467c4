#pragma once

#include "core/formats/loaded_code.h"

namespace ember {

/// Of a pickle's import, such as "collections.OrderedDict".
CodeUse::Risk riskOfImport(std::string_view name);

}  // namespace ember
