#pragma once

#include "core/formats/burn/schema/rust_source.h"

namespace ember::burn {

/// The saved fields of Burn's own modules, optimizer states and dtypes, for every release.
const RustSource& burnTypes();

}  // namespace ember::burn
