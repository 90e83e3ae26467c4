#pragma once

#include "core/base/atomic_file.h"
#include "core/formats/format.h"

namespace ember {

/// Writes every file of a plan, then puts them in place. One whose name ends in ".gz" is gzipped. `source` is where
/// the model was read from.
void saveFiles(const WritePlan& plan, const Origin& source, Replace replace, Progress& progress);

}  // namespace ember
