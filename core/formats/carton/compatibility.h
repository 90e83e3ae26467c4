#pragma once

#include "core/model/package.h"

namespace ember::carton {

/// Carton's library is stricter than its specification. This respells the TOML files that it would not read, and adds
/// a harm for whatever cannot be mended.
void suitCartonsReader(Package& package, Diagnostics& losses, Progress& progress);

}  // namespace ember::carton
